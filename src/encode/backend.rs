//! The per-sample work, on a GPU or on the CPU: frames in, coded blocks out.
//!
//! Both back ends give the same results, bit for bit. Every decision is made by their caller.

use super::constants;
use crate::gpu::HostBuffer;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};

use super::plan::{BlockSet, Goal, Plan, Quantiser};
use crate::{codestream::CodestreamLayout, error::Result, picture::Frame};

/// Codes one batch of frames at a time.
pub(crate) trait Worker: Send {
    /// Takes in a new batch and transforms it. The frames are not read after this returns.
    fn load(&mut self, frames: &[Frame], timer: &mut StageTimer) -> Result<()>;

    /// Codes the same blocks of some frames of the batch, and forgets those coded before.
    fn code(&mut self, set: BlockSet, jobs: &[FrameCoding], timer: &mut StageTimer) -> Result<()>;

    /// The result of one job of the last call to [`Worker::code`].
    fn coded(&self, job: usize) -> CodedFrame<'_>;

    /// The squared error of each of these frames once it is decoded.
    fn measure(&mut self, trials: &[ErrorMeasurement]) -> Result<Vec<u64>>;

    /// Puts the pieces of each job's outline in their places. Returns buffers that each hold one or
    /// more of the codestreams, in order and with nothing between them.
    fn gather(
        &mut self,
        outlines: &[(usize, &CodestreamLayout)],
        timer: &mut StageTimer,
    ) -> Result<Vec<HostBuffer>>;
}

impl Plan {
    /// A block's very last cleanup pass is not coded unless its [`Pass::gain`] is this much for each
    /// of its symbols. Under a cap, the sparse ones hold most of a frame's symbols and miss the cut.
    pub fn least_cleanup_gain(&self, set: BlockSet) -> u32 {
        // An eighth of a squared step.
        const LEAST: u32 = (4 << constants::GAIN_PLANES) / 8;
        if set == BlockSet::All && matches!(self.target.goal, Goal::Bytes(_)) { LEAST } else { 0 }
    }
}

/// One frame of the batch, and how to quantise it.
pub(crate) struct FrameCoding {
    pub frame: usize,
    pub quantiser: Quantiser,
    /// For the HT coder: how many of each block's lowest planes to drop, or [`constants::LEFT_OUT`].
    /// The block's record is then in its own, coarser steps. Empty if none are dropped.
    pub dropped_planes: Vec<u8>,
}

/// A lossy frame whose blocks are each cut at the end of a bit-plane.
pub(crate) struct ErrorMeasurement<'a> {
    pub job: &'a FrameCoding,
    /// For each block, its lowest planes that are left out.
    pub dropped_planes: &'a [u8],
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct CodedBlock {
    /// The bit-planes of its largest magnitude.
    pub planes: u32,
    /// The bytes of all its passes.
    pub length: u32,
    /// The squared error with all passes, in units of the step over 2^[`constants::FRACTION_BITS`].
    pub residual: u32,
    /// An index into [`CodedFrame::passes`].
    pub first_pass: u32,
    /// The back end's own notes of where the bytes are.
    pub place: u32,
    pub chunks: u32,
}

impl CodedBlock {
    pub fn pass_count(&self) -> usize {
        (3 * self.planes as usize).saturating_sub(2)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Pass {
    /// The fewest bytes from which this pass and those before it decode.
    pub length: u32,
    /// The squared error that it removes, in squared steps, times 2^(2 + [`constants::GAIN_PLANES`] - plane).
    /// A cleanup pass that was not coded has that negated, and no length.
    /// An HT block has one pass, whose gain is in the units of its residual.
    pub gain: f32,
}

#[derive(Clone, Copy)]
pub(crate) struct CodedFrame<'a> {
    pub blocks: &'a [CodedBlock],
    /// Empty unless the plan notes passes.
    pub passes: &'a [Pass],
}

impl CodedFrame<'_> {
    #[inline]
    pub fn passes_of(&self, block: &CodedBlock) -> &[Pass] {
        &self.passes[block.first_pass as usize..][..block.pass_count()]
    }
}

/// How much of a device one encoder uses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BatchLimits {
    /// The most frames in a batch.
    pub batch: usize,
    /// The most of them in host memory, which bounds what they take of it.
    pub host_batch: usize,
    /// How many workers may hold frames that they have not yet read.
    pub loading: usize,
}

/// The time that one frame spends in one stage.
#[derive(Clone, Debug)]
pub struct StageTime {
    /// What the stage does.
    pub stage: &'static str,
    /// Its wall time, with nothing else running.
    pub time: Duration,
}

/// Sums the time of each stage while profiling, and otherwise does nothing.
#[derive(Default)]
pub(crate) struct StageTimer {
    last: Option<Instant>,
    pub stages: Vec<StageTime>,
}

impl StageTimer {
    pub fn running() -> Self {
        Self { last: Some(Instant::now()), stages: Vec::new() }
    }

    pub fn is_running(&self) -> bool {
        self.last.is_some()
    }

    /// Charges the time since the last lap to `stage`.
    pub fn lap(&mut self, stage: &'static str) {
        let Some(last) = &mut self.last else { return };
        let time = std::mem::replace(last, Instant::now()).elapsed();
        match self.stages.iter_mut().find(|entry| entry.stage == stage) {
            Some(entry) => entry.time += time,
            None => self.stages.push(StageTime { stage, time }),
        }
    }
}
