//! Times a peer: several threads, each with a few encoders at work on separate frames.

use std::{
    sync::{
        Barrier, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use bytes::Bytes;

use super::{Clip, Outcome, Run};

/// An encoder of one frame at a time.
pub(super) trait Lane {
    /// Whether its first frame is slower than the rest, and must stay outside the timing.
    const NEEDS_WARMING: bool;

    /// Starts on one of the clip's frames. It may return before that is done.
    fn submit(&mut self, frame: usize) -> Outcome<()>;

    /// Waits until the codestream is in host memory.
    fn collect(&mut self) -> Outcome<&[u8]>;

    /// The clip's codestreams, untimed.
    fn encode_clip(&mut self, clip: &Clip) -> Outcome<Vec<Bytes>> {
        let frame = |frame| {
            self.submit(frame)?;
            self.collect().map(Bytes::copy_from_slice)
        };
        (0..clip.frames.len()).map(frame).collect()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Race {
    pub threads: usize,
    /// Lanes on each thread.
    pub depth: usize,
    /// The clip's length.
    pub frames: usize,
    /// The race goes on until this many frames have been started, and `duration` has passed.
    pub least_frames: usize,
    pub duration: Duration,
}

impl Race {
    /// The speed is the sum of each thread's frames over its own time.
    pub fn run<L: Lane>(self, new_lane: impl Fn() -> Outcome<L> + Sync) -> Outcome<Run> {
        let kept: Vec<_> = (0..self.frames).map(|_| OnceLock::new()).collect();
        let (started, barrier) = (AtomicUsize::new(0), Barrier::new(self.threads));
        let work = |thread: usize| {
            let lane = |index| warm(new_lane()?, (thread * self.depth + index) % self.frames);
            let lanes = (0..self.depth).map(lane).collect::<Outcome<Vec<L>>>();
            barrier.wait();
            let timed = lanes.map(|mut lanes| (self.lap(&mut lanes, &started, &kept), lanes));
            // Freeing GPU memory stalls the card, so no lane is dropped while another is timed.
            barrier.wait();
            timed?.0
        };
        let laps: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = (0..self.threads).map(|thread| scope.spawn(move || work(thread))).collect();
            threads.into_iter().map(|thread| thread.join()).collect()
        });
        let codestreams = kept.into_iter().map_while(OnceLock::into_inner).collect();
        let mut run = Run { fps: 0.0, frames: 0, codestreams };
        for lap in laps {
            let (frames, time) = lap.map_err(|_| "a thread panicked")??;
            run.fps += frames as f64 / time.as_secs_f64();
            run.frames += frames;
        }
        Ok(run)
    }

    /// One thread's count of frames, and their time.
    fn lap(
        self,
        lanes: &mut [impl Lane],
        started: &AtomicUsize,
        kept: &[OnceLock<Bytes>],
    ) -> Outcome<(u64, Duration)> {
        let start = Instant::now();
        let submit = |lane: &mut _| {
            let turn = started.fetch_add(1, Relaxed);
            Lane::submit(lane, turn % self.frames).map(|()| turn)
        };
        let mut turns = lanes.iter_mut().map(submit).collect::<Outcome<Vec<_>>>()?;
        let (mut frames, mut more) = (0, true);
        while more {
            more = start.elapsed() < self.duration || started.load(Relaxed) < self.least_frames;
            for (lane, turn) in lanes.iter_mut().zip(&mut turns) {
                let codestream = lane.collect()?;
                if let Some(slot) = kept.get(*turn) {
                    slot.get_or_init(|| Bytes::copy_from_slice(codestream));
                }
                frames += 1;
                if more {
                    *turn = submit(lane)?;
                }
            }
        }
        Ok((frames, start.elapsed()))
    }
}

fn warm<L: Lane>(mut lane: L, frame: usize) -> Outcome<L> {
    if L::NEEDS_WARMING {
        lane.submit(frame)?;
        lane.collect()?;
    }
    Ok(lane)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its codestream is the frame's number.
    struct Echo([u8; 1]);

    impl Lane for Echo {
        const NEEDS_WARMING: bool = true;

        fn submit(&mut self, frame: usize) -> Outcome<()> {
            self.0 = [frame as u8];
            Ok(())
        }

        fn collect(&mut self) -> Outcome<&[u8]> {
            Ok(&self.0)
        }
    }

    const RACE: Race = Race { threads: 3, depth: 2, frames: 20, least_frames: 20, duration: Duration::ZERO };

    #[test]
    fn each_frame_keeps_its_own_codestream() {
        let run = RACE.run(|| Ok(Echo([0]))).unwrap();
        assert_eq!(run.codestreams, (0..20).map(|frame| vec![frame]).collect::<Vec<_>>());
        assert!(run.frames >= 20);
    }

    #[test]
    fn one_lane_that_cannot_start_fails_the_race_and_hangs_nothing() {
        let made = AtomicUsize::new(0);
        let run =
            RACE.run(|| if made.fetch_add(1, Relaxed) == 2 { Err("full".into()) } else { Ok(Echo([0])) });
        assert_eq!(run.err().unwrap().to_string(), "full");
    }
}
