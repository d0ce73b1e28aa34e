//! Gives out places in one of a frame's arrays of words.

use super::arguments::{GROUP_COLUMNS, Rows};
use crate::{codestream::Area, gpu::WARP};

/// The places are of no use if [`Words::count`] ends above `u32::MAX`.
#[derive(Default)]
pub(super) struct Words {
    pub count: usize,
}

impl Words {
    /// The first of so many words, on a boundary of `alignment` words.
    pub fn take(&mut self, words: usize, alignment: usize) -> u32 {
        let first = self.count.next_multiple_of(alignment);
        self.count = first + words;
        first as u32
    }

    /// Room for a band, in its own coordinates. Whole groups of columns are aligned for wide stores.
    pub fn take_band(&mut self, area: &Area) -> Rows {
        let left = area.x.start - area.x.start % GROUP_COLUMNS as u32;
        let stride = (area.x.end - left).next_multiple_of(GROUP_COLUMNS as u32);
        Rows::starting_at(self.take(stride as usize * area.y.len(), WARP), stride, [left, area.y.start])
    }
}

impl Rows {
    /// Rows in which the index `first` is that of this column and row.
    pub fn starting_at(first: u32, stride: u32, corner: [u32; 2]) -> Self {
        Self { origin: first, stride }.seen_from(corner.map(u32::wrapping_neg))
    }

    /// The same rows, with this column and row as their origin.
    pub fn seen_from(self, [x, y]: [u32; 2]) -> Self {
        Self { origin: self.origin.wrapping_add(y.wrapping_mul(self.stride)).wrapping_add(x), ..self }
    }
}
