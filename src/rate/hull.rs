//! The convex hull of each code-block's rate and distortion, as segments sorted by slope.

use crate::{
    backend::{
        CodedBlock, CodedFrame,
        constants::{FRACTION_BITS, GAIN_PLANES},
    },
    codestream::{Cut, first_inclusion_bits},
    plan::{Block, BlockSet, Goal, Plan, Quantiser},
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
        let mut hull = Self { segments: Vec::new(), plan, blocks: plan.blocks(set), quantiser, coded };
        if !plan.notes_passes() {
            return hull;
        }
        let (mut points, mut segments) = (Vec::new(), Vec::new());
        for (index, block) in coded.blocks.iter().enumerate().filter(|(_, block)| block.planes > 0) {
            hull.find_points(index, block, &mut points);
            segments.extend(points.windows(2).map(|pair| {
                let bits = pair[1].bits - pair[0].bits;
                Segment {
                    slope: ((pair[1].gain - pair[0].gain) / f64::from(bits)) as f32,
                    bits,
                    block: index as u32,
                    cut: pair[1].cut,
                }
            }));
        }
        // Positive floats order as their bits do, and the index keeps each block's segments in order.
        let mut order: Vec<u64> = (0..)
            .zip(&segments)
            .map(|(index, segment)| u64::from(!segment.slope.to_bits()) << 32 | index)
            .collect();
        order.sort_unstable();
        hull.segments = order.into_iter().map(|key| segments[key as u32 as usize]).collect();
        hull
    }

    fn find_points(&self, index: usize, block: &CodedBlock, points: &mut Vec<Point>) {
        points.clear();
        points.push(Point::default());
        let mut point = Point::default();
        // The error can be measured only where a cleanup pass ends.
        let whole_planes = matches!(self.plan.target.goal, Goal::SquaredError(_));
        let passes = self.coded.passes_of(block);
        let coded = passes.len() - usize::from(passes[passes.len() - 1].gain.is_sign_negative());
        for (pass, gain) in passes[..coded].iter().zip(self.gains(index)) {
            point.cut = Cut { passes: point.cut.passes + 1, length: pass.length as u16 };
            point.bits = (8 * pass.length + first_inclusion_bits(point.cut)).max(point.bits + 1);
            point.gain += gain * self.importance(index);
            if point.gain <= points[points.len() - 1].gain || whole_planes && point.cut.passes % 3 != 1 {
                continue;
            }
            while let [.., before, last] = points[..]
                && (last.gain - before.gain) * f64::from(point.bits - last.bits)
                    <= (point.gain - last.gain) * f64::from(last.bits - before.bits)
            {
                points.pop();
            }
            points.push(point);
        }
    }

    fn band(&self, block: usize) -> usize {
        self.blocks[block].band.into()
    }

    fn importance(&self, block: usize) -> f64 {
        self.plan.geometry.bands[self.band(block)].importance
    }

    /// The squared error in the picture that each pass of a block removes.
    fn gains(&self, index: usize) -> impl Iterator<Item = f64> {
        let block = &self.coded.blocks[index];
        let unit = f64::from(self.quantiser.energies[self.band(index)]) / f64::from(4 << GAIN_PLANES);
        (2..).zip(self.coded.passes_of(block)).map(move |(place, pass)| {
            let plane = block.planes - 1 - place / 3;
            f64::from(if place % 3 == 2 { pass.gain.abs() } else { pass.gain }) * unit * f64::from(1 << plane)
        })
    }

    /// A block's squared error after its first `passes`.
    fn block_error(&self, index: usize, passes: u16) -> f64 {
        let unit = f64::from(self.quantiser.energies[self.band(index)]) / f64::from(1 << (2 * FRACTION_BITS));
        let left_out: f64 = self.gains(index).skip(passes.into()).sum();
        (f64::from(self.coded.blocks[index].residual) * unit + left_out).max(0.0)
    }

    pub fn squared_error(&self, cuts: &[Cut]) -> f64 {
        cuts.iter().enumerate().map(|(index, cut)| self.block_error(index, cut.passes)).sum()
    }

    /// The cuts that keep every segment steeper than `slope`.
    pub fn cuts_above(&self, slope: f64) -> Vec<Cut> {
        let mut cuts = vec![Cut::default(); self.blocks.len()];
        for segment in self.segments.iter().take_while(|segment| f64::from(segment.slope) > slope) {
            cuts[segment.block as usize] = segment.cut;
        }
        cuts
    }

    /// The slope of the first segment that does not fit in `bits`, or 0 if all do. Each block
    /// counts as many times as `multiplicity` says of its band.
    pub fn slope_at_bits(&self, mut bits: f64, multiplicity: impl Fn(usize) -> f64) -> f64 {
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
        let all = self.cuts_above(0.0);
        let mut error: f64 = all
            .iter()
            .enumerate()
            .map(|(index, cut)| self.block_error(index, cut.passes) * weight(index))
            .sum();
        let spare = self.segments.iter().rev().take_while(|segment| {
            let block = segment.block as usize;
            error +=
                f64::from(segment.slope) * f64::from(segment.bits) * weight(block) / self.importance(block);
            error <= allowed
        });
        spare.last().map_or(0.0, |segment| segment.slope.into())
    }
}
