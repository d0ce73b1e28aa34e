//! The bytes of a file on their way to the disk, and to its hash.

use std::{fs::File, io, iter, ops::Range, os::unix::fs::FileExt, path::Path, sync::Arc, thread};

use bytes::Bytes;
use parking_lot::Mutex;
use sha1::{Digest, Sha1};

use crate::container::{
    error::{Error, Result},
    files::{
        staging::Staging,
        write_queue::{SYNC_INTERVAL, WriteQueue},
    },
};

/// The bytes that are read or made at a time, where there are many.
pub(super) const CHUNK: u64 = 1 << 20;

/// A file under a temporary name.
pub(super) struct Output {
    queue: WriteQueue,
    /// One thread that hashes what is appended, for as long as nothing written has changed.
    hashing: Option<(WriteQueue, Arc<Mutex<Sha1>>)>,
    staging: Staging,
    file: Arc<File>,
    target: Arc<Path>,
    pub len: u64,
}

impl Output {
    pub fn create(target: &Path, overwrite: bool) -> Result<Self> {
        let (staging, file) = Staging::file(target, overwrite)?;
        // Writes to one file mostly wait for each other, so a few threads are enough.
        let queue = WriteQueue::new(4);
        Ok(Self { queue, hashing: None, staging, file: file.into(), target: target.into(), len: 0 })
    }

    /// Must precede the first byte.
    pub fn hash_while_writing(&mut self) {
        self.hashing = Some((WriteQueue::new(1), Arc::default()));
    }

    /// Queues two pieces for the end of the file. `frame` is for the message if they cannot be written.
    pub fn append(&mut self, head: Vec<u8>, body: Bytes, frame: Option<u64>) -> Result<()> {
        let (offset, pieces) = (self.len, [head.into(), body]);
        self.len += pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
        if let Some((queue, hash)) = &self.hashing {
            let (hash, pieces) = (hash.clone(), pieces.clone());
            queue.push(move || {
                pieces.iter().for_each(|piece| hash.lock().update(piece));
                Ok(())
            })?;
        }
        self.write(offset, pieces, frame, offset / SYNC_INTERVAL != self.len / SYNC_INTERVAL)
    }

    /// Leaves `len` bytes at the end, which are zero unless [`Output::write_at`] fills them.
    pub fn skip(&mut self, len: u64) -> Range<u64> {
        self.hashing = None;
        self.len += len;
        self.len - len..self.len
    }

    /// Queues bytes for a place that no other queued write has.
    pub fn write_at(&mut self, offset: u64, bytes: Bytes) -> Result<()> {
        self.hashing = None;
        self.write(offset, [Bytes::new(), bytes], None, false)
    }

    /// Waits for every write so far, after which their places may be written again.
    pub fn settle(&mut self) -> Result<()> {
        self.queue.settle()
    }

    fn write(&self, offset: u64, [head, body]: [Bytes; 2], frame: Option<u64>, sync: bool) -> Result<()> {
        let (file, target) = (self.file.clone(), self.target.clone());
        self.queue.push(move || {
            let write = || {
                file.write_all_at(&head, offset)?;
                file.write_all_at(&body, offset + head.len() as u64)?;
                drop(body);
                if sync { file.sync_data() } else { Ok(()) }
            };
            write().map_err(Error::io(&target, frame))
        })
    }

    /// The SHA-1 of the whole file. If it has changed since it was appended, it is read again.
    pub fn sha1(&mut self) -> Result<[u8; 20]> {
        if let Some((mut queue, hash)) = self.hashing.take() {
            queue.finish()?;
            return Ok(hash.lock().clone().finalize().into());
        }
        self.settle()?;
        let (file, len) = (&self.file, self.len);
        let hash = thread::scope(|scope| {
            // A few chunks ahead are enough for reading and hashing to overlap.
            let (sender, chunks) = crossbeam_channel::bounded(4);
            scope.spawn(move || {
                (0..len).step_by(CHUNK as usize).try_for_each(|offset| {
                    let mut chunk = vec![0; CHUNK.min(len - offset) as usize];
                    sender.send(file.read_exact_at(&mut chunk, offset).map(|()| chunk)).ok()
                })
            });
            chunks.into_iter().try_fold(Sha1::new(), |hash, chunk| io::Result::Ok(hash.chain_update(chunk?)))
        });
        Ok(hash.map_err(Error::io(&self.target, None))?.finalize().into())
    }

    /// Syncs the file and gives it its name. Returns its size in bytes.
    pub fn publish(mut self) -> Result<u64> {
        self.queue.finish()?;
        self.file.sync_all().map_err(Error::io(&self.target, None))?;
        let rename = (self.staging.path().into(), self.target.to_path_buf());
        self.staging.publish(iter::once(rename)).map(|()| self.len)
    }
}
