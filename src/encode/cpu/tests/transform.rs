//! The colour transforms and wavelets (T.800 annexes F and G), and their inverse in the error measurement.

use std::sync::Arc;

use fastrand::Rng;

use super::inputs::{frame_of, places, random_format, random_picture, workers};
use crate::{
    Config, Rate, Size,
    encode::{
        backend::{ErrorMeasurement, FrameCoding, StageTimer, Worker},
        plan::{Plan, Quantiser},
    },
};

/// Alpha, beta, gamma and delta, and K (table F.4).
const LIFTS: [f64; 4] =
    [-1.586_134_342_059_924, -0.052_980_118_572_961, 0.882_911_075_530_934, 0.443_506_852_043_971];
const K: f64 = 1.230_174_104_914_001;

/// Adds to every other value, from `first` on, a function of the sum of its two neighbours.
fn lift(line: &mut [f64], first: usize, step: impl Fn(f64) -> f64) {
    for at in (first..line.len()).step_by(2) {
        let after = if at + 1 < line.len() { at + 1 } else { at - 1 };
        line[at] += step(line[at.abs_diff(1)] + line[after]);
    }
}

fn forward_53(line: &mut [f64]) {
    lift(line, 1, |sum| -(sum / 2.0).floor());
    lift(line, 0, |sum| ((sum + 2.0) / 4.0).floor());
}

fn forward_97(line: &mut [f64]) {
    (0..4).for_each(|step| lift(line, 1 - step % 2, |sum| LIFTS[step] * sum));
    line.iter_mut().zip([1.0 / K, K].into_iter().cycle()).for_each(|(value, scale)| *value *= scale);
}

fn inverse_97(line: &mut [f64]) {
    line.iter_mut().zip([K, 1.0 / K].into_iter().cycle()).for_each(|(value, scale)| *value *= scale);
    (0..4).rev().for_each(|step| lift(line, 1 - step % 2, |sum| -LIFTS[step] * sum));
}

/// Filters each tile of a component along one axis, in place: level `level + 1` works on every
/// 2^level-th sample. A lone sample stays as it is.
fn filter(plan: &Plan, component: usize, plane: &mut [f64], level: u32, down: bool, apply: fn(&mut [f64])) {
    let ((width, height), factors) =
        (plan.format.component_size(component), plan.format.component_subsampling(component));
    let (lines, length, tile) = match down {
        true => (width, height, plan.style.tile.height.div_ceil(factors.y) as usize),
        false => (height, width, plan.style.tile.width.div_ceil(factors.x) as usize),
    };
    for (line, start) in
        (0..lines).step_by(1 << level).flat_map(|line| (0..length).step_by(tile).map(move |at| (line, at)))
    {
        let along = (start..length.min(start + tile)).step_by(1 << level);
        let places: Vec<_> =
            along.map(|at| if down { at * width + line } else { line * width + at }).collect();
        let mut values: Vec<_> = places.iter().map(|&place| plane[place]).collect();
        if values.len() > 1 {
            apply(&mut values);
        }
        places.into_iter().zip(values).for_each(|(place, value)| plane[place] = value);
    }
}

fn mix(plan: &Plan, planes: &mut [Vec<f64>], apply: impl Fn(f64, f64, f64) -> [f64; 3]) {
    if let (true, [a, b, c, ..]) = (plan.style.decorrelates, planes) {
        a.iter_mut().zip(b).zip(c).for_each(|((a, b), c)| [*a, *b, *c] = apply(*a, *b, *c));
    }
}

/// For each coefficient: its block, its place in the worker's buffer, and its component and place when
/// the bands are interleaved.
fn coefficients(plan: &Plan) -> impl Iterator<Item = (usize, usize, usize, usize)> {
    plan.geometry.blocks.iter().enumerate().flat_map(move |(index, block)| {
        let band = plan.geometry.bands[usize::from(block.band)];
        places(block).map(move |place| {
            let (at, high) = (place as u32 - band.offset, band.orientation.is_high().map(u32::from));
            let [x, y] = [(at % band.stride, high[0]), (at / band.stride, high[1])]
                .map(|(at, high)| ((2 * at + high) << band.level >> 1) as usize);
            (index, place, band.component, y * plan.format.component_size(band.component).0 + x)
        })
    })
}

fn random_plan(rng: &mut Rng, rate: Rate) -> Arc<Plan> {
    let (mut config, levels) = (Config::new(random_format(rng)), rng.u32(..4));
    let factors = config.format.subsampling;
    let tile = Size { width: factors.x << (levels.max(1) + rng.u32(..3)), height: factors.y << (levels + 2) };
    if rng.u8(..8) == 0 {
        // More rows than one task takes.
        (config.format.width, config.format.height) = (rng.u32(1..9), rng.u32(129..150));
    }
    (config.settings.rate, config.settings.levels) = (rate, Some(levels));
    config.settings.tile = Some(tile).filter(|_| rng.bool());
    Arc::new(Plan::new(&config).unwrap())
}

#[test]
fn coefficients_are_those_of_the_standards_transforms() {
    let rng = &mut Rng::with_seed(4);
    for rate in [Rate::Lossless, Rate::Quality(50)].repeat(25) {
        let (plan, is_lossless) = (random_plan(rng, rate), rate == Rate::Lossless);
        let picture = random_picture(rng, &plan.format);
        let mut planes =
            Vec::from_iter(picture.iter().map(|plane| plane.iter().map(|&it| it.into()).collect()));
        mix(&plan, &mut planes, |r, g, b| {
            let luma = 0.299 * r + 0.587 * g + 0.114 * b;
            match is_lossless {
                true => [((r + 2.0 * g + b) / 4.0).floor(), b - g, r - g],
                false => [luma, (b - luma) / 1.772, (r - luma) / 1.402],
            }
        });
        for (component, plane) in planes.iter_mut().enumerate() {
            for (level, down) in (0..plan.style.levels).flat_map(|level| [(level, true), (level, false)]) {
                filter(
                    &plan,
                    component,
                    plane,
                    level,
                    down,
                    if is_lossless { forward_53 } else { forward_97 },
                );
            }
        }
        assert_eq!(coefficients(&plan).count(), plan.format.samples());
        for mut worker in workers(&plan) {
            worker.load(&[frame_of(&plan.format, &picture)], &mut StageTimer::default()).unwrap();
            for (block, place, component, at) in coefficients(&plan) {
                let (word, band) = (worker.coefficients[0][place], plan.geometry.blocks[block].band);
                let (value, tolerance) = match is_lossless {
                    true => (f64::from(word as i32), 0.0),
                    false => (f64::from(f32::from_bits(word)), 4e-6 * plan.format.peak()),
                };
                let error = value * plan.geometry.bands[usize::from(band)].scale - planes[component][at];
                assert!(
                    error.abs() <= tolerance,
                    "{error}: {:?}, {}, {:?}",
                    worker.level,
                    plan.format,
                    plan.style
                );
            }
        }
    }
}

#[test]
fn the_measured_error_is_that_of_a_plain_decoder() {
    let rng = &mut Rng::with_seed(5);
    for _ in 0..30 {
        let plan = random_plan(rng, Rate::Psnr(40.0));
        let (picture, half) = (random_picture(rng, &plan.format), f64::from(1 << (plan.format.depth - 1)));
        let quantiser = Quantiser::irreversible(&plan, half / f64::from(4 << rng.u32(..6)));
        let job = FrameCoding { frame: 0, quantiser, block_tasks: Vec::new() };
        let dropped_planes = &Vec::from_iter(plan.geometry.blocks.iter().map(|_| rng.u8(..4)));
        for mut worker in workers(&plan) {
            worker.load(&[frame_of(&plan.format, &picture)], &mut StageTimer::default()).unwrap();
            let mut planes = Vec::from_iter(picture.iter().map(|plane| vec![0.0; plane.len()]));
            for (block, place, component, at) in coefficients(&plan) {
                let band = usize::from(plan.geometry.blocks[block].band);
                let (value, multiplier) =
                    (f32::from_bits(worker.coefficients[0][place]), job.quantiser.multipliers[band]);
                let step = f64::from(256 << dropped_planes[block]);
                let index = (f64::from(value * multiplier) / step).trunc();
                let middle = if index == 0.0 { 0.0 } else { index + 0.5 * index.signum() };
                planes[component][at] =
                    middle * step / f64::from(multiplier) * plan.geometry.bands[band].scale;
            }
            for (component, plane) in planes.iter_mut().enumerate() {
                for (level, down) in
                    (0..plan.style.levels).rev().flat_map(|level| [(level, false), (level, true)])
                {
                    filter(&plan, component, plane, level, down, inverse_97);
                }
            }
            mix(&plan, &mut planes, |y, cb, cr| {
                [y + 1.402 * cr, y - 0.344_136 * cb - 0.714_136 * cr, y + 1.772 * cb]
            });
            // Single precision may round the other way where a sample is very near a half.
            let (mut least, mut most) = (0.0, 0.0);
            for (value, &source) in planes.concat().into_iter().zip(picture.iter().flatten()) {
                let error = |nudge: f64| {
                    ((value + nudge * half).round().clamp(-half, half - 1.0) - f64::from(source)).powi(2)
                };
                (least, most) = (least + error(-4e-6).min(error(4e-6)), most + error(-4e-6).max(error(4e-6)));
            }
            let measured =
                worker.measure(&[ErrorMeasurement { job: &job, dropped_planes }]).unwrap()[0] as f64;
            assert!(
                (least..=most).contains(&measured),
                "{measured}, not {least} to {most}: {:?}, {}",
                worker.level,
                plan.format
            );
        }
    }
}
