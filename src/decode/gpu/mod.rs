//! The GPU back end: packets are read on the host, and the kernels in cuda/decode/ do the rest.

mod arguments;
mod blocks;
mod launch;
mod levels;
mod plan;
mod scratch;
mod tables;

use std::sync::Arc;

use parking_lot::Mutex;

use self::{
    launch::{Launcher, MODULE, PlannedFrame, take_within},
    plan::FramePlan,
};
use super::{
    cpu,
    error::Result,
    options::DecoderOptions,
    picture::{DecodedBy, Picture},
    queues::{Limits, Worker},
    request::Request,
};
use crate::{
    codestream::PacketReader,
    device::Device,
    encode::backend::StageTimer,
    error::{self as device_error, Error::OutOfMemory},
    gpu::{Gpu, Share},
    picture::{GpuBytes, PlaneData},
};

/// This much keeps the largest GPU busy with Part 1, whose blocks each take a lane tens of milliseconds.
const MOST_MEMORY: usize = 24 << 30;
/// Each worker has a stream, so that one's packets and copies overlap another's kernels.
const MOST_WORKERS: usize = 4;
/// With less, a worker could not hold a few UHD frames.
const LEAST_WORKER_MEMORY: usize = 1 << 30;
/// Small frames would otherwise make batches that take long to fill.
const MOST_FRAMES_IN_BATCH: usize = 256;

pub(super) fn create_workers(
    options: &DecoderOptions,
    device: &Device,
    gpu: &Gpu,
) -> device_error::Result<(Limits, Vec<Box<dyn Worker>>)> {
    gpu.load(&MODULE)?;
    // The other half is for the encoder or the comparison that the frames go on to.
    let budget = (gpu.budget(Share::Batches)? / 2).min(MOST_MEMORY);
    let count = (budget / LEAST_WORKER_MEMORY).clamp(1, MOST_WORKERS);
    // While it is decoded, a frame takes about four times its weight. Besides each worker's batch, the
    // window has one that is being sent and one that is being received.
    let (window_bytes, batches) = (budget / 4, count + 2);
    let limits = Limits {
        batch_frames: MOST_FRAMES_IN_BATCH,
        batch_bytes: window_bytes / batches,
        window_frames: MOST_FRAMES_IN_BATCH * batches,
        window_bytes,
    };
    let readers = Arc::<Mutex<Vec<PacketReader>>>::default();
    let worker = |_| {
        let launcher = Launcher::new(gpu, device, (budget - window_bytes) / count)?;
        let (options, device, readers) = (options.clone(), device.clone(), readers.clone());
        Ok(Box::new(GpuWorker { launcher, options, device, readers }) as _)
    };
    Ok((limits, (0..count).map(worker).collect::<device_error::Result<_>>()?))
}

struct GpuWorker {
    launcher: Launcher,
    options: DecoderOptions,
    device: Device,
    /// Those that no thread is using. Each knows how the last frame that it read was divided.
    readers: Arc<Mutex<Vec<PacketReader>>>,
}

/// A frame's planes, or `None` if it is left to OpenJPEG.
type Outcome = device_error::Result<Option<GpuBytes>>;

impl Worker for GpuWorker {
    fn decode(&mut self, batch: &[Request], timer: &mut StageTimer) -> Vec<Result<Picture>> {
        let Self { launcher, options, device, readers } = self;
        let plan = |request| {
            let mut reader = readers.lock().pop().unwrap_or_default();
            let plan = FramePlan::new(request, options, &mut reader);
            readers.lock().push(reader);
            plan
        };
        let plans: Vec<_> = device.map_in_turn(batch.iter(), plan).collect();
        timer.lap("read packets");

        let planned = batch.iter().zip(&plans);
        let planned =
            planned.filter_map(|(request, plan)| Some(PlannedFrame { request, plan: plan.as_ref()? }));
        let (planned, mut outcomes) = (planned.collect::<Vec<_>>(), Vec::new());
        let mut rest = &planned[..];
        while !rest.is_empty() {
            let frames = take_within(&mut rest, launcher.most_bytes, PlannedFrame::bytes);
            launch(launcher, frames, timer, &mut outcomes);
        }
        let mut outcomes = outcomes.into_iter();
        let outcomes =
            plans.iter().map(|plan| plan.as_ref().and_then(|_| outcomes.next()).unwrap_or(Ok(None)));
        let outcomes: Vec<_> = batch.iter().zip(outcomes).collect();

        let left: Vec<_> = outcomes.iter().filter(|(_, outcome)| matches!(outcome, Ok(None))).collect();
        let by_openjpeg =
            device.map_in_turn(left.iter(), |(request, _)| cpu::decode(request, options, device));
        let mut by_openjpeg = by_openjpeg.collect::<Vec<_>>().into_iter();
        if !left.is_empty() {
            timer.lap("OpenJPEG");
        }
        let picture = |(request, outcome): (&Request, Outcome)| match outcome? {
            Some(bytes) => Ok(Picture::new(request.format, &PlaneData::Gpu(bytes), DecodedBy::Kernels)),
            None => by_openjpeg.next().expect("each frame that was left has a result"),
        };
        outcomes.into_iter().map(picture).collect()
    }
}

/// Adds an outcome for each frame. If others have taken the GPU's memory, it launches fewer at a time.
fn launch(
    launcher: &mut Launcher,
    frames: &[PlannedFrame],
    timer: &mut StageTimer,
    outcomes: &mut Vec<Outcome>,
) {
    match launcher.run(frames, timer) {
        Ok(planes) => outcomes.extend(planes.into_iter().map(Ok)),
        Err(OutOfMemory(_)) if frames.len() == 1 => outcomes.push(Ok(None)),
        Err(OutOfMemory(_)) => {
            frames.chunks(frames.len().div_ceil(2)).for_each(|half| launch(launcher, half, timer, outcomes));
        }
        Err(error) => outcomes.extend(frames.iter().map(|_| Err(error.clone()))),
    }
}
