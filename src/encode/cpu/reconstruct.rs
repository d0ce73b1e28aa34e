//! Decodes a lossy frame from its coefficients, as a decoder would from whole bit-planes, and sums the
//! squared error of the rounded and clipped samples. The twin of cuda/encode/reconstruct.cu.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::convert::cpu::Samples;
use crate::encode::{
    constants::{
        FRACTION_BITS, ICT_BLUE_CB, ICT_GREEN_CB, ICT_GREEN_CR, ICT_RED_CR, LIFT_ALPHA, LIFT_BETA,
        LIFT_DELTA, LIFT_GAMMA,
    },
    plan::{Decomposition, Plan, Quantiser},
};

/// The steps that undo the lifting: for the low band, then for the high band, twice.
const STEPS: [[f32; 2]; 2] = [[-LIFT_DELTA, -LIFT_GAMMA], [-LIFT_BETA, -LIFT_ALPHA]];
/// The fewest rows in one task, so that its work outweighs handing it to a thread.
const ROWS: usize = 16;

pub(super) struct Reconstruction<'a> {
    pub level: Level,
    pub plan: &'a Plan,
    /// Laid out as the coefficients are, and then the picture's components.
    pub decoded: &'a mut [f32],
}

impl Reconstruction<'_> {
    pub fn squared_error(
        mut self,
        coefficients: &[f32],
        quantiser: &Quantiser,
        dropped_planes: &[u8],
        source: &Samples,
    ) -> u64 {
        self.dequantise(coefficients, quantiser, dropped_planes);
        let (picture, _) = self.plan.geometry.picture(self.plan.style.levels);
        let levels = &self.plan.geometry.decompositions[..self.plan.style.levels as usize];
        for (index, components) in levels.iter().enumerate().rev() {
            for (shape, &picture) in components.iter().zip(&picture) {
                self.synthesise(shape, if index == 0 { picture } else { [shape.input, shape.input_stride] });
            }
        }
        let groups =
            if self.plan.style.decorrelates { vec![0..3, 3..4] } else { vec![0..1, 1..2, 2..3, 3..4] };
        let groups = groups.into_iter().filter(|group| group.end <= self.plan.format.components());
        groups.map(|group| self.compare(group, &picture, source)).sum()
    }

    fn dequantise(&mut self, coefficients: &[f32], quantiser: &Quantiser, dropped_planes: &[u8]) {
        // Every row of every block, in the order of the buffer, so that threads can share them out.
        let mut runs: Vec<(usize, usize)> = Vec::new();
        for (index, block) in self.plan.geometry.blocks.iter().enumerate() {
            runs.extend(
                (0..u32::from(block.height)).map(|y| ((block.offset + y * block.stride) as usize, index)),
            );
        }
        runs.par_sort_unstable();
        let (mut rest, mut tasks) = (&mut *self.decoded, Vec::new());
        for runs in runs.chunks(64 * ROWS).rev() {
            let (before, own) = rest.split_at_mut(runs[0].0);
            tasks.push((runs, own));
            rest = before;
        }
        let blocks = &self.plan.geometry.blocks;
        tasks.into_par_iter().for_each(|(runs, own)| {
            for &(start, index) in runs {
                let (width, multiplier) = (blocks[index].width.into(), quantiser.multipliers[usize::from(blocks[index].band)]);
                let (from, to) = (&coefficients[start..][..width], &mut own[start - runs[0].0..][..width]);
                dispatch!(self.level, _ => dequantise_run(from, to, multiplier, dropped_planes[index].into()));
            }
        });
    }

    /// Undoes one level, in place and then into the array at `output` with its stride.
    fn synthesise(&mut self, shape: &Decomposition, [output, output_stride]: [u32; 2]) {
        let [width, height, stride] =
            [shape.width, shape.height, shape.band_stride].map(|field| field as usize);
        let band_words = (shape.bands[1] - shape.bands[0]) as usize;
        let places =
            [(shape.bands[0] as usize, 4 * band_words), (output as usize, height * output_stride as usize)];
        let [bands, output] = self
            .decoded
            .get_disjoint_mut(places.map(|(at, len)| at..at + len))
            .expect("bands do not overlap");
        let (lows, highs) = bands.split_at_mut(2 * band_words);
        let level = self.level;
        for (low, high) in lows.chunks_mut(band_words).zip(highs.chunks_mut(band_words)) {
            for (rows, high_rows) in tiles(height, shape.tile_height) {
                let high = &mut high[rows.start * stride..][..high_rows.max(1) * stride];
                let low = &mut low[rows.start * stride..rows.end * stride];
                // A lone row has no high band; zeros stand in for one.
                high[high_rows * stride..].fill(0.0);
                for [low_step, high_step] in STEPS {
                    lift_rows(level, low, high, stride, low_step, 1);
                    lift_rows(level, high, low, stride, high_step, 0);
                }
            }
        }
        let rows = output.par_chunks_mut(output_stride as usize).enumerate().with_min_len(ROWS);
        rows.for_each_init(Vec::new, |scratch, (y, row)| {
            let bands = &(if y % 2 == 0 { &*lows } else { &*highs })[y / 2 * stride..];
            for (columns, high_columns) in tiles(width, shape.tile_width) {
                let (low, high) =
                    (&bands[columns.clone()], &bands[band_words + columns.start..][..high_columns]);
                dispatch!(level, _ => synthesise_row(low, high, scratch, &mut row[2 * columns.start..]));
            }
        });
    }

    fn compare(&self, components: Range<usize>, picture: &[[u32; 2]], source: &Samples) -> u64 {
        let (width, height) = self.plan.format.component_size(components.start);
        let (level, decoded, depth) = (self.level, &*self.decoded, self.plan.format.depth);
        let row = |component: usize, y: usize| {
            &decoded[picture[component][0] as usize + y * picture[component][1] as usize..][..width]
        };
        let compare_row = |samples: &mut Vec<Vec<u16>>, y| {
            source.read(components.clone(), y, samples);
            let first = row(components.start, y);
            let [red, green, blue] = &samples[..] else {
                return dispatch!(level, _ => row_error(first.iter().copied(), &samples[0], depth));
            };
            let pixels =
                || first.iter().zip(row(1, y)).zip(row(2, y)).map(|((&luma, &cb), &cr)| (luma, cb, cr));
            dispatch!(level, _ => {
                let greens = pixels().map(|(luma, cb, cr)| cr.mul_add(ICT_GREEN_CR, cb.mul_add(ICT_GREEN_CB, luma)));
                row_error(pixels().map(|(luma, _, cr)| cr.mul_add(ICT_RED_CR, luma)), red, depth)
                    + row_error(greens, green, depth)
                    + row_error(pixels().map(|(luma, cb, _)| cb.mul_add(ICT_BLUE_CB, luma)), blue, depth)
            })
        };
        (0..height)
            .into_par_iter()
            .with_min_len(ROWS)
            .map_init(|| vec![vec![0; width]; components.len()], compare_row)
            .sum()
    }
}

/// Along one axis, each tile's place in the low band and its length in the high band.
fn tiles(length: usize, tile: u32) -> impl Iterator<Item = (Range<usize>, usize)> {
    (0..length).step_by(tile as usize).map(move |start| {
        let end = length.min(start + tile as usize);
        (start / 2..end.div_ceil(2), (end - start) / 2)
    })
}

#[inline(always)]
fn dequantise_run(from: &[f32], to: &mut [f32], multiplier: f32, dropped_planes: u32) {
    let (step, unit) = (1.0 / multiplier, (1u32 << (FRACTION_BITS + dropped_planes)) as f32);
    for (to, value) in to.iter_mut().zip(from) {
        let kept = (value.abs() * multiplier * (1.0 / unit)).trunc();
        *to = if kept > 0.0 { ((kept + 0.5) * unit * step).copysign(*value) } else { 0.0 };
    }
}

#[inline(always)]
fn lift(to: &mut [f32], before: &[f32], after: &[f32], step: f32) {
    for ((value, before), after) in to.iter_mut().zip(before).zip(after) {
        *value = (before + after).mul_add(step, *value);
    }
}

/// Lifts each row of `to` by rows `y - back` and the next of `from`, which ends in a mirror.
fn lift_rows(level: Level, to: &mut [f32], from: &[f32], stride: usize, step: f32, back: usize) {
    let row = |y: usize| &from[y.saturating_sub(back).min(from.len() / stride - 1) * stride..];
    let rows = to.par_chunks_mut(stride).enumerate().with_min_len(ROWS);
    rows.for_each(|(y, to)| dispatch!(level, _ => lift(to, row(y), row(y + 1), step)));
}

#[inline(always)]
fn synthesise_row(low: &[f32], high: &[f32], scratch: &mut Vec<f32>, row: &mut [f32]) {
    // The low band and its mirror image after it; the high band between two of its own.
    scratch.clear();
    scratch.extend(low.iter().chain([&0.0; 2]).chain(high).chain([&0.0; 2]));
    let (evens, odds) = scratch.split_at_mut(low.len() + 1);
    let count = high.len().max(1);
    for [low_step, high_step] in STEPS {
        (odds[0], odds[count + 1]) = (odds[1], odds[count]);
        lift(&mut evens[..low.len()], odds, &odds[1..], low_step);
        evens[low.len()] = evens[low.len() - 1];
        lift(&mut odds[1..=count], evens, &evens[1..], high_step);
    }
    let (pairs, last) = row[..low.len() + high.len()].as_chunks_mut();
    for ((pair, &even), &odd) in pairs.iter_mut().zip(&*evens).zip(&odds[1..]) {
        *pair = [even, odd];
    }
    last.fill(evens[low.len() - 1]);
}

#[inline(always)]
fn row_error(values: impl Iterator<Item = f32>, samples: &[u16], depth: u32) -> u64 {
    // Adding this to a small whole number leaves it in the low bits, which vectorises as a cast does not.
    const MANTISSA: f32 = (1 << 23) as f32;
    let (middle, peak) = ((1 << (depth - 1)) as f32 + 0.5, ((1 << depth) - 1) as f32);
    let mut sum = 0;
    for (value, &sample) in values.zip(samples) {
        let error = ((value + middle).clamp(0.0, peak).floor() - f32::from(sample)).abs();
        sum += u64::from(((error + MANTISSA).to_bits() & 0xFFFF).pow(2));
    }
    sum
}
