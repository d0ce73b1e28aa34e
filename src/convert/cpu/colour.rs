//! Changes the colour model of a row. The twin of cuda/convert/colour.cu, with a loop over the row for each
//! step so that all but the look-ups vectorise.

use std::cell::RefCell;

use fearless_simd::dispatch;

use super::median::Denoiser;
use crate::{
    convert::{
        Conversion, Curve, GROUP, Light,
        constants::{CURVE_SHIFT, CURVE_START},
    },
    picture::{ColourModel, Format, Subsampling},
};

/// Fills row `y` of the three colour components of a picture in the format `coded`.
pub(super) fn convert_row(
    conversion: &Conversion,
    source: &Denoiser,
    coded: &Format,
    y: usize,
    rows: [&mut Vec<u16>; 3],
) {
    thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());
    SCRATCH.with_borrow_mut(|scratch| {
        let peak = coded.peak() as f32;
        dispatch!(source.unpacker.level, _ => scratch.convert_row(conversion, source, peak, y, rows));
    });
}

#[derive(Default)]
struct Scratch {
    samples: Vec<u16>,
    /// A row of chroma, with its ends repeated.
    chroma: Vec<f32>,
    /// A row of each component, lengthened to whole groups.
    values: [Vec<f32>; 3],
}

impl Scratch {
    #[inline(always)]
    fn convert_row(
        &mut self,
        conversion: &Conversion,
        source: &Denoiser,
        peak: f32,
        y: usize,
        rows: [&mut Vec<u16>; 3],
    ) {
        let format = source.unpacker.format;
        let (width, colours) = (format.width as usize, if format.model == ColourModel::Grey { 1 } else { 3 });
        self.samples.resize(width, 0);
        for index in 0..3 {
            self.values[index].resize(width.next_multiple_of(GROUP), 0.0);
            if format.component_subsampling(index) == Subsampling::NONE {
                source.read(index.min(colours - 1), y, &mut self.samples);
                for (value, &sample) in self.values[index].iter_mut().zip(&self.samples) {
                    *value = sample.into();
                }
            } else {
                self.interpolate_chroma(conversion, source, index, y);
            }
        }

        if conversion.opacity.is_some() {
            source.read(colours, y, &mut self.samples);
        }
        convert(conversion, &mut self.values, self.samples.iter().map(|&alpha| alpha.into()));
        for (row, values) in rows.into_iter().zip(&self.values) {
            round(values, peak, row);
        }
    }

    #[inline(always)]
    fn interpolate_chroma(&mut self, conversion: &Conversion, source: &Denoiser, component: usize, y: usize) {
        let format = source.unpacker.format;
        let ((width, height), factors) = (format.component_size(component), format.subsampling);
        let (halves, period) = (2 * y as isize - conversion.chroma_top as isize, 2 * factors.y as isize);
        let (above, share) = (halves.div_euclid(period), halves.rem_euclid(period) as f32 / period as f32);
        self.chroma.clear();
        self.chroma.resize(width + 1 + GROUP, 0.0);
        for (row, weight) in [(above, 1.0 - share), (above + 1, share)] {
            if weight > 0.0 {
                source.read(
                    component,
                    row.clamp(0, height as isize - 1) as usize,
                    &mut self.samples[..width],
                );
                for (value, &sample) in self.chroma[1..].iter_mut().zip(&self.samples[..width]) {
                    *value = weight.mul_add(sample.into(), *value);
                }
            }
        }
        let (first, last) = (self.chroma[1], self.chroma[width]);
        self.chroma[0] = first;
        self.chroma[width + 1..].fill(last);

        let columns =
            self.chroma[usize::from(factors.x == 1)..].windows(4).step_by(GROUP / factors.x as usize);
        for (group, column) in self.values[component].as_chunks_mut::<GROUP>().0.iter_mut().zip(columns) {
            let mut sums = [0.0; GROUP];
            for (taps, &chroma) in conversion.taps.iter().zip(column) {
                for (sum, tap) in sums.iter_mut().zip(taps) {
                    *sum = tap.mul_add(chroma, *sum);
                }
            }
            *group = sums;
        }
    }
}

/// Turns a row of each full-size colour component into unrounded codes. `alpha` is read only if the
/// picture is laid over black.
#[inline(always)]
pub(super) fn convert(
    conversion: &Conversion,
    rows: &mut [Vec<f32>; 3],
    alpha: impl Iterator<Item = f32> + Clone,
) {
    mix(rows, conversion.matrix);
    if let Some(opacity) = conversion.opacity {
        for values in rows.iter_mut() {
            for (value, alpha) in values.iter_mut().zip(alpha.clone()) {
                *value *= opacity * alpha;
            }
        }
    }
    if let Some(Light { to_light, matrix, to_codes }) = &conversion.light {
        follow_curve(rows, to_light);
        mix(rows, matrix.map(|[red, green, blue]| [red, green, blue, 0.0]));
        follow_curve(rows, to_codes);
    }
}

#[inline(always)]
pub(super) fn round(values: &[f32], peak: f32, row: &mut [u16]) {
    for (sample, value) in row.iter_mut().zip(values) {
        // Adding 2^23 rounds to a whole number, which is then the low bits.
        *sample = (value.clamp(0.0, peak) + 8_388_608.0).to_bits() as u16;
    }
}

#[inline(always)]
fn mix([first, second, third]: &mut [Vec<f32>; 3], matrix: [[f32; 4]; 3]) {
    for ((first, second), third) in first.iter_mut().zip(second).zip(third) {
        let (a, b, c) = (*first, *second, *third);
        for (value, row) in [first, second, third].into_iter().zip(&matrix) {
            *value = row[2].mul_add(c, row[1].mul_add(b, row[0].mul_add(a, row[3])));
        }
    }
}

#[inline(always)]
fn follow_curve(rows: &mut [Vec<f32>; 3], Curve(pieces): &Curve) {
    const LAST: usize = Curve::LAST as usize;
    let pieces = &pieces[..=LAST];
    for row in rows {
        for value in row {
            let x = value.clamp(f32::from_bits(CURVE_START), 1.0);
            let index = (x.to_bits().wrapping_sub(CURVE_START) >> CURVE_SHIFT) as usize;
            let [slope, constant] = pieces[index.min(LAST)];
            *value = slope.mul_add(x, constant);
        }
    }
}
