//! The forward 9/7 wavelet (T.800 F.4), written apart from the encoder's so that they share no fault.

use std::ops::Range;

/// The lifting factors of table F.4. They apply in turn to the odd and to the even samples.
const LIFTING: [f32; 4] = [-1.586_134_3, -0.052_980_118, 0.882_911_1, 0.443_506_87];
/// K in the same table.
const SCALE: f32 = 1.230_174_1;

/// A sample of the source, and the decoded sample's difference from it. Both are transformed alike.
pub(super) type Pair = [f32; 2];

/// A tile-component or one of its lower resolutions, with its place on its own grid.
pub(super) struct Plane {
    pub columns: Range<u32>,
    pub rows: Range<u32>,
    /// In raster order.
    pub values: Vec<Pair>,
}

impl Plane {
    /// Makes one level of the transform in place. The four sub-bands stay interleaved and unscaled.
    pub fn decompose(&mut self) {
        let (width, height) = (self.columns.len(), self.rows.len());
        for (factor, row, neighbours) in lifting_steps(&self.rows).filter(|_| width > 0) {
            let (above, rest) = self.values.split_at_mut(row * width);
            let (this, below) = rest.split_at_mut(width);
            let [before, after] = neighbours
                .map(|other| if other < row { &above[above.len() - width..] } else { &below[..width] });
            let sums = before.as_flattened().iter().zip(after.as_flattened());
            this.as_flattened_mut()
                .iter_mut()
                .zip(sums)
                .for_each(|(value, (a, b))| *value += factor * (a + b));
        }
        for row in 0..height {
            let row = &mut self.values[row * width..][..width];
            lifting_steps(&self.columns).for_each(|(factor, column, [before, after])| {
                row[column] = [0, 1].map(|at| row[column][at] + factor * (row[before][at] + row[after][at]));
            });
        }
    }

    /// After [`Plane::decompose`], the coefficients in a rectangle of the sub-band that is high-pass
    /// across and down as `high` says.
    pub fn band(&self, high: [bool; 2], columns: Range<u32>, rows: Range<u32>) -> impl Iterator<Item = Pair> {
        let scale = gain(&self.columns, high[0]) * gain(&self.rows, high[1]);
        let place =
            |axis: &Range<u32>, index: u32, high: bool| (2 * index + u32::from(high) - axis.start) as usize;
        let rows = rows.filter({
            let is_empty = columns.is_empty();
            move |_| !is_empty
        });
        rows.flat_map(move |row| {
            let start = place(&self.rows, row, high[1]) * self.columns.len();
            let line = &self.values[start + place(&self.columns, columns.start, high[0])..];
            line.iter().step_by(2).take(columns.len()).map(move |pair| pair.map(|value| value * scale))
        })
    }

    /// After [`Plane::decompose`], the LL band, which is the next lower resolution.
    pub fn low_pass(&self) -> Self {
        let halve = |axis: &Range<u32>| axis.start.div_ceil(2)..axis.end.div_ceil(2);
        let (columns, rows) = (halve(&self.columns), halve(&self.rows));
        let mut values = Vec::with_capacity(columns.len() * rows.len());
        self.band([false; 2], columns.clone(), rows.clone()).for_each(|pair| values.push(pair));
        Self { columns, rows, values }
    }

    /// A rectangle of a plane that is not decomposed any further.
    pub fn rectangle(&self, columns: Range<u32>, rows: Range<u32>) -> impl Iterator<Item = Pair> {
        rows.flat_map(move |row| {
            let line = &self.values[(row - self.rows.start) as usize * self.columns.len()..];
            line[(columns.start - self.columns.start) as usize..][..columns.len()].iter().copied()
        })
    }
}

/// Each update along one axis, in order: the factor, the sample's place, and its neighbours' places,
/// which are mirrored at the ends. A single sample is not filtered.
fn lifting_steps(axis: &Range<u32>) -> impl Iterator<Item = (f32, usize, [usize; 2])> + use<> {
    let (len, origin) = (if axis.len() > 1 { axis.len() } else { 0 }, axis.start as usize);
    LIFTING.into_iter().enumerate().flat_map(move |(step, factor)| {
        let places = ((origin + step + 1) % 2..len).step_by(2);
        places.map(move |at| (factor, at, [at.abs_diff(1), if at + 1 < len { at + 1 } else { at - 1 }]))
    })
}

/// The scaling that follows the lifting along one axis (F.4.8).
fn gain(axis: &Range<u32>, high: bool) -> f32 {
    match (axis.len(), high) {
        (1, false) => 1.0,
        (1, true) => 2.0,
        (_, false) => 1.0 / SCALE,
        (_, true) => SCALE,
    }
}
