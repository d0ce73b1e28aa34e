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

use self::{
    coding::Coding,
    gather::Gather,
    reconstruct::Reconstruction,
    shared::{MODULE, Shared, lap},
    tables::Tables,
};
use super::{
    backend::{BatchLimits, CodedFrame, ErrorMeasurement, FrameCoding, StageTimer, Worker},
    plan::{BlockSet, Goal, Plan},
};
use crate::{
    codestream::{Coder, CodestreamLayout, Wavelet},
    convert::gpu::{Batch, Recipe},
    device::Device,
    error::Result,
    gpu::{Buffer, HostBuffer, Share, Stream},
    picture::Frame,
};

/// Small frames would otherwise make batches that take long to fill.
const MOST_FRAMES_IN_BATCH: usize = 128;
/// The most bytes of a batch in host memory. Three such batches can be waiting.
const HOST_BATCH_BYTES: usize = 300 << 20;

/// Each worker has a stream of its own, so that one's copies overlap another's kernels. The MQ coder is
/// as slow for one frame as for several, so frames come in batches.
pub(crate) fn create_workers(
    plan: &Arc<Plan>,
    device: &Device,
) -> Result<(BatchLimits, Vec<Box<dyn Worker>>)> {
    // Lossy frames have fewer symbols, so more of them fill a GPU, and their workers spend longer in
    // rate control on the host.
    let (most_workers, batch_samples) = match plan.style.wavelet {
        Wavelet::Reversible => (4, 150_000_000),
        Wavelet::Irreversible => (8, 400_000_000),
    };
    let (gpus, mut budget) = (device.gpus(), usize::MAX);
    for gpu in gpus {
        gpu.load(&MODULE)?;
        let sharers = gpus.iter().filter(|other| other.ordinal() == gpu.ordinal()).count();
        budget = budget.min(gpu.budget(Share::Batches)? / sharers);
    }
    let per_frame = Batch::bytes_per_frame(&recipe(plan))
        + size_of::<u32>() * plan.geometry.words
        + Coding::bytes_per_frame(plan)
        + plan.frame_bytes()
        + size_of::<f32>() * Reconstruction::words(plan) / 2;
    let room = budget / per_frame;
    let count = (room / 2).clamp(1, most_workers);
    let batch = plan.batch.unwrap_or((batch_samples / plan.format.samples()).min(MOST_FRAMES_IN_BATCH));
    let batch = batch.min(room / count).max(1);
    let host_batch = (HOST_BATCH_BYTES / plan.frame_bytes()).clamp(1, batch);

    let mut workers: Vec<Box<dyn Worker>> = Vec::new();
    for gpu in gpus {
        let mut streams = (0..count).map(|_| Stream::new(gpu)).collect::<Result<Vec<_>>>()?;
        let tables = Arc::new(Tables::new(plan, &mut streams[0])?);
        let tables_written = streams[0].record()?;
        for mut stream in streams {
            stream.follow(&tables_written)?;
            let (plan, tables, buffers) = (plan.clone(), tables.clone(), gpu.host_buffers.clone());
            let shared = Shared { plan, tables, buffers, batch, host_batch };
            workers.push(Box::new(GpuWorker {
                stream,
                device: device.clone(),
                shared,
                stages: Stages::default(),
            }));
        }
    }
    Ok((BatchLimits { batch, host_batch, loading: gpus.len() + 1 }, workers))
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

struct GpuWorker {
    /// It comes first, so that it waits for its work before the buffers and the frames are dropped.
    stream: Stream,
    device: Device,
    shared: Shared,
    stages: Stages,
}

/// The memory of each stage that a batch goes through.
#[derive(Default)]
struct Stages {
    batch: Batch,
    coefficients: Buffer<u32>,
    coding: Coding,
    reconstruction: Reconstruction,
    gather: Gather,
}

impl Stages {
    fn reserve(&mut self, plan: &Plan, stream: &mut Stream, frames: usize) -> Result<()> {
        stream.reserve(&mut self.coefficients, frames * plan.geometry.words)?;
        self.batch.reserve(&recipe(plan), stream, frames)?;
        self.coding.reserve(plan, stream, frames)
    }
}

impl Worker for GpuWorker {
    fn load(&mut self, frames: &[Frame], timer: &mut StageTimer) -> Result<()> {
        let Self { stream, device, shared, stages } = self;
        if stages.reserve(&shared.plan, stream, shared.room_for(frames.len())).is_err() {
            // Someone else has taken memory. Start again with just what these frames need.
            (*stages, shared.batch) = (Stages::default(), frames.len());
            stages.reserve(&shared.plan, stream, frames.len())?;
        }
        stages
            .batch
            .load(&recipe(&shared.plan), device, stream, frames, |stream, step| lap(stream, timer, step))?;
        wavelet::decompose(shared, stream, &stages.batch, stages.coefficients.view())?;
        lap(stream, timer, "colour and wavelet")
    }

    fn code(&mut self, set: BlockSet, jobs: &[FrameCoding], timer: &mut StageTimer) -> Result<()> {
        let Self { stream, shared, stages, .. } = self;
        let run = if shared.plan.style.coder == Coder::Ht { ht::code } else { mq::code };
        run(&mut stages.coding, shared, stream, stages.coefficients.view(), set, jobs, timer)?;
        // Only measuring an error reads the frames again.
        if !matches!(shared.plan.target.goal, Goal::SquaredError(_)) {
            stages.batch.release_frames();
        }
        Ok(())
    }

    fn coded(&self, job: usize) -> CodedFrame<'_> {
        self.stages.coding.result(job)
    }

    fn measure(&mut self, trials: &[ErrorMeasurement]) -> Result<Vec<u64>> {
        let Stages { batch, coefficients, reconstruction, .. } = &mut self.stages;
        reconstruction.run(&self.shared, &mut self.stream, batch, coefficients.view().cast(), trials)
    }

    fn gather(
        &mut self,
        layouts: &[(usize, &CodestreamLayout)],
        timer: &mut StageTimer,
    ) -> Result<Vec<HostBuffer>> {
        self.stages.gather.run(&self.shared, &mut self.stream, &self.stages.coding, layouts, timer)
    }
}
