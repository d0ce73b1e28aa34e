//! The CPU back end. Each stage spreads a frame over all threads, with the vector instructions that
//! the processor turns out to have.

mod bit_planes;
mod codeword;
mod contexts;
mod filters;
mod ht;
mod modelling;
mod mq;
mod output;
mod reconstruct;
#[cfg(test)]
pub(super) mod tests;
mod wavelet;

use std::{cell::RefCell, sync::Arc};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use self::{ht::HtCoder, modelling::BlockCoder, output::Output};
use super::{
    backend::{
        BatchLimits, CodedBlock, CodedFrame, ErrorMeasurement, FrameCoding, StageTimer, Worker,
        least_cleanup_gain,
    },
    plan::{Block, BlockSet, Goal, Plan},
};
use crate::{
    codestream::{Coder, CodestreamLayout},
    convert::cpu::{Samples, Unpacker, checksum},
    device::Device,
    error::Result,
    gpu::{HostBuffer, pages::Pages},
    picture::Frame,
};

/// Frames with this many samples between them, about one UHD frame, keep every thread busy.
const SAMPLES_IN_FLIGHT: usize = 30_000_000;
/// The samples in one task of block coding: enough blocks to keep both MQ coders of a thread busy, and
/// few enough that all threads finish together.
const TASK_SAMPLES: usize = 1 << 15;

pub(crate) fn create_workers(plan: &Arc<Plan>, device: &Device) -> (BatchLimits, Vec<Box<dyn Worker>>) {
    let count = (SAMPLES_IN_FLIGHT / plan.format.samples() + 2).min(device.threads() + 1);
    (
        BatchLimits { batch: 1, host_batch: 1, loading: count, frame_fits: true },
        (0..count).map(|_| create_worker(plan, device)).collect(),
    )
}

pub(super) fn create_worker(plan: &Arc<Plan>, device: &Device) -> Box<dyn Worker> {
    Box::new(CpuWorker::new(plan.clone(), device.clone(), Level::new()))
}

struct CpuWorker {
    plan: Arc<Plan>,
    device: Device,
    level: Level,
    /// For each frame of the batch.
    coefficients: Vec<Pages<u32>>,
    checksums: Vec<u32>,
    /// For each coding of the last round.
    results: Vec<Results>,
    /// Only if the error is measured: the batch itself, and room to decode a frame.
    frames: Vec<Frame>,
    decoded: Option<Pages<f32>>,
}

/// The coded blocks of one frame.
#[derive(Default)]
struct Results {
    tasks: Vec<Output>,
    /// The records of all tasks, end to end. The bytes stay with the tasks.
    frame: Output,
}

fn blocks_per_task(plan: &Plan) -> usize {
    TASK_SAMPLES / (plan.style.block.width * plan.style.block.height) as usize
}

fn samples<'a>(level: Level, plan: &'a Plan, frame: &'a Frame) -> Result<Samples<'a>> {
    let unpacker = Unpacker::new(level, &plan.source, &plan.layout, frame)?;
    Ok(Samples::new(unpacker, plan.denoise, plan.resize.as_ref(), plan.conversion.as_ref(), &plan.format))
}

impl CpuWorker {
    fn new(plan: Arc<Plan>, device: Device, level: Level) -> Self {
        Self {
            plan,
            device,
            level,
            coefficients: Vec::new(),
            checksums: Vec::new(),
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
        self.checksums.clear();
        for (frame, coefficients) in frames.iter().zip(&mut self.coefficients) {
            let samples = samples(self.level, &self.plan, frame)?;
            if self.plan.checksums_samples {
                self.checksums.push(self.device.on_threads(|| checksum(&samples)));
            }
            self.device.on_threads(|| wavelet::transform(self.level, &self.plan, &samples, coefficients));
        }
        if let Goal::SquaredError(_) = self.plan.target.goal {
            self.frames = frames.to_vec();
        }
        timer.lap("colour and wavelet");
        Ok(())
    }

    fn code(&mut self, set: BlockSet, codings: &[FrameCoding], timer: &mut StageTimer) -> Result<()> {
        thread_local!(static CODER: RefCell<BlockCoder> = RefCell::default());
        thread_local!(static HT_CODER: RefCell<HtCoder> = RefCell::default());
        let (plan, level) = (&*self.plan, self.level);
        let per_task = blocks_per_task(plan);
        self.results.resize_with(codings.len(), Results::default);
        for (job, Results { tasks, frame }) in codings.iter().zip(&mut self.results) {
            let coefficients = &self.coefficients[job.frame];
            let code_task = |(task, (blocks, output)): (usize, (&[Block], &mut Output))| {
                output.clear();
                match plan.style.coder {
                    Coder::Ebcot => CODER.with_borrow_mut(|coder| {
                        let quantiser = &job.quantiser;
                        coder.least_gain = least_cleanup_gain(plan, set);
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
            for task in &tasks[..count] {
                let before = frame.passes.len() as u32;
                let moved =
                    |block: &CodedBlock| CodedBlock { first_pass: before + block.first_pass, ..*block };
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

    fn take_checksums(&mut self) -> Result<Vec<u32>> {
        Ok(std::mem::take(&mut self.checksums))
    }

    fn coded(&self, job: usize) -> CodedFrame<'_> {
        let Output { blocks, passes, .. } = &self.results[job].frame;
        CodedFrame { blocks, passes }
    }

    fn measure(&mut self, measurements: &[ErrorMeasurement]) -> Result<Vec<u64>> {
        let (plan, level) = (&*self.plan, self.level);
        let decoded = match &mut self.decoded {
            Some(decoded) => decoded,
            none => none.insert(Pages::zeroed(plan.geometry.picture(plan.style.levels).1)?),
        };
        let measure = |ErrorMeasurement { job, dropped_planes }: &ErrorMeasurement| {
            let source = samples(level, plan, &self.frames[job.frame])?;
            let coefficients = bytemuck::cast_slice(&self.coefficients[job.frame]);
            let frame = reconstruct::Reconstruction { level, plan, decoded };
            Ok(self
                .device
                .on_threads(|| frame.squared_error(coefficients, &job.quantiser, dropped_planes, &source)))
        };
        measurements.iter().map(measure).collect()
    }

    fn gather(
        &mut self,
        layouts: &[(usize, &CodestreamLayout)],
        timer: &mut StageTimer,
    ) -> Result<Vec<HostBuffer>> {
        let per_task = blocks_per_task(&self.plan);
        let gather = |&(job, layout): &(usize, &CodestreamLayout)| {
            let Results { tasks, frame } = &self.results[job];
            let mut codestream = self.device.allocate(layout.len)?;
            for piece in &layout.pieces {
                let block = &frame.blocks[piece.block as usize];
                let bytes = &tasks[piece.block as usize / per_task].bytes
                    [block.place as usize + usize::from(piece.from)..];
                let length = piece.length.into();
                codestream[piece.to as usize..][..length].copy_from_slice(&bytes[..length]);
            }
            Ok(codestream)
        };
        let codestreams = layouts.iter().map(gather).collect();
        timer.lap("compaction");
        codestreams
    }
}
