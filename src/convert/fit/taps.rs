//! The weights that scale one component along one axis.

use std::{f64::consts::PI, ops::Range};

use super::placement::Span;

/// Where a component's samples lie along an axis.
#[derive(Clone, Copy)]
pub(super) struct Sampling {
    /// Pixels for each sample.
    pub factor: u32,
    /// From the first pixel to the first sample, in half pixels.
    pub offset: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kernel {
    Linear,
    /// With three lobes.
    Lanczos,
}

impl Kernel {
    fn radius(self) -> f64 {
        if self == Self::Linear { 1.0 } else { 3.0 }
    }

    fn weight(self, distance: f64) -> f64 {
        let radius = self.radius();
        // A sine is not quite 0 at whole distances, and samples that only move must stay exact.
        if distance.abs() >= radius || distance.fract() == 0.0 {
            return f64::from(distance == 0.0);
        }
        let sinc = |x: f64| (PI * x).sin() / (PI * x);
        match self {
            Self::Linear => 1.0 - distance.abs(),
            Self::Lanczos => sinc(distance) * sinc(distance / radius),
        }
    }
}

/// Each output is a sum from 0, in the order of the taps, of a weight times the input at
/// `min(first + tap * step, last)`.
#[derive(Clone, Debug)]
pub(crate) struct Taps {
    /// The samples that hold the picture. The others are padding.
    pub outputs: Range<usize>,
    /// For each of those.
    pub first: Vec<u32>,
    /// The first tap of every output, then the second, and so on.
    pub weights: Vec<f32>,
    /// 2 where the fields are scaled apart, and otherwise 1.
    pub step: u32,
    pub last: u32,
}

impl Taps {
    /// With a `field_shift`, an output takes only the inputs whose parity is that of its index plus the shift.
    pub(super) fn new(
        span: &Span,
        from: Sampling,
        to: Sampling,
        kernel: Kernel,
        field_shift: Option<u32>,
    ) -> Self {
        let inputs = i64::from(span.from.start / from.factor)..i64::from(span.from.end.div_ceil(from.factor));
        let outputs = span.to.start.div_ceil(to.factor)..span.to.end.div_ceil(to.factor);
        let step = if field_shift.is_some() && inputs.end - inputs.start > 1 { 2 } else { 1 };
        let ratio = span.from.len() as f64 / span.to.len() as f64;
        // A picture that shrinks must first lose the detail that its samples could not hold.
        let stretch = step as f64 * (ratio * f64::from(to.factor) / f64::from(from.factor)).max(1.0);
        let taps_of = |output: u32| {
            let pixel = f64::from(output * to.factor) + f64::from(to.offset) / 2.0;
            let source = f64::from(span.from.start) + (pixel - f64::from(span.to.start) + 0.5) * ratio - 0.5;
            let centre = (source - f64::from(from.offset) / 2.0) / f64::from(from.factor);
            let field = i64::from(output + field_shift.unwrap_or(0));
            let in_field = |input: &i64| (input - field) % step == 0;
            let ends = [inputs.clone().find(in_field), inputs.clone().rfind(in_field)];
            let [least, most] = ends.map(|end| end.unwrap_or(inputs.start));
            let reach = kernel.radius() * stretch;
            let near = ((centre - reach).ceil() as i64..=(centre + reach).floor() as i64).filter(in_field);
            let weights = near.map(|input| (input, kernel.weight((input as f64 - centre) / stretch)));
            // Past an edge, the edge repeats.
            let weights =
                weights.filter(|tap| tap.1 != 0.0).map(|(at, weight)| (at.clamp(least, most), weight));
            normalised(&weights.collect::<Vec<_>>(), step)
        };
        let (first, each): (Vec<u32>, Vec<Vec<f32>>) = outputs.clone().map(taps_of).unzip();
        let count = each.iter().map(Vec::len).max().unwrap_or(0);
        let tap = |tap: usize| each.iter().map(move |weights| weights.get(tap).copied().unwrap_or(0.0));
        Self {
            outputs: outputs.start as usize..outputs.end as usize,
            first,
            weights: (0..count).flat_map(tap).collect(),
            step: step as u32,
            last: inputs.end as u32 - 1,
        }
    }

    /// The taps of each output.
    pub fn count(&self) -> usize {
        self.weights.len() / self.first.len().max(1)
    }
}

/// The first of some inputs in rising order, and a weight for each `step` from there. They add up to 1.
fn normalised(taps: &[(i64, f64)], step: i64) -> (u32, Vec<f32>) {
    let (first, last) = (taps[0].0, taps[taps.len() - 1].0);
    let mut weights = vec![0.0; ((last - first) / step) as usize + 1];
    taps.iter().for_each(|(input, weight)| weights[((input - first) / step) as usize] += weight);
    let sum: f64 = weights.iter().sum();
    (first as u32, weights.into_iter().map(|weight| (weight / sum) as f32).collect())
}
