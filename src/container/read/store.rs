//! One or many files, read as if they were joined end to end.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

/// The bytes into which a [`Movie`](super::Movie)'s offsets point.
#[derive(Debug, Default)]
pub struct Store {
    /// Each file, with the offset at which it ends.
    files: Vec<(PathBuf, u64)>,
    /// The file read last, by its index.
    open: Option<(usize, File)>,
    position: u64,
}

impl Store {
    /// Appends a file, and gives its offset and length.
    pub(super) fn add(&mut self, path: &Path) -> io::Result<(u64, u64)> {
        let (start, metadata) = (self.len(), path.metadata()?);
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        self.files.push((path.into(), start + metadata.len()));
        Ok((start, metadata.len()))
    }

    pub(super) fn len(&self) -> u64 {
        self.files.last().map_or(0, |&(_, end)| end)
    }
}

/// A clone opens the files for itself, so another thread can read through it.
impl Clone for Store {
    fn clone(&self) -> Self {
        Self { files: self.files.clone(), open: None, position: self.position }
    }
}

impl Read for Store {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let index = self.files.partition_point(|&(_, end)| end <= self.position);
        let Some((path, end)) = self.files.get(index) else { return Ok(0) };
        let start = index.checked_sub(1).map_or(0, |before| self.files[before].1);
        let file = match self.open.take() {
            Some((open, file)) if open == index => file,
            _ => File::open(path)?,
        };
        let room = (end - self.position).min(buffer.len() as u64) as usize;
        let count = file.read_at(&mut buffer[..room], self.position - start)?;
        self.position += count as u64;
        self.open = Some((index, file));
        Ok(count)
    }
}

impl Seek for Store {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(step) => self.len().checked_add_signed(step),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
