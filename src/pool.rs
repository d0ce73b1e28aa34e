//! Worker threads whose results come out in the order of their tasks.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread::{self, JoinHandle},
};

use crossbeam_channel::{Receiver, RecvError, Sender, TryRecvError, unbounded};
use parking_lot::Mutex;

/// Stands in for the remaining results of a task whose worker panicked.
#[derive(Debug)]
pub(crate) struct Panicked;

/// Takes the results of one task.
pub(crate) struct Results<R>(Sender<Result<R, Panicked>>);

impl<R> Results<R> {
    /// Returns false once the pool is being dropped, so that the task can stop early.
    pub fn send(&self, result: R) -> bool {
        self.0.send(Ok(result)).is_ok()
    }
}

/// Gives all results of the first task, then all of the second, and so on.
///
/// Results wait in memory until they are taken, so the caller must bound the tasks that are under way.
/// Dropping the pool joins its threads. That waits for the iterator of tasks, so whatever feeds the
/// iterator must be dropped first.
pub(crate) struct OrderedPool<R> {
    /// A channel for each task that has begun. `None` only while the pool is being dropped.
    begun: Option<Receiver<Receiver<Result<R, Panicked>>>>,
    current: Option<Receiver<Result<R, Panicked>>>,
    threads: Vec<JoinHandle<()>>,
}

impl<R: Send + 'static> OrderedPool<R> {
    /// Starts a thread for each worker. A thread asks `tasks` for the next one only when it is idle, so
    /// the iterator can shape each task from what is waiting at that moment.
    pub fn start<W: Send + 'static, T>(
        name: &str,
        workers: impl IntoIterator<Item = W>,
        tasks: impl Iterator<Item = T> + Send + 'static,
        work: impl Fn(&mut W, T, &Results<R>) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let (announce, begun) = unbounded();
        let shared = Arc::new((Mutex::new(tasks.fuse()), announce, work));
        let spawn = |mut worker: W| {
            let shared = shared.clone();
            thread::Builder::new().name(name.into()).spawn(move || {
                let (tasks, announce, work) = &*shared;
                loop {
                    // The lock is held until the task is announced, which keeps the announcements in order.
                    let mut tasks = tasks.lock();
                    let (sender, receiver) = unbounded();
                    let Some(task) = tasks.next().filter(|_| announce.send(receiver).is_ok()) else { return };
                    drop(tasks);
                    let results = Results(sender);
                    if catch_unwind(AssertUnwindSafe(|| work(&mut worker, task, &results))).is_err() {
                        _ = results.0.send(Err(Panicked));
                    }
                }
            })
        };
        let threads = workers.into_iter().map(spawn).collect::<io::Result<_>>()?;
        Ok(Self { begun: Some(begun), current: None, threads })
    }

    /// The next result. `None` means that all tasks have ended or, unless it `waits`, that none is ready.
    pub fn receive(&mut self, waits: bool) -> Option<Result<R, Panicked>> {
        fn take<T>(channel: &Receiver<T>, waits: bool) -> Result<T, TryRecvError> {
            if waits {
                channel.recv().map_err(|RecvError| TryRecvError::Disconnected)
            } else {
                channel.try_recv()
            }
        }
        loop {
            if self.current.is_none() {
                self.current = take(self.begun.as_ref()?, waits).ok();
            }
            match take(self.current.as_ref()?, waits) {
                Err(TryRecvError::Disconnected) => self.current = None,
                result => return result.ok(),
            }
        }
    }
}

impl<R> Drop for OrderedPool<R> {
    /// No thread may be inside a GPU's driver when the program exits.
    fn drop(&mut self) {
        (self.begun, self.current) = (None, None);
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_the_order_of_their_tasks_and_a_panic_keeps_its_place() {
        // The first task cannot end before the last one has.
        let (last_has_ended, wait_for_last) = unbounded();
        let work = move |(): &mut (), task: u32, results: &Results<u32>| {
            match task {
                0 => wait_for_last.recv().unwrap(),
                2 => std::panic::resume_unwind(Box::new(())),
                _ => {}
            }
            (0..2).for_each(|step| assert!(results.send(10 * task + step)));
            _ = (task == 3).then(|| last_has_ended.send(()));
        };
        let mut pool = OrderedPool::start("test", [(), ()], 0..4, work).unwrap();
        let results: Vec<_> = std::iter::from_fn(|| pool.receive(true)).map(Result::ok).collect();
        assert_eq!(results, [Some(0), Some(1), Some(10), Some(11), None, Some(30), Some(31)]);
    }
}
