//! What an encode does to a frame before the transform, worked out again in double precision.

use super::{Error, Result, compare::sign_bit, fit};
use crate::{
    ColourModel, Config, Denoise, Format,
    convert::{Gamut, fit::Placement},
};

/// The samples that a lossless codestream would hold, given those of a frame in `config.format`.
pub fn coded_samples(config: &Config, mut samples: Vec<Vec<u16>>) -> Result<Vec<Vec<u16>>> {
    let (format, coded) = (&config.format, config.coded_format());
    if config.settings.denoise == Some(Denoise::Median) {
        for (component, samples) in samples.iter_mut().enumerate() {
            *samples = median(&Grid::new(format, component, samples), sign_bit(format));
        }
    }
    if let Some(placement) = config.placement() {
        return fitted_samples(config, &placement, samples);
    }
    if coded == *format {
        return Ok(samples);
    }
    let signal = Signal::new(config)?;
    let grids: Vec<_> =
        samples.iter().enumerate().map(|(index, plane)| Grid::new(format, index, plane)).collect();
    let places = (0..format.height).flat_map(|y| (0..format.width).map(move |x| (x, y)));
    let mut converted = convert(config, places.map(|(x, y)| Some(signal.pixel(&grids, x, y))))?;
    converted.extend(samples.pop().filter(|_| coded.alpha));
    Ok(converted)
}

fn fitted_samples(
    config: &Config,
    placement: &Placement,
    mut samples: Vec<Vec<u16>>,
) -> Result<Vec<Vec<u16>>> {
    let flip_signs = |samples: &mut [Vec<u16>]| {
        samples.iter_mut().flatten().for_each(|sample| *sample ^= sign_bit(&config.format));
    };
    flip_signs(&mut samples);
    let scaled: Vec<_> = samples
        .iter()
        .enumerate()
        .map(|(index, plane)| fit::scale(config, placement, index, plane))
        .collect();
    let pixel = |at: usize| {
        let component = |index: usize| scaled.get(index).and_then(|values| values[at]).unwrap_or(0.0);
        scaled[0][at].map(|_| std::array::from_fn(component))
    };
    let mut planes = match config.converted_format() == config.format {
        true => Vec::new(),
        false => convert(config, (0..scaled[0].len()).map(pixel))?,
    };
    let unconverted = planes.len()..config.coded_format().components();
    planes.extend(unconverted.map(|index| fit::round(config, index, &scaled[index])));
    flip_signs(&mut planes);
    Ok(planes)
}

/// The three colour components in the coded model. A pixel is its full-size components, or `None` for padding.
fn convert(config: &Config, pixels: impl Iterator<Item = Option<[f64; 4]>>) -> Result<Vec<Vec<u16>>> {
    let (format, coded) = (&config.format, config.coded_format());
    let (gamut, signal) = (config.gamut()?, Signal::new(config)?);
    let mut converted = vec![Vec::new(); 3];
    for pixel in pixels {
        let mut values = pixel.map_or([0.0; 3], |pixel| signal.of(pixel));
        if let Some(pixel) = pixel.filter(|_| format.alpha && !coded.alpha && !config.premultiplied_alpha) {
            let alpha = (pixel[format.components() - 1] / format.peak()).clamp(0.0, 1.0);
            values = values.map(|value| value * alpha);
        }
        let values = values.map(|value| value.clamp(0.0, 1.0));
        let codes = match gamut {
            Some(gamut) => {
                let light = values.map(|value| gamut.linear(value));
                let mixed = |row: [f64; 3]| row.iter().zip(light).map(|(factor, light)| factor * light).sum();
                gamut.matrix.map(|row| Gamut::code(f64::clamp(mixed(row), 0.0, 1.0)))
            }
            None if format.depth > coded.depth && format.model != ColourModel::YCbCr => values.map(|value| {
                f64::from((value * format.peak()).round() as u16 >> (format.depth - coded.depth))
            }),
            None => values.map(|value| value * coded.peak()),
        };
        converted.iter_mut().zip(codes).for_each(|(plane, code)| plane.push(code.round() as u16));
    }
    Ok(converted)
}

/// One component, whose edges repeat without end.
struct Grid<'a> {
    samples: &'a [u16],
    width: i64,
    height: i64,
}

impl<'a> Grid<'a> {
    fn new(format: &Format, component: usize, samples: &'a [u16]) -> Self {
        let (width, height) = format.component_size(component);
        Self { samples, width: width as i64, height: height as i64 }
    }

    fn at(&self, x: i64, y: i64) -> u16 {
        self.samples[(y.clamp(0, self.height - 1) * self.width + x.clamp(0, self.width - 1)) as usize]
    }

    fn between(&self, x: f64, y: f64) -> f64 {
        let (left, top) = (x.floor(), y.floor());
        let at = |across: i64, down: i64| f64::from(self.at(left as i64 + across, top as i64 + down));
        let row = |down| at(0, down) + (x - left) * (at(1, down) - at(0, down));
        row(0) + (y - top) * (row(1) - row(0))
    }
}

fn median(grid: &Grid, sign_bit: u16) -> Vec<u16> {
    let median = |x: i64, y: i64| {
        let mut nine: [u16; 9] =
            std::array::from_fn(|at| grid.at(x + at as i64 % 3 - 1, y + at as i64 / 3 - 1));
        nine.sort_unstable_by_key(|sample| sample ^ sign_bit);
        nine[4]
    };
    (0..grid.height).flat_map(|y| (0..grid.width).map(move |x| median(x, y))).collect()
}

/// How samples stand for R'G'B' from 0 to 1 (ITU-T H.273, 8.3).
struct Signal {
    format: Format,
    black: f64,
    luma_range: f64,
    chroma_range: f64,
    /// Of red and blue in luma, for YCbCr.
    weights: Option<(f64, f64)>,
    /// In pixels.
    chroma_origin: [f64; 2],
}

impl Signal {
    fn new(config: &Config) -> Result<Self> {
        let (format, colour) = (config.format, config.source_colour());
        let (peak, unit) = (format.peak(), f64::from(1 << (format.depth - 8)));
        let (black, luma_range, chroma_range) =
            if colour.full_range { (0.0, peak, peak) } else { (16.0 * unit, 219.0 * unit, 224.0 * unit) };
        let no_form = || Error::NoRgbForm { format, matrix: colour.matrix };
        let weights = (format.model == ColourModel::YCbCr).then(|| colour.luma_weights().ok_or_else(no_form));
        let chroma_origin = config.chroma_offset().map(|halves| f64::from(halves) / 2.0);
        Ok(Self { format, black, luma_range, chroma_range, weights: weights.transpose()?, chroma_origin })
    }

    /// Each component at one pixel.
    fn pixel(&self, grids: &[Grid], x: u32, y: u32) -> [f64; 4] {
        let across = (f64::from(x) - self.chroma_origin[0]) / f64::from(self.format.subsampling.x);
        let down = (f64::from(y) - self.chroma_origin[1]) / f64::from(self.format.subsampling.y);
        std::array::from_fn(|index| match (grids.get(index), index) {
            (Some(grid), 1 | 2) if self.weights.is_some() => grid.between(across, down),
            (grid, _) => grid.map_or(0.0, |grid| grid.at(x.into(), y.into()).into()),
        })
    }

    fn of(&self, pixel: [f64; 4]) -> [f64; 3] {
        let level = |index: usize| (pixel[index] - self.black) / self.luma_range;
        let Some((kr, kb)) = self.weights else {
            return if self.format.model == ColourModel::Grey { [level(0); 3] } else { [0, 1, 2].map(level) };
        };
        let neutral = f64::from(1 << (self.format.depth - 1));
        let [cb, cr] = [1, 2].map(|index| (pixel[index] - neutral) / self.chroma_range);
        let luma = level(0);
        let (red, blue) = (luma + 2.0 * (1.0 - kr) * cr, luma + 2.0 * (1.0 - kb) * cb);
        [red, (luma - kr * red - kb * blue) / (1.0 - kr - kb), blue]
    }
}
