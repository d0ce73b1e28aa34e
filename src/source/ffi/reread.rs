//! An input's bytes once more, for the headers that FFmpeg reads and does not pass on.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    sync::Arc,
};

/// A file or the start of a pipe, read at a position of its own so that the demuxer is not disturbed.
pub struct Reread {
    pub(super) bytes: Held,
    pub(super) position: u64,
}

pub(super) enum Held {
    File(Arc<File>),
    /// What the demuxer took from a pipe for its header.
    Piped(Arc<Vec<u8>>),
}

impl Read for Reread {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.bytes {
            Held::File(file) => file.read_at(buffer, self.position)?,
            Held::Piped(bytes) => bytes.get(self.position as usize..).unwrap_or_default().read(buffer)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Reread {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match (to, &self.bytes) {
            (SeekFrom::Start(position), _) => Some(position),
            (SeekFrom::Current(step), _) => self.position.checked_add_signed(step),
            (SeekFrom::End(step), Held::File(file)) => file.metadata()?.len().checked_add_signed(step),
            (SeekFrom::End(step), Held::Piped(bytes)) => (bytes.len() as u64).checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
