//! The convex hull of each code-block's rate and distortion, as segments with a slope.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::curves::{Curves, LANES, Owner};
use crate::{
    codestream::Cut,
    encode::{
        backend::{CodedBlock, CodedFrame, Pass},
        constants::{FRACTION_BITS, GAIN_PLANES, MAX_PLANES},
        plan::{Block, BlockSet, Coder, Goal, Plan, Quantiser},
    },
};

/// A step from one hull point of a block to the next.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    /// The squared error removed per bit.
    pub slope: f32,
    /// The bits added, packet header included.
    pub bits: u32,
    pub block: u32,
    pub component: u8,
    /// The block's cut once this is taken.
    pub cut: Cut,
}

pub(super) struct Hull<'a> {
    /// By block, and steepest first within each.
    pub segments: Vec<Segment>,
    plan: &'a Plan,
    blocks: &'a [Block],
    quantiser: &'a Quantiser,
    coded: CodedFrame<'a>,
    /// With the HT coder, how many of a block's lowest planes each have a pass. Otherwise 0.
    cleanups: u32,
}

/// Puts the steepest first, and keeps each block's segments in order.
pub(super) fn sort_by_slope(segments: &mut [Segment]) {
    // Positive floats order as their bits do.
    radsort::sort_by_key(segments, |segment| !segment.slope.to_bits());
}

impl<'a> Hull<'a> {
    pub fn new(plan: &'a Plan, set: BlockSet, quantiser: &'a Quantiser, coded: CodedFrame<'a>) -> Self {
        Self::of_cleanups(plan, set, quantiser, coded, (plan.style.coder == Coder::Ht).into())
    }

    pub fn of_cleanups(
        plan: &'a Plan,
        set: BlockSet,
        quantiser: &'a Quantiser,
        coded: CodedFrame<'a>,
        cleanups: u32,
    ) -> Self {
        let hull = Self { segments: Vec::new(), plan, blocks: plan.blocks(set), quantiser, coded, cleanups };
        if !plan.notes_passes() {
            return hull;
        }
        let has_one_cap = set == BlockSet::All && cleanups == 0 && plan.target.layer_caps.is_empty();
        let certain = if has_one_cap { hull.lowest_certain_plane() } else { MAX_PLANES };
        Self { segments: dispatch!(Level::new(), _ => hull.find_segments(certain)), ..hull }
    }

    /// Whole planes down to some plane may fit the caps. The planes above that one are then far steeper
    /// than the cut, and need no hull points between them.
    fn lowest_certain_plane(&self) -> u32 {
        const HEADER_BYTES: u64 = 3;
        let Goal::Bytes(cap) = self.plan.target.goal else { return MAX_PLANES };
        let mut bytes = [[0; 3]; 4];
        for (index, block) in self.coded.blocks.iter().enumerate().filter(|(_, block)| block.planes > 1) {
            let (passes, bands) = (self.coded.passes_of(block), &self.plan.geometry.bands);
            for (plane, sum) in (1..).zip(&mut bytes[bands[self.band(index)].component]) {
                let cleanup = passes[3 * block.planes.saturating_sub(plane + 1) as usize];
                *sum += u64::from(block.planes > plane) * (u64::from(cleanup.length) + HEADER_BYTES);
            }
        }
        let component_cap = self.plan.target.component_cap.unwrap_or(cap);
        let fits = |&plane: &u32| {
            let parts = bytes.map(|sums| sums[plane as usize - 1]);
            parts.iter().sum::<u64>() + self.plan.target.least_bytes <= cap
                && parts.iter().all(|&part| part <= component_cap)
        };
        (1..4).find(fits).map_or(MAX_PLANES, |plane| plane + 1)
    }

    #[inline(always)]
    fn find_segments(&self, certain: u32) -> Vec<Segment> {
        let is_ht = self.cleanups > 0;
        // The error can be measured only where a cleanup pass ends.
        let whole_planes = !is_ht && matches!(self.plan.target.goal, Goal::SquaredError(_));
        let mut curves = Curves::new(if whole_planes { 3 } else { 1 }, is_ht);
        let mut segments = Vec::with_capacity(4 * self.blocks.len());
        let blocks = self.coded.blocks.iter().enumerate().filter(|(_, block)| block.planes > 0);
        for (lane, (index, block)) in (0..LANES).cycle().zip(blocks) {
            let (skipped, passes) = self.passes(block);
            let merged = 3 * block.planes.saturating_sub(certain + 1) as usize;
            let band = &self.plan.geometry.bands[self.band(index)];
            let unit = self.gain_unit(index) * band.importance as f32;
            let owner = Owner {
                block: index as u32,
                component: band.component as u8,
                passes: skipped + merged as u16 + 1,
                head: self.sum_gains(block, 0..merged) * unit,
                unit: unit * self.plane_weight(block, merged),
            };
            let is_uncoded = !is_ht && passes[passes.len() - 1].gain.is_sign_negative();
            curves.set(lane, owner, &passes[merged..passes.len() - usize::from(is_uncoded)]);
            if lane == LANES - 1 {
                curves.drain(&mut segments);
            }
        }
        curves.drain(&mut segments);
        segments
    }

    /// A block's passes, and how many a [`Cut`] counts before the first of them.
    #[inline(always)]
    fn passes(&self, block: &CodedBlock) -> (u16, &[Pass]) {
        let count = block.planes.min(self.cleanups);
        match self.cleanups {
            0 => (0, self.coded.passes_of(block)),
            _ => (
                (block.planes - count) as u16,
                &self.coded.passes[block.first_pass as usize..][..count as usize],
            ),
        }
    }

    #[inline(always)]
    fn band(&self, block: usize) -> usize {
        self.blocks[block].band.into()
    }

    fn sorted(&self) -> Vec<Segment> {
        let mut segments = self.segments.clone();
        sort_by_slope(&mut segments);
        segments
    }

    /// The squared error in the picture for a [`Pass::gain`] of 1 in a block's lowest plane.
    #[inline(always)]
    fn gain_unit(&self, index: usize) -> f32 {
        const UNITS: [f32; 2] = [1.0 / (4 << GAIN_PLANES) as f32, 1.0 / (1 << (2 * FRACTION_BITS)) as f32];
        self.quantiser.energies[self.band(index)] * UNITS[usize::from(self.cleanups > 0)]
    }

    /// How many times that a gain counts in this pass.
    #[inline(always)]
    fn plane_weight(&self, block: &CodedBlock, pass: usize) -> f32 {
        if self.cleanups > 0 { 1.0 } else { (1 << (block.planes - 1 - (pass as u32).div_ceil(3))) as f32 }
    }

    /// The gains of some of a block's passes, coded or not, in its [`Self::gain_unit`].
    #[inline(always)]
    fn sum_gains(&self, block: &CodedBlock, places: Range<usize>) -> f32 {
        let (passes, mut sum) = (self.passes(block).1, 0.0);
        for place in places {
            let may_be_uncoded = self.cleanups == 0 && place + 1 == passes.len();
            let gain = if may_be_uncoded { passes[place].gain.abs() } else { passes[place].gain };
            sum += gain * self.plane_weight(block, place);
        }
        sum
    }

    /// A block's squared error after its first `passes`.
    #[inline(always)]
    fn block_error(&self, index: usize, passes: u16) -> f64 {
        let block = &self.coded.blocks[index];
        let unit = f64::from(self.quantiser.energies[self.band(index)]) / f64::from(1 << (2 * FRACTION_BITS));
        let (skipped, all) = self.passes(block);
        let left_out = self.sum_gains(block, passes.saturating_sub(skipped).into()..all.len());
        (f64::from(block.residual) * unit + f64::from(left_out * self.gain_unit(index))).max(0.0)
    }

    pub fn squared_error(&self, cuts: &[Cut]) -> f64 {
        self.weighted_error(cuts, |_| 1.0)
    }

    /// Each block counts as many times as `multiplicity` says of its band, here and below.
    fn weighted_error(&self, cuts: &[Cut], multiplicity: impl Fn(usize) -> f64) -> f64 {
        let error = |(index, cut): (usize, &Cut)| {
            self.block_error(index, cut.passes) * multiplicity(self.band(index))
        };
        cuts.iter().enumerate().map(error).sum()
    }

    /// The cuts that keep every segment steeper than `slope`.
    pub fn cuts_above(&self, slope: f64) -> Vec<Cut> {
        let mut cuts = vec![Cut::default(); self.blocks.len()];
        for segment in self.segments.iter().filter(|segment| f64::from(segment.slope) > slope) {
            cuts[segment.block as usize] = segment.cut;
        }
        cuts
    }

    /// The slope at which the plan's cap or error is met, or 0 if that takes every segment.
    pub fn slope_at_goal(&self, multiplicity: impl Fn(usize) -> f64) -> f64 {
        match self.plan.target.goal {
            Goal::Bytes(cap) => self.slope_at_bits(8.0 * cap as f64, multiplicity),
            Goal::SquaredError(error) => self.slope_at_error(error, multiplicity),
            Goal::Lossless | Goal::StepSize(_) => 0.0,
        }
    }

    /// The slope of the first segment that does not fit in `bits`, or 0 if all do.
    fn slope_at_bits(&self, mut bits: f64, multiplicity: impl Fn(usize) -> f64) -> f64 {
        let first_out = self.sorted().into_iter().find(|segment| {
            bits -= f64::from(segment.bits) * multiplicity(self.band(segment.block as usize));
            bits < 0.0
        });
        first_out.map_or(0.0, |segment| segment.slope.into())
    }

    /// The slope of the first segment that a squared error of `allowed` does not need, or 0 if it
    /// needs all.
    pub fn slope_at_error(&self, allowed: f64, multiplicity: impl Fn(usize) -> f64) -> f64 {
        let weight = |block: usize| multiplicity(self.band(block));
        let mut error = self.weighted_error(&self.cuts_above(0.0), &multiplicity);
        let spare = self.sorted().into_iter().rev().take_while(|segment| {
            let block = segment.block as usize;
            error += f64::from(segment.slope) * f64::from(segment.bits) * weight(block)
                / self.plan.geometry.bands[self.band(block)].importance;
            error <= allowed
        });
        spare.last().map_or(0.0, |segment| segment.slope.into())
    }
}
