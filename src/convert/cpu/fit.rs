//! Makes a row of the scaled and padded picture. The twin of cuda/convert/fit.cu.

use std::cell::RefCell;

use fearless_simd::dispatch;

use super::{
    colour::{convert, round},
    median::Denoiser,
};
use crate::{
    convert::{Conversion, fit::Resize},
    picture::{ColourModel, Format},
};

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

#[derive(Default)]
struct Scratch {
    scaler: Scaler,
    colours: [Vec<f32>; 3],
    single: Vec<f32>,
}

/// Fills row `y` of one component whose colour model stays.
pub(super) fn fit_row(resize: &Resize, source: &Denoiser, component: usize, y: usize, row: &mut [u16]) {
    let (taps, peak) = (&resize.components[component], source.unpacker.format.peak() as f32);
    row.fill(taps.padding);
    if taps.down.outputs.contains(&y) {
        SCRATCH.with_borrow_mut(|Scratch { scaler, single, .. }| {
            scaler.scale(resize, source, component, y, single);
            dispatch!(source.unpacker.level, _ => round(single, peak, &mut row[taps.across.outputs.clone()]));
        });
    }
}

/// Fills row `y` of the three colour components of a picture in the format `coded`, whose black is 0.
pub(super) fn fit_and_convert_row(
    (resize, conversion): (&Resize, &Conversion),
    source: &Denoiser,
    coded: &Format,
    y: usize,
    mut rows: [&mut Vec<u16>; 3],
) {
    let (picture, format) = (&resize.components[0], source.unpacker.format);
    rows.iter_mut().for_each(|row| row.fill(0));
    if !picture.down.outputs.contains(&y) {
        return;
    }
    let count = if format.model == ColourModel::Grey { 1 } else { 3 };
    SCRATCH.with_borrow_mut(|Scratch { scaler, colours, single: alpha }| {
        for (index, values) in colours.iter_mut().enumerate() {
            scaler.scale(resize, source, index.min(count - 1), y, values);
        }
        if conversion.opacity.is_some() {
            scaler.scale(resize, source, count, y, alpha);
        }
        let (opaque, peak) = (format.peak() as f32, coded.peak() as f32);
        dispatch!(source.unpacker.level, _ => {
            convert(conversion, colours, alpha.iter().map(|alpha| alpha.clamp(0.0, opaque)));
            for (row, values) in rows.into_iter().zip(&*colours) {
                round(values, peak, &mut row[picture.across.outputs.clone()]);
            }
        });
    });
}

#[derive(Default)]
struct Scaler {
    samples: Vec<u16>,
    /// A row of the source's width, after the filter down the columns.
    columns: Vec<f32>,
}

impl Scaler {
    /// Gives `values` the part of row `y` that holds the picture.
    #[inline(never)]
    fn scale(
        &mut self,
        resize: &Resize,
        source: &Denoiser,
        component: usize,
        y: usize,
        values: &mut Vec<f32>,
    ) {
        let (across, down) = (&resize.components[component].across, &resize.components[component].down);
        let (index, last) = (y - down.outputs.start, across.last as usize);
        self.samples.resize(source.unpacker.format.component_size(component).0, 0);
        self.columns.clear();
        self.columns.resize(last + 1, 0.0);
        values.clear();
        values.resize(across.first.len(), 0.0);
        dispatch!(source.unpacker.level, _ => {
            let weights = down.weights[index..].iter().step_by(down.first.len());
            for (tap, weight) in (0..).zip(weights).filter(|(_, weight)| **weight != 0.0) {
                source.read(component, (down.first[index] + tap * down.step) as usize, &mut self.samples);
                for (sum, &sample) in self.columns.iter_mut().zip(&self.samples) {
                    *sum = weight.mul_add(sample.into(), *sum);
                }
            }
            let columns = &self.columns[..=last];
            for (tap, weights) in across.weights.chunks(across.first.len().max(1)).enumerate() {
                for ((sum, weight), &first) in values.iter_mut().zip(weights).zip(&across.first) {
                    *sum = weight.mul_add(columns[(first as usize + tap).min(last)], *sum);
                }
            }
        });
    }
}
