//! The GPU back end: the kernels in cuda/, launched on batches of frames.

mod coding;
mod gather;
mod ht;
mod reconstruct;
mod tables;
mod transform;
mod unpack;

#[cfg(feature = "ffmpeg")]
use crate::gpu::ChunkedUploader;
#[cfg(feature = "emulator")]
use crate::gpu::emulator;
use crate::gpu::{BusSpeed, bus, driver};
use std::sync::Arc;

use self::{
    coding::Coding, gather::Gather, reconstruct::Reconstruction, tables::Tables, transform::Transform,
};
use super::{
    backend::{BatchLimits, CodedFrame, ErrorMeasurement, FrameCoding, StageTimer, Worker},
    plan::{BlockSet, Coder, Goal, Plan, Wavelet},
};
use crate::{
    codestream::CodestreamLayout,
    device::Device,
    error::Result,
    gpu::{
        BufferPool, HostBuffer,
        card::{Card, Memory, Queue},
    },
    picture::{Frame, Plane, PlaneData},
};

/// The share of a card's free memory that an encoder plans to use.
const MEMORY_SHARE: f64 = 0.8;
const MOST_FRAMES_IN_BATCH: usize = 128;
/// The most bytes of a batch in host memory. Three such batches can be waiting.
const HOST_BATCH_BYTES: usize = 300 << 20;

/// The cards that share an encoder's batches.
pub(crate) struct Gpus {
    cards: Vec<Memory>,
}

impl Gpus {
    /// Opens CUDA devices, or says why it cannot.
    pub fn open(ordinals: &[usize]) -> Result<Self, String> {
        let ordinals = if ordinals.is_empty() { &[0] } else { ordinals };
        ordinals.iter().map(|&ordinal| driver::open(ordinal)).collect::<Result<_, _>>().map(Self::new)
    }

    #[cfg(feature = "emulator")]
    pub fn emulated(ordinals: &[usize]) -> Self {
        Self::new((0..ordinals.len().max(1)).map(|_| emulator::open()).collect())
    }

    fn new(cards: Vec<Arc<dyn Card>>) -> Self {
        Self { cards: cards.into_iter().map(Memory::new).collect() }
    }

    pub fn name(&self) -> String {
        self.cards.iter().map(|memory| memory.card.name()).collect::<Vec<_>>().join(" and ")
    }

    #[cfg(feature = "ffmpeg")]
    pub fn ordinals(&self) -> Vec<usize> {
        self.cards.iter().map(|memory| memory.card.ordinal()).collect()
    }

    /// `None` with several cards, since any of them may get a frame.
    #[cfg(feature = "ffmpeg")]
    pub fn uploader(&self, frame_bytes: usize) -> Option<Arc<ChunkedUploader>> {
        if let [memory] = &self.cards[..] { ChunkedUploader::new(memory, frame_bytes) } else { None }
    }

    pub fn memory_held(&self) -> usize {
        self.cards.iter().map(Memory::held).sum()
    }

    pub fn pin(&self, buffer: &HostBuffer) {
        self.cards[0].pin(buffer);
    }

    pub fn measure_bus(&self) -> Result<BusSpeed> {
        bus::measure(&self.cards[0])
    }

    pub fn upload(&self, frame: &Frame) -> Result<Frame> {
        let mut queue = Queue::new(&self.cards[0])?;
        let upload = |plane: &Plane| {
            let bytes = plane.host_bytes()?;
            let buffer = queue.buffer_with(bytes)?;
            #[allow(unsafe_code)]
            // SAFETY: the buffer holds these bytes.
            let data = PlaneData::Gpu(unsafe {
                crate::picture::GpuBytes::new(buffer.address, bytes.len(), None, Arc::new(buffer))
            });
            Ok(Plane { data, stride: plane.stride })
        };
        Ok(Frame { planes: frame.planes.iter().map(upload).collect::<Result<_>>()? })
    }

    /// Each worker has a stream of its own, so that one's copies overlap another's kernels. The MQ
    /// coder is as slow for one frame as for several, so frames come in batches.
    pub fn create_workers(
        &self,
        plan: &Arc<Plan>,
        device: &Device,
    ) -> Result<(BatchLimits, Vec<Box<dyn Worker>>)> {
        let (most_workers, batch_samples) = match plan.style.wavelet {
            Wavelet::Reversible => (4, 150_000_000),
            Wavelet::Irreversible => (8, 400_000_000),
        };
        let mut free = usize::MAX;
        for memory in &self.cards {
            let name = memory.card.ordinal();
            let sharers = self.cards.iter().filter(|other| other.card.ordinal() == name).count();
            free = free.min(memory.card.free_memory()? / sharers);
        }
        let per_frame = Transform::bytes_per_frame(plan)
            + Coding::bytes_per_frame(plan)
            + plan.frame_bytes()
            + Reconstruction::bytes(plan) / 2;
        let room = (free as f64 * MEMORY_SHARE) as usize / per_frame;
        let count = (room / 2).clamp(1, most_workers);
        let batch = plan.batch.unwrap_or((batch_samples / plan.format.samples()).min(MOST_FRAMES_IN_BATCH));
        let batch = batch.min(room / count).max(1);

        let host_batch = (HOST_BATCH_BYTES / plan.frame_bytes()).clamp(1, batch);

        let mut workers: Vec<Box<dyn Worker>> = Vec::new();
        for memory in &self.cards {
            let tables = Arc::new(Tables::new(plan, &mut Queue::new(memory)?)?);
            for _ in 0..count {
                let (plan, tables, buffers) = (plan.clone(), tables.clone(), memory.buffers.clone());
                workers.push(Box::new(GpuWorker {
                    queue: Queue::new(memory)?,
                    shared: Shared { plan, tables, device: device.clone(), buffers, batch, host_batch },
                    transform: Transform::default(),
                    coding: Coding::default(),
                    gather: Gather::default(),
                    reconstruction: Reconstruction::default(),
                }));
            }
        }
        Ok((BatchLimits { batch, host_batch, loading: self.cards.len() + 1 }, workers))
    }
}

/// What every stage of a worker reads.
struct Shared {
    plan: Arc<Plan>,
    tables: Arc<Tables>,
    device: Device,
    buffers: Arc<BufferPool>,
    batch: usize,
    host_batch: usize,
}

impl Shared {
    /// How many frames to make room for when `count` have come: in few steps, since freeing memory
    /// stalls the whole card.
    fn room_for(&self, count: usize) -> usize {
        [self.host_batch.min(self.batch), self.batch].into_iter().find(|&room| room >= count).unwrap_or(count)
    }
}

struct GpuWorker {
    /// First, so that it waits for its work before the buffers go.
    queue: Queue,
    shared: Shared,
    transform: Transform,
    coding: Coding,
    gather: Gather,
    reconstruction: Reconstruction,
}

impl Worker for GpuWorker {
    fn load(&mut self, frames: &[Frame], timer: &mut StageTimer) -> Result<()> {
        let Self { queue, shared, transform, coding, gather, .. } = self;
        let mut reserve = |count| {
            transform.reserve(shared, queue, count).and_then(|()| coding.reserve(shared, queue, count))
        };
        if reserve(shared.room_for(frames.len())).is_err() {
            // Someone else has taken memory. Start again with just what these frames need.
            (*transform, *coding, *gather) = Default::default();
            shared.batch = frames.len();
            transform.reserve(shared, queue, frames.len())?;
            coding.reserve(shared, queue, frames.len())?;
        }
        transform.run(shared, queue, frames, timer)
    }

    fn code(&mut self, set: BlockSet, jobs: &[FrameCoding], timer: &mut StageTimer) -> Result<()> {
        let run = if self.shared.plan.style.coder == Coder::Ht { Coding::run_ht } else { Coding::run };
        run(
            &mut self.coding,
            &self.shared,
            &mut self.queue,
            self.transform.coefficients.address,
            set,
            jobs,
            timer,
        )?;
        if !matches!(self.shared.plan.target.goal, Goal::SquaredError(_)) {
            self.transform.release_frames();
        }
        Ok(())
    }

    fn coded(&self, job: usize) -> CodedFrame<'_> {
        self.coding.result(job)
    }

    fn measure(&mut self, trials: &[ErrorMeasurement]) -> Result<Vec<u64>> {
        self.reconstruction.run(&self.shared, &mut self.queue, &self.transform, trials)
    }

    fn gather(
        &mut self,
        outlines: &[(usize, &CodestreamLayout)],
        timer: &mut StageTimer,
    ) -> Result<Vec<HostBuffer>> {
        self.gather.run(&self.shared, &mut self.queue, &self.coding, outlines, timer)
    }
}
