//! Decodes and compares frames on the GPU (cuda/compare/).
//!
//! One thread feeds the decoder, which runs ahead of the source. Each worker takes the pictures whose
//! source frames have come, up to a batch.

mod arguments;
mod difference;
mod memory;
mod tile_sums;
mod worker;

use std::{iter, sync::Arc, time::Duration};

use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::Mutex;

pub(super) use self::memory::Workload;
use self::{
    memory::MemoryPlan,
    worker::{DecodedPair, Worker},
};
use super::{
    expected::Expected,
    frames::{FramePair, Measurement, Measurer},
    spot_checks::Chooser,
    stored::StoredFrame,
};
use crate::{
    check::Result,
    decode::{CodestreamSender, Decoder, DecoderOptions, PictureReceiver},
    device::Device,
    error::Error::OutOfMemory,
    gpu::Share,
    picture::Frame,
    pool::OrderedPool,
};

/// How long a batch that is not full waits for one more source frame.
const LINGER: Duration = Duration::from_micros(200);
/// More frames than the decoder holds. It bounds only those that bypass it.
const MOST_AHEAD: usize = 4096;

/// Workers that have their memory, and have not begun.
pub(super) struct Workers {
    workers: Vec<Worker>,
    decoder: Decoder,
    /// The most frames that one takes at a time.
    pub batch: usize,
}

pub(super) struct GpuChecks {
    pub pool: OrderedPool<Result<Measurement>>,
    pub feeder: OrderedPool<()>,
}

impl Workers {
    /// `None` if the GPU has no room for even one frame, or cannot convert the source's.
    pub fn new(measurer: &Arc<Measurer>, device: &Device, workload: &Workload) -> Result<Option<Self>> {
        let Ok(preparation) = measurer.expected.as_ref().map(Expected::preparation).transpose() else {
            return Ok(None);
        };
        let gpu = &device.gpus()[0];
        let recipe = preparation.as_ref().map(|preparation| preparation.recipe());
        let budgets = [gpu.budget(Share::Batches)?, gpu.budget(Share::WaitingFrames)?];
        let MemoryPlan { workers: count, batch, for_decoder } =
            MemoryPlan::new(workload, recipe.as_ref(), budgets);
        let preparation = preparation.map(Arc::new);
        let workers = (0..count).map(|_| Worker::new(measurer, preparation.clone(), device, batch));
        let options =
            DecoderOptions { on_gpu: true, most_gpu_bytes: Some(for_decoder), ..DecoderOptions::default() };
        match workers
            .collect::<Result<_, _>>()
            .and_then(|workers| Ok((workers, Decoder::new(&options, device)?)))
        {
            Ok((workers, decoder)) => Ok(Some(Self { workers, decoder, batch })),
            Err(OutOfMemory(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Each of the `stored` frames is measured once it has an entry in `sources`, and is shown to `chooser`.
    pub fn start(
        self,
        stored: impl Iterator<Item = StoredFrame> + Send + 'static,
        sources: Receiver<Option<Frame>>,
        chooser: Arc<Mutex<Chooser>>,
    ) -> Result<GpuChecks> {
        let ((codestreams, pictures), (ahead, frames)) = (self.decoder.split(), bounded(MOST_AHEAD));
        let task = iter::once((stored, codestreams, ahead));
        let feeder = OrderedPool::start("mj2-feeder", [()], task, |(), (stored, codestreams, ahead), _| {
            feed(stored, codestreams, ahead);
        })?;
        let batches = Batches { sources, frames, pictures, chooser, batch: self.batch, next_index: 0 };
        let pool =
            OrderedPool::start("mj2-compare", self.workers, batches, |worker, batch, results| match worker
                .measure(&batch)
            {
                Ok(measurements) => measurements.into_iter().for_each(|it| _ = results.send(Ok(it))),
                Err(error) => _ = results.send(Err(error)),
            })?;
        Ok(GpuChecks { pool, feeder })
    }
}

/// Ends with the frames, or once the workers have ended.
fn feed(
    stored: impl Iterator<Item = StoredFrame>,
    mut codestreams: CodestreamSender,
    ahead: Sender<StoredFrame>,
) -> Option<()> {
    for frame in stored {
        if let [field] = &frame.fields[..] {
            codestreams.send(field.bytes.clone()).ok()?;
        }
        ahead.send(frame).ok()?;
    }
    Some(())
}

/// Makes a batch of the waiting frames whenever a worker is idle.
struct Batches {
    sources: Receiver<Option<Frame>>,
    frames: Receiver<StoredFrame>,
    pictures: PictureReceiver,
    chooser: Arc<Mutex<Chooser>>,
    batch: usize,
    next_index: u64,
}

impl Iterator for Batches {
    type Item = Vec<DecodedPair>;

    fn next(&mut self) -> Option<Self::Item> {
        let (mut batch, mut next) = (Vec::new(), self.sources.recv().ok());
        while let Some(source) = next.take()
            && let Ok(stored) = self.frames.recv()
        {
            let picture = (stored.fields.len() == 1).then(|| self.pictures.next()).flatten();
            batch.push(DecodedPair {
                pair: FramePair { index: self.next_index, stored: stored.into(), source },
                picture,
            });
            self.next_index += 1;
            if batch.len() < self.batch {
                next = self.sources.recv_timeout(LINGER).ok();
            }
        }
        self.chooser.lock().consider(batch.iter().map(|frame| &frame.pair));
        (!batch.is_empty()).then_some(batch)
    }
}
