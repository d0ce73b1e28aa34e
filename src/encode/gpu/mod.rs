//! The GPU back end: the kernels in cuda/encode/, launched on batches of frames.

mod arguments;
mod coding;
mod gather;
mod ht;
mod mq;
mod reconstruct;
mod shared;
mod tables;
mod wavelet;

use std::sync::Arc;

use parking_lot::Mutex;

use self::{
    coding::Coding,
    gather::Gather,
    reconstruct::Reconstruction,
    shared::{MODULE, Shared, lap},
    tables::Tables,
};
use super::{
    backend::{BatchLimits, CodedFrame, ErrorMeasurement, FrameCoding, StageTimer, Worker},
    plan::{BlockSet, Plan},
};
use crate::{
    codestream::{Coder, CodestreamLayout, Wavelet},
    convert::gpu::{Batch, Checksummer, Recipe},
    device::Device,
    error::{Error, Result},
    gpu::{Buffer, Event, Gpu, HostBuffer, Share, Stream},
    picture::Frame,
};

/// Small frames would otherwise make batches that take long to fill.
const MOST_FRAMES_IN_BATCH: usize = 128;
/// The most bytes of a batch in host memory. Three such batches can be waiting.
const HOST_BATCH_BYTES: usize = 300 << 20;

/// Each worker has a stream of its own, so that one's copies overlap another's kernels. The MQ coder is
/// as slow for one frame as for several, so frames come in batches.
///
/// Frames that the caller has on the card already are coded a fifth faster in twice the default memory (UHD on an
/// H100), so they get that unless they are `from_files`, which are the slower part.
pub(crate) fn create_workers(
    plan: &Arc<Plan>,
    device: &Device,
    from_files: bool,
) -> Result<(BatchLimits, Vec<Box<dyn Worker>>)> {
    // Lossy frames have fewer symbols, so more of them fill a GPU, and their workers spend longer in
    // rate control on the host.
    let (most_workers, batch_samples) = match plan.style.wavelet {
        Wavelet::Reversible => (4, 150_000_000),
        Wavelet::Irreversible => (8, 400_000_000),
    };
    let (gpus, mut budget, mut wide_budget) = (device.gpus(), usize::MAX, usize::MAX);
    for gpu in gpus {
        let sharers = gpus.iter().filter(|other| other.ordinal() == gpu.ordinal()).count();
        budget = budget.min(gpu.budget(Share::Batches)? / sharers);
        wide_budget = wide_budget.min(gpu.wide_budget(Share::Batches)? / sharers);
        // The first launch tries again, and can wait for memory.
        match gpu.load(&MODULE) {
            Err(Error::OutOfMemory(_)) => {}
            loaded => loaded?,
        }
    }
    let per_frame = Batch::bytes_per_frame(&recipe(plan))
        + size_of::<u32>() * plan.geometry.words
        + Coding::bytes_per_frame(plan)
        + plan.codestream_bytes()
        + size_of::<f32>() * Reconstruction::words(plan) / 2;
    let room = budget / per_frame;
    let full_batch = plan.batch.unwrap_or((batch_samples / plan.format.samples()).min(MOST_FRAMES_IN_BATCH));
    let count = (room / plan.batch.unwrap_or(2)).clamp(room.clamp(1, 2), most_workers);
    let batch_within = |budget: usize| full_batch.min(budget / per_frame / count).max(1);
    let usual_batch = batch_within(budget);
    let batch = if from_files { usual_batch } else { batch_within(wide_budget) };
    let host_batch = (HOST_BATCH_BYTES / plan.frame_bytes()).clamp(1, usual_batch);

    let mut workers: Vec<Box<dyn Worker>> = Vec::new();
    for gpu in gpus {
        let card = Arc::new(Card {
            gpu: gpu.clone(),
            batch,
            host_batch,
            tables: Mutex::default(),
            idle: Mutex::default(),
        });
        let worker =
            |_| GpuWorker { plan: plan.clone(), device: device.clone(), card: card.clone(), slot: None };
        workers.extend((0..count).map(worker).map(|worker| Box::new(worker) as _));
    }
    Ok((BatchLimits { batch, host_batch, loading: gpus.len() + 1, frame_fits: room > 0 }, workers))
}

fn recipe(plan: &Plan) -> Recipe<'_> {
    Recipe {
        source: plan.source,
        layout: &plan.layout,
        planes: &plan.planes,
        median: plan.denoise.is_some(),
        resize: plan.resize.as_ref(),
        conversion: plan.conversion.as_ref(),
        result: plan.format,
    }
}

/// What an encoder's workers on one GPU share. All memory is taken while a batch is coded, where a shortage
/// can be met.
struct Card {
    gpu: Gpu,
    batch: usize,
    host_batch: usize,
    /// With the end of their upload.
    tables: Mutex<Option<(Arc<Tables>, Event)>>,
    /// There are only as many slots as there have been batches under way at once.
    idle: Mutex<Vec<Slot>>,
}

impl Card {
    fn take_slot(&self, plan: &Arc<Plan>) -> Result<Slot> {
        let mut idle = self.idle.lock();
        if let Some(largest) = (0..idle.len()).max_by_key(|&index| idle[index].capacity) {
            return Ok(idle.swap_remove(largest));
        }
        drop(idle);
        let mut stream = Stream::new(&self.gpu)?;
        let mut tables = self.tables.lock();
        let (tables, written) = match &mut *tables {
            Some(tables) => tables,
            none => none.insert((Arc::new(Tables::new(plan, &mut stream)?), stream.record()?)),
        };
        stream.follow(written)?;
        let (batch, host_batch, buffers) = (self.batch, self.host_batch, self.gpu.host_buffers.clone());
        let shared = Shared { plan: plan.clone(), tables: tables.clone(), buffers, batch, host_batch };
        Ok(Slot { stream, shared, stages: Stages::default(), capacity: 0 })
    }
}

struct GpuWorker {
    plan: Arc<Plan>,
    device: Device,
    card: Arc<Card>,
    /// While it has a batch.
    slot: Option<Slot>,
}

/// All that one batch needs of a GPU.
struct Slot {
    /// It comes first, so that it waits for its work before the buffers and the frames are dropped.
    stream: Stream,
    shared: Shared,
    stages: Stages,
    /// The frames that `stages` has room for.
    capacity: usize,
}

/// The memory of each stage that a batch goes through.
#[derive(Default)]
struct Stages {
    batch: Batch,
    checksummer: Checksummer,
    coefficients: Buffer<u32>,
    coding: Coding,
    reconstruction: Reconstruction,
    gather: Gather,
}

impl Slot {
    fn reserve(&mut self, frames: usize) -> Result<()> {
        let Self { stream, shared: Shared { plan, .. }, stages, capacity } = self;
        stream.reserve(&mut stages.coefficients, frames * plan.geometry.words)?;
        stages.batch.reserve(&recipe(plan), stream, frames)?;
        stages.coding.reserve(plan, stream, frames)?;
        *capacity = frames;
        Ok(())
    }
}

const NOT_LOADED: &str = "a batch is loaded before it is coded";

impl Worker for GpuWorker {
    fn load(&mut self, frames: &[Frame], timer: &mut StageTimer) -> Result<()> {
        let slot = self.slot.insert(self.card.take_slot(&self.plan)?);
        let room = slot.shared.room_for(frames.len());
        if slot.capacity < frames.len() && slot.reserve(room).is_err() {
            // Someone else has taken memory. Start again with just what these frames need.
            slot.stages = Stages::default();
            slot.reserve(frames.len())?;
        }
        let (Slot { stream, shared, stages, capacity }, recipe) = (slot, recipe(&self.plan));
        stages.batch.reserve_uploads(&recipe, stream, frames, room.min(*capacity))?;
        stages.batch.load(&recipe, &self.device, stream, frames, |stream, step| lap(stream, timer, step))?;
        if shared.plan.checksums_samples {
            let (format, (samples, sample_bytes)) = (&shared.plan.format, stages.batch.samples());
            // Unpacking has flipped the top bit of signed samples.
            let flip = u32::from(format.signed) << (format.depth - 1);
            stages.checksummer.queue(stream, format, samples, sample_bytes, flip)?;
            lap(stream, timer, "checksum")?;
        }
        wavelet::decompose(shared, stream, &stages.batch, stages.coefficients.view())?;
        lap(stream, timer, "colour and wavelet")
    }

    fn release(&mut self) -> Result<()> {
        let mut slot = self.slot.take().expect(NOT_LOADED);
        slot.stream.wait()?;
        slot.stages.batch.release_frames();
        self.card.idle.lock().push(slot);
        Ok(())
    }

    fn unload(&mut self) -> Result<Option<Vec<Frame>>> {
        let Slot { stream, stages, .. } = self.slot.as_mut().expect(NOT_LOADED);
        stages.batch.unload(&recipe(&self.plan), stream).map(Some)
    }

    fn free_memory(&mut self) {
        self.slot = None;
        let idle = std::mem::take(&mut *self.card.idle.lock());
        drop(idle);
    }

    fn code(&mut self, set: BlockSet, jobs: &[FrameCoding], timer: &mut StageTimer) -> Result<()> {
        let Slot { stream, shared, stages, .. } = self.slot.as_mut().expect(NOT_LOADED);
        let run = if shared.plan.style.coder == Coder::Ht { ht::code } else { mq::code };
        run(&mut stages.coding, shared, stream, stages.coefficients.view(), set, jobs, timer)
    }

    fn take_checksums(&mut self) -> Result<Vec<u32>> {
        let Slot { stream, stages, .. } = self.slot.as_mut().expect(NOT_LOADED);
        stages.checksummer.results(stream)
    }

    fn coded(&self, job: usize) -> CodedFrame<'_> {
        self.slot.as_ref().expect(NOT_LOADED).stages.coding.result(job)
    }

    fn measure(&mut self, trials: &[ErrorMeasurement]) -> Result<Vec<u64>> {
        let Slot { stream, shared, stages, .. } = self.slot.as_mut().expect(NOT_LOADED);
        stages.reconstruction.run(shared, stream, &stages.batch, stages.coefficients.view().cast(), trials)
    }

    fn gather(
        &mut self,
        layouts: &[(usize, &CodestreamLayout)],
        timer: &mut StageTimer,
    ) -> Result<Vec<HostBuffer>> {
        let Slot { stream, shared, stages, .. } = self.slot.as_mut().expect(NOT_LOADED);
        stages.gather.run(shared, stream, &stages.coding, layouts, timer)
    }
}
