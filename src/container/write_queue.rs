//! Writes that run on a few threads, behind a bounded queue.

use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::error::{Error, Result};

type Job = Box<dyn FnOnce() -> Result<()> + Send>;

pub(super) struct WriteQueue {
    jobs: Option<Sender<Job>>,
    failures: Receiver<Error>,
    threads: Vec<JoinHandle<()>>,
}

impl WriteQueue {
    pub fn new(threads: usize) -> Self {
        let (jobs, queue) = bounded::<Job>(2);
        let (report, failures) = unbounded();
        let spawn = |_| {
            let (queue, report) = (queue.clone(), report.clone());
            thread::spawn(move || {
                queue.iter().filter_map(|job| job().err()).for_each(|error| _ = report.send(error))
            })
        };
        Self { jobs: Some(jobs), failures, threads: (0..threads).map(spawn).collect() }
    }

    /// Queues a write, or returns the failure of an earlier one.
    pub fn push(&self, job: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        self.failures.try_recv().map_or(Ok(()), Err)?;
        let queued = self.jobs.as_ref().and_then(|jobs| jobs.send(Box::new(job)).ok());
        queued.ok_or_else(stopped)
    }

    /// Waits for every write so far, and takes more afterwards.
    pub fn settle(&mut self) -> Result<()> {
        std::mem::replace(self, Self::new(self.threads.len())).finish()
    }

    /// Waits for every write.
    pub fn finish(&mut self) -> Result<()> {
        self.jobs = None;
        let panics = self.threads.drain(..).filter_map(|thread| thread.join().err()).count();
        self.failures.try_recv().map_or(Ok(()), Err)?;
        if panics == 0 { Ok(()) } else { Err(stopped()) }
    }
}

impl Drop for WriteQueue {
    fn drop(&mut self) {
        _ = self.finish();
    }
}

fn stopped() -> Error {
    Error::Unsupported("the threads that write the output have stopped".into())
}
