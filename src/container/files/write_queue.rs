//! Writes that run on a few threads, behind a bounded queue.

use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use crate::container::error::{Error, Result};

/// The disk is asked to catch up after this many bytes, so that the last sync is short.
pub(crate) const SYNC_INTERVAL: u64 = 256 << 20;

type Write = Box<dyn FnOnce() -> Result<()> + Send>;

pub(crate) struct WriteQueue {
    writes: Option<Sender<Write>>,
    failures: Receiver<Error>,
    threads: Vec<JoinHandle<()>>,
}

impl WriteQueue {
    pub fn new(threads: usize) -> Self {
        // Two waiting writes keep the threads busy, and hold little memory.
        let (writes, queue) = bounded::<Write>(2);
        let (report, failures) = unbounded();
        let spawn = |_| {
            let (queue, report) = (queue.clone(), report.clone());
            thread::spawn(move || {
                queue.iter().filter_map(|write| write().err()).for_each(|error| _ = report.send(error))
            })
        };
        Self { writes: Some(writes), failures, threads: (0..threads).map(spawn).collect() }
    }

    /// Queues a write, or returns the failure of an earlier one.
    pub fn push(&self, write: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        self.failures.try_recv().map_or(Ok(()), Err)?;
        let queued = self.writes.as_ref().and_then(|writes| writes.send(Box::new(write)).ok());
        queued.ok_or(Error::WritersStopped)
    }

    /// Waits for every write so far, and takes more afterwards.
    pub fn settle(&mut self) -> Result<()> {
        std::mem::replace(self, Self::new(self.threads.len())).finish()
    }

    /// Waits for every write.
    pub fn finish(&mut self) -> Result<()> {
        self.writes = None;
        let panics = self.threads.drain(..).filter_map(|thread| thread.join().err()).count();
        self.failures.try_recv().map_or(Ok(()), Err)?;
        if panics == 0 { Ok(()) } else { Err(Error::WritersStopped) }
    }
}

impl Drop for WriteQueue {
    fn drop(&mut self) {
        _ = self.finish();
    }
}
