//! The rate and distortion of several blocks side by side, whose hulls are found in vector lanes.
//!
//! A point's slope is the least of those from all earlier points, and it is on the hull if that is
//! steeper than any later point's. This takes more arithmetic than a stack does, but no branch.

use std::array::from_fn;

use super::hull::Segment;
use crate::{
    backend::{Pass, constants::MAX_PLANES},
    codestream::{Cut, first_inclusion_bits},
};

pub(super) const LANES: usize = 16;
const MOST_POINTS: usize = 3 * MAX_PLANES as usize;

/// Which block a lane holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Owner {
    pub block: u32,
    pub component: u8,
    /// Those of the [`Cut`] at its first point. Each later point has one more.
    pub passes: u16,
    /// The squared error that the passes before that point's last remove.
    pub head: f32,
    /// The same for a [`Pass::gain`] of 1 in that last pass.
    pub unit: f32,
}

/// What a point adds to the one before; zeros past a block's last.
#[derive(Clone, Copy, Default)]
struct Row {
    gains: [f32; LANES],
    lengths: [u32; LANES],
}

pub(super) struct Curves {
    owners: [Owner; LANES],
    rows: [Row; MOST_POINTS],
    used: usize,
    /// Every so many points may be cut at.
    stride: usize,
    /// Whether each cut is signalled as one pass.
    is_ht: bool,
    /// The bits up to each point, from the empty cut on.
    bits: [[f32; LANES]; MOST_POINTS + 1],
    slopes: [[f32; LANES]; MOST_POINTS],
}

impl Curves {
    pub fn new(stride: usize, is_ht: bool) -> Self {
        Self {
            owners: Default::default(),
            rows: [Row::default(); _],
            used: 0,
            stride,
            is_ht,
            bits: [[0.0; _]; _],
            slopes: [[0.0; _]; _],
        }
    }

    /// Gives a lane a point for each of these passes.
    #[inline(always)]
    pub fn set(&mut self, lane: usize, owner: Owner, passes: &[Pass]) {
        for (row, pass) in self.rows.iter_mut().zip(passes) {
            (row.gains[lane], row.lengths[lane]) = (pass.gain, pass.length);
        }
        (self.owners[lane], self.used) = (owner, self.used.max(passes.len()));
    }

    /// Appends each lane's hull, and empties the lanes.
    #[inline(always)]
    pub fn drain(&mut self, segments: &mut Vec<Segment>) {
        self.scale_gains();
        self.count_bits();
        self.find_slopes();
        let on_hull = self.find_hulls();
        for (lane, (owner, mut points)) in self.owners.iter().zip(on_hull).enumerate() {
            let mut before = 0.0;
            while points != 0 {
                let point = points.trailing_zeros() as usize;
                points &= points - 1;
                let bits = self.bits[point + 1][lane];
                segments.push(Segment {
                    // Without its last byte, a slope sorts in three passes.
                    slope: f32::from_bits(self.slopes[point][lane].to_bits() & !0xFF),
                    bits: (bits - std::mem::replace(&mut before, bits)) as u32,
                    block: owner.block,
                    component: owner.component,
                    cut: Cut {
                        passes: owner.passes + point as u16,
                        length: self.rows[point].lengths[lane] as u16,
                    },
                });
            }
        }
        self.rows[..std::mem::take(&mut self.used)].fill(Row::default());
        self.owners = Default::default();
    }

    #[inline(always)]
    fn scale_gains(&mut self) {
        let (mut heads, mut units) =
            (self.owners.map(|owner| owner.head), self.owners.map(|owner| owner.unit));
        for (point, row) in self.rows[..self.used].iter_mut().enumerate() {
            // The first point ends a plane, and each plane's gains count half as much as those above.
            let fall = if point % 3 == 1 && !self.is_ht { 0.5 } else { 1.0 };
            units = from_fn(|lane| units[lane] * fall);
            row.gains = from_fn(|lane| row.gains[lane] * units[lane] + heads[lane]);
            heads = [0.0; LANES];
        }
    }

    #[inline(always)]
    fn count_bits(&mut self) {
        let (first, mut bits) = (self.owners.map(|owner| u32::from(owner.passes)), [0; LANES]);
        for (point, row) in self.rows[..self.used].iter().enumerate() {
            for lane in 0..LANES {
                let passes = if self.is_ht { 1 } else { first[lane] + point as u32 };
                let length = row.lengths[lane];
                bits[lane] = (8 * length + first_inclusion_bits(passes, length)).max(bits[lane] + 1);
                self.bits[point + 1][lane] = bits[lane] as i32 as f32;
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
                        let slope = gains[lane] / (self.bits[point + 1][lane] - self.bits[from][lane]);
                        if slope < least[lane] { slope } else { least[lane] }
                    });
                }
            }
            self.slopes[point] = least;
        }
    }

    /// For each lane, a bit for each point on its hull.
    #[inline(always)]
    fn find_hulls(&self) -> [u128; LANES] {
        let (mut steepest, mut words) = ([0.0; LANES], [[0u32; LANES]; MOST_POINTS.div_ceil(32)]);
        for (point, slopes) in self.slopes[..self.used].iter().enumerate().rev() {
            let word = &mut words[point / 32];
            *word = from_fn(|lane| word[lane] | u32::from(slopes[lane] > steepest[lane]) << (point % 32));
            steepest =
                from_fn(|lane| if slopes[lane] > steepest[lane] { slopes[lane] } else { steepest[lane] });
        }
        from_fn(|lane| words.iter().rev().fold(0, |points, word| points << 32 | u128::from(word[lane])))
    }
}
