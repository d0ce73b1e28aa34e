//! The images of an input in their order, found without reading their samples.

use std::{
    fs::OpenOptions,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use crossbeam_channel::{Sender, unbounded};

use super::{
    fault::{Fault, Result, damaged},
    images::{Image, Images, Kind, SIGNATURE_LEN},
    several,
    still::Reading,
    store::Store,
};
use crate::{
    pool::OrderedPool,
    source::error::{self, Error, StillProblem},
};

/// One frame's image, or what is in its place.
pub(super) struct Listed {
    pub path: Arc<Path>,
    pub image: Result<Image>,
}

pub(super) struct Listing {
    pub images: Box<dyn Iterator<Item = Listed> + Send>,
    /// The frames that come before `images`.
    pub passed: u64,
    /// `None` for a pipe. It is too low only if a later file has several pages and the first has one.
    pub frames: Option<u64>,
}

impl Listing {
    /// The images of one file or pipe, after the first `skip`.
    pub fn of_images(path: &Path, images: Images, skip: u64) -> Self {
        let (path, is_file) = (Arc::<Path>::from(path), images.is_file());
        let listed = images.map(move |image| Listed { path: path.clone(), image });
        if !is_file {
            return Self::skipping(Box::new(listed), None, skip);
        }
        let all: Vec<_> = listed.collect();
        let frames = Some(all.len() as u64);
        Self::skipping(Box::new(all.into_iter()), frames, skip)
    }

    /// The images of a sequence, after the first `skip`.
    pub fn of_files(files: &[PathBuf], skip: u64, threads: usize, reading: &Reading) -> error::Result<Self> {
        let list =
            |files: &[PathBuf]| Ok::<_, Error>(Box::new(Files::start(files, threads, reading)?.flatten()));
        if !may_hold_several(&files[0]) {
            let passed = skip.min(files.len() as u64);
            return Ok(Self {
                images: list(&files[passed as usize..])?,
                passed,
                frames: Some(files.len() as u64),
            });
        }
        let has_pages = images_in(&files[0], reading).is_ok_and(|images| images.len() > 1);
        let frames = if has_pages { list(files)?.count() } else { files.len() };
        // Only the headers of all earlier files tell which file holds a frame.
        Ok(Self::skipping(list(files)?, Some(frames as u64), skip))
    }

    fn skipping(mut images: Box<dyn Iterator<Item = Listed> + Send>, frames: Option<u64>, skip: u64) -> Self {
        let passed = images.by_ref().take(skip as usize).count() as u64;
        Self { images, passed, frames }
    }
}

/// Whether such files of a sequence may hold more than one frame each. Others are refused if they do.
fn may_hold_several(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["pam", "pbm", "pgm", "pnm", "ppm", "stk", "tif", "tiff"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

/// Reads the headers of several files at once, since opening a file can take as long as reading it.
struct Files {
    /// It comes before `lists`, since it must be dropped first.
    requests: Sender<Arc<Path>>,
    lists: OrderedPool<Vec<Result<Image>>>,
    paths: Vec<Arc<Path>>,
    /// How many files have been asked for, how many given out, and how far apart those may be.
    asked: usize,
    given: usize,
    window: usize,
}

impl Files {
    fn start(files: &[PathBuf], threads: usize, reading: &Reading) -> error::Result<Self> {
        let (requests, queue) = unbounded::<Arc<Path>>();
        let workers = vec![reading.clone(); threads.min(files.len())];
        let lists = OrderedPool::start("mj2-lister", workers, queue.into_iter(), |reading, path, results| {
            results.send(images_in(&path, reading).unwrap_or_else(|fault| vec![Err(fault)]));
        });
        let paths = files.iter().map(|path| path.as_path().into()).collect();
        Ok(Self {
            requests,
            lists: lists.map_err(Error::unreadable)?,
            paths,
            asked: 0,
            given: 0,
            window: threads,
        })
    }
}

impl Iterator for Files {
    type Item = Vec<Listed>;

    fn next(&mut self) -> Option<Vec<Listed>> {
        let path = self.paths.get(self.given)?;
        for next in self.paths.iter().take(self.given + self.window).skip(self.asked) {
            _ = self.requests.send(next.clone());
            self.asked += 1;
        }
        self.given += 1;
        let images = self.lists.receive(true).and_then(Result::ok);
        let images = images.unwrap_or_else(|| vec![Err(Error::ThreadStopped.into())]);
        Some(images.into_iter().map(|image| Listed { path: path.clone(), image }).collect())
    }
}

fn images_in(path: &Path, reading: &Reading) -> Result<Vec<Result<Image>>> {
    // Opening a FIFO would otherwise wait for a writer.
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let about = file.metadata()?;
    if !about.is_file() {
        return Err(StillProblem::NotAFile.into());
    }
    let store = Store::of_file(file, about.len());
    if store.len() == 0 {
        return Err(damaged!("it is empty"));
    }
    let several_pictures = || Err(Fault::from(StillProblem::SeveralPictures));
    if let Some(kind) = Kind::of_file(&store)? {
        let images: Vec<_> = Images::in_file(kind, store, reading).collect();
        return match (&images[..], may_hold_several(path)) {
            ([_, Ok(_), ..], false) => several_pictures(),
            ([_, Err(_)], false) => Ok(images.into_iter().skip(1).collect()),
            _ => Ok(images),
        };
    }
    several::refuse_parts(&store.head(SIGNATURE_LEN)?)?;
    if !reading.has_filter {
        several::refuse_channels(&store)?;
    }
    if several::is_animated(&store)? { several_pictures() } else { Ok(vec![Ok(Image::Other(store))]) }
}
