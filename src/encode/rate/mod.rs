//! Rate control: which quantiser a frame gets, and which of its coded passes are kept.
//!
//! A lossy frame is coded in rounds. A fixed sample of its blocks gives, from their real lengths,
//! the slope at which the goal is met. All blocks are then coded with a quantiser a little finer
//! than that slope needs, and PCRD cuts them. If the guess was too coarse, the frame is coded again.
//! Nothing carries over from one frame to the next.

mod curves;
mod fit;
mod ht;
mod hull;
mod pack;
mod psnr;

use std::sync::Arc;

use self::{fit::Fitter, hull::Hull, psnr::PsnrSearch};
use super::{
    backend::{CodedBlock, CodedFrame, FrameCoding},
    plan::{BlockSet, Coder, Goal, Plan, Quantiser},
};
use crate::{
    codestream::{self, CodestreamLayout, Cut},
    error::{Error, Result, ensure},
};

/// The finest quantiser, in sample values. Its error almost never survives rounding.
const FINEST: f64 = 0.125;
// Slopes are squared error per bit, over the square of the quantiser's size. The last plane's
// significance passes lie around 0.5, and its other passes around 0.25.
/// Where the cut is meant to fall under a cap. Pictures are best between the two groups of passes.
const CAPPED_SLOPE: f64 = 0.36;
/// Below this, passes that were not coded would have been better than some that were kept.
const LEAST_CAPPED_SLOPE: f64 = 0.23;
/// Where the cut is meant to fall between whole planes.
const PLANE_SLOPE: f64 = 0.22;
/// At constant quality, what is worth keeping.
const QUALITY_SLOPE: f64 = 0.1;
/// The share of its cap that a frame must fill.
const LEAST_FILL: f64 = 0.992;
/// The most rounds spent on filling the cap.
const FILLING_ROUNDS: u32 = 24;

/// A frame whose passes are chosen.
#[derive(Clone)]
pub(crate) struct Decision {
    pub outline: Arc<CodestreamLayout>,
    pub squared_error: f64,
    /// If set, the frame is to be measured with each block less these planes, and then confirmed.
    pub dropped_planes: Option<Vec<u8>>,
}

impl Decision {
    fn new(plan: &Plan, fitter: &Fitter, hull: &Hull, coded: CodedFrame) -> Result<Self> {
        let (length, limit) = (fitter.len(), codestream::MAX_BYTES);
        ensure!(length <= limit, "the codestream would take {length} bytes; the limit is {limit}");
        let squared_error =
            if plan.target.goal == Goal::Lossless { 0.0 } else { hull.squared_error(fitter.last_layer()) };
        let planes =
            |cut: &Cut| if plan.style.coder == Coder::Ht { cut.passes } else { cut.passes.div_ceil(3) };
        let dropped = |(block, cut): (&CodedBlock, &Cut)| block.planes as u8 - planes(cut) as u8;
        let is_measured = matches!(plan.target.goal, Goal::SquaredError(_));
        let dropped_planes =
            is_measured.then(|| coded.blocks.iter().zip(fitter.last_layer()).map(dropped).collect());
        Ok(Self { outline: fitter.outline().into(), squared_error, dropped_planes })
    }
}

/// The state of one frame between rounds.
#[derive(Clone)]
pub(crate) struct RateController {
    /// The blocks to code next.
    pub set: BlockSet,
    /// The quantiser to code them with, in sample values.
    size: f64,
    /// The rounds whose quantiser was too coarse.
    misses: u32,
    filling: Option<Filling>,
    /// Until a frame with a PSNR to reach can come no nearer to it.
    homing: Option<PsnrSearch>,
    ht: Option<ht::Stage>,
}

/// A small frame has few passes, and no choice of them may come near its cap. The quantiser is then
/// made finer in shrinking strides, which lengthens every pass a little.
#[derive(Clone)]
struct Filling {
    best_size: f64,
    best_length: u64,
    stride: f64,
    rounds: u32,
}

impl RateController {
    pub fn new(plan: &Plan) -> Self {
        let samples = plan.format.samples() as f64;
        let (set, size) = match plan.target.goal {
            Goal::Lossless => (BlockSet::All, 1.0),
            Goal::StepSize(size) => (BlockSet::All, size),
            // Finer than most pictures need at this rate; the sample is coded again if not.
            Goal::Bytes(cap) => {
                (BlockSet::Sample, plan.format.peak() / 128.0 / (1.0 + 8.0 * cap as f64 / samples))
            }
            // No picture needs finer steps than noise does, whose error is a twelfth of their square.
            Goal::SquaredError(error) => (BlockSet::Sample, (6.0 * error / samples).sqrt()),
        };
        let homing = if let Goal::SquaredError(error) = plan.target.goal {
            Some(PsnrSearch::new(error))
        } else {
            None
        };
        Self { set, size: size.max(FINEST), misses: 0, filling: None, homing, ht: ht::Stage::new(plan) }
    }

    /// The next round's work on this frame of the batch.
    pub fn job(&self, plan: &Plan, frame: usize) -> FrameCoding {
        let quantiser = match plan.target.goal {
            Goal::Lossless => Quantiser::reversible(plan),
            _ => Quantiser::irreversible(plan, self.size),
        };
        FrameCoding {
            frame,
            quantiser,
            dropped_planes: self.ht.as_ref().map_or(Vec::new(), |stage| stage.dropped_planes(plan)),
        }
    }

    /// Looks at a round's result. Without a decision, the frame needs another round.
    pub fn review(
        &mut self,
        plan: &Plan,
        quantiser: &Quantiser,
        coded: CodedFrame,
    ) -> Result<Option<Decision>> {
        if let Some(stage) = self.ht.take() {
            let (stage, decision) = self.review_ht(stage, plan, quantiser, coded)?;
            self.ht = Some(stage);
            return Ok(decision);
        }
        let hull = Hull::new(plan, self.set, quantiser, coded);
        if self.set == BlockSet::Sample {
            self.review_sample(plan, quantiser, &hull);
            return Ok(None);
        }
        self.cut(plan, quantiser, &hull, coded)
    }

    /// Chooses among the passes of all blocks, or else changes the quantiser.
    fn cut(
        &mut self,
        plan: &Plan,
        quantiser: &Quantiser,
        hull: &Hull,
        coded: CodedFrame,
    ) -> Result<Option<Decision>> {
        let is_ht = plan.style.coder == Coder::Ht;
        let mut fitter = Fitter::new(plan, quantiser, hull, missing_planes(plan, quantiser, coded)?);
        for &cap in &plan.target.layer_caps {
            fitter.add_capped_layer(cap);
        }
        let is_good = match plan.target.goal {
            Goal::Lossless => {
                let passes =
                    |block: &CodedBlock| if is_ht { block.planes } else { block.pass_count() as u32 };
                let whole = coded
                    .blocks
                    .iter()
                    .map(|block| Cut { passes: passes(block) as u16, length: block.length as u16 });
                fitter.add_layer(whole.collect());
                true
            }
            Goal::StepSize(_) => {
                fitter.add_layer(hull.cuts_above(QUALITY_SLOPE * self.size * self.size));
                !self.refine_if_flat(plan, coded)
            }
            Goal::SquaredError(_) => {
                let slope =
                    self.homing.as_ref().map_or(0.0, |homing| hull.slope_at_error(homing.allowed, |_| 1.0));
                fitter.add_layer(hull.cuts_above(slope));
                let is_flat = self.refine_if_flat(plan, coded);
                self.homing.take_if(|_| is_flat);
                !is_flat && (slope > 0.0 || !self.refine_if_coarse(plan, quantiser, slope))
            }
            Goal::Bytes(cap) => {
                let slope = fitter.add_capped_layer(cap);
                let is_coarse = self.filling.is_none() && self.refine_if_coarse(plan, quantiser, slope);
                !is_coarse
                    && (slope == 0.0 && self.size == FINEST
                        || plan.style.profile.is_some()
                        || !self.refine_to_fill(fitter.len(), cap))
            }
        };
        is_good.then(|| Decision::new(plan, &fitter, hull, coded)).transpose()
    }

    /// Looks at a decision's measured error. Without a decision, the frame needs another round.
    pub fn confirm(&mut self, decision: Decision, squared_error: f64) -> Option<Decision> {
        if let Some(is_good) = self.confirm_size(squared_error) {
            return is_good.then_some(Decision { squared_error, ..decision });
        }
        let Some(size) = self.homing.as_mut().and_then(|homing| homing.correct(self.size, squared_error))
        else {
            return Some(Decision { squared_error, ..decision });
        };
        // If the goal is out of reach, the next round keeps everything.
        self.homing.take_if(|homing| homing.is_hopeless());
        self.size = if self.homing.is_some() { size.max(FINEST) } else { FINEST };
        None
    }

    fn review_sample(&mut self, plan: &Plan, coded_with: &Quantiser, hull: &Hull) {
        let slope = hull.slope_at_goal(|band| plan.sample.multiplicity[band].into());
        while slope == 0.0 && self.size > FINEST {
            self.size = (self.size / 4.0).max(FINEST);
            if self.differs_from(plan, coded_with) {
                return;
            }
        }
        let aim = if let Goal::Bytes(_) = plan.target.goal { CAPPED_SLOPE } else { PLANE_SLOPE };
        self.size = (slope / aim).sqrt().max(self.size / 1.5).max(FINEST);
        self.set = BlockSet::All;
    }

    /// Makes the quantiser finer if the cut fell at too low a slope, and says whether it did.
    fn refine_if_coarse(&mut self, plan: &Plan, coded_with: &Quantiser, slope: f64) -> bool {
        while slope < LEAST_CAPPED_SLOPE * self.size * self.size && self.size > FINEST {
            self.misses += 1;
            self.size = (self.size / if self.misses > 2 { 2.0 } else { 1.15 }).max(FINEST);
            if self.differs_from(plan, coded_with) {
                return true;
            }
        }
        false
    }

    /// Where the steps are fixed, many sizes give one quantiser, and another round would find nothing new.
    fn differs_from(&self, plan: &Plan, coded_with: &Quantiser) -> bool {
        Quantiser::irreversible(plan, self.size).multipliers != coded_with.multipliers
    }

    /// A frame with no detail costs next to nothing at any quality, so black stays exactly black.
    fn refine_if_flat(&mut self, plan: &Plan, coded: CodedFrame) -> bool {
        let mut blocks = plan.geometry.blocks.iter().zip(coded.blocks);
        let is_flat = plan.style.levels > 0
            && self.size > FINEST
            && blocks.all(|(block, coded)| {
                block.orientation.gain_bits() == 0 || coded.planes == 0 && coded.residual == 0
            });
        if is_flat {
            self.size = FINEST;
        }
        is_flat
    }

    /// Moves the quantiser if the frame falls short of its cap, and says whether it did.
    fn refine_to_fill(&mut self, length: u64, cap: u64) -> bool {
        if length as f64 >= LEAST_FILL * cap as f64 {
            return false;
        }
        let filling = self.filling.get_or_insert(Filling {
            best_size: self.size,
            best_length: 0,
            stride: 0.125,
            rounds: 0,
        });
        if length > filling.best_length {
            (filling.best_size, filling.best_length) = (self.size, length);
        } else {
            filling.stride = if filling.stride > 0.002 { filling.stride / 2.0 } else { 0.3 };
        }
        filling.rounds += 1;
        let stride = if filling.rounds < FILLING_ROUNDS { filling.stride } else { 0.0 };
        let size = filling.best_size * (1.0 - stride);
        filling.rounds <= FILLING_ROUNDS && std::mem::replace(&mut self.size, size) != size
    }
}

fn missing_planes(plan: &Plan, quantiser: &Quantiser, coded: CodedFrame) -> Result<Vec<u8>> {
    if coded.blocks.iter().any(|block| block.length > u16::MAX.into()) {
        return Err(Error::Internal("a code-block took over 64 KiB".into()));
    }
    let blocks = plan.geometry.blocks.iter().zip(coded.blocks);
    let missing =
        blocks.map(|(block, coded)| quantiser.planes[usize::from(block.band)].checked_sub(coded.planes));
    let missing: Option<_> = missing.map(|planes| planes.map(|planes| planes as u8)).collect();
    missing.ok_or_else(|| Error::Internal("a coefficient outgrew its guard bits".into()))
}
