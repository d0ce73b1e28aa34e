//! The policy for the HT block coder, whose one pass cannot be cut short.
//!
//! [`Sizing`] looks for the quantiser that meets the goal with every block coded to its last plane,
//! which measured 0.1 to 0.5 dB better than dropping planes. If that fails, or a profile fixes the
//! steps, the frame is coded again and again with one more plane dropped, and PCRD picks a plane for
//! each block.

use super::{
    pcrd::{FINEST, Pcrd},
    sizing::{Sizing, trading_slope},
};
use crate::{
    encode::{
        plan::{Goal, Plan, Quantiser},
        rate::interface::{Blocks, Limit, Mechanism, Policy, Round},
    },
    error::Result,
};

/// Planes are dropped from this share of the size that would meet the goal by itself, so that blocks
/// have a choice on either side of that size.
const DROPPING_SIZE: f64 = 0.85;
/// With fewer rounds, the cut would mostly fall above the last, and its search would be wasted.
const LEAST_DROPPING_ROUNDS: u16 = 3;

#[derive(Clone)]
pub(super) struct HtPolicy {
    stage: Stage,
    pcrd: Pcrd,
}

#[derive(Clone, Copy)]
enum Stage {
    /// The goal itself gives the quantiser.
    Fixed,
    Sizing(Sizing),
    /// The next round drops this many planes.
    Dropping(u16),
    /// The planes are chosen, and each block is to be coded once more at its own.
    Writing,
}

impl HtPolicy {
    pub fn new(plan: &Plan) -> Self {
        let stage = match plan.target.goal {
            Goal::Lossless | Goal::StepSize(_) => Stage::Fixed,
            Goal::Bytes(_) | Goal::SquaredError(_) => Stage::Sizing(Sizing::new(plan)),
        };
        Self { stage, pcrd: Pcrd::new(plan) }
    }

    fn review_size(&mut self, mut sizing: Sizing, plan: &Plan, frame: &mut dyn Mechanism) -> Result<bool> {
        let size = &mut self.pcrd.size;
        if sizing.blocks == Blocks::Sample {
            sizing.review_sample(size, plan, frame);
            // A profile fixes the steps, so only the choice of planes is left.
            self.size_on(sizing, sizing.blocks != Blocks::Sample && plan.style.profile.is_some());
            return Ok(false);
        }
        if let Goal::Bytes(cap) = plan.target.goal {
            let is_accepted = sizing.review_under_cap(size, cap, plan, frame)?;
            self.size_on(sizing, sizing.has_failed());
            return Ok(is_accepted);
        }
        self.pcrd.refine_if_flat(plan, frame);
        if self.pcrd.size <= FINEST {
            self.stage = Stage::Dropping(0);
            return Ok(false);
        }
        // Only the measured error can tell whether this size reaches the PSNR.
        let outcome = frame.cut(Limit::Slope(trading_slope(self.pcrd.size)))?;
        self.pcrd.note_energies(outcome.energies);
        Ok(true)
    }

    fn size_on(&mut self, sizing: Sizing, gives_up: bool) {
        self.stage = Stage::Sizing(sizing);
        if gives_up {
            self.pcrd.resize(self.pcrd.size * DROPPING_SIZE);
            self.stage = Stage::Dropping(0);
        }
    }

    /// Returns the stage after a round that dropped this many planes.
    fn review_planes(
        &mut self,
        dropped: u16,
        plan: &Plan,
        quantiser: &Quantiser,
        frame: &mut dyn Mechanism,
    ) -> Result<Stage> {
        let steepest = match frame.has_every_plane() {
            true => f64::INFINITY,
            false if dropped + 1 < LEAST_DROPPING_ROUNDS => return Ok(Stage::Dropping(dropped + 1)),
            // No block has a choice between this round's plane and nothing, so the cut must fall lower.
            false => trading_slope(self.pcrd.size * f64::from(1 << dropped)),
        };
        Ok(match frame.cut_at_planes(self.pcrd.limit(plan), steepest)? {
            None => Stage::Dropping(dropped + 1),
            Some(outcome) if self.pcrd.accepts(plan, quantiser, frame, outcome) => Stage::Writing,
            Some(_) => Stage::Dropping(0),
        })
    }
}

impl Policy for HtPolicy {
    fn next_round(&self) -> Round {
        let blocks = match self.stage {
            Stage::Fixed => Blocks::All,
            Stage::Sizing(sizing) => sizing.blocks,
            Stage::Dropping(planes) => Blocks::Dropping(planes),
            Stage::Writing => Blocks::AsCut,
        };
        Round { blocks, size: self.pcrd.size }
    }

    fn review(&mut self, plan: &Plan, quantiser: &Quantiser, frame: &mut dyn Mechanism) -> Result<bool> {
        match self.stage {
            Stage::Fixed => {
                let outcome = frame.cut(self.pcrd.limit(plan))?;
                Ok(self.pcrd.accepts(plan, quantiser, frame, outcome))
            }
            Stage::Sizing(sizing) => self.review_size(sizing, plan, frame),
            Stage::Dropping(dropped) => {
                self.stage = self.review_planes(dropped, plan, quantiser, frame)?;
                Ok(false)
            }
            Stage::Writing => {
                // The measured error may yet ask for another cut.
                self.stage = Stage::Dropping(0);
                Ok(true)
            }
        }
    }

    fn confirm(&mut self, plan: &Plan, squared_error: f64) -> Result<bool> {
        let (Stage::Sizing(mut sizing), Some(search)) = (self.stage, &self.pcrd.psnr_search) else {
            return self.pcrd.confirm(plan, squared_error);
        };
        let share = self.pcrd.decoded_error(plan, squared_error) / search.goal;
        let is_accepted = sizing.accepts_error(&mut self.pcrd.size, share);
        self.size_on(sizing, sizing.has_failed());
        Ok(is_accepted)
    }

    fn duplicate(&self) -> Box<dyn Policy> {
        Box::new(self.clone())
    }
}
