//! The median of 3x3 samples. The twin of cuda/median.cu, but it sorts columns where that sorts rows.

use super::Samples;

/// Three rows, with room for a repeated sample at each end.
#[derive(Default)]
pub(super) struct Scratch([Vec<u16>; 3]);

impl Scratch {
    #[inline(always)]
    pub fn filter_row(&mut self, samples: &Samples, component: usize, y: usize, medians: &mut [u16]) {
        let (width, height) = samples.plan.source.component_size(component);
        for (row, y) in self.0.iter_mut().zip([y.saturating_sub(1), y, (y + 1).min(height - 1)]) {
            row.resize(width + 2, 0);
            samples.unpack(component, y, &mut row[1..=width]);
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
