//! Scaling and padding, worked out again in double precision from the definition of the filter.

use std::f64::consts::PI;

use crate::{
    convert::fit::{Placement, Span},
    encode::plan::Config,
    picture::{ColourModel, Format},
};

/// One component of the fitted frame, unrounded and row by row. `None` stands for padding.
pub(super) type Fitted = Vec<Option<f64>>;

/// Scales a component of the source to the size that it has in the codestream.
pub(super) fn scale(config: &Config, placement: &Placement, component: usize, samples: &[u16]) -> Fitted {
    let (format, coded) = (&config.format, &config.coded_format());
    let only_spreads_chroma = format.model != coded.model && !placement.scales();
    let [across, down] = [0, 1].map(|axis| {
        let grid = |format: &Format| {
            let factors = format.component_subsampling(component);
            let period = f64::from([factors.x, factors.y][axis]);
            let siting = if period > 1.0 { f64::from(config.chroma_offset()[axis]) / 2.0 } else { 0.0 };
            Grid { origin: 0.5 + siting, period }
        };
        let (width, height) = coded.component_size(component);
        let line = Line {
            span: &placement.spans[axis],
            from: grid(format),
            to: grid(coded),
            field_shift: placement.field_shift().filter(|_| axis == 1 && !only_spreads_chroma),
            filter: if only_spreads_chroma { triangle } else { lanczos },
        };
        (0..[width, height][axis]).map(|output| line.weights(output)).collect::<Vec<_>>()
    });
    let sum = |weights: &[(usize, f64)], value: &dyn Fn(usize) -> f64| -> f64 {
        weights.iter().map(|&(at, weight)| weight * value(at)).sum()
    };
    let narrow =
        |row: &[u16]| -> Vec<f64> { across.iter().map(|weights| sum(weights, &|x| row[x].into())).collect() };
    let rows: Vec<_> = samples.chunks(format.component_size(component).0).map(narrow).collect();
    let places =
        down.iter().flat_map(|weights| across.iter().enumerate().map(move |column| (weights, column)));
    places
        .map(|(down, (x, across))| {
            (!down.is_empty() && !across.is_empty()).then(|| sum(down, &|y| rows[y][x]))
        })
        .collect()
}

/// Rounds a component whose colour model stays, and pads it with opaque black. Signed samples come and go
/// with half their range added.
pub(super) fn round(config: &Config, component: usize, values: &Fitted) -> Vec<u16> {
    let format = &config.format;
    let (peak, colours) = (format.peak(), format.components() - usize::from(format.alpha));
    let padding = match component {
        _ if component == colours => peak,
        _ if format.signed => (peak + 1.0) / 2.0,
        1 | 2 if format.model == ColourModel::YCbCr => (peak + 1.0) / 2.0,
        _ if config.source_colour().full_range => 0.0,
        _ => (peak + 1.0) / 16.0,
    };
    values.iter().map(|value| value.unwrap_or(padding).clamp(0.0, peak).round() as u16).collect()
}

/// Where samples lie, in pixels from the frame's edge.
#[derive(Clone, Copy)]
struct Grid {
    origin: f64,
    period: f64,
}

/// One axis of one component.
struct Line<'a> {
    span: &'a Span,
    from: Grid,
    to: Grid,
    field_shift: Option<u32>,
    filter: fn(f64) -> f64,
}

impl Line<'_> {
    /// The inputs of an output with their weights; none for padding.
    fn weights(&self, output: usize) -> Vec<(usize, f64)> {
        let Self { span, from, to, .. } = *self;
        if !span.to.contains(&(output as u32 * to.period as u32)) {
            return Vec::new();
        }
        let share = (to.origin + output as f64 * to.period - f64::from(span.to.start)) / span.to.len() as f64;
        let place = f64::from(span.from.start) + share * span.from.len() as f64;
        let first = (f64::from(span.from.start) / from.period).floor() as i64;
        let last = (f64::from(span.from.end) / from.period).ceil() as i64 - 1;
        let fields = if self.field_shift.is_some() && last > first { 2 } else { 1 };
        let field = (output as i64 + i64::from(self.field_shift.unwrap_or(0))) % fields;
        // The filter's unit is the distance between the source's samples or the result's, whichever is larger.
        let unit = fields as f64 * from.period.max(to.period * span.from.len() as f64 / span.to.len() as f64);
        let [start, end] =
            [-3.0, 3.0].map(|lobes| ((place + lobes * unit - from.origin) / from.period) as i64);
        let inputs = (start - 1..=end + 1).filter(|input| input.rem_euclid(fields) == field);
        let ends = (first + (field - first).rem_euclid(fields), last - (last - field).rem_euclid(fields));
        let weigh = |input: i64| {
            let distance = from.origin + input as f64 * from.period - place;
            (input.clamp(ends.0, ends.1) as usize, (self.filter)(distance / unit))
        };
        let weights: Vec<_> = inputs.map(weigh).filter(|(_, weight)| weight.abs() > 1e-11).collect();
        let total: f64 = weights.iter().map(|(_, weight)| weight).sum();
        weights.into_iter().map(|(input, weight)| (input, weight / total)).collect()
    }
}

fn triangle(x: f64) -> f64 {
    (1.0 - x.abs()).max(0.0)
}

fn lanczos(x: f64) -> f64 {
    match x.abs() {
        0.0 => 1.0,
        3.0.. => 0.0,
        _ => 3.0 * (PI * x).sin() * (PI * x / 3.0).sin() / (PI * x).powi(2),
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;

    use super::*;
    use crate::{
        check::{Pattern, coded_samples},
        convert::{
            cpu::{Samples, Unpacker},
            fit::Fit,
        },
        encode::plan::Plan,
        picture::{Frame, Size, Subsampling},
        profile::Profile,
    };

    /// The three components that go into the transform. Cinema's coding is lossy, so no decoder shows them.
    fn converted(config: &Config, picture: &[Vec<u16>]) -> Vec<Vec<u16>> {
        let (plan, frame) =
            (Plan::new(config).unwrap(), Frame::from_samples(picture, &config.format).unwrap());
        let unpacker = Unpacker::new(Level::new(), &plan.source, &plan.layout, &frame).unwrap();
        let samples =
            Samples::new(unpacker, None, plan.resize.as_ref(), plan.conversion.as_ref(), &plan.format);
        let (mut planes, mut rows) = (vec![Vec::new(); 3], vec![vec![0; plan.format.width as usize]; 3]);
        for y in 0..plan.format.height as usize {
            samples.read(0..3, y, &mut rows);
            planes.iter_mut().zip(&rows).for_each(|(plane, row)| plane.extend(row));
        }
        planes
    }

    #[test]
    fn cinema_is_within_a_code_of_double_precision_and_padding_changes_no_pixel() {
        let kinds = [
            (ColourModel::YCbCr, Subsampling::YUV422, 10, false, 1),
            (ColourModel::YCbCr, Subsampling::YUV420, 8, true, 9),
            (ColourModel::Rgb, Subsampling::NONE, 16, true, 12),
            (ColourModel::Grey, Subsampling::NONE, 12, true, 1),
            (ColourModel::Xyz, Subsampling::NONE, 16, false, 10),
        ];
        for (model, subsampling, depth, alpha, primaries) in kinds {
            let mut config = Config::new(Format { subsampling, alpha, ..Format::new(48, 30, model, depth) });
            (config.settings.profile, config.settings.rate) = (Some(Profile::Dci), Profile::Dci.usual_rate());
            config.colour.primaries = primaries;
            let picture = Pattern::Noise.samples(&config.format, 1, 0);
            let plain = converted(&config, &picture);
            for (width, height) in [(25, 19), (101, 50), (54, 30)] {
                config.settings.fit = Some(Fit::Size(Size { width, height }));
                let (found, expected) =
                    (converted(&config, &picture), coded_samples(&config, picture.clone()));
                let (found, expected) = (found.concat(), expected.unwrap().concat());
                assert_eq!(found.len(), expected.len());
                assert!(found.iter().zip(&expected).all(|(a, b)| a.abs_diff(*b) <= 1), "{config:?}");
                let inner = found.chunks(54).flat_map(|row| &row[3..51]);
                assert!(width != 54 || inner.eq(&plain.concat()), "{config:?}");
            }
        }
    }
}
