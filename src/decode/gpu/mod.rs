//! The GPU back end: packets are read on the host, and the kernels in cuda/decode/ do the rest.

mod arguments;
mod blocks;
mod kernels;
mod launch;
mod levels;
mod plan;
mod tables;
mod words;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;

use self::{
    blocks::Blocks,
    kernels::MODULE,
    launch::{Launcher, PlannedFrame, take_within},
    plan::FramePlan,
};
use super::{
    cpu,
    options::DecoderOptions,
    picture::{DecodedBy, Picture},
    request::Request,
    worker::{Limits, Outlet, Worker},
};
use crate::{
    codestream::PacketReader,
    device::Device,
    encode::backend::StageTimer,
    error::{self as device_error, Error::OutOfMemory, Shortage},
    gpu::{FramePool, Gpu, Share},
    picture::{GpuBytes, PlaneData},
};

/// Each worker has a stream, so that one's packets and copies overlap another's kernels.
const MOST_WORKERS: usize = 4;
/// With less of the budget, a worker could not hold a few UHD frames.
const LEAST_WORKER_BYTES: usize = 600 << 20;
/// Small frames would otherwise make batches that take long to fill.
const MOST_FRAMES_IN_BATCH: usize = 256;
/// How often a shortage halves the workers' memory, before frames are launched one at a time.
const HALVINGS: u32 = 3;
/// Together the pauses outlast another worker's launch, after which that worker gives memory back.
const PAUSES: u32 = 10;
const PAUSE: Duration = Duration::from_millis(20);

pub(super) fn create_workers(
    options: &DecoderOptions,
    device: &Device,
    gpu: &Gpu,
) -> device_error::Result<(Limits, Vec<Box<dyn Worker>>)> {
    gpu.load(&MODULE)?;
    // A fifth of the budget is for pictures that wait to be received, and the workers share the rest.
    let budget = gpu.budget(Share::Batches)? / if options.shares_gpu { 2 } else { 1 };
    let budget = budget.min(options.most_gpu_bytes.unwrap_or(usize::MAX));
    let (count, ready_bytes) = ((budget / LEAST_WORKER_BYTES).clamp(1, MOST_WORKERS), budget / 5);
    let worker_bytes = (budget - ready_bytes) / count;
    // A batch passes its limit by up to a frame, and must leave room for coefficients. Besides each
    // worker's batch, the window has one that is being sent and one that is being received.
    let (batch_bytes, batches) = (worker_bytes / 20 * 11, count + 2);
    let limits = Limits {
        batch_frames: MOST_FRAMES_IN_BATCH,
        batch_bytes,
        window_frames: MOST_FRAMES_IN_BATCH * batches,
        window_bytes: batch_bytes * batches,
        ready_bytes,
    };
    let readers = Arc::<Mutex<Vec<PacketReader>>>::default();
    // The pool is the decoder's own, since a source that reads ahead can fill the shared one.
    let (pool, most_bytes) = (FramePool::new(gpu), Arc::new(AtomicUsize::new(worker_bytes)));
    let worker = |_| {
        let launcher = Launcher::new(gpu, device, pool.clone(), most_bytes.clone())?;
        let (options, device, readers) = (options.clone(), device.clone(), readers.clone());
        Ok(Box::new(GpuWorker {
            launcher,
            options,
            device,
            readers,
            spare: Vec::new(),
            gpu: gpu.clone(),
            least_bytes: worker_bytes >> HALVINGS,
            finish_bytes: ready_bytes / 2,
        }) as _)
    };
    Ok((limits, (0..count).map(worker).collect::<device_error::Result<_>>()?))
}

struct GpuWorker {
    launcher: Launcher,
    options: DecoderOptions,
    device: Device,
    /// Those that no thread is using. Each knows how the last frame that it read was divided.
    readers: Arc<Mutex<Vec<PacketReader>>>,
    /// The lists of earlier frames. New ones would cost page faults for every frame.
    spare: Vec<Blocks>,
    gpu: Gpu,
    /// No shortage lowers the workers' limit on memory below this.
    least_bytes: usize,
    /// The most bytes of frames to finish at once. It leaves room for another worker to finish some too.
    finish_bytes: usize,
}

/// A request, with its plan if the kernels take it.
type Item<'a> = (&'a Request, Option<FramePlan>);

impl Worker for GpuWorker {
    fn decode(&mut self, batch: &[Request], outlet: &mut dyn Outlet, timer: &mut StageTimer) {
        let Self { options, device, readers, spare, .. } = self;
        let plan = |(request, blocks)| {
            let mut reader = readers.lock().pop().unwrap_or_default();
            let plan = FramePlan::new(request, options, &mut reader, blocks);
            readers.lock().push(reader);
            (request, plan)
        };
        let requests = batch.iter().map(|request| (request, spare.pop().unwrap_or_default()));
        let items: Vec<Item> = device.map_in_turn(requests, plan).collect();
        timer.lap("read packets");
        self.launch_all(&items, outlet, timer);
        self.spare.extend(items.into_iter().filter_map(|(_, plan)| Some(plan?.blocks)));
    }
}

impl GpuWorker {
    /// Others may take memory that the decoder had planned for. OpenJPEG is a hundred times slower than the
    /// kernels, so it comes only after all that could make room: smaller launches, a higher default cap,
    /// and a little time for the other workers to give memory back.
    fn launch_all(&mut self, mut rest: &[Item], outlet: &mut dyn Outlet, timer: &mut StageTimer) {
        let mut failures = 0;
        while !rest.is_empty() {
            // The last fifth is the least that is left for coefficients.
            let limit = self.launcher.most_bytes.load(Relaxed);
            let room = if failures < HALVINGS { limit / 5 * 4 } else { 0 };
            let mut items =
                take_within(&mut &rest[..], room, |item| item.1.as_ref().map_or(0, FramePlan::block_bytes));
            let count = items.len();
            let launched = self.launch(&mut items, outlet, timer);
            rest = &rest[count - items.len()..];
            let Err(shortage) = launched else {
                if !items.is_empty() {
                    return;
                }
                failures = 0;
                continue;
            };
            self.launcher.release();
            failures += 1;
            if failures > 1 && matches!(shortage, Shortage::GpuCap { .. }) && self.gpu.raise_default_cap() {
                continue;
            }
            if failures <= HALVINGS {
                self.launcher.most_bytes.fetch_min((limit / 2).max(self.least_bytes), Relaxed);
            } else if failures <= HALVINGS + PAUSES {
                // Earlier batches give their memory back once the receiver has taken their pictures.
                outlet.wait_for_room(rest[0].0);
                std::thread::sleep(PAUSE);
            } else {
                let next = take_within(&mut rest, self.finish_bytes, |item| item.0.frame_bytes());
                if outlet.wait_for_room(next[next.len() - 1].0) {
                    self.deliver(next, Vec::new(), outlet, timer);
                }
            }
        }
    }

    /// Takes from `items` those that it has sent results for. It stops early at a shortage, or once nobody
    /// wants any more.
    fn launch(
        &mut self,
        items: &mut &[Item],
        outlet: &mut dyn Outlet,
        timer: &mut StageTimer,
    ) -> Result<(), Shortage> {
        let started = self.launcher.start(&planned(items), timer);
        if let Err(OutOfMemory(shortage)) = started {
            return Err(shortage);
        }
        while !items.is_empty() {
            let mut later = *items;
            let next = take_within(&mut later, self.finish_bytes, |item| item.0.frame_bytes());
            if !outlet.wait_for_room(next[next.len() - 1].0) {
                break;
            }
            match started.clone().and_then(|()| self.launcher.finish(&planned(next), timer)) {
                Ok(planes) => self.deliver(next, planes, outlet, timer),
                Err(OutOfMemory(shortage)) => return Err(shortage),
                Err(error) => next.iter().for_each(|_| outlet.send(Err(error.clone().into()))),
            }
            *items = later;
        }
        self.launcher.release_surplus();
        Ok(())
    }

    /// `planes` are those of the items with a plan, as far as the kernels gave any. OpenJPEG does the rest.
    fn deliver(
        &self,
        items: &[Item],
        planes: Vec<Option<GpuBytes>>,
        outlet: &mut dyn Outlet,
        timer: &mut StageTimer,
    ) {
        let (Self { options, device, .. }, mut planes) = (self, planes.into_iter());
        let items =
            items.iter().map(|(request, plan)| (*request, plan.as_ref().and_then(|_| planes.next()?)));
        let items: Vec<_> = items.collect();
        let left: Vec<_> = items.iter().filter(|(_, planes)| planes.is_none()).map(|item| item.0).collect();
        let mut by_openjpeg =
            device.map_in_turn(left.iter(), |request| cpu::decode(request, options, device));
        if !left.is_empty() {
            timer.lap("OpenJPEG");
        }
        for (request, planes) in items {
            outlet.send(match planes {
                Some(bytes) => Ok(Picture::new(request.format, &PlaneData::Gpu(bytes), DecodedBy::Kernels)),
                None => by_openjpeg.next().expect("each frame that was left has a result"),
            });
        }
    }
}

fn planned<'a>(items: &'a [Item]) -> Vec<PlannedFrame<'a>> {
    items.iter().filter_map(|(request, plan)| Some(PlannedFrame { request, plan: plan.as_ref()? })).collect()
}
