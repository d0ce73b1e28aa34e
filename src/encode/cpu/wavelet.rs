//! The forward wavelet transform. The twin of cuda/encode/wavelet.cu.
//!
//! A task owns whole rows of the output and slides down them, so its lifting state stays in the cache.

use std::ops::Range;

use aligned_vec::{AVec, ConstAlign};
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::filters::{Lifted, mirror};
use crate::{
    codestream::Wavelet,
    convert::cpu::Samples,
    encode::plan::{Decomposition, Plan},
};

/// Output rows in one task. Each task first lifts up to three rows that it does not keep, which is under
/// 5% of this.
const SEGMENT_ROWS: usize = 64;

/// It starts on a cache line, so that no vector straddles two.
type Row<T> = AVec<T, ConstAlign<64>>;

pub(super) fn transform(level: Level, plan: &Plan, samples: &Samples, coefficients: &mut [u32]) {
    match plan.style.wavelet {
        Wavelet::Reversible => {
            transform_as::<i32>(level, plan, samples, bytemuck::cast_slice_mut(coefficients))
        }
        Wavelet::Irreversible => {
            transform_as::<f32>(level, plan, samples, bytemuck::cast_slice_mut(coefficients))
        }
    }
}

fn transform_as<T: Lifted>(level: Level, plan: &Plan, samples: &Samples, coefficients: &mut [T]) {
    for (index, components) in plan.geometry.decompositions.iter().enumerate() {
        let (earlier, mut outputs) = coefficients.split_at_mut(components[0].bands[0] as usize);
        let (mut tasks, mut first) = (Vec::new(), 0);
        while let Some(shape) = components.get(first) {
            let count = if index == 0 && first == 0 && plan.style.decorrelates { 3 } else { 1 };
            let input = match index {
                0 => Input::Samples(samples, first..first + count),
                _ => Input::Band(&earlier[shape.input as usize..]),
            };
            tasks.extend(Task::divide(plan, shape, input, count, &mut outputs));
            first += count;
        }
        tasks.into_par_iter().with_max_len(1).for_each(|task| dispatch!(level, _ => task.run(plan)));
    }
}

#[derive(Clone)]
enum Input<'a, T> {
    /// One component, or three with the colour transform.
    Samples(&'a Samples<'a>, Range<usize>),
    /// The low band of the level before.
    Band(&'a [T]),
}

struct Task<'a, T> {
    shape: &'a Decomposition,
    input: Input<'a, T>,
    /// The input rows of its tile.
    tile: Range<usize>,
    rows: Range<usize>,
    /// Its rows of every band of every component.
    outputs: Vec<&'a mut [T]>,
}

impl<'a, T: Lifted> Task<'a, T> {
    /// Takes the bands of `count` components from the front of `outputs`, and shares them out.
    fn divide(
        plan: &Plan,
        shape: &'a Decomposition,
        input: Input<'a, T>,
        count: usize,
        outputs: &mut &'a mut [T],
    ) -> Vec<Self> {
        let (bands, split) = if plan.style.levels == 0 { (1, 1) } else { (4, 2) };
        let (height, tile_height) = (shape.height as usize, shape.tile_height as usize);
        let mut tasks = Vec::new();
        for tile in (0..height).step_by(tile_height).map(|top| top..height.min(top + tile_height)) {
            let end = tile.end.div_ceil(split);
            for rows in
                (tile.start / split..end).step_by(SEGMENT_ROWS).map(|row| row..end.min(row + SEGMENT_ROWS))
            {
                tasks.push(Self {
                    shape,
                    input: input.clone(),
                    tile: tile.clone(),
                    rows,
                    outputs: Vec::new(),
                });
            }
        }
        for _ in 0..count * bands {
            for task in &mut tasks {
                task.outputs.extend(outputs.split_off_mut(..task.rows.len() * shape.band_stride as usize));
            }
        }
        tasks
    }

    #[inline(always)]
    fn run(mut self, plan: &Plan) {
        let (width, stride) = (self.shape.width as usize, self.shape.band_stride as usize);
        let count = if let Input::Samples(_, components) = &self.input { components.len() } else { 1 };
        let mut reader =
            Reader { input: &self.input, shape: self.shape, plan, samples: vec![vec![0; width]; count] };
        let zeros = bytemuck::zeroed_vec::<T>(width);
        let rows = || (0..count).map(|_| Row::from_slice(0, &zeros)).collect::<Vec<_>>();
        let (mut odd, mut even) = (rows(), rows());
        if plan.style.levels == 0 {
            for (index, y) in self.rows.enumerate() {
                reader.read(y, &mut even);
                for (output, row) in self.outputs.iter_mut().zip(&even) {
                    output[index * stride..][..width].copy_from_slice(row);
                }
            }
            return;
        }

        let mut state: Vec<_> = (0..T::STAGES).map(|_| (rows(), rows())).collect();
        let mut y = 2 * (self.rows.start as isize - T::STAGES as isize);
        reader.read(mirror(y, &self.tile), &mut state[0].0);
        let warm_up = 2 * T::STAGES - 1;
        for step in 0..warm_up + self.rows.len() {
            reader.read(mirror(y + 1, &self.tile), &mut odd);
            reader.read(mirror(y + 2, &self.tile), &mut even);
            y += 2;
            for (component, bands) in self.outputs.chunks_exact_mut(4).enumerate() {
                let (odd, even) = (&mut odd[component], &mut even[component]);
                for (stage, (evens, odds)) in state.iter_mut().enumerate() {
                    lift_columns(stage, odd, even, &mut evens[component], &mut odds[component]);
                }
                if let (Some(row), [ll, hl, lh, hh]) = (step.checked_sub(warm_up), bands) {
                    let (at, tile_width) = (row * stride, self.shape.tile_width as usize);
                    lift_row(even, tile_width, &mut ll[at..], &mut hl[at..]);
                    lift_row(odd, tile_width, &mut lh[at..], &mut hh[at..]);
                }
            }
        }
    }
}

struct Reader<'a, T> {
    input: &'a Input<'a, T>,
    shape: &'a Decomposition,
    plan: &'a Plan,
    samples: Vec<Vec<u16>>,
}

impl<T: Lifted> Reader<'_, T> {
    #[inline(always)]
    fn read(&mut self, y: usize, rows: &mut [Row<T>]) {
        let (frame, components) = match self.input {
            Input::Samples(frame, components) => (frame, components),
            Input::Band(band) => {
                return rows[0].copy_from_slice(
                    &band[y * self.shape.input_stride as usize..][..self.shape.width as usize],
                );
            }
        };
        frame.read(components.clone(), y, &mut self.samples);
        let middle = 1 << (self.plan.format.depth - 1);
        let shift = |sample: &u16| T::from_sample(i32::from(*sample) - middle);
        if let ([first, second, third], [red, green, blue]) = (&mut *rows, &self.samples[..]) {
            let from = red.iter().zip(green).zip(blue);
            for (((first, second), third), ((red, green), blue)) in
                first.iter_mut().zip(&mut **second).zip(&mut **third).zip(from)
            {
                [*first, *second, *third] = T::decorrelate([shift(red), shift(green), shift(blue)]);
            }
        } else {
            for (value, sample) in rows[0].iter_mut().zip(&self.samples[0]) {
                *value = shift(sample);
            }
        }
    }
}

/// One stage of vertical lifting. Takes an odd row and the even row below it, and leaves the rows
/// that the next stage takes, or after the last stage a high and a low row.
#[inline(always)]
fn lift_columns<T: Lifted>(stage: usize, odd: &mut [T], even: &mut [T], evens: &mut [T], odds: &mut [T]) {
    for (((odd, even), last_even), last_odd) in odd.iter_mut().zip(even).zip(evens).zip(odds) {
        let high = odd.predict(stage, *last_even + *even);
        let low = last_even.update(stage, *last_odd + high);
        *odd = if stage + 1 < T::STAGES { *last_odd } else { high };
        (*last_even, *last_odd, *even) = (*even, high, low);
    }
}

#[inline(always)]
fn lift_row<T: Lifted>(row: &[T], tile_width: usize, low: &mut [T], high: &mut [T]) {
    for (index, tile) in row.chunks(tile_width).enumerate() {
        let (pairs, last) = tile.as_chunks::<2>();
        let low = &mut low[index * tile_width / 2..][..tile.len().div_ceil(2)];
        let high = &mut high[index * tile_width / 2..][..pairs.len()];
        for ((low, high), pair) in low.iter_mut().zip(&mut *high).zip(pairs) {
            [*low, *high] = *pair;
        }
        low[pairs.len()..].copy_from_slice(last);
        if high.is_empty() {
            // A lone sample extends to a constant signal, which is what the GPU lifts.
            let mut odd = low[0];
            for stage in 0..T::STAGES {
                odd = odd.predict(stage, low[0] + low[0]);
                low[0] = low[0].update(stage, odd + odd);
            }
            continue;
        }
        let end = high.len() - 1;
        for stage in 0..T::STAGES {
            for ((odd, &left), &right) in high.iter_mut().zip(&*low).zip(&low[1..]) {
                *odd = odd.predict(stage, left + right);
            }
            if last.is_empty() {
                high[end] = high[end].predict(stage, low[end] + low[end]);
            } else {
                low[end + 1] = low[end + 1].update(stage, high[end] + high[end]);
            }
            low[0] = low[0].update(stage, high[0] + high[0]);
            for ((even, &left), &right) in low[1..].iter_mut().zip(&*high).zip(&high[1..]) {
                *even = even.update(stage, left + right);
            }
        }
    }
}
