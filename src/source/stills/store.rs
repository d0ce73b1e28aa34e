//! The bytes of an image, in a file or in memory.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    os::unix::fs::FileExt,
    sync::Arc,
};

use bytes::Bytes;

use super::fault::{Fault, Result};
use crate::source::ffi::Memory;

/// Bytes that several threads can read at any offset.
#[derive(Clone)]
pub(super) enum Store {
    File { file: Arc<File>, start: u64, len: u64 },
    Memory(Bytes),
}

impl Store {
    /// The first `len` bytes of a regular file.
    pub fn of_file(file: impl Into<Arc<File>>, len: u64) -> Self {
        Self::File { file: file.into(), start: 0, len }
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::File { len, .. } => *len,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// The bytes from `offset` on, which are none if that is past the end.
    pub fn after(&self, offset: u64) -> Self {
        let offset = offset.min(self.len());
        match self {
            Self::File { file, start, len } => {
                Self::File { file: file.clone(), start: start + offset, len: len - offset }
            }
            Self::Memory(bytes) => Self::Memory(bytes.slice(offset as usize..)),
        }
    }

    /// Fails unless there are `end` bytes. Call it before making room for what a header promises.
    pub fn reaches(&self, end: u64) -> Result<()> {
        if end <= self.len() { Ok(()) } else { Err(Fault::cut_short(self.len(), end)) }
    }

    pub fn read_exact_at(&self, to: &mut [u8], offset: u64) -> Result<()> {
        self.reaches(offset.saturating_add(to.len() as u64))?;
        match self {
            Self::File { file, start, .. } => file.read_exact_at(to, start + offset)?,
            Self::Memory(bytes) => to.copy_from_slice(&bytes[offset as usize..][..to.len()]),
        }
        Ok(())
    }

    /// The first `most` bytes, or all if there are fewer.
    pub fn head(&self, most: usize) -> Result<Vec<u8>> {
        let mut head = vec![0; self.len().min(most as u64) as usize];
        self.read_exact_at(&mut head, 0).map(|()| head)
    }

    /// A range of the bytes, in memory that a GPU reads at full speed if they come from a file.
    pub fn load(&self, range: Range<u64>, memory: &Memory) -> Result<Bytes> {
        self.reaches(range.end)?;
        if let Self::Memory(bytes) = self {
            return Ok(bytes.slice(range.start as usize..range.end as usize));
        }
        let mut buffer = memory.pool.take((range.end - range.start) as usize)?;
        self.read_exact_at(&mut buffer, range.start)?;
        Ok(Bytes::from_owner(buffer))
    }

    pub fn reader(&self) -> StoreReader {
        StoreReader { store: self.clone(), position: 0 }
    }
}

/// A position of its own in a [`Store`].
pub(super) struct StoreReader {
    store: Store,
    position: u64,
}

impl Read for StoreReader {
    fn read(&mut self, to: &mut [u8]) -> io::Result<usize> {
        let len = match self.store.after(self.position) {
            Store::File { file, start, .. } => file.read_at(to, start)?,
            Store::Memory(bytes) => (&bytes[..]).read(to)?,
        };
        self.position += len as u64;
        Ok(len)
    }
}

impl Seek for StoreReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
            SeekFrom::End(offset) => self.store.len().saturating_add_signed(offset),
        };
        Ok(self.position)
    }
}
