//! The median of 3x3 samples. The twin of cuda/convert/median.cu, but it sorts columns where that sorts rows.

use std::cell::RefCell;

use fearless_simd::dispatch;

use super::unpack::Unpacker;
use crate::convert::Denoise;

/// Gives the rows of a frame's own components, after any filter.
pub(super) struct Denoiser<'a> {
    pub unpacker: Unpacker<'a>,
    pub denoise: Option<Denoise>,
}

impl Denoiser<'_> {
    #[inline(never)]
    pub fn read(&self, component: usize, y: usize, row: &mut [u16]) {
        thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());
        match self.denoise {
            None => self.unpacker.read(component, y, row),
            Some(Denoise::Median) => SCRATCH.with_borrow_mut(|scratch| {
                dispatch!(self.unpacker.level, _ => scratch.filter_row(&self.unpacker, component, y, row));
            }),
        }
    }
}

/// Three rows, with room for a repeated sample at each end.
#[derive(Default)]
struct Scratch([Vec<u16>; 3]);

impl Scratch {
    /// With each column sorted, the median is the middle one of the largest low value, the middle of the
    /// middle values and the least high value.
    #[inline(always)]
    fn filter_row(&mut self, source: &Unpacker, component: usize, y: usize, medians: &mut [u16]) {
        let (width, height) = source.format.component_size(component);
        for (row, y) in self.0.iter_mut().zip([y.saturating_sub(1), y, (y + 1).min(height - 1)]) {
            row.resize(width + 2, 0);
            source.read(component, y, &mut row[1..=width]);
            (row[0], row[width + 1]) = (row[1], row[width]);
        }
        let [low, middle, high] = &mut self.0;
        for ((a, b), c) in low.iter_mut().zip(&mut *middle).zip(&mut *high) {
            (*a, *b, *c) = ((*a).min(*b).min(*c), middle_of(*a, *b, *c), (*a).max(*b).max(*c));
        }
        let columns = triples(low).zip(triples(middle)).zip(triples(high));
        for (median, ((low, [a, b, c]), high)) in medians.iter_mut().zip(columns) {
            *median = middle_of(
                low[0].max(low[1]).max(low[2]),
                middle_of(a, b, c),
                high[0].min(high[1]).min(high[2]),
            );
        }
    }
}

#[inline(always)]
fn triples(row: &[u16]) -> impl Iterator<Item = [u16; 3]> {
    row.iter().zip(&row[1..]).zip(&row[2..]).map(|((&a, &b), &c)| [a, b, c])
}

#[inline(always)]
fn middle_of(a: u16, b: u16, c: u16) -> u16 {
    a.min(b).max(a.max(b).min(c))
}
