//! The policy for Part 1's block coder, whose blocks can be cut after any pass.
//!
//! The sample gives the slope at which the goal is met. All blocks are then coded with a quantiser a
//! little finer than that slope needs, so that few passes are coded in vain, and are cut.

use super::pcrd::Pcrd;
use crate::{
    encode::{
        plan::{Goal, Plan, Quantiser},
        rate::interface::{Blocks, Mechanism, Policy, Round},
    },
    error::Result,
};

// These slopes are over the square of the quantiser's size. In that unit the significance passes of
// the last plane lie around 0.5, and its other passes around 0.25.
/// Where the cut is meant to fall under a cap. Pictures are best between the two groups of passes.
const CAPPED_SLOPE: f64 = 0.36;
/// Where the cut is meant to fall when blocks end at whole planes: just under the last plane.
const PLANE_SLOPE: f64 = 0.22;
/// A sample that has too few bits for the goal gets two more bit-planes.
const SAMPLE_REFINEMENT: f64 = 4.0;
/// The sample says little of steps that are much finer than its own, so the frame's quantiser is at most
/// this many times finer.
const MOST_EXTRAPOLATION: f64 = 1.5;

#[derive(Clone)]
pub(super) struct Part1Policy {
    blocks: Blocks,
    pcrd: Pcrd,
}

impl Part1Policy {
    pub fn new(plan: &Plan) -> Self {
        let searches = matches!(plan.target.goal, Goal::Bytes(_) | Goal::SquaredError(_));
        Self { blocks: if searches { Blocks::Sample } else { Blocks::All }, pcrd: Pcrd::new(plan) }
    }

    fn review_sample(&mut self, plan: &Plan, quantiser: &Quantiser, slope: f64) {
        let pcrd = &mut self.pcrd;
        while slope == 0.0 && !pcrd.is_finest() {
            pcrd.resize(pcrd.size / SAMPLE_REFINEMENT);
            if pcrd.differs_from(plan, quantiser) {
                return;
            }
        }
        let aim = if let Goal::Bytes(_) = plan.target.goal { CAPPED_SLOPE } else { PLANE_SLOPE };
        pcrd.resize((slope / aim).sqrt().max(pcrd.size / MOST_EXTRAPOLATION));
        self.blocks = Blocks::All;
    }
}

impl Policy for Part1Policy {
    fn next_round(&self) -> Round {
        Round { blocks: self.blocks, size: self.pcrd.size }
    }

    fn review(&mut self, plan: &Plan, quantiser: &Quantiser, frame: &mut dyn Mechanism) -> Result<bool> {
        if self.blocks == Blocks::Sample {
            self.review_sample(plan, quantiser, frame.estimate_slope());
            return Ok(false);
        }
        let outcome = frame.cut(self.pcrd.limit(plan))?;
        Ok(self.pcrd.accepts(plan, quantiser, frame, outcome))
    }

    fn confirm(&mut self, plan: &Plan, squared_error: f64) -> Result<bool> {
        self.pcrd.confirm(plan, squared_error)
    }

    fn duplicate(&self) -> Box<dyn Policy> {
        Box::new(self.clone())
    }
}
