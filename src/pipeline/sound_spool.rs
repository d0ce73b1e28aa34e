//! Holds sound while the frames before it are being coded.
//!
//! The reader cannot wait for the writer here, since the encoder may need a frame that lies behind an
//! hour of sound. Nor may the sound be written early, or the file would depend on the threads' pace.
//! So what does not fit in memory waits on the disk.

use std::{
    fs::File,
    io::{self, Seek, Write},
    os::unix::fs::FileExt,
    path::PathBuf,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::picture::AudioBlock;

/// The bytes that may wait in memory: half a minute of 16 channels, more than an encoder holds frames of.
const MEMORY: usize = 64 << 20;

pub(crate) struct SoundSpool {
    /// Where to make files. The system's folder for temporary files may itself be memory.
    folder: PathBuf,
    in_memory: Arc<AtomicUsize>,
    /// A file with no name, which goes when the last block in it has been taken.
    file: Weak<File>,
}

pub(crate) struct HeldSound {
    block: AudioBlock,
    place: Place,
}

enum Place {
    Memory(Arc<AtomicUsize>),
    Disk { file: Arc<File>, offset: u64, len: usize },
}

impl SoundSpool {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, in_memory: Arc::default(), file: Weak::new() }
    }

    pub fn hold(&mut self, mut block: AudioBlock) -> io::Result<HeldSound> {
        if self.in_memory.load(Relaxed) + block.data.len() <= MEMORY {
            self.in_memory.fetch_add(block.data.len(), Relaxed);
            return Ok(HeldSound { block, place: Place::Memory(self.in_memory.clone()) });
        }
        let file =
            self.file.upgrade().map_or_else(|| tempfile::tempfile_in(&self.folder).map(Arc::new), Ok)?;
        self.file = Arc::downgrade(&file);
        let (offset, data) = ((&*file).stream_position()?, std::mem::take(&mut block.data));
        (&*file).write_all(&data)?;
        Ok(HeldSound { block, place: Place::Disk { file, offset, len: data.len() } })
    }
}

impl HeldSound {
    pub fn take(mut self) -> io::Result<AudioBlock> {
        match self.place {
            Place::Memory(in_memory) => _ = in_memory.fetch_sub(self.block.data.len(), Relaxed),
            Place::Disk { file, offset, len } => {
                self.block.data.resize(len, 0);
                file.read_exact_at(&mut self.block.data, offset)?;
            }
        }
        Ok(self.block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sound_past_the_limit_waits_on_the_disk_and_comes_back() {
        let folder = tempfile::tempdir().unwrap();
        let mut spool = SoundSpool::new(folder.path().into());
        let block = |index: u8| AudioBlock { track: 1, start: index.into(), data: vec![index; MEMORY / 4] };
        let held: Vec<_> = (0..6).map(|index| spool.hold(block(index)).unwrap()).collect();
        assert_eq!(held.iter().map(|held| held.block.data.capacity()).sum::<usize>(), MEMORY);
        assert!((0..).zip(held).all(|(index, held)| held.take().unwrap() == block(index)));
        assert_eq!((spool.in_memory.load(Relaxed), spool.file.strong_count()), (0, 0));
    }
}
