//! The checksums that an output carries, and finding the bytes that no longer match them.
//!
//! A movie ends with a box of them, and numbered files have a manifest. All are the CRC-32 of zlib.

mod damage;
pub(super) mod movie;

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io,
    ops::Range,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use crc32fast::Hasher;
use rayon::prelude::*;

pub use self::damage::{Cause, Content, Damage};

/// The checksums of a movie, or of numbered files and their sound.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Checksums {
    /// What the writer recorded of the job that made a movie. It may be empty.
    pub origin: String,
    files: Vec<PathBuf>,
    /// The place in `extents` of each file of a sequence.
    places: HashMap<PathBuf, usize>,
    /// Those of a movie are in order, with no gaps.
    extents: Vec<Extent>,
    /// Each frame's place in `extents`.
    frames: Vec<Option<usize>>,
    /// The place of each stretch of sound that [`Checksums::check_sound`] has not passed, by its track and end.
    unchecked_sound: BTreeMap<(usize, u64), usize>,
    /// What was found wrong in reading the checksums themselves.
    pub(super) flaws: Vec<Damage>,
    /// The files of a sequence that its manifest does not list.
    unlisted: Vec<PathBuf>,
}

/// A stretch of a movie, or one whole file of a sequence.
#[derive(Clone, Debug)]
struct Extent {
    content: Content,
    /// An index into [`Checksums::files`].
    file: usize,
    /// `None` for the whole file.
    bytes: Option<Range<u64>>,
    checksum: u32,
    sample_checksum: Option<u32>,
}

/// The checksums of one frame, or of any file of a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameSums {
    /// Of all that is stored: the movie's sample, or the numbered file.
    pub bytes: u32,
    /// Of the samples that a lossless frame was coded from, as [`Packet::sample_checksum`](crate::Packet::sample_checksum).
    pub samples: Option<u32>,
}

/// Which bytes to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// Every byte.
    All,
    /// For a caller that checks each frame as it reads it.
    AllButFrames,
    /// For a caller that checks frames and sound as it reads them.
    AllButFramesAndSound,
}

impl Checksums {
    /// The checksums of a frame, counted from 0.
    pub fn frame(&self, index: u64) -> Option<FrameSums> {
        let extent = &self.extents[(*self.frames.get(index as usize)?)?];
        Some(FrameSums { bytes: extent.checksum, samples: extent.sample_checksum })
    }

    /// The number of frames.
    pub fn frame_count(&self) -> u64 {
        self.frames.len() as u64
    }

    /// The files of a sequence that have no checksum.
    pub fn unlisted(&self) -> &[PathBuf] {
        &self.unlisted
    }

    /// Reads the bytes in `scope` on all cores, and gives what is wrong with them, in their order. `progress`
    /// gets the frames read so far.
    pub fn find_damage(&self, scope: Scope, progress: impl Fn(u64) + Sync) -> Vec<Damage> {
        let is_wanted = |(_, extent): &(usize, &Extent)| match extent.content {
            Content::Frame { .. } => scope == Scope::All,
            Content::Sound { .. } => scope != Scope::AllButFramesAndSound,
            _ => true,
        };
        let frames = AtomicU64::new(0);
        let check = |(place, extent): (usize, &Extent)| {
            let damage = self.read_and_check(extent);
            if matches!(extent.content, Content::Frame { .. }) {
                progress(frames.fetch_add(1, Ordering::Relaxed) + 1);
            }
            Some((place, damage?))
        };
        // Threads take the extents in order, so a disk reads nearly in sequence.
        let wanted = self.extents.iter().enumerate().filter(is_wanted);
        let mut found: Vec<_> = wanted.par_bridge().filter_map(check).collect();
        found.sort_by_key(|&(place, _)| place);
        self.flaws.iter().cloned().chain(found.into_iter().map(|(_, damage)| damage)).collect()
    }

    /// Checks the stretch of a movie that begins at `offset`, if one does. `data` is what the caller has read
    /// from there. The stretch is read again only if `data` is not just that stretch.
    pub(crate) fn check_at(&self, offset: u64, data: &[u8]) -> Option<Damage> {
        let start = |extent: &Extent| extent.bytes.as_ref().map(|bytes| bytes.start);
        let extent = &self.extents[self.extents.binary_search_by_key(&Some(offset), start).ok()?];
        if extent.bytes != Some(offset..offset + data.len() as u64) {
            return self.read_and_check(extent);
        }
        (crc32fast::hash(data) != extent.checksum).then(|| self.damage(extent, Cause::Changed))
    }

    /// Reads and checks one file of a sequence.
    pub fn check_file(&self, path: &Path) -> Option<Damage> {
        self.read_and_check(&self.extents[*self.places.get(path)?])
    }

    /// Adds the next file of a sequence, which its manifest may lack.
    pub(super) fn add_file(&mut self, content: Content, path: &Path, sums: Option<FrameSums>) {
        if matches!(content, Content::Frame { .. }) {
            self.frames.push(sums.map(|_| self.extents.len()));
        }
        let Some(FrameSums { bytes: checksum, samples: sample_checksum }) = sums else {
            return self.unlisted.push(path.into());
        };
        self.places.insert(path.into(), self.extents.len());
        self.push(Extent { content, file: self.files.len(), bytes: None, checksum, sample_checksum });
        self.files.push(path.into());
    }

    fn push(&mut self, extent: Extent) {
        if let Content::Sound { track, samples } = &extent.content {
            let end = samples.as_ref().map_or(u64::MAX, |samples| samples.end);
            self.unchecked_sound.insert((*track, end), self.extents.len());
        }
        self.extents.push(extent);
    }

    /// Checks the bytes that the caller has read for a frame, counted from 0.
    pub fn check_frame(&self, index: u64, stored: &[u8]) -> Option<Damage> {
        let extent = &self.extents[(*self.frames.get(index as usize)?)?];
        (crc32fast::hash(stored) != extent.checksum).then(|| self.damage(extent, Cause::Changed))
    }

    /// Reads and checks the stretches that hold these samples of a track, counted from 1. None is read twice
    /// unless it is damaged.
    pub fn check_sound(&mut self, track: usize, wanted: Range<u64>) -> Option<Damage> {
        let later = (track, wanted.start.saturating_add(1))..=(track, u64::MAX);
        while let Some((&key, &place)) = self.unchecked_sound.range(later.clone()).next() {
            let extent = &self.extents[place];
            if matches!(&extent.content, Content::Sound { samples: Some(held), .. } if held.start >= wanted.end)
            {
                break;
            }
            if let Some(damage) = self.read_and_check(extent) {
                return Some(damage);
            }
            self.unchecked_sound.remove(&key);
        }
        None
    }

    fn read_and_check(&self, extent: &Extent) -> Option<Damage> {
        // Opening a FIFO would otherwise wait for a writer.
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(&self.files[extent.file]);
        let found = file.and_then(|file| {
            let bytes = extent.bytes.clone().map_or_else(|| file.metadata().map(|about| 0..about.len()), Ok);
            checksum_of(&file, bytes?)
        });
        let cause = match found {
            Ok(checksum) if checksum == extent.checksum => return None,
            Ok(_) => Cause::Changed,
            Err(error) => match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof => Cause::Missing,
                _ => Cause::Unreadable(error.to_string()),
            },
        };
        Some(self.damage(extent, cause))
    }

    fn damage(&self, extent: &Extent, cause: Cause) -> Damage {
        let file = extent.bytes.is_none().then(|| self.files[extent.file].clone());
        Damage { content: extent.content.clone(), file, bytes: extent.bytes.clone(), cause }
    }
}

/// The checksum of these pieces, one after another.
pub(super) fn checksum(pieces: &[&[u8]]) -> u32 {
    let mut hasher = Hasher::new();
    pieces.iter().for_each(|piece| hasher.update(piece));
    hasher.finalize()
}

/// The checksum of a stretch of a file.
pub(super) fn checksum_of(file: &File, bytes: Range<u64>) -> io::Result<u32> {
    /// Small enough to be summed while it is still in the core's cache.
    const READ: u64 = 256 << 10;
    let (mut hasher, mut buffer) = (Hasher::new(), vec![0; (bytes.end - bytes.start).min(READ) as usize]);
    for offset in bytes.clone().step_by(READ as usize) {
        let piece = &mut buffer[..(bytes.end - offset).min(READ) as usize];
        file.read_exact_at(piece, offset)?;
        hasher.update(piece);
    }
    Ok(hasher.finalize())
}
