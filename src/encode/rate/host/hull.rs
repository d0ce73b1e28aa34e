//! The convex hull of each code-block's rate and distortion, as segments with a slope.

use fearless_simd::{Level, dispatch};

use super::{
    curves::{Curves, LANES, LaneBlock},
    segment::{Segment, Truncation, sort_by_slope},
};
use crate::{
    codestream::Coder,
    encode::{
        backend::{CodedBlock, CodedFrame, Pass},
        constants::FRACTION_BITS,
        plan::{Block, BlockSet, Goal, Plan, Quantiser},
        rate::interface::Energies,
    },
};

pub(super) struct Hull<'a> {
    /// By block, and steepest first within each.
    pub segments: Vec<Segment>,
    plan: &'a Plan,
    blocks: &'a [Block],
    quantiser: &'a Quantiser,
    coded: CodedFrame<'a>,
    /// With the HT coder, how many of a block's lowest planes each have a pass.
    ht_planes: Option<u16>,
}

impl<'a> Hull<'a> {
    /// With the HT coder, `coded` has a cleanup pass for each of the `ht_planes` lowest planes of a block.
    pub fn new(
        plan: &'a Plan,
        set: BlockSet,
        quantiser: &'a Quantiser,
        coded: CodedFrame<'a>,
        ht_planes: u16,
    ) -> Self {
        let ht_planes = (plan.style.coder == Coder::Ht).then_some(ht_planes);
        let hull = Self { segments: Vec::new(), plan, blocks: plan.blocks(set), quantiser, coded, ht_planes };
        if !plan.notes_passes() {
            return hull;
        }
        let has_one_cap = set == BlockSet::All && ht_planes.is_none() && plan.target.layer_caps.is_empty();
        let certain = has_one_cap.then(|| hull.lowest_certain_plane()).flatten();
        Self { segments: dispatch!(Level::new(), _ => hull.find_segments(certain)), ..hull }
    }

    /// The lowest plane that every block is sure to keep under the cap, if it is among the lowest few.
    /// It is the one above the lowest plane down to which all blocks fit. Its passes and those before
    /// are far steeper than the cut, so they need no hull points between them, which saves most of the work.
    fn lowest_certain_plane(&self) -> Option<u16> {
        // More than the packet header usually takes for a block.
        const HEADER_BYTES: u64 = 3;
        let Goal::Bytes(cap) = self.plan.target.goal else { return None };
        let mut bytes = [[0; 3]; 4];
        for (index, block) in self.coded.blocks.iter().enumerate().filter(|(_, block)| block.planes > 1) {
            let (passes, bands) = (self.coded.passes_of(block), &self.plan.geometry.bands);
            for (plane, sum) in (1..).zip(&mut bytes[bands[self.band(index)].component]) {
                let cleanup = passes[3 * block.planes.saturating_sub(plane + 1) as usize];
                *sum += u64::from(block.planes > plane) * (u64::from(cleanup.length) + HEADER_BYTES);
            }
        }
        let component_cap = self.plan.target.component_cap.unwrap_or(cap);
        let fits = |&plane: &u16| {
            let parts = bytes.map(|sums| sums[plane as usize - 1]);
            parts.iter().sum::<u64>() + self.plan.target.least_bytes <= cap
                && parts.iter().all(|&part| part <= component_cap)
        };
        (1..4).find(fits).map(|plane| plane + 1)
    }

    #[inline(always)]
    fn find_segments(&self, certain: Option<u16>) -> Vec<Segment> {
        let is_ht = self.ht_planes.is_some();
        // The error can be measured only where a cleanup pass ends.
        let whole_planes = !is_ht && matches!(self.plan.target.goal, Goal::SquaredError(_));
        let mut curves = Curves::new(if whole_planes { 3 } else { 1 }, is_ht);
        let mut segments = Vec::with_capacity(4 * self.blocks.len());
        let blocks = self.coded.blocks.iter().enumerate().filter(|(_, block)| block.planes > 0);
        for (lane, (index, block)) in (0..LANES).cycle().zip(blocks) {
            let passes = self.passes(block);
            // The passes before the block's first hull point, and the planes above that point's.
            let merged = certain.map_or(0, |certain| 3 * block.planes.saturating_sub(certain + 1));
            let above = self.ht_planes.map_or(0, |planes| block.planes.saturating_sub(planes));
            let band = &self.plan.geometry.bands[self.band(index)];
            let unit = self.error_unit(index) * band.importance as f32;
            let (earlier, later) = passes.split_at(merged.into());
            let lane_block = LaneBlock {
                index: index as u32,
                component: band.component as u8,
                passes: 3 * above + merged + 1,
                earlier_gain: sum_gains(earlier) * unit,
                unit,
            };
            curves.set(lane, lane_block, &later[..later.len() - usize::from(block.omits_cleanup)]);
            if lane == LANES - 1 {
                curves.drain(&mut segments);
            }
        }
        curves.drain(&mut segments);
        segments
    }

    #[inline(always)]
    fn passes(&self, block: &CodedBlock) -> &[Pass] {
        match self.ht_planes {
            None => self.coded.passes_of(block),
            Some(planes) => {
                &self.coded.passes[block.first_pass as usize..][..block.planes.min(planes).into()]
            }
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

    /// The squared error in the picture for a gain or a residual of 1 in this block.
    #[inline(always)]
    fn error_unit(&self, index: usize) -> f32 {
        self.quantiser.energies[self.band(index)] / (1 << (2 * FRACTION_BITS)) as f32
    }

    /// The squared error in the picture from a block that ends at `end`.
    #[inline(always)]
    fn block_error(&self, index: usize, end: Truncation) -> f64 {
        let (block, unit) = (&self.coded.blocks[index], self.error_unit(index));
        let passes = self.passes(block);
        let kept = match self.ht_planes {
            None => end.passes.into(),
            Some(_) => passes.len().saturating_sub((block.planes - end.planes()).into()),
        };
        (f64::from(block.residual) * f64::from(unit) + f64::from(sum_gains(&passes[kept..]) * unit)).max(0.0)
    }

    pub fn squared_error(&self, ends: &[Truncation]) -> f64 {
        self.weighted_error(ends, |_| 1.0)
    }

    pub fn energies(&self) -> Energies {
        let mut sums = Energies::default();
        for index in 0..self.blocks.len() {
            let band = &self.plan.geometry.bands[self.band(index)];
            let energy = self.block_error(index, Truncation::default());
            sums.detail += energy * f64::from(band.orientation.gain_bits().pow(2));
            if self.plan.style.decorrelates && matches!(band.component, 1 | 2) {
                sums.chroma += energy;
            }
        }
        sums
    }

    /// Each block counts as many times as `multiplicity` says of its band, here and below.
    fn weighted_error(&self, ends: &[Truncation], multiplicity: impl Fn(usize) -> f64) -> f64 {
        let error = |(index, &end): (usize, &Truncation)| {
            self.block_error(index, end) * multiplicity(self.band(index))
        };
        ends.iter().enumerate().map(error).sum()
    }

    /// The ends that keep every segment steeper than `slope`.
    pub fn ends_above(&self, slope: f64) -> Vec<Truncation> {
        let mut ends = vec![Truncation::default(); self.blocks.len()];
        for segment in self.segments.iter().filter(|segment| f64::from(segment.slope) > slope) {
            ends[segment.block as usize] = segment.end;
        }
        ends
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
        let mut error = self.weighted_error(&self.ends_above(0.0), &multiplicity);
        let spare = self.sorted().into_iter().rev().take_while(|segment| {
            let block = segment.block as usize;
            error += f64::from(segment.slope) * f64::from(segment.bits) * weight(block)
                / self.plan.geometry.bands[self.band(block)].importance;
            error <= allowed
        });
        spare.last().map_or(0.0, |segment| segment.slope.into())
    }
}

#[inline(always)]
fn sum_gains(passes: &[Pass]) -> f32 {
    passes.iter().fold(0.0, |sum, pass| sum + pass.gain)
}
