//! ProRes, by kernels on the encoder's GPU where there is one, and otherwise by FFmpeg.
//!
//! The kernels give FFmpeg's samples exactly. They take a frame only if all of FFmpeg's versions agree on it
//! and find nothing wrong; any other goes to FFmpeg. So neither samples nor errors depend on the back end.

mod arguments;
mod gpu;
mod syntax;
mod worker;

use crossbeam_channel::{Sender, unbounded};

use self::worker::{KnownHeaders, Worker};
use super::{
    ffmpeg::FfmpegDecoder,
    interface::{CodedPicture, PictureDecoder, Received},
};
use crate::{
    pool::{OrderedPool, Results},
    source::{
        error::{Error, Result},
        ffi::Memory,
    },
};

/// A launch fills a large GPU with frames of so many bytes in all, which is about four of UHD.
const BATCH_BYTES: usize = 140 << 20;
/// Small frames gain nothing from larger batches, and would wait longer.
const LARGEST_BATCH: usize = 32;
/// Reading a batch takes several times as long as decoding it, so this many should be able to overlap.
const FEWEST_BATCHES: usize = 6;

/// Threads that each take a batch of consecutive packets. The pictures come out in order.
pub(crate) struct ProresDecoder {
    batches: Sender<Vec<CodedPicture>>,
    /// One for each packet. It comes after the sender, since that must be dropped first.
    answers: OrderedPool<Result<Option<Received>>>,
    memory: Memory,
    workers: usize,
    /// The most packets under way without a GPU.
    software_window: usize,
    /// For the first packet, which is decoded before any other is begun, since a GPU may yet take those.
    first_worker: Option<Worker>,
    first_answer: Option<Result<Received>>,
    next_batch: Vec<CodedPicture>,
    /// The packets that the workers have been given and have not answered.
    under_way: usize,
    ended: bool,
}

impl ProresDecoder {
    /// Starts a thread for each of `decoders`. If there is a `first`, it alone works until it has given its
    /// picture. None of them may hold a picture back.
    pub fn start(
        first: Option<FfmpegDecoder>,
        decoders: Vec<FfmpegDecoder>,
        software_window: usize,
        memory: &Memory,
    ) -> Result<Self> {
        let ((batches, queue), known, count) = (unbounded(), KnownHeaders::default(), decoders.len());
        let workers = decoders.into_iter().map(|ffmpeg| Worker::new(ffmpeg, &known, memory));
        let work = |worker: &mut Worker, batch, answers: &Results<_>| {
            worker.decode(batch, |answer| answers.send(answer));
        };
        Ok(Self {
            batches,
            answers: OrderedPool::start("mj2-prores", workers, queue.into_iter(), work)
                .map_err(Error::unreadable)?,
            memory: memory.clone(),
            workers: count,
            software_window,
            first_worker: first.map(|ffmpeg| Worker::new(ffmpeg, &known, memory)),
            first_answer: None,
            next_batch: Vec::new(),
            under_way: 0,
            ended: false,
        })
    }

    /// The packets in a batch, and the most that may be under way.
    fn limits(&self) -> (usize, usize) {
        match self.memory.decode_target.get() {
            None => (1, self.software_window),
            Some(target) => {
                // The other half is for the packets, and for frames that wait in the encoder's queue.
                let frame_bytes = gpu::frame_bytes(&target.format);
                let affordable = (target.budget / 2 / frame_bytes).max(1);
                let batch =
                    (BATCH_BYTES / frame_bytes).min(affordable / FEWEST_BATCHES).clamp(1, LARGEST_BATCH);
                // Each worker may have a batch, while two more wait for the encoder.
                (batch, affordable.min((self.workers + 2) * batch))
            }
        }
    }

    fn begin_batch(&mut self) {
        self.under_way += self.next_batch.len();
        // If the workers have stopped, the answers will show it.
        _ = self.batches.send(std::mem::take(&mut self.next_batch));
    }
}

impl PictureDecoder for ProresDecoder {
    fn send(&mut self, coded: Option<CodedPicture>) -> Result<()> {
        self.ended = coded.is_none();
        match (coded, &mut self.first_worker) {
            (Some(coded), Some(worker)) => self.first_answer = worker.decode_in_software(coded).transpose(),
            (coded, _) => self.next_batch.extend(coded),
        }
        if self.ended || self.next_batch.len() >= self.limits().0 {
            self.begin_batch();
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<Received> {
        if let Some(answer) = self.first_answer.take() {
            self.first_worker = None;
            return answer;
        }
        loop {
            // The window holds at least a batch, so this waits only when one is under way.
            if !self.ended && self.under_way + self.next_batch.len() < self.limits().1 {
                return Ok(Received::NeedsInput);
            }
            if self.under_way == 0 {
                return Ok(Received::End);
            }
            self.under_way -= 1;
            let answer = self.answers.receive(true).and_then(Result::ok).ok_or(Error::ThreadStopped)?;
            if let Some(received) = answer? {
                return Ok(received);
            }
        }
    }
}
