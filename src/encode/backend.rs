//! The per-sample work, on a GPU or on the CPU: frames in, coded blocks out.
//!
//! Both back ends give the same results, bit for bit. Every decision is made by their caller.

use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};

use super::{
    constants::{GAIN_PLANES, LEFT_OUT},
    plan::{BlockSet, Goal, Plan, Quantiser},
};
use crate::{codestream::CodestreamLayout, error::Result, gpu::HostBuffer, picture::Frame};

/// Codes one batch of frames at a time.
pub(crate) trait Worker: Send {
    /// Takes in a new batch and transforms it. The worker keeps its own hold on any frame that it will
    /// read again, so the caller may drop them.
    fn load(&mut self, frames: &[Frame], timer: &mut StageTimer) -> Result<()>;

    /// Ends the batch, and lets go of its frames.
    fn release(&mut self) -> Result<()> {
        Ok(())
    }

    /// The frames of a batch that was loaded and cannot be finished; `None` if they were not kept.
    fn unload(&mut self) -> Result<Option<Vec<Frame>>> {
        Ok(None)
    }

    /// Ends a batch that failed, and frees all memory of the encoder's that no other batch is using.
    fn free_memory(&mut self) {}

    /// The checksum of the samples of each frame of the batch, or none if the plan asks for none.
    fn take_checksums(&mut self) -> Result<Vec<u32>>;

    /// Codes the same blocks of some frames of the batch, and forgets those coded before.
    fn code(&mut self, set: BlockSet, codings: &[FrameCoding], timer: &mut StageTimer) -> Result<()>;

    /// The result of one of the codings of the last call to [`Worker::code`].
    fn coded(&self, coding: usize) -> CodedFrame<'_>;

    /// The squared error of each of these frames once it is decoded.
    fn measure(&mut self, measurements: &[ErrorMeasurement]) -> Result<Vec<u64>>;

    /// Puts the pieces of the codings with these indices where their layouts say. Returns buffers that each hold one or
    /// more of the codestreams, in order and with nothing between them.
    fn gather(
        &mut self,
        layouts: &[(usize, &CodestreamLayout)],
        timer: &mut StageTimer,
    ) -> Result<Vec<HostBuffer>>;
}

/// A block's very last cleanup pass is not coded unless it removes this much squared error for each of its
/// symbols, in 2^-(2 + [`GAIN_PLANES`]) of a squared step. Under a cap, the sparse ones hold most of a
/// frame's symbols and miss the cut.
pub(super) fn least_cleanup_gain(plan: &Plan, set: BlockSet) -> u32 {
    // An eighth of a squared step, which measured a loss of under 0.03 dB from 0.1 to 4 bits a pixel.
    const LEAST: u32 = (4 << GAIN_PLANES) / 8;
    if set == BlockSet::All && matches!(plan.target.goal, Goal::Bytes(_)) { LEAST } else { 0 }
}

/// One frame of the batch, and how to quantise it.
pub(crate) struct FrameCoding {
    pub frame: usize,
    pub quantiser: Quantiser,
    /// For the HT coder, one for each block. Empty if all are coded to their last plane.
    pub block_tasks: Vec<BlockTask>,
}

/// What the HT coder does with one block, in the byte that its kernel reads.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct BlockTask(u8);

impl BlockTask {
    /// The block is not read, and its record is all zeros.
    pub const LEAVE_OUT: Self = Self(LEFT_OUT as u8);

    /// The block is coded without this many of its lowest planes. Its record is then in those coarser steps.
    pub fn dropping(planes: u8) -> Self {
        Self(planes)
    }

    /// `None` for a block that is left out.
    pub fn dropped_planes(self) -> Option<u8> {
        (self != Self::LEAVE_OUT).then_some(self.0)
    }
}

/// A lossy frame whose blocks are each cut at the end of a bit-plane.
pub(crate) struct ErrorMeasurement<'a> {
    pub job: &'a FrameCoding,
    /// For each block, its lowest planes that are left out.
    pub dropped_planes: &'a [u8],
}

/// The record of one code-block.
///
/// Its squared errors, and those of its passes, are in squares of the step over
/// 2^[`FRACTION_BITS`](super::constants::FRACTION_BITS).
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct CodedBlock {
    /// The bit-planes of its largest magnitude.
    pub planes: u16,
    /// 1 if its last pass was not coded (see [`least_cleanup_gain`]), and otherwise 0. Such a pass has
    /// a gain, but the block cannot end with it.
    pub omits_cleanup: u16,
    /// The bytes of all its passes.
    pub length: u32,
    /// The squared error that all passes leave.
    pub residual: u32,
    /// An index into [`CodedFrame::passes`].
    pub first_pass: u32,
    /// Where the back end holds the block's bytes. Nothing else reads it.
    pub place: u32,
    /// The length of its symbols, which one kernel of the GPU tells the next.
    pub chunks: u32,
}

impl CodedBlock {
    /// The passes of Part 1's coder. The HT coder has one for every block.
    pub fn pass_count(&self) -> usize {
        (3 * self.planes as usize).saturating_sub(2)
    }
}

/// The record of one coding pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Pass {
    /// The fewest bytes from which this pass and those before it decode.
    pub length: u32,
    /// The squared error that it removes.
    pub gain: f32,
}

/// The records of the blocks of one [`FrameCoding`].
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
    /// Whether the device had room for a frame when the encoder was made.
    pub frame_fits: bool,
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
