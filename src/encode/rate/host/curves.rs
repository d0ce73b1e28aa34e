//! The rate and distortion of several blocks side by side, whose hulls are found in vector lanes.
//!
//! A point's slope is the least of those from all earlier points, and it is on the hull if that is
//! steeper than any later point's. This takes more arithmetic than a stack does, but no branch.

use std::array::from_fn;

use super::segment::{Segment, Truncation};
use crate::{
    codestream::first_inclusion_bits,
    encode::{backend::Pass, constants::MAX_PLANES},
};

pub(super) const LANES: usize = 16;
const MOST_POINTS: usize = 3 * MAX_PLANES as usize;

/// The block that a lane holds.
#[derive(Clone, Copy, Default)]
pub(super) struct LaneBlock {
    pub index: u32,
    pub component: u8,
    /// The [`Truncation::passes`] of its first point.
    pub passes: u16,
    /// The weighted squared error that the passes before that point's last one remove.
    pub earlier_gain: f32,
    /// The weighted squared error of a [`Pass::gain`] of 1.
    pub unit: f32,
}

/// What a point adds to the one before; zeros past a block's last.
#[derive(Clone, Copy, Default)]
struct Row {
    gains: [f32; LANES],
    lengths: [u32; LANES],
}

pub(super) struct Curves {
    blocks: [LaneBlock; LANES],
    rows: [Row; MOST_POINTS],
    used: usize,
    /// Every so many points may be cut at.
    stride: usize,
    /// Whether each point is an HT cleanup pass, one whole plane on from the last and signalled alone.
    is_ht: bool,
    /// The bits up to each point, from the empty cut on.
    bits: [[i32; LANES]; MOST_POINTS + 1],
    slopes: [[f32; LANES]; MOST_POINTS],
    /// The next point on the hull after each, or a number past the last.
    links: [[u32; LANES]; MOST_POINTS],
}

impl Curves {
    pub fn new(stride: usize, is_ht: bool) -> Self {
        Self {
            blocks: Default::default(),
            rows: [Row::default(); _],
            used: 0,
            stride,
            is_ht,
            bits: [[0; _]; _],
            slopes: [[0.0; _]; _],
            links: [[0; _]; _],
        }
    }

    /// Gives a lane a point for each of these passes.
    #[inline(always)]
    pub fn set(&mut self, lane: usize, block: LaneBlock, passes: &[Pass]) {
        for (row, pass) in self.rows.iter_mut().zip(passes) {
            (row.gains[lane], row.lengths[lane]) = (pass.gain, pass.length);
        }
        (self.blocks[lane], self.used) = (block, self.used.max(passes.len()));
    }

    /// Appends each lane's hull, and empties the lanes.
    #[inline(always)]
    pub fn drain(&mut self, segments: &mut Vec<Segment>) {
        self.scale_gains();
        self.count_bits();
        self.find_slopes();
        let firsts = self.link_hulls();
        for (lane, (block, first)) in self.blocks.iter().zip(firsts).enumerate() {
            let (mut point, mut before) = (first as usize, 0);
            while point < MOST_POINTS {
                let bits = self.bits[point + 1][lane];
                segments.push(Segment {
                    // With a last byte of zero, the radix sort has only three bytes to sort by.
                    slope: f32::from_bits(self.slopes[point][lane].to_bits() & !0xFF),
                    bits: (bits - before) as u32,
                    block: block.index,
                    component: block.component,
                    end: Truncation {
                        passes: block.passes + point as u16 * if self.is_ht { 3 } else { 1 },
                        length: self.rows[point].lengths[lane] as u16,
                    },
                });
                (point, before) = (self.links[point][lane] as usize, bits);
            }
        }
        self.rows[..std::mem::take(&mut self.used)].fill(Row::default());
        self.blocks = Default::default();
    }

    #[inline(always)]
    fn scale_gains(&mut self) {
        let (mut earlier, units) =
            (self.blocks.map(|block| block.earlier_gain), self.blocks.map(|block| block.unit));
        for row in &mut self.rows[..self.used] {
            row.gains = from_fn(|lane| row.gains[lane] * units[lane] + earlier[lane]);
            earlier = [0.0; LANES];
        }
    }

    #[inline(always)]
    fn count_bits(&mut self) {
        let (first, mut bits) = (self.blocks.map(|block| u32::from(block.passes)), [0; LANES]);
        for (point, row) in self.rows[..self.used].iter().enumerate() {
            for lane in 0..LANES {
                let passes = if self.is_ht { 1 } else { first[lane] + point as u32 };
                let length = row.lengths[lane];
                bits[lane] = (8 * length + first_inclusion_bits(passes, length)).max(bits[lane] + 1);
                self.bits[point + 1][lane] = bits[lane] as i32;
            }
        }
    }

    #[inline(always)]
    fn find_slopes(&mut self) {
        for point in (0..self.used).step_by(self.stride) {
            let (mut gains, mut least) = ([0.0; LANES], [f32::INFINITY; LANES]);
            for from in (0..=point).rev() {
                gains = from_fn(|lane| gains[lane] + self.rows[from].gains[lane]);
                if self.stride == 1 || from == 0 || (from - 1) % self.stride == 0 {
                    least = from_fn(|lane| {
                        let slope = gains[lane] / (self.bits[point + 1][lane] - self.bits[from][lane]) as f32;
                        if slope < least[lane] { slope } else { least[lane] }
                    });
                }
            }
            self.slopes[point] = least;
        }
    }

    /// Returns the first point on each lane's hull, as a link.
    #[inline(always)]
    fn link_hulls(&mut self) -> [u32; LANES] {
        let (mut steepest, mut next) = ([0.0; LANES], [u32::MAX; LANES]);
        for (point, slopes) in self.slopes[..self.used].iter().enumerate().rev() {
            self.links[point] = next;
            next = from_fn(|lane| if slopes[lane] > steepest[lane] { point as u32 } else { next[lane] });
            steepest =
                from_fn(|lane| if slopes[lane] > steepest[lane] { slopes[lane] } else { steepest[lane] });
        }
        next
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::encode::cpu::tests::instruction_sets;

    /// The cuts of the hull, found by walking to the steepest later point each time.
    fn wrapped(passes: &[Pass], stride: usize, is_ht: bool) -> Vec<u16> {
        let (mut points, mut bits, mut gain) = (vec![(0, 0, 0.0)], 0, 0.0);
        for (count, pass) in (1u32..).zip(passes) {
            bits = (8 * pass.length + first_inclusion_bits(if is_ht { 1 } else { count }, pass.length))
                .max(bits + 1);
            gain += f64::from(pass.gain);
            points.extend((count as usize - 1).is_multiple_of(stride).then_some((count as u16, bits, gain)));
        }
        let steepest = |&(count, bits, gain): &(u16, u32, f64)| {
            let slope = |point: &(u16, u32, f64)| (point.2 - gain) / f64::from(point.1 - bits);
            let later = points.iter().filter(|point| point.0 > count && point.2 > gain);
            later.max_by(|a, b| slope(a).total_cmp(&slope(b))).copied()
        };
        std::iter::successors(Some(points[0]), steepest)
            .skip(1)
            .map(|point| if is_ht { 3 * point.0 - 2 } else { point.0 })
            .collect()
    }

    #[test]
    fn each_lane_gets_the_hull_of_its_own_passes() {
        let mut random = fastrand::Rng::with_seed(1);
        let cases = |level| [(level, 1, false), (level, 3, false), (level, 1, true)];
        for (level, stride, is_ht) in instruction_sets().flat_map(cases) {
            let mut curves = Curves::new(stride, is_ht);
            for lanes in [LANES, 3, LANES, 1].repeat(20) {
                let (mut expected, mut segments) = (Vec::new(), Vec::new());
                for lane in 0..lanes {
                    let mut length = 0;
                    let pass = |index: usize| {
                        length += random.u32(0..60);
                        let gain = random.i32(-2000..20_000).max(-100) as f32;
                        Pass { length, gain: gain / (1 << index.div_ceil(3)) as f32 }
                    };
                    let passes: Vec<Pass> =
                        (0..1 + stride * ((7 * lane + expected.len()) % 20)).map(pass).collect();
                    let block =
                        LaneBlock { index: lane as u32, passes: 1, unit: 1.0, ..LaneBlock::default() };
                    curves.set(lane, block, &passes);
                    expected
                        .extend(wrapped(&passes, stride, is_ht).into_iter().map(|cut| (lane as u32, cut)));
                }
                dispatch!(level, _ => curves.drain(&mut segments));
                assert_eq!(
                    Vec::from_iter(segments.iter().map(|it| (it.block, it.end.passes))),
                    expected,
                    "{level:?}"
                );
            }
        }
    }
}
