//! Several inputs at once, with their messages in order.
//!
//! A short clip spends most of its time being opened, filling the encoder and being synced, and a GPU
//! idles meanwhile. So short inputs run side by side, while a long one has the machine to itself.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

use parking_lot::{Condvar, Mutex};

/// One input can start up and one wind down while a third is coded.
pub const AT_ONCE: usize = 3;

/// Does `work` for each item, on up to [`AT_ONCE`] threads. The results are in no order.
pub fn run_all<T: Sync, R: Send>(items: &[T], work: impl Fn(&T, &Turn) -> R + Sync) -> Vec<R> {
    let (line, next) = (Line::default(), AtomicUsize::new(0));
    let take_all = || {
        let take = || {
            let index = next.fetch_add(1, Relaxed);
            items.get(index).map(|item| work(item, &Turn { line: &line, index }))
        };
        Vec::from_iter(std::iter::from_fn(take))
    };
    thread::scope(|scope| {
        let others: Vec<_> = (1..AT_ONCE.min(items.len())).map(|_| scope.spawn(take_all)).collect();
        let mut results = take_all();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}

#[derive(Default)]
struct Line {
    counts: Mutex<Counts>,
    moved: Condvar,
}

/// Of the first items.
#[derive(Default)]
struct Counts {
    ended: usize,
    /// Those that have ended, or that let others run beside them.
    making_room: usize,
}

/// One item's place in the order. The item ends when this is dropped, and not before those ahead of it.
pub struct Turn<'a> {
    line: &'a Line,
    index: usize,
}

impl Turn<'_> {
    /// Waits until only items that overlap are ahead, and lets such items follow.
    pub fn overlap(&self) {
        let mut counts = self.line.counts.lock();
        self.line.moved.wait_while(&mut counts, |counts| counts.making_room < self.index);
        counts.making_room = self.index + 1;
        self.line.moved.notify_all();
    }

    /// Whether all earlier items have ended. Only then may this one print.
    pub fn is_first(&self) -> bool {
        self.line.counts.lock().ended == self.index
    }

    pub fn wait_to_be_first(&self) {
        self.line.moved.wait_while(&mut self.line.counts.lock(), |counts| counts.ended < self.index);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.wait_to_be_first();
        let mut counts = self.line.counts.lock();
        counts.ended += 1;
        counts.making_room = counts.making_room.max(counts.ended);
        self.line.moved.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn short_items_meet_and_a_long_one_is_alone() {
        let (all_three, running, ended) =
            (Barrier::new(AT_ONCE), AtomicUsize::new(0), Mutex::new(Vec::new()));
        run_all(&[0, 1, 2, 3, 4, 5, 6], |&item, turn| {
            let is_long = item == 3;
            if is_long {
                turn.wait_to_be_first()
            } else {
                turn.overlap()
            }
            let others = running.fetch_add(1, Relaxed);
            if !is_long {
                all_three.wait();
            }
            let others = others + running.fetch_sub(1, Relaxed) - 1;
            turn.wait_to_be_first();
            ended.lock().push((item, is_long && others > 0));
        });
        assert_eq!(ended.into_inner(), Vec::from_iter((0..7).map(|item| (item, false))));
    }
}
