//! Finds the one quantiser with which a frame's HT blocks meet the goal.
//!
//! This is the secant method, on the logarithms of the quantiser's size and of its *excess*: the factor
//! by which the frame has more bits, or less error, than it should. The rounds code ever more blocks:
//! the sample, then a survey, and then the frame.

use super::{pcrd::FINEST, psnr};
use crate::{
    encode::{
        plan::{Goal, Plan},
        rate::interface::{Blocks, Mechanism, Totals, survey_thinning},
    },
    error::Result,
};

/// See [`trading_slope`]. Theory gives ln(4) / 12 = 0.12 for fine steps; a dead zone makes it steeper.
const TRADING_SLOPE: f64 = 0.17;

/// The sample is done when its excess is within this factor of 1. It is too small to tell more.
const NEAR: f64 = 1.25;
/// Secants mostly need two or three rounds of the sample. One that needs this many is too ragged to help.
const SAMPLE_ROUNDS: u32 = 6;
/// Only a small frame needs more than a few, and its rounds are cheap. They spare it dropped planes, which
/// nvJPEG2000 misreads.
const FRAME_ROUNDS: u32 = 24;
/// After this many, sizes on either side of the goal are bisected: a small frame's length is too
/// ragged for secants.
const SECANT_ROUNDS: u32 = 3;
/// Sizes that differ by a smaller factor are not bisected, since QCD's mantissa hardly tells them apart.
const NARROWEST_BRACKET: f64 = 1.001;

/// Bounds the excess of a frame with no bits or no error, whose logarithm would be infinite.
const MOST_EXCESS: f64 = 1e3;
/// Between sizes whose logarithms are closer than this, a secant would show mostly raggedness.
const SHORTEST_SECANT: f64 = 0.02;
/// Bounds on [`Sizing::exponent`]. It is near 0.1 at ten bits a sample, and 2 for the error of noise.
const EXPONENTS: [f64; 2] = [0.1, 3.0];
/// One round changes the size by at most this factor, which is three planes.
const MOST_CORRECTION: f64 = 8.0;

/// The share of error that a frame may have beyond what the ideal quantiser would give: 0.03 dB.
const REGRET: f64 = 0.007;
/// That share doubles with each of this many rounds, so that a ragged frame comes to an end.
const REGRET_DOUBLINGS: u32 = 6;
/// A frame that fills less of its cap is coded again. Whole blocks cannot fill it as closely as passes do.
const LEAST_FILL: f64 = 0.985;
/// The shares of the cap to aim at: while the packet headers are estimated, and once they have been coded.
/// The rest covers what the headers may take beyond that.
const FILLS: [f64; 2] = [0.9985, 0.999];
/// Leaving out blocks that are barely worth keeping costs almost nothing, while unused bits are lost. So
/// the size aims above the budget by half the bits of those blocks, up to this share of it.
const MOST_OVERSHOOT: f64 = 0.015;

/// Blocks under this share of the next round's trading slope are not coded again. The margin allows for
/// their slopes changing with the quantiser.
const POOR: f64 = 0.85;
/// That margin does not cover a quantiser under this share of the size at which they were found.
const STILL_POOR: f64 = 0.8;

/// The squared error that a finer quantiser removes for each bit that it adds. A block that gives less
/// for its bits is better left out.
pub(super) fn trading_slope(size: f64) -> f64 {
    TRADING_SLOPE * size * size
}

#[derive(Clone, Copy)]
pub(super) struct Sizing {
    /// What the next round codes.
    pub blocks: Blocks,
    /// The last size and its excess.
    last: Option<(f64, f64)>,
    /// The excess falls as the size to this power.
    exponent: f64,
    /// Counted from 0 again after the sample, and after the survey.
    rounds: u32,
    /// Among those rounds, the last size that was too coarse and the last that was too fine.
    bracket: [Option<f64>; 2],
    /// The bits for blocks under a cap, as [`Totals`] counts them.
    budget: f64,
    /// The largest size at which blocks were found to be poor, or 0 if none is left out.
    poor_size: f64,
}

impl Sizing {
    pub fn new(plan: &Plan) -> Self {
        let cap = if let Goal::Bytes(cap) = plan.target.goal { cap } else { 0 };
        let budget = (8.0 * FILLS[0] * cap.saturating_sub(plan.target.least_bytes) as f64).max(1.0);
        let blocks = Blocks::Sample;
        Self { blocks, last: None, exponent: 1.0, rounds: 0, bracket: [None; 2], budget, poor_size: 0.0 }
    }

    pub fn has_failed(&self) -> bool {
        self.rounds >= FRAME_ROUNDS
    }

    /// Moves the size, and goes on to more blocks if the sample is done.
    pub fn review_sample(&mut self, size: &mut f64, plan: &Plan, frame: &mut dyn Mechanism) {
        let excess = self.excess(plan, frame.weigh_blocks(trading_slope(*size)));
        let is_at_limit = *size == FINEST && excess < 1.0;
        self.correct(size, excess);
        let is_near = self.rounds > 1 && (1.0 / NEAR..NEAR).contains(&excess);
        if is_near || is_at_limit || self.rounds >= SAMPLE_ROUNDS {
            let is_large = plan.geometry.blocks.last().is_some_and(|block| survey_thinning(plan, block) > 1);
            let surveys = is_large && !is_at_limit && matches!(plan.target.goal, Goal::Bytes(_));
            self.blocks = if surveys { Blocks::Survey } else { Blocks::All };
            (self.last, self.rounds) = (None, 0);
        }
    }

    /// Whether the mechanism has chosen blocks that fill the cap. If not, the size has moved.
    pub fn review_under_cap(
        &mut self,
        size: &mut f64,
        cap: u64,
        plan: &Plan,
        frame: &mut dyn Mechanism,
    ) -> Result<bool> {
        let (coded_size, totals) = (*size, frame.weigh_blocks(trading_slope(*size)));
        let was_survey = self.blocks == Blocks::Survey;
        if !was_survey && self.fill_cap(coded_size, cap, totals, frame)? {
            return Ok(true);
        }
        self.correct(size, self.excess(plan, totals));
        if was_survey {
            (self.last, self.rounds) = (None, 0);
        }
        self.poor_size = self.poor_size.max(coded_size);
        if *size >= STILL_POOR * self.poor_size && *size > FINEST {
            frame.leave_out_poor_blocks((POOR * (*size / coded_size).powi(2)).min(1.0) as f32);
            self.blocks = Blocks::NotPoor;
        } else {
            (self.blocks, self.poor_size) = (Blocks::All, 0.0);
        }
        Ok(false)
    }

    /// Takes a frame's measured error, as a share of the goal. If it will not do, the size has moved.
    pub fn accepts_error(&mut self, size: &mut f64, share: f64) -> bool {
        let is_accepted = (psnr::WINDOW..=1.0).contains(&share);
        if !is_accepted {
            self.correct(size, psnr::AIM / share);
        }
        is_accepted
    }

    /// Tries twice, because only the first try tells what the packet headers really take.
    fn fill_cap(&mut self, size: f64, cap: u64, totals: Totals, frame: &mut dyn Mechanism) -> Result<bool> {
        let is_at_limit = size == FINEST && totals.bits < self.budget;
        let share = REGRET * f64::from(1 << self.rounds.min(REGRET_DOUBLINGS));
        let most_regret = if is_at_limit { f64::INFINITY } else { share * totals.squared_error };
        for _ in 0..2 {
            let Some(kept) = frame.keep_whole_blocks(self.budget, most_regret)? else { break };
            if kept.length <= cap && (is_at_limit || kept.length as f64 >= LEAST_FILL * cap as f64) {
                return Ok(true);
            }
            self.budget = (kept.bits + 8.0 * (FILLS[1] * cap as f64 - kept.length as f64)).max(1.0);
        }
        Ok(false)
    }

    fn excess(&self, plan: &Plan, totals: Totals) -> f64 {
        match plan.target.goal {
            Goal::SquaredError(error) => psnr::AIM * error / totals.squared_error,
            _ => totals.bits / (self.budget + (totals.marginal_bits / 2.0).min(MOST_OVERSHOOT * self.budget)),
        }
    }

    /// Moves a size that had this excess.
    fn correct(&mut self, size: &mut f64, excess: f64) {
        let excess = excess.clamp(1.0 / MOST_EXCESS, MOST_EXCESS);
        if let Some((before, excess_before)) = self.last.replace((*size, excess))
            && (*size / before).ln().abs() > SHORTEST_SECANT
        {
            let exponent = (excess_before / excess).ln() / (*size / before).ln();
            self.exponent = exponent.clamp(EXPONENTS[0], EXPONENTS[1]);
        }
        if self.rounds == 0 {
            self.bracket = [None; 2];
        }
        self.rounds += 1;
        self.bracket[usize::from(excess > 1.0)] = Some(*size);
        let correction = excess.powf(1.0 / self.exponent).clamp(1.0 / MOST_CORRECTION, MOST_CORRECTION);
        *size = match self.bracket {
            [Some(coarse), Some(fine)]
                if self.rounds > SECANT_ROUNDS && coarse > NARROWEST_BRACKET * fine =>
            {
                (coarse * fine).sqrt()
            }
            _ => (*size * correction).max(FINEST),
        };
    }
}
