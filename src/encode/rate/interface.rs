//! What the policy and the mechanism of rate control say to each other.
//!
//! Nothing here grows with the number of blocks, so the mechanism can run where the blocks are.
//!
//! A quantiser's *size* is the step, in sample values, that would give the same error if it were
//! applied to the samples themselves. A *slope* is the squared error in the picture that one more bit
//! removes, weighted by the importance of its band.

use crate::{
    encode::plan::{Block, BlockSet, Plan, Quantiser},
    error::Result,
};

/// Decides how one frame is coded, round after round.
pub(super) trait Policy: Send + Sync {
    fn next_round(&self) -> Round;

    /// Looks at that round, which was coded with `quantiser`. Returns true to accept the passes that
    /// the mechanism chose last, and false to ask for another round.
    fn review(&mut self, plan: &Plan, quantiser: &Quantiser, frame: &mut dyn Mechanism) -> Result<bool>;

    /// With a PSNR to reach, an accepted frame is decoded. This takes its squared error, and returns
    /// false to ask for another round. It fails if no round can reach the PSNR.
    fn confirm(&mut self, plan: &Plan, squared_error: f64) -> Result<bool>;

    /// A copy, from which a round that ran out of memory starts again.
    fn duplicate(&self) -> Box<dyn Policy>;
}

/// One run of the block coder over a frame.
#[derive(Clone, Copy)]
pub(super) struct Round {
    pub blocks: Blocks,
    /// The size of the quantiser. Lossless coding ignores it.
    pub size: f64,
}

/// The blocks that a round codes. Only the HT coder takes those after `All`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Blocks {
    /// The plan's sample: a few strips of each band.
    Sample,
    All,
    /// A half or a quarter of the blocks in the large bands, and all the others.
    Survey,
    /// All but those that [`Mechanism::leave_out_poor_blocks`] has found.
    NotPoor,
    /// All, without this many of their lowest bit-planes. Rounds that count up from 0 show what each
    /// block costs at each of those planes.
    Dropping(u16),
    /// Each block down to the plane that [`Mechanism::cut_at_planes`] chose for it.
    AsCut,
}

impl Blocks {
    pub fn set(self) -> BlockSet {
        if self == Self::Sample { BlockSet::Sample } else { BlockSet::All }
    }
}

/// The survey takes one in this many of the blocks like `block`.
pub(super) fn survey_thinning(plan: &Plan, block: &Block) -> u32 {
    // Enough blocks of each level remain to give the frame's length within a few percent.
    const LEAST_SURVEYED: usize = 96;
    let level = plan.geometry.bands[usize::from(block.band)].level;
    // About the blocks of one orientation at this level, over all components.
    let blocks = plan.geometry.blocks.len() >> (2 * level);
    1 << (u32::from(blocks >= 2 * LEAST_SURVEYED) + u32::from(blocks >= 8 * LEAST_SURVEYED))
}

/// Does the work on the blocks of one round of one frame.
pub(super) trait Mechanism {
    /// Whether every coefficient outside the lowest band is zero, or far under a step.
    fn is_flat(&self) -> bool;

    /// The slope at which the whole frame would meet the plan's goal, judged by the sample. It is 0 if
    /// all passes would be kept.
    fn estimate_slope(&self) -> f64;

    /// Chooses passes by their slopes (PCRD): for the plan's earlier layers, then for the last.
    fn cut(&mut self, limit: Limit) -> Result<Outcome>;

    /// Whether the rounds of [`Blocks::Dropping`] have reached the top plane of every block.
    fn has_every_plane(&self) -> bool;

    /// Like [`Mechanism::cut`], but chooses for each block one of the rounds of [`Blocks::Dropping`].
    /// Chooses nothing if the plan's goal is met at a slope above `steepest`.
    fn cut_at_planes(&mut self, limit: Limit, steepest: f64) -> Result<Option<Outcome>>;

    /// The totals of the whole frame if each HT block is kept whole when it is steeper than `slope`, and
    /// is otherwise left out. The two methods below refer to that slope.
    fn weigh_blocks(&mut self, slope: f64) -> Totals;

    /// Chooses the best whole blocks within `budget` bits. Chooses nothing if that leaves a squared
    /// error of over `most_regret` beyond what a quantiser that met the budget exactly would give.
    fn keep_whole_blocks(&mut self, budget: f64, most_regret: f64) -> Result<Option<Kept>>;

    /// Adds the blocks under this share of the slope to those that [`Blocks::NotPoor`] leaves out.
    fn leave_out_poor_blocks(&mut self, share: f32);
}

/// Where the last layer ends.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    /// After every pass, even one that removes no error.
    None,
    /// After the passes that are steeper than this.
    Slope(f64),
    /// As soon as the squared error that the coefficients predict is down to this.
    SquaredError(f64),
    /// Where the codestream would exceed this length, or a component the profile's cap.
    Bytes(u64),
}

/// What came of a cut.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    /// The slope at which the cut fell, or 0 if it left nothing out.
    pub slope: f64,
    /// The length of the codestream in bytes.
    pub length: u64,
    /// Zeros unless the goal is a PSNR.
    pub energies: Energies,
}

/// The squared error in the picture if some of its coefficients were all zero.
#[derive(Clone, Copy, Default)]
pub(super) struct Energies {
    /// For those of the high-pass bands, each multiplied by its number of high-pass axes.
    pub detail: f64,
    /// For those of the ICT's two colour differences.
    pub chroma: f64,
}

/// Sums over a frame of whole HT blocks. Bits include an estimate of the packet headers.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub bits: f64,
    /// The bits of the kept blocks that are barely worth keeping.
    pub marginal_bits: f64,
    pub squared_error: f64,
}

/// What came of a choice of whole HT blocks.
#[derive(Clone, Copy)]
pub(super) struct Kept {
    /// As [`Totals`] counts them.
    pub bits: f64,
    /// The true length of the codestream in bytes.
    pub length: u64,
}
