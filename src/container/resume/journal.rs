//! The record of which frames of an unfinished movie are safely on the disk.
//!
//! Its first line names the job, and each further line is a frame, as JSON. A line is written only
//! after its frame has been synced, so whatever can be read of it after a crash is true.

use std::{
    collections::VecDeque,
    fs::{File, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use crate::container::{
    error::{Error, Result, require},
    files::staging::link_target,
    fixity::checksum_of,
};

/// The least time between two syncs: a crash costs little work, and syncs cost little speed.
const INTERVAL: Duration = Duration::from_millis(500);

/// A frame in a movie file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Written {
    pub offset: u64,
    /// Of the whole sample.
    pub size: u32,
    /// The CRC-32 of the whole sample.
    pub checksum: u32,
    pub duration: u32,
    /// Of the codestream alone.
    pub bytes: u64,
    pub squared_error: f64,
    pub sample_checksum: Option<u32>,
}

pub(crate) struct Journal {
    file: Arc<File>,
    pub path: PathBuf,
    /// The unfinished movie.
    pub partial: PathBuf,
    /// The frames of an earlier run that this one has not reached yet.
    pub earlier: VecDeque<Written>,
    /// The lines of frames that may not be on the disk yet.
    lines: Vec<u8>,
    synced: Instant,
}

impl Journal {
    /// Opens or begins the journal of `target`, and cuts the unfinished movie to the listed frames that are intact.
    pub fn open(target: &Path, job: &str) -> Result<Self> {
        // The movie is renamed at the end, so it must lie on the file system of the one that it replaces.
        let target = &*link_target(target);
        let [path, partial] = [".journal", ".partial"].map(|suffix| {
            let mut name = target.as_os_str().to_owned();
            name.push(suffix);
            PathBuf::from(name)
        });
        let failed = || Error::io(&path, None);
        let mut file = File::options().read(true).append(true).create(true).open(&path).map_err(failed())?;
        // Some cluster file systems have no locks.
        let is_taken = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        require!(!is_taken, InUse(target.into()));
        let mut text = Vec::new();
        file.read_to_end(&mut text).map_err(failed())?;
        let head = format!("{job}\n");
        require!(
            text.starts_with(head.as_bytes()) || head.as_bytes().starts_with(&text),
            OtherJournal { journal: path, partial }
        );
        require!(text.len() >= head.len() || partial.symlink_metadata().is_err(), NoJournal(partial));
        let movie = File::open(&partial).ok();
        // Coding starts again at the first frame that is missing or has changed on the disk.
        let is_intact = |frame: &Written| movie.as_ref().is_some_and(|movie| frame.is_intact(movie));
        let lines = text.get(head.len()..).unwrap_or_default().split_inclusive(|&byte| byte == b'\n');
        let parse = |line: &[u8]| Some((serde_json::from_slice::<Written>(line).ok()?, line.len()));
        let mut earlier: Vec<_> = lines.map_while(parse).take_while(|(frame, _)| is_intact(frame)).collect();
        // The last line may lack its end, and a run needs at least one frame to code.
        earlier.pop();
        let kept = head.len() + earlier.iter().map(|(_, len)| len).sum::<usize>();
        let mut cut = || {
            file.set_len(kept.min(text.len()) as u64)?;
            file.write_all(head.as_bytes().get(text.len()..).unwrap_or_default())?;
            file.sync_all()
        };
        cut().map_err(failed())?;
        let earlier = earlier.into_iter().map(|(frame, _)| frame).collect();
        Ok(Self { file: Arc::new(file), path, partial, earlier, lines: Vec::new(), synced: Instant::now() })
    }

    /// The unfinished movie and the journal.
    pub fn files(&self) -> [PathBuf; 2] {
        [self.partial.clone(), self.path.clone()]
    }

    /// The frames that need no coding again.
    pub fn frames(&self) -> u64 {
        self.earlier.len() as u64
    }

    /// The unfinished movie, with nothing after the frames that are listed.
    pub fn open_movie(&self) -> io::Result<File> {
        let file = File::options().write(true).create(true).truncate(false).open(&self.partial)?;
        file.set_len(self.earlier.back().map_or(0, Written::end))?;
        Ok(file)
    }

    /// Notes a frame. Now and then, gives work that makes all frames so far count, and that may run only
    /// once they have been written and the last such work has ended.
    pub fn note(
        &mut self,
        frame: &Written,
        movie: &Arc<File>,
    ) -> Option<impl FnOnce() -> Result<()> + Send + use<>> {
        self.lines.extend(format!("{}\n", serde_json::json!(frame)).bytes());
        if self.synced.elapsed() < INTERVAL {
            return None;
        }
        self.synced = Instant::now();
        let (lines, movie) = (std::mem::take(&mut self.lines), movie.clone());
        let (file, path) = (self.file.clone(), self.path.clone());
        Some(move || {
            let commit = movie.sync_data().and_then(|()| (&*file).write_all(&lines));
            commit.and_then(|()| file.sync_data()).map_err(Error::io(&path, None))
        })
    }
}

impl Written {
    /// Whether the file still holds the bytes that were written.
    fn is_intact(&self, movie: &File) -> bool {
        checksum_of(movie, self.offset..self.end()).is_ok_and(|checksum| checksum == self.checksum)
    }

    fn end(&self) -> u64 {
        self.offset.saturating_add(self.size.into())
    }
}
