//! Times a peer: several threads, each with a few encoders or decoders at work on separate frames.

use std::{
    sync::{
        Barrier, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use bytes::Bytes;

use crate::bench::{
    Attempt, Clip, Run,
    decoding::{DecodeRun, Samples},
};

/// An encoder or decoder of one frame at a time.
pub(super) trait PeerCodec {
    /// Whether its first frame is slower than the rest, and must stay outside the timing.
    const NEEDS_WARMING: bool;

    /// Starts on one of the clip's frames. It may return before that is done.
    fn submit(&mut self, frame: usize) -> Attempt<()>;

    /// Waits until the frame is done. An encoder gives its codestream, and a decoder nothing.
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

pub(super) trait PeerDecoder: PeerCodec {
    /// The samples of the frame that was collected last. It is called once, when the clock has stopped.
    fn last_picture(&mut self) -> Attempt<Samples>;
}

#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub threads: usize,
    /// Encoders or decoders on each thread.
    pub depth: usize,
    /// The clip's length.
    pub frames: usize,
    /// The timing goes on until this many frames have been started, and `duration` has passed.
    pub least_frames: usize,
    pub duration: Duration,
}

impl Timing {
    pub fn run<L: PeerCodec>(self, new_encoder: impl Fn() -> Attempt<L> + Sync) -> Attempt<Run> {
        Ok(self.run_and_ask(new_encoder, |_, _| Ok(()))?.0)
    }

    /// Copying pictures would slow a decoder down, so only the last of each is kept.
    pub fn run_decoders<L: PeerDecoder>(
        self,
        new_decoder: impl Fn() -> Attempt<L> + Sync,
    ) -> Attempt<DecodeRun> {
        let (run, pictures) =
            self.run_and_ask(new_decoder, |decoder, frame| Ok((frame, decoder.last_picture()?)))?;
        Ok(DecodeRun { fps: run.fps, frames: run.frames, pictures })
    }

    /// The speed is the sum of each thread's frames over its own time. Afterwards, `ask` gets the first
    /// codec of each thread, with the frame that it did last.
    fn run_and_ask<L: PeerCodec, A: Send>(
        self,
        new_codec: impl Fn() -> Attempt<L> + Sync,
        ask: impl Fn(&mut L, usize) -> Attempt<A> + Sync,
    ) -> Attempt<(Run, Vec<A>)> {
        let kept: Vec<_> = (0..self.frames).map(|_| OnceLock::new()).collect();
        let (started, barrier) = (AtomicUsize::new(0), Barrier::new(self.threads));
        let work = |thread: usize| -> Attempt<_> {
            let codec = |index| warm(new_codec()?, (thread * self.depth + index) % self.frames);
            let codecs = (0..self.depth).map(codec).collect::<Attempt<Vec<L>>>();
            barrier.wait();
            let timed = codecs.map(|mut codecs| (self.interval(&mut codecs, &started, &kept), codecs));
            // Freeing GPU memory stalls the card, so no codec is dropped while another is timed.
            barrier.wait();
            let (interval, mut codecs) = timed?;
            let (frames, time, last_frame) = interval?;
            Ok((frames, time, ask(&mut codecs[0], last_frame)?))
        };
        let intervals: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = (0..self.threads).map(|thread| scope.spawn(move || work(thread))).collect();
            threads.into_iter().map(|thread| thread.join()).collect()
        });
        let codestreams = kept.into_iter().map_while(OnceLock::into_inner).collect();
        let (mut run, mut answers) = (Run { fps: 0.0, frames: 0, codestreams }, Vec::new());
        for interval in intervals {
            let (frames, time, answer) = interval.map_err(|_| "a thread panicked")??;
            run.fps += frames as f64 / time.as_secs_f64();
            run.frames += frames;
            answers.push(answer);
        }
        Ok((run, answers))
    }

    /// One thread's count of frames, their time, and the last frame of its first codec.
    fn interval(
        self,
        codecs: &mut [impl PeerCodec],
        started: &AtomicUsize,
        kept: &[OnceLock<Bytes>],
    ) -> Attempt<(u64, Duration, usize)> {
        let start = Instant::now();
        let submit = |codec: &mut _| {
            let turn = started.fetch_add(1, Relaxed);
            PeerCodec::submit(codec, turn % self.frames).map(|()| turn)
        };
        let mut turns = codecs.iter_mut().map(submit).collect::<Attempt<Vec<_>>>()?;
        let (mut frames, mut more) = (0, true);
        while more {
            more = start.elapsed() < self.duration || started.load(Relaxed) < self.least_frames;
            for (codec, turn) in codecs.iter_mut().zip(&mut turns) {
                let codestream = codec.collect()?;
                if let Some(slot) = kept.get(*turn) {
                    slot.get_or_init(|| Bytes::copy_from_slice(codestream));
                }
                frames += 1;
                if more {
                    *turn = submit(codec)?;
                }
            }
        }
        Ok((frames, start.elapsed(), turns[0] % self.frames))
    }
}

fn warm<L: PeerCodec>(mut codec: L, frame: usize) -> Attempt<L> {
    if L::NEEDS_WARMING {
        codec.submit(frame)?;
        codec.collect()?;
    }
    Ok(codec)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its codestream is the frame's number.
    struct Echo([u8; 1]);

    impl PeerCodec for Echo {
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
