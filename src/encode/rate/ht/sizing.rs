//! Finds the one quantiser with which a frame's HT blocks meet the goal.
//!
//! This is the secant method, on the logarithms of the quantiser's size and of what it gives. Its
//! rounds code ever more: the sample, a survey of some of the blocks, and then the frame.

use super::tally::{Tally, Totals};
use crate::{
    codestream::{Cut, Selection, SizedHeaders},
    encode::{
        backend::CodedFrame,
        constants::LEFT_OUT,
        plan::{Block, BlockSet, Goal, Plan, Quantiser},
        rate::{Decision, FINEST, missing_planes, psnr},
    },
    error::Result,
};

/// The squared error per bit, over the square of the quantiser's size, at which a change of that size
/// trades. A block that gives less is left out.
const TRADING_SLOPE: f64 = 0.17;
/// The sample is done when it comes within this factor of the goal.
const NEAR: f64 = 1.25;
/// The bits that it takes to end and to signal a block, which each strip of the sample pays in full.
const BLOCK_OVERHEAD: f32 = 30.0;
const SAMPLE_ROUNDS: u32 = 6;
/// Only a small frame needs more than a few, and its rounds are cheap. They spare it the ladder, whose
/// dropped planes nvJPEG2000 misreads.
const FRAME_ROUNDS: u32 = 24;
/// After this many, sizes on either side of the goal are bisected: a small frame's length is too
/// ragged for secants.
const SECANT_ROUNDS: u32 = 3;
/// The share of error that a frame may have beyond what the ideal quantiser would give: 0.03 dB. It
/// doubles with each of the first rounds.
const REGRET: f64 = 0.007;
const LEAST_FILL: f64 = 0.985;
/// The share of the cap to fill by the first reckoning of the packet headers.
const FIRST_FILL: f64 = 0.9985;
/// Blocks under this share of the trading slope are not coded again,
const POOR: f64 = 0.85;
/// unless the quantiser shrinks to under this share of what it was.
const STILL_POOR: f64 = 0.8;

pub(super) fn trading_slope(size: f64) -> f64 {
    TRADING_SLOPE * size * size
}

#[derive(Clone)]
pub(in crate::encode::rate) struct Sizing {
    /// The last size, and by what factor it was too fine for the goal.
    last: Option<(f64, f64)>,
    /// The power of the size by which that factor falls.
    elasticity: f64,
    rounds: u32,
    /// The last sizes of this round's kind that were too coarse, and too fine.
    bracket: [Option<f64>; 2],
    is_surveying: bool,
    /// The bits for blocks under a cap, as [`Tally`] reckons them.
    budget: f64,
    poor: Option<PoorBlocks>,
}

/// Blocks that are not worth coding again.
#[derive(Clone)]
struct PoorBlocks {
    /// The size at which the first were found.
    size: f64,
    dropped_planes: Vec<u8>,
    squared_error: f64,
}

/// The survey takes one block in this many: fewer, the more blocks a band has.
fn thinning(plan: &Plan, block: &Block) -> u32 {
    let level = plan.geometry.bands[usize::from(block.band)].level;
    let in_bands = plan.geometry.blocks.len() >> (2 * level);
    1 << (u32::from(in_bands >= 192) + u32::from(in_bands >= 768))
}

/// For how many blocks this one stands in the survey. Steps of the golden ratio spread them evenly.
fn survey_weight(plan: &Plan, index: usize) -> u32 {
    let thinning = thinning(plan, &plan.geometry.blocks[index]);
    thinning * u32::from((index as u32).wrapping_mul(0x9E37_79B9).checked_mul(thinning).is_some())
}

impl Sizing {
    pub fn new(plan: &Plan) -> Self {
        let cap = if let Goal::Bytes(cap) = plan.target.goal { cap } else { 0 };
        let budget = (8.0 * FIRST_FILL * cap.saturating_sub(plan.target.least_bytes) as f64).max(1.0);
        Self {
            last: None,
            elasticity: 1.0,
            rounds: 0,
            bracket: [None; 2],
            is_surveying: false,
            budget,
            poor: None,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.rounds >= FRAME_ROUNDS
    }

    /// For the next round's [`FrameCoding`](crate::encode::backend::FrameCoding).
    pub fn dropped_planes(&self, plan: &Plan) -> Vec<u8> {
        let surveyed = |index| if survey_weight(plan, index) > 0 { 0 } else { LEFT_OUT as u8 };
        match &self.poor {
            Some(poor) => poor.dropped_planes.clone(),
            None if self.is_surveying => (0..plan.geometry.blocks.len()).map(surveyed).collect(),
            None => Vec::new(),
        }
    }

    /// Moves a size that was too fine by a factor of `excess`.
    fn correct(&mut self, size: &mut f64, excess: f64) {
        let excess = excess.clamp(1e-3, 1e3);
        if let Some((before, excess_before)) = self.last.replace((*size, excess))
            && (*size / before).ln().abs() > 0.02
        {
            self.elasticity = ((excess_before / excess).ln() / (*size / before).ln()).clamp(0.1, 3.0);
        }
        if self.rounds == 0 {
            self.bracket = [None; 2];
        }
        self.rounds += 1;
        self.bracket[usize::from(excess > 1.0)] = Some(*size);
        *size = match self.bracket {
            [Some(coarse), Some(fine)] if self.rounds > SECANT_ROUNDS && coarse > 1.001 * fine => {
                (coarse * fine).sqrt()
            }
            _ => (*size * excess.powf(1.0 / self.elasticity).clamp(0.125, 8.0)).max(FINEST),
        };
    }

    /// By what factor a frame has more bits, or less error, than it should.
    fn excess(&self, plan: &Plan, totals: &Totals) -> f64 {
        match plan.target.goal {
            Goal::SquaredError(error) => psnr::AIM * error / totals.squared_error,
            // Too many bits do no harm as far as there are blocks that are barely worth keeping.
            _ => totals.bits / (self.budget + (totals.marginal_bits / 2.0).min(0.015 * self.budget)),
        }
    }

    /// Says whether the sample is done.
    pub fn review_sample(
        &mut self,
        size: &mut f64,
        plan: &Plan,
        quantiser: &Quantiser,
        coded: CodedFrame,
    ) -> bool {
        let blocks = plan.blocks(BlockSet::Sample);
        let mut tally = Tally::new(plan, blocks, quantiser, coded, trading_slope(*size));
        let rows = plan.style.block.height as f32;
        tally.discount(|index| BLOCK_OVERHEAD * (1.0 - f32::from(blocks[index].height) / rows));
        let excess = self
            .excess(plan, &tally.totals(|index| plan.sample.multiplicity[usize::from(blocks[index].band)]));
        let is_at_limit = *size == FINEST && excess < 1.0;
        self.correct(size, excess);
        let is_near = self.rounds > 1 && (1.0 / NEAR..NEAR).contains(&excess);
        let is_done = is_near || is_at_limit || self.rounds >= SAMPLE_ROUNDS;
        if is_done {
            let is_large = plan.geometry.blocks.last().is_some_and(|block| thinning(plan, block) > 1);
            self.is_surveying = is_large && !is_at_limit && matches!(plan.target.goal, Goal::Bytes(_));
            (self.last, self.rounds) = (None, 0);
        }
        is_done
    }

    /// Without a decision, the size has moved.
    pub fn review_under_cap(
        &mut self,
        size: &mut f64,
        cap: u64,
        plan: &Plan,
        quantiser: &Quantiser,
        coded: CodedFrame,
    ) -> Result<Option<Decision>> {
        let tally = Tally::new(plan, &plan.geometry.blocks, quantiser, coded, trading_slope(*size));
        let was_surveying = std::mem::take(&mut self.is_surveying);
        let totals = match was_surveying {
            true => tally.totals(|index| survey_weight(plan, index) as f32),
            false => tally.totals(|_| 1.0),
        };
        let unseen_error = self.poor.as_ref().map_or(0.0, |poor| poor.squared_error);
        let is_at_limit = *size == FINEST && totals.bits < self.budget;
        let tolerance = REGRET * f64::from(1 << self.rounds.min(6)) * (totals.squared_error + unseen_error);
        // The first draft tells what the headers really take.
        for _ in 0..if was_surveying { 0 } else { 2 } {
            let choice =
                tally.choose(&totals, self.budget).filter(|choice| is_at_limit || choice.regret <= tolerance);
            let Some(choice) = choice else { break };
            let (draft, selection) = draft(plan, quantiser, coded, choice.cuts)?;
            if draft.len() <= cap && (is_at_limit || draft.len() as f64 >= LEAST_FILL * cap as f64) {
                let squared_error = unseen_error + tally.squared_error(&selection.layers[0]);
                let outline = draft.outline(plan, &selection).into();
                return Ok(Some(Decision { outline, squared_error, dropped_planes: None }));
            }
            self.budget = (choice.bits + 8.0 * (0.999 * cap as f64 - draft.len() as f64)).max(1.0);
        }

        let before = *size;
        self.correct(size, self.excess(plan, &totals));
        if was_surveying {
            (self.last, self.rounds) = (None, 0);
        }
        self.note_poor_blocks(&tally, before, *size);
        Ok(None)
    }

    fn note_poor_blocks(&mut self, tally: &Tally, size: f64, next_size: f64) {
        let blank = || PoorBlocks { size, dropped_planes: vec![0; tally.entries.len()], squared_error: 0.0 };
        let mut poor = self.poor.take().unwrap_or_else(blank);
        poor.size = poor.size.max(size);
        let least = (POOR * (next_size / size).powi(2)).min(1.0) as f32;
        for (entry, dropped) in tally.entries.iter().zip(&mut poor.dropped_planes) {
            // Only a block that was read has an error.
            let is_poor = entry.worth < least && entry.errors[0] > 0.0;
            *dropped |= LEFT_OUT as u8 * u8::from(is_poor);
            poor.squared_error += f64::from(entry.errors[0] * f32::from(u8::from(is_poor)));
        }
        self.poor = (next_size >= STILL_POOR * poor.size && next_size > FINEST).then_some(poor);
    }

    /// Takes a frame's measured error, as a share of the goal. If it will not do, the size has moved.
    pub fn accepts_error(&mut self, size: &mut f64, share: f64) -> bool {
        let is_good = (psnr::WINDOW..=1.0).contains(&share);
        if !is_good {
            self.correct(size, psnr::AIM / share);
        }
        is_good
    }
}

fn draft(
    plan: &Plan,
    quantiser: &Quantiser,
    coded: CodedFrame,
    cuts: Vec<Cut>,
) -> Result<(SizedHeaders, Selection)> {
    let selection = Selection { missing_planes: missing_planes(plan, quantiser, coded)?, layers: vec![cuts] };
    Ok((SizedHeaders::new(plan, quantiser, &selection), selection))
}
