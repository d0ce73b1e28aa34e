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

use crate::bench::{Attempt, Clip, Run};

/// An encoder of one frame at a time.
pub(super) trait PeerEncoder {
    /// Whether its first frame is slower than the rest, and must stay outside the timing.
    const NEEDS_WARMING: bool;

    /// Starts on one of the clip's frames. It may return before that is done.
    fn submit(&mut self, frame: usize) -> Attempt<()>;

    /// Waits until the codestream is in host memory.
    fn collect(&mut self) -> Attempt<&[u8]>;

    /// The clip's codestreams, untimed.
    fn encode_clip(&mut self, clip: &Clip) -> Attempt<Vec<Bytes>> {
        let frame = |frame| {
            self.submit(frame)?;
            self.collect().map(Bytes::copy_from_slice)
        };
        (0..clip.frames.len()).map(frame).collect()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub threads: usize,
    /// Encoders on each thread.
    pub depth: usize,
    /// The clip's length.
    pub frames: usize,
    /// The timing goes on until this many frames have been started, and `duration` has passed.
    pub least_frames: usize,
    pub duration: Duration,
}

impl Timing {
    /// The speed is the sum of each thread's frames over its own time.
    pub fn run<L: PeerEncoder>(self, new_encoder: impl Fn() -> Attempt<L> + Sync) -> Attempt<Run> {
        let kept: Vec<_> = (0..self.frames).map(|_| OnceLock::new()).collect();
        let (started, barrier) = (AtomicUsize::new(0), Barrier::new(self.threads));
        let work = |thread: usize| {
            let encoder = |index| warm(new_encoder()?, (thread * self.depth + index) % self.frames);
            let encoders = (0..self.depth).map(encoder).collect::<Attempt<Vec<L>>>();
            barrier.wait();
            let timed =
                encoders.map(|mut encoders| (self.interval(&mut encoders, &started, &kept), encoders));
            // Freeing GPU memory stalls the card, so no encoder is dropped while another is timed.
            barrier.wait();
            timed?.0
        };
        let intervals: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = (0..self.threads).map(|thread| scope.spawn(move || work(thread))).collect();
            threads.into_iter().map(|thread| thread.join()).collect()
        });
        let codestreams = kept.into_iter().map_while(OnceLock::into_inner).collect();
        let mut run = Run { fps: 0.0, frames: 0, codestreams };
        for interval in intervals {
            let (frames, time) = interval.map_err(|_| "a thread panicked")??;
            run.fps += frames as f64 / time.as_secs_f64();
            run.frames += frames;
        }
        Ok(run)
    }

    /// One thread's count of frames, and their time.
    fn interval(
        self,
        encoders: &mut [impl PeerEncoder],
        started: &AtomicUsize,
        kept: &[OnceLock<Bytes>],
    ) -> Attempt<(u64, Duration)> {
        let start = Instant::now();
        let submit = |encoder: &mut _| {
            let turn = started.fetch_add(1, Relaxed);
            PeerEncoder::submit(encoder, turn % self.frames).map(|()| turn)
        };
        let mut turns = encoders.iter_mut().map(submit).collect::<Attempt<Vec<_>>>()?;
        let (mut frames, mut more) = (0, true);
        while more {
            more = start.elapsed() < self.duration || started.load(Relaxed) < self.least_frames;
            for (encoder, turn) in encoders.iter_mut().zip(&mut turns) {
                let codestream = encoder.collect()?;
                if let Some(slot) = kept.get(*turn) {
                    slot.get_or_init(|| Bytes::copy_from_slice(codestream));
                }
                frames += 1;
                if more {
                    *turn = submit(encoder)?;
                }
            }
        }
        Ok((frames, start.elapsed()))
    }
}

fn warm<L: PeerEncoder>(mut encoder: L, frame: usize) -> Attempt<L> {
    if L::NEEDS_WARMING {
        encoder.submit(frame)?;
        encoder.collect()?;
    }
    Ok(encoder)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its codestream is the frame's number.
    struct Echo([u8; 1]);

    impl PeerEncoder for Echo {
        const NEEDS_WARMING: bool = true;

        fn submit(&mut self, frame: usize) -> Attempt<()> {
            self.0 = [frame as u8];
            Ok(())
        }

        fn collect(&mut self) -> Attempt<&[u8]> {
            Ok(&self.0)
        }
    }

    const TIMING: Timing =
        Timing { threads: 3, depth: 2, frames: 20, least_frames: 20, duration: Duration::ZERO };

    #[test]
    fn each_frame_keeps_its_own_codestream() {
        let run = TIMING.run(|| Ok(Echo([0]))).unwrap();
        assert_eq!(run.codestreams, (0..20).map(|frame| vec![frame]).collect::<Vec<_>>());
        assert!(run.frames >= 20);
    }

    #[test]
    fn one_encoder_that_cannot_start_fails_the_timing_and_hangs_nothing() {
        let made = AtomicUsize::new(0);
        let run =
            TIMING.run(|| if made.fetch_add(1, Relaxed) == 2 { Err("full".into()) } else { Ok(Echo([0])) });
        assert_eq!(run.err().unwrap().to_string(), "full");
    }
}
