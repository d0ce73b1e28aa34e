//! The convex hull of each code-block's rate and distortion, as segments sorted by slope.

use crate::{
    backend::{
        CodedBlock, CodedFrame, Pass,
        constants::{FRACTION_BITS, GAIN_PLANES, MAX_PLANES},
    },
    codestream::{Cut, first_inclusion_bits},
    plan::{Block, BlockSet, Coder, Goal, Plan, Quantiser},
};

/// A step from one hull point of a block to the next.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    /// The squared error removed per bit.
    pub slope: f32,
    /// The bits added, packet header included.
    pub bits: u32,
    pub block: u32,
    /// The block's cut once this is taken.
    pub cut: Cut,
}

pub(super) struct Hull<'a> {
    /// Steepest first.
    pub segments: Vec<Segment>,
    plan: &'a Plan,
    blocks: &'a [Block],
    quantiser: &'a Quantiser,
    coded: CodedFrame<'a>,
    /// With the HT coder, how many of a block's lowest planes each have a pass. Otherwise 0.
    cleanups: u32,
}

/// A cut with all its bits and all the error that it removes.
#[derive(Clone, Copy, Default)]
struct Point {
    cut: Cut,
    bits: u32,
    gain: f64,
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
        let mut hull =
            Self { segments: Vec::new(), plan, blocks: plan.blocks(set), quantiser, coded, cleanups };
        if !plan.notes_passes() {
            return hull;
        }
        let has_one_cap = set == BlockSet::All && cleanups == 0 && plan.target.layer_caps.is_empty();
        let certain = if has_one_cap { hull.lowest_certain_plane() } else { MAX_PLANES };
        let mut points = [Point::default(); 3 * MAX_PLANES as usize];
        hull.segments.reserve(coded.blocks.iter().map(CodedBlock::pass_count).sum::<usize>() / 2);
        for (index, block) in coded.blocks.iter().enumerate().filter(|(_, block)| block.planes > 0) {
            let count = hull.find_points(index, block, certain, &mut points);
            hull.segments.extend(points[..count].windows(2).map(|pair| {
                let bits = pair[1].bits - pair[0].bits;
                // Without its last byte, a slope sorts in three passes.
                let slope =
                    f32::from_bits(((pair[1].gain - pair[0].gain) as f32 / bits as f32).to_bits() & !0xFF);
                Segment { slope, bits, block: index as u32, cut: pair[1].cut }
            }));
        }
        // Positive floats order as their bits do, and a stable sort keeps each block's segments in order.
        radsort::sort_by_key(&mut hull.segments, |segment| !segment.slope.to_bits());
        hull
    }

    /// Whole planes down to some plane may fit the caps. The planes above that one are then far steeper
    /// than the cut, and need no hull points between them.
    fn lowest_certain_plane(&self) -> u32 {
        const HEADER_BYTES: u64 = 3;
        let Goal::Bytes(cap) = self.plan.target.goal else { return MAX_PLANES };
        let fits = |&plane: &u32| {
            let mut bytes = [0; 4];
            for (index, block) in
                self.coded.blocks.iter().enumerate().filter(|(_, block)| block.planes > plane)
            {
                let cleanup = self.coded.passes_of(block)[3 * (block.planes - 1 - plane) as usize];
                bytes[self.plan.geometry.bands[self.band(index)].component] +=
                    u64::from(cleanup.length) + HEADER_BYTES;
            }
            let component_cap = self.plan.target.component_cap.unwrap_or(cap);
            bytes.iter().sum::<u64>() + self.plan.target.least_bytes <= cap
                && bytes.iter().all(|&part| part <= component_cap)
        };
        (1..4).find(fits).map_or(MAX_PLANES, |plane| plane + 1)
    }

    /// Fills `points` after the first, which is the empty cut, and returns how many there are then.
    fn find_points(&self, index: usize, block: &CodedBlock, certain: u32, points: &mut [Point]) -> usize {
        let (skipped, passes) = self.passes(block);
        let merged = 3 * block.planes.saturating_sub(certain + 1) as u16;
        let (importance, mut count) = (self.importance(index), 1);
        let gain = self.gains(index, 0).take(merged.into()).sum::<f64>() * importance;
        let mut point = Point { cut: Cut { passes: skipped + merged, length: 0 }, bits: 0, gain };
        // The error can be measured only where a cleanup pass ends.
        let whole_planes = self.cleanups == 0 && matches!(self.plan.target.goal, Goal::SquaredError(_));
        let is_uncoded = self.cleanups == 0 && passes[passes.len() - 1].gain.is_sign_negative();
        let coded = &passes[merged.into()..passes.len() - usize::from(is_uncoded)];
        for (pass, gain) in coded.iter().zip(self.gains(index, merged)) {
            point.cut = Cut { passes: point.cut.passes + 1, length: pass.length as u16 };
            let signalled = if self.cleanups > 0 { Cut { passes: 1, ..point.cut } } else { point.cut };
            point.bits = (8 * pass.length + first_inclusion_bits(signalled)).max(point.bits + 1);
            point.gain += gain * importance;
            if point.gain <= points[count - 1].gain || whole_planes && point.cut.passes % 3 != 1 {
                continue;
            }
            while let [.., before, last] = &points[..count]
                && (last.gain - before.gain) * f64::from(point.bits - last.bits)
                    <= (point.gain - last.gain) * f64::from(last.bits - before.bits)
            {
                count -= 1;
            }
            points[count] = point;
            count += 1;
        }
        count
    }

    /// A block's passes, and how many a [`Cut`] counts before the first of them.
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

    fn band(&self, block: usize) -> usize {
        self.blocks[block].band.into()
    }

    fn importance(&self, block: usize) -> f64 {
        self.plan.geometry.bands[self.band(block)].importance
    }

    /// The squared error in the picture that each pass of a block removes, from the `first` on.
    #[inline(always)]
    fn gains(&self, index: usize, first: u16) -> impl Iterator<Item = f64> {
        let block = &self.coded.blocks[index];
        let is_ht = self.cleanups > 0;
        let units =
            if is_ht { 1.0 / f64::from(1 << (2 * FRACTION_BITS)) } else { 1.0 / f64::from(4 << GAIN_PLANES) };
        let unit = f64::from(self.quantiser.energies[self.band(index)]) * units;
        (2 + u32::from(first)..).zip(self.passes(block).1.get(first.into()..).unwrap_or_default()).map(
            move |(place, pass)| {
                let plane = if is_ht { 0 } else { block.planes - 1 - place / 3 };
                f64::from(if place % 3 == 2 && !is_ht { pass.gain.abs() } else { pass.gain })
                    * unit
                    * f64::from(1 << plane)
            },
        )
    }

    /// A block's squared error after its first `passes`.
    fn block_error(&self, index: usize, passes: u16) -> f64 {
        let unit = f64::from(self.quantiser.energies[self.band(index)]) / f64::from(1 << (2 * FRACTION_BITS));
        let kept = passes.saturating_sub(self.passes(&self.coded.blocks[index]).0);
        let left_out: f64 = self.gains(index, kept).sum();
        (f64::from(self.coded.blocks[index].residual) * unit + left_out).max(0.0)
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
        for segment in self.segments.iter().take_while(|segment| f64::from(segment.slope) > slope) {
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
        let first_out = self.segments.iter().find(|segment| {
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
        let spare = self.segments.iter().rev().take_while(|segment| {
            let block = segment.block as usize;
            error +=
                f64::from(segment.slope) * f64::from(segment.bits) * weight(block) / self.importance(block);
            error <= allowed
        });
        spare.last().map_or(0.0, |segment| segment.slope.into())
    }
}
