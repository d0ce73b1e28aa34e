//! Rate control for the HT coder, whose one pass cannot be cut short.
//!
//! [`Sizing`] looks for the quantiser that meets the goal with every block coded to its last plane,
//! which gives the best pictures. If that fails, or the steps are fixed, the frame climbs a
//! [`Ladder`], from which PCRD picks a plane for each block.

mod ladder;
mod sizing;
mod tally;

use self::{
    ladder::Ladder,
    sizing::{Sizing, trading_slope},
};
use super::{Decision, FINEST, RateController, fit::Fitter, hull::Hull, missing_planes};
use crate::{
    encode::{
        backend::CodedFrame,
        constants::LEFT_OUT,
        plan::{BlockSet, Coder, Goal, Plan, Quantiser},
    },
    error::Result,
};

/// The foot of a ladder, as a share of the size that would meet the goal by itself.
const LADDER_FOOT: f64 = 0.85;
const LEAST_RUNGS: u32 = 3;

#[derive(Clone)]
pub(super) enum Stage {
    Sizing(Sizing),
    Climbing(Ladder),
    /// The planes are chosen, and each block is to be coded once more at its own.
    Writing(Decision, Vec<u8>),
}

impl Stage {
    /// `None` unless there are HT blocks and a goal to search for.
    pub fn new(plan: &Plan) -> Option<Self> {
        let searches = matches!(plan.target.goal, Goal::Bytes(_) | Goal::SquaredError(_));
        (plan.style.coder == Coder::Ht && searches).then(|| Self::Sizing(Sizing::new(plan)))
    }

    /// For the next round's [`FrameCoding`](crate::encode::backend::FrameCoding).
    pub fn dropped_planes(&self, plan: &Plan) -> Vec<u8> {
        match self {
            Self::Sizing(sizing) => sizing.dropped_planes(plan),
            Self::Climbing(ladder) => ladder.next_rung(),
            Self::Writing(_, dropped_planes) => dropped_planes.clone(),
        }
    }

    fn new_ladder() -> Self {
        Self::Climbing(Ladder::default())
    }
}

impl RateController {
    /// Returns the next stage, and perhaps a decision.
    pub(super) fn review_ht(
        &mut self,
        stage: Stage,
        plan: &Plan,
        quantiser: &Quantiser,
        coded: CodedFrame,
    ) -> Result<(Stage, Option<Decision>)> {
        match (stage, plan.target.goal) {
            (Stage::Sizing(mut sizing), _) if self.set == BlockSet::Sample => {
                if sizing.review_sample(&mut self.size, plan, quantiser, coded) {
                    self.set = BlockSet::All;
                    // A profile fixes the steps, so only the choice of planes is left.
                    if plan.style.profile.is_some() {
                        return Ok((self.start_climbing(), None));
                    }
                }
                Ok((Stage::Sizing(sizing), None))
            }
            (Stage::Sizing(mut sizing), Goal::Bytes(cap)) => {
                let decision = sizing.review_under_cap(&mut self.size, cap, plan, quantiser, coded)?;
                Ok((self.size_again(sizing), decision))
            }
            (Stage::Sizing(sizing), _) => self.propose(sizing, plan, quantiser, coded),
            (Stage::Climbing(mut ladder), _) => {
                ladder.add(coded);
                Ok((self.climb(ladder, plan, quantiser)?, None))
            }
            (Stage::Writing(decision, _), _) => Ok((Stage::new_ladder(), Some(decision))),
        }
    }

    /// Keeps the blocks that are worth it, for their error to be measured.
    fn propose(
        &mut self,
        sizing: Sizing,
        plan: &Plan,
        quantiser: &Quantiser,
        coded: CodedFrame,
    ) -> Result<(Stage, Option<Decision>)> {
        let is_flat = self.refine_if_flat(plan, coded);
        self.homing.take_if(|_| is_flat);
        if self.size == FINEST {
            return Ok((Stage::new_ladder(), None));
        }
        let hull = Hull::new(plan, self.set, quantiser, coded);
        let mut fitter = Fitter::new(plan, quantiser, &hull, missing_planes(plan, quantiser, coded)?);
        fitter.add_layer(hull.cuts_above(trading_slope(self.size)));
        Ok((Stage::Sizing(sizing), Some(Decision::new(plan, &fitter, &hull, coded)?)))
    }

    /// Whether a proposal with this measured error will do; `None` if it came from a ladder.
    pub(super) fn confirm_size(&mut self, squared_error: f64) -> Option<bool> {
        let (Some(Stage::Sizing(sizing)), Some(homing)) = (&self.ht, &self.homing) else { return None };
        let mut sizing = sizing.clone();
        let is_good = sizing.accepts_error(&mut self.size, squared_error / homing.goal);
        self.ht = Some(self.size_again(sizing));
        Some(is_good)
    }

    fn size_again(&mut self, sizing: Sizing) -> Stage {
        if sizing.has_failed() { self.start_climbing() } else { Stage::Sizing(sizing) }
    }

    fn start_climbing(&mut self) -> Stage {
        self.size = (self.size * LADDER_FOOT).max(FINEST);
        Stage::new_ladder()
    }

    fn climb(&mut self, ladder: Ladder, plan: &Plan, quantiser: &Quantiser) -> Result<Stage> {
        if ladder.rungs() < LEAST_RUNGS && !ladder.is_complete() {
            return Ok(Stage::Climbing(ladder));
        }
        let (blocks, passes) = ladder.merged();
        let coded = CodedFrame { blocks: &blocks, passes: &passes };
        let hull = Hull::of_cleanups(plan, self.set, quantiser, coded, ladder.rungs());
        // No block has a choice between its top rung and nothing, so the cut must fall lower.
        let top_size = self.size * f64::from(1 << (ladder.rungs() - 1));
        if hull.slope_at_goal(|_| 1.0) > trading_slope(top_size) && !ladder.is_complete() {
            return Ok(Stage::Climbing(ladder));
        }
        let Some(decision) = self.cut(plan, quantiser, &hull, coded)? else { return Ok(Stage::new_ladder()) };
        let mut dropped_planes = vec![LEFT_OUT as u8; blocks.len()];
        for piece in &decision.outline.pieces {
            dropped_planes[piece.block as usize] = (blocks[piece.block as usize].planes - piece.passes) as u8;
        }
        Ok(Stage::Writing(decision, dropped_planes))
    }
}
