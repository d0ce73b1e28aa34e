//! Rate control: which quantiser a frame gets, and which of its coded passes are kept.
//!
//! A lossy frame is coded in rounds. A fixed sample of its blocks gives, from their real lengths, a
//! first quantiser. All blocks are then coded with it, and again if the guess was too far off.
//! Nothing carries over from one frame to the next.
//!
//! The work has two sides, which meet in [`interface`]. A policy, one for each block coder, makes
//! every decision and sees only a few numbers for each frame. The mechanism holds all that there is one
//! of for each block: it finds hulls and cuts, and sizes the packet headers. [`host`] is the mechanism
//! for a back end that returns the records of its blocks.

mod host;
mod interface;
mod policy;

pub(super) use self::host::Decision;
use self::{
    host::{History, HostMechanism},
    interface::Policy,
};
use crate::{
    encode::{
        backend::{CodedFrame, FrameCoding},
        plan::{BlockSet, Goal, Plan, Quantiser},
    },
    error::Result,
};

/// The state of one frame between rounds.
pub(super) struct RateController {
    policy: Box<dyn Policy>,
    history: History,
}

impl Clone for RateController {
    fn clone(&self) -> Self {
        Self { policy: self.policy.duplicate(), history: self.history.clone() }
    }
}

impl RateController {
    pub fn new(plan: &Plan) -> Self {
        Self { policy: policy::for_coder(plan), history: History::default() }
    }

    /// The blocks that the next round codes.
    pub fn next_set(&self) -> BlockSet {
        self.policy.next_round().blocks.set()
    }

    /// The next round's work on this frame of the batch.
    pub fn next_coding(&self, plan: &Plan, frame: usize) -> FrameCoding {
        let round = self.policy.next_round();
        let quantiser = match plan.target.goal {
            Goal::Lossless => Quantiser::reversible(plan),
            _ => Quantiser::irreversible(plan, round.size),
        };
        FrameCoding { frame, quantiser, block_tasks: self.history.block_tasks(plan, round.blocks) }
    }

    /// Looks at a round's result. Without a decision, the frame needs another round.
    pub fn review(
        &mut self,
        plan: &Plan,
        quantiser: &Quantiser,
        coded: CodedFrame,
    ) -> Result<Option<Decision>> {
        let blocks = self.policy.next_round().blocks;
        let mut mechanism = HostMechanism::new(plan, quantiser, blocks, coded, &mut self.history);
        let is_accepted = self.policy.review(plan, quantiser, &mut mechanism)?;
        is_accepted.then(|| mechanism.into_decision()).transpose()
    }

    /// Looks at the measured error of a decision, and says whether the decision stands.
    pub fn confirm(&mut self, plan: &Plan, squared_error: f64) -> Result<bool> {
        self.policy.confirm(plan, squared_error)
    }
}
