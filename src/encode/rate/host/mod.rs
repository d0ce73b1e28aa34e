//! The mechanism of rate control on the host, from the records that a back end gives of its blocks.

mod curves;
mod fit;
mod hull;
mod layers;
mod pack;
mod planes;
mod segment;
mod tally;

use std::sync::Arc;

use self::{
    fit::fit_layer,
    hull::Hull,
    layers::{Layers, SizedLayer},
    planes::PlaneRounds,
    segment::Truncation,
    tally::Tally,
};
use super::interface::{Blocks, Kept, Limit, Mechanism, Outcome, Totals, survey_thinning};
use crate::{
    codestream::CodestreamLayout,
    encode::{
        backend::{BlockTask, CodedBlock, CodedFrame},
        plan::{BlockSet, Goal, Plan, Quantiser},
    },
    error::Result,
};

/// The bits that it takes to end and to signal an HT block, which each strip of the sample pays in full.
const BLOCK_OVERHEAD: f32 = 30.0;

/// A frame whose passes are chosen.
pub(in crate::encode) struct Decision {
    pub layout: CodestreamLayout,
    pub squared_error: f64,
    /// If set, the frame is to be measured with each block less these planes, and then confirmed.
    pub dropped_planes: Option<Vec<u8>>,
}

/// What the mechanism keeps of a frame from one round to the next.
#[derive(Clone, Default)]
pub(super) struct History {
    /// The tasks of [`Blocks::NotPoor`], and the squared error of the blocks that they leave out.
    not_poor: (Vec<BlockTask>, f64),
    plane_rounds: PlaneRounds,
    choice: Option<Arc<Choice>>,
}

/// The passes that were chosen last.
struct Choice {
    last_layer: SizedLayer,
    /// As the coefficients predict it, or 0 if it is to be measured.
    squared_error: f64,
    /// The lowest planes that each block loses. Empty unless it is to be measured or coded again.
    dropped_planes: Vec<u8>,
}

impl History {
    /// For [`FrameCoding::block_tasks`](crate::encode::backend::FrameCoding::block_tasks).
    pub fn block_tasks(&self, plan: &Plan, blocks: Blocks) -> Vec<BlockTask> {
        let task =
            |codes: bool, planes| if codes { BlockTask::dropping(planes) } else { BlockTask::LEAVE_OUT };
        match blocks {
            Blocks::Sample | Blocks::All | Blocks::Dropping(0) => Vec::new(),
            Blocks::Survey => {
                (0..plan.geometry.blocks.len()).map(|index| task(survey_weight(plan, index) > 0, 0)).collect()
            }
            Blocks::NotPoor => self.not_poor.0.clone(),
            Blocks::Dropping(planes) => self.plane_rounds.tasks(planes),
            Blocks::AsCut => {
                let cuts =
                    self.choice.iter().flat_map(|it| it.last_layer.ends.iter().zip(&it.dropped_planes));
                cuts.map(|(end, &planes)| task(end.length > 0, planes)).collect()
            }
        }
    }
}

/// For how many blocks this one stands in the survey. Steps of the golden ratio spread them evenly.
fn survey_weight(plan: &Plan, index: usize) -> u32 {
    let thinning = survey_thinning(plan, &plan.geometry.blocks[index]);
    let fraction = (index as u32).wrapping_mul(0x9E37_79B9);
    if fraction <= u32::MAX / thinning { thinning } else { 0 }
}

/// One round of one frame.
pub(super) struct HostMechanism<'a> {
    plan: &'a Plan,
    quantiser: &'a Quantiser,
    blocks: Blocks,
    coded: CodedFrame<'a>,
    history: &'a mut History,
    /// From [`Mechanism::weigh_blocks`].
    weighed: (Tally, Totals),
}

impl<'a> HostMechanism<'a> {
    pub fn new(
        plan: &'a Plan,
        quantiser: &'a Quantiser,
        blocks: Blocks,
        coded: CodedFrame<'a>,
        history: &'a mut History,
    ) -> Self {
        if let Blocks::Dropping(planes) = blocks {
            history.plane_rounds.add(planes, coded);
        }
        if blocks != Blocks::NotPoor {
            history.not_poor = Default::default();
        }
        Self { plan, quantiser, blocks, coded, history, weighed: Default::default() }
    }

    /// The codestream of the passes that were chosen last.
    pub fn into_decision(self) -> Result<Decision> {
        let choice = self.history.choice.take().expect("a policy accepts only passes that it has had chosen");
        Ok(Decision {
            layout: choice.last_layer.layout(self.plan)?,
            squared_error: choice.squared_error,
            dropped_planes: self.is_measured().then(|| choice.dropped_planes.clone()),
        })
    }

    fn is_measured(&self) -> bool {
        matches!(self.plan.target.goal, Goal::SquaredError(_))
    }

    fn cut_hull(&mut self, hull: &Hull, blocks: &[CodedBlock], limit: Limit) -> Result<Outcome> {
        let mut layers = Layers::new(self.plan, self.quantiser, blocks)?;
        for &cap in &self.plan.target.layer_caps {
            layers.keep(fit_layer(self.plan, hull, &layers, cap).0);
        }
        let above = |slope| (layers.try_layer(hull.ends_above(slope)), slope);
        let (last_layer, slope) = match limit {
            Limit::None => (layers.try_layer(blocks.iter().map(Truncation::whole).collect()), 0.0),
            Limit::Slope(slope) => above(slope),
            Limit::SquaredError(error) => above(hull.slope_at_error(error, |_| 1.0)),
            Limit::Bytes(cap) => fit_layer(self.plan, hull, &layers, cap),
        };
        let (ends, length) = (&last_layer.ends, last_layer.len());
        let (squared_error, energies) = match limit {
            Limit::None => Default::default(),
            _ if self.is_measured() => (0.0, hull.energies()),
            _ => (hull.squared_error(ends), Default::default()),
        };
        let mut dropped_planes = Vec::new();
        if self.is_measured() || self.blocks != Blocks::All {
            dropped_planes
                .extend(blocks.iter().zip(ends).map(|(block, end)| (block.planes - end.planes()) as u8));
        }
        self.history.choice = Some(Arc::new(Choice { last_layer, squared_error, dropped_planes }));
        Ok(Outcome { slope, length, energies })
    }
}

impl Mechanism for HostMechanism<'_> {
    fn is_flat(&self) -> bool {
        let is_flat = |(index, coded): (usize, &CodedBlock)| {
            self.plan.geometry.blocks[index].orientation.gain_bits() == 0
                || coded.planes == 0 && coded.residual == 0
        };
        match self.blocks {
            Blocks::Dropping(_) => self.history.plane_rounds.blocks().enumerate().all(is_flat),
            _ => self.coded.blocks.iter().enumerate().all(is_flat),
        }
    }

    fn estimate_slope(&self) -> f64 {
        Hull::new(self.plan, BlockSet::Sample, self.quantiser, self.coded, 1)
            .slope_at_goal(|band| self.plan.sample.multiplicity[band].into())
    }

    fn cut(&mut self, limit: Limit) -> Result<Outcome> {
        let hull = Hull::new(self.plan, BlockSet::All, self.quantiser, self.coded, 1);
        self.cut_hull(&hull, self.coded.blocks, limit)
    }

    fn has_every_plane(&self) -> bool {
        let rounds = &self.history.plane_rounds;
        rounds.blocks().all(|block| block.planes <= rounds.len())
    }

    fn cut_at_planes(&mut self, limit: Limit, steepest: f64) -> Result<Option<Outcome>> {
        let (blocks, passes) = self.history.plane_rounds.merged();
        let coded = CodedFrame { blocks: &blocks, passes: &passes };
        let hull =
            Hull::new(self.plan, BlockSet::All, self.quantiser, coded, self.history.plane_rounds.len());
        (hull.slope_at_goal(|_| 1.0) <= steepest).then(|| self.cut_hull(&hull, &blocks, limit)).transpose()
    }

    fn weigh_blocks(&mut self, slope: f64) -> Totals {
        let (plan, blocks) = (self.plan, self.plan.blocks(self.blocks.set()));
        let mut tally = Tally::new(plan, blocks, self.quantiser, self.coded, slope);
        let mut totals = match self.blocks {
            Blocks::Sample => {
                let rows = plan.style.block.height as f32;
                tally.discount(|index| BLOCK_OVERHEAD * (1.0 - f32::from(blocks[index].height) / rows));
                tally.totals(|index| plan.sample.multiplicity[usize::from(blocks[index].band)])
            }
            Blocks::Survey => tally.totals(|index| survey_weight(plan, index) as f32),
            _ => tally.totals(|_| 1.0),
        };
        totals.squared_error += self.history.not_poor.1;
        self.weighed = (tally, totals);
        totals
    }

    fn keep_whole_blocks(&mut self, budget: f64, most_regret: f64) -> Result<Option<Kept>> {
        let (tally, totals) = &self.weighed;
        let Some(fit) = tally.choose(totals, budget).filter(|fit| fit.regret <= most_regret) else {
            return Ok(None);
        };
        let squared_error = self.history.not_poor.1 + tally.squared_error(&fit.ends);
        let last_layer = Layers::new(self.plan, self.quantiser, self.coded.blocks)?.try_layer(fit.ends);
        let kept = Kept { bits: fit.bits, length: last_layer.len() };
        self.history.choice =
            Some(Arc::new(Choice { last_layer, squared_error, dropped_planes: Vec::new() }));
        Ok(Some(kept))
    }

    fn leave_out_poor_blocks(&mut self, share: f32) {
        let (entries, (tasks, squared_error)) = (&self.weighed.0.entries, &mut self.history.not_poor);
        tasks.resize(entries.len(), BlockTask::dropping(0));
        for (entry, task) in entries.iter().zip(tasks) {
            // A block that this round left out has no error on record, and nothing is known of it.
            let is_poor = entry.worth < share && entry.errors[0] > 0.0;
            *task = std::hint::select_unpredictable(is_poor, BlockTask::LEAVE_OUT, *task);
            *squared_error += f64::from(entry.errors[0] * f32::from(u8::from(is_poor)));
        }
    }
}
