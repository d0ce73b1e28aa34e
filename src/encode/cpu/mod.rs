//! The CPU back end. Each stage spreads a frame over all threads, with the vector instructions that
//! the processor turns out to have.

mod bit_planes;
mod codeword;
mod contexts;
mod filters;
mod ht;
mod modelling;
mod mq;
mod reconstruct;
mod samples;
mod wavelet;

use std::{cell::RefCell, sync::Arc};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use self::{ht::HtCoder, modelling::BlockCoder};
use super::{
    backend::{BatchLimits, CodedBlock, CodedFrame, ErrorMeasurement, FrameCoding, Pass, StageTimer, Worker},
    plan::{Block, BlockSet, Coder, Goal, Plan},
};
use crate::{
    codestream::CodestreamLayout,
    device::Device,
    error::Result,
    gpu::{HostBuffer, pages::Pages},
    picture::Frame,
};

/// Frames with this many samples between them keep every thread busy.
const SAMPLES_IN_FLIGHT: usize = 30_000_000;
/// The samples in one task of block coding.
const TASK_SAMPLES: usize = 1 << 15;

pub(crate) fn create_workers(plan: &Arc<Plan>, device: &Device) -> (BatchLimits, Vec<Box<dyn Worker>>) {
    let count = (SAMPLES_IN_FLIGHT / plan.format.samples() + 2).min(device.threads() + 1);
    let worker = |_| Box::new(CpuWorker::new(plan.clone(), device.clone(), Level::new())) as Box<dyn Worker>;
    (BatchLimits { batch: 1, host_batch: 1, loading: count }, (0..count).map(worker).collect())
}

struct CpuWorker {
    plan: Arc<Plan>,
    device: Device,
    level: Level,
    /// For each frame of the batch.
    coefficients: Vec<Pages<u32>>,
    /// For each job.
    results: Vec<Results>,
    /// Only if the error is measured: the batch itself, and room to decode a frame.
    frames: Vec<Frame>,
    decoded: Option<Pages<f32>>,
}

/// The coded blocks of one task, or of a whole frame.
#[derive(Default)]
struct Output {
    blocks: Vec<CodedBlock>,
    passes: Vec<Pass>,
    bytes: Vec<u8>,
}

impl Output {
    fn clear(&mut self) {
        self.blocks.clear();
        self.passes.clear();
        self.bytes.clear();
    }
}

/// The bytes stay with the tasks; each block's `chunks` names its task.
#[derive(Default)]
struct Results {
    tasks: Vec<Output>,
    frame: Output,
}

impl CpuWorker {
    fn new(plan: Arc<Plan>, device: Device, level: Level) -> Self {
        Self {
            plan,
            device,
            level,
            coefficients: Vec::new(),
            results: Vec::new(),
            frames: Vec::new(),
            decoded: None,
        }
    }
}

impl Worker for CpuWorker {
    fn load(&mut self, frames: &[Frame], timer: &mut StageTimer) -> Result<()> {
        while self.coefficients.len() < frames.len() {
            self.coefficients.push(Pages::zeroed(self.plan.geometry.words)?);
        }
        for (frame, coefficients) in frames.iter().zip(&mut self.coefficients) {
            let samples = samples::Samples::new(&self.plan, frame)?;
            self.device.on_threads(|| wavelet::transform(self.level, &self.plan, &samples, coefficients));
        }
        if let Goal::SquaredError(_) = self.plan.target.goal {
            self.frames = frames.to_vec();
        }
        timer.lap("colour and wavelet");
        Ok(())
    }

    fn code(&mut self, set: BlockSet, jobs: &[FrameCoding], timer: &mut StageTimer) -> Result<()> {
        thread_local!(static CODER: RefCell<BlockCoder> = RefCell::default());
        thread_local!(static HT_CODER: RefCell<HtCoder> = RefCell::default());
        let (plan, level) = (&*self.plan, self.level);
        let per_task = TASK_SAMPLES / (plan.style.block.width * plan.style.block.height) as usize;
        self.results.resize_with(jobs.len(), Results::default);
        for (job, Results { tasks, frame }) in jobs.iter().zip(&mut self.results) {
            let coefficients = &self.coefficients[job.frame];
            let code_task = |(task, (blocks, output)): (usize, (&[Block], &mut Output))| {
                output.clear();
                match plan.style.coder {
                    Coder::Ebcot => CODER.with_borrow_mut(|coder| {
                        let quantiser = &job.quantiser;
                        coder.least_gain = plan.least_cleanup_gain(set);
                        dispatch!(level, simd => coder.code(simd, plan, quantiser, coefficients, blocks, output));
                    }),
                    Coder::Ht => HT_CODER.with_borrow_mut(|coder| {
                        let blocks = ht::Quantising::of_blocks(plan, job, task * per_task, blocks);
                        dispatch!(level, simd => coder.code(simd, coefficients, blocks, output));
                    }),
                }
            };
            let count = plan.blocks(set).len().div_ceil(per_task);
            tasks.resize_with(tasks.len().max(count), Output::default);
            self.device.on_threads(|| {
                plan.blocks(set)
                    .par_chunks(per_task)
                    .zip(&mut *tasks)
                    .enumerate()
                    .with_max_len(1)
                    .for_each(code_task)
            });
            frame.clear();
            for (chunks, task) in (0..).zip(&tasks[..count]) {
                let before = frame.passes.len() as u32;
                let moved = |block: &CodedBlock| CodedBlock {
                    first_pass: before + block.first_pass,
                    chunks,
                    ..*block
                };
                frame.blocks.extend(task.blocks.iter().map(moved));
                frame.passes.extend(&task.passes);
            }
        }
        timer.lap(match (set, plan.style.coder) {
            (BlockSet::Sample, _) => "sampling",
            (BlockSet::All, Coder::Ebcot) => "modelling and MQ",
            (BlockSet::All, Coder::Ht) => "HT coding",
        });
        Ok(())
    }

    fn coded(&self, job: usize) -> CodedFrame<'_> {
        let Output { blocks, passes, .. } = &self.results[job].frame;
        CodedFrame { blocks, passes }
    }

    fn measure(&mut self, trials: &[ErrorMeasurement]) -> Result<Vec<u64>> {
        let (plan, level) = (&*self.plan, self.level);
        let decoded = match &mut self.decoded {
            Some(decoded) => decoded,
            none => none.insert(Pages::zeroed(plan.geometry.picture(plan.style.levels).1)?),
        };
        let measure = |ErrorMeasurement { job, dropped_planes }: &ErrorMeasurement| {
            let source = samples::Samples::new(plan, &self.frames[job.frame])?;
            let coefficients = bytemuck::cast_slice(&self.coefficients[job.frame]);
            let frame = reconstruct::Reconstruction { level, plan, decoded };
            Ok(self
                .device
                .on_threads(|| frame.squared_error(coefficients, &job.quantiser, dropped_planes, &source)))
        };
        trials.iter().map(measure).collect()
    }

    fn gather(
        &mut self,
        outlines: &[(usize, &CodestreamLayout)],
        timer: &mut StageTimer,
    ) -> Result<Vec<HostBuffer>> {
        let gather = |&(job, outline): &(usize, &CodestreamLayout)| {
            let Results { tasks, frame } = &self.results[job];
            let mut codestream = self.device.allocate(outline.len)?;
            for piece in &outline.pieces {
                let block = &frame.blocks[piece.block as usize];
                let bytes =
                    &tasks[block.chunks as usize].bytes[block.place as usize + usize::from(piece.from)..];
                let length = piece.length.into();
                codestream[piece.to as usize..][..length].copy_from_slice(&bytes[..length]);
            }
            Ok(codestream)
        };
        let codestreams = outlines.iter().map(gather).collect();
        timer.lap("compaction");
        codestreams
    }
}
