//! The difference between two pictures.

use serde::Serialize;

use super::{Error, Result};
use crate::{
    decode::openjpeg::{Component, Decoded},
    picture::Format,
};

/// How far one component is from its source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ComponentError {
    /// The number of samples compared.
    pub samples: u64,
    /// Summed over those samples.
    pub squared_error: f64,
    /// The largest absolute difference.
    pub largest: u16,
}

/// One sample that differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Mismatch {
    /// The component's index.
    pub component: usize,
    /// The column within the component.
    pub x: usize,
    /// The row within the component.
    pub y: usize,
    /// The source's sample.
    pub expected: i32,
    /// The decoded sample.
    pub actual: i32,
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { component, x, y, expected, actual } = self;
        write!(f, "component {component} at ({x}, {y}) is {actual}, not {expected}")
    }
}

/// How far one or more pictures are from their source.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    /// The largest sample value.
    pub peak: f64,
    /// One entry for each component.
    pub components: Vec<ComponentError>,
    /// The first sample that differs.
    pub first_mismatch: Option<Mismatch>,
}

impl Comparison {
    /// Whether every sample is equal.
    pub fn is_exact(&self) -> bool {
        self.first_mismatch.is_none()
    }

    /// Summed over all samples.
    pub fn squared_error(&self) -> f64 {
        self.components.iter().map(|component| component.squared_error).sum()
    }

    /// In dB, over all samples; infinite when exact.
    pub fn psnr(&self) -> f64 {
        self.decibels(self.components.iter().map(|component| component.samples).sum(), self.squared_error())
    }

    /// In dB; infinite when exact.
    pub fn component_psnr(&self, component: usize) -> f64 {
        let ComponentError { samples, squared_error, .. } = self.components[component];
        self.decibels(samples, squared_error)
    }

    /// The largest absolute difference in any component.
    pub fn largest(&self) -> u16 {
        self.components.iter().map(|component| component.largest).max().unwrap_or(0)
    }

    /// Adds a later picture of the same format.
    pub fn add(&mut self, later: &Self) {
        for (sum, next) in self.components.iter_mut().zip(&later.components) {
            sum.samples += next.samples;
            sum.squared_error += next.squared_error;
            sum.largest = sum.largest.max(next.largest);
        }
        self.first_mismatch = self.first_mismatch.or(later.first_mismatch);
    }

    fn decibels(&self, samples: u64, squared_error: f64) -> f64 {
        10.0 * (self.peak.powi(2) * samples as f64 / squared_error).log10()
    }
}

impl Decoded {
    /// Compares this picture with its source; an error if it is not of `format` at all.
    pub fn compare(&self, format: &Format, source: &[Vec<u16>]) -> Result<Comparison> {
        let wanted = (0..format.components()).map(|index| {
            let (width, height) = format.component_size(index);
            let subsampling = format.component_subsampling(index);
            Component { width, height, depth: format.depth, signed: format.signed, subsampling }
        });
        if !wanted.eq(self.components.iter().copied()) {
            let describe = |c: &Component| {
                format!("{}x{} {}-bit{}", c.width, c.height, c.depth, if c.signed { " signed" } else { "" })
            };
            let found = self.components.iter().map(describe).collect::<Vec<_>>().join(", ");
            return Err(Error::Components { found, format: *format });
        }
        compare(format, source, &self.samples)
    }
}

/// The bit whose flipping puts two's complement samples in the order of unsigned ones; 0 if unsigned.
pub(super) fn sign_bit(format: &Format) -> u16 {
    u16::from(format.signed) << (format.depth - 1)
}

/// Compares two pictures of `format`, each given as its components' samples in raster order.
pub fn compare(format: &Format, expected: &[Vec<u16>], actual: &[Vec<u16>]) -> Result<Comparison> {
    let sizes: Vec<_> = (0..format.components()).map(|index| format.component_size(index)).collect();
    for picture in [expected, actual] {
        if !picture.iter().map(Vec::len).eq(sizes.iter().map(|(width, height)| width * height)) {
            let found = format!("{:?} samples", Vec::from_iter(picture.iter().map(Vec::len)));
            return Err(Error::Components { found, format: *format });
        }
    }
    let sign = sign_bit(format);
    let value = |sample: u16| i32::from(sample ^ sign) - i32::from(sign);
    let mut result = Comparison { peak: format.peak(), components: Vec::new(), first_mismatch: None };
    for (component, (expected, actual)) in expected.iter().zip(actual).enumerate() {
        let mut error = ComponentError { samples: expected.len() as u64, ..ComponentError::default() };
        if expected != actual {
            let differences = || expected.iter().zip(actual).map(|(&a, &b)| (a ^ sign).abs_diff(b ^ sign));
            error.squared_error = differences().map(|gap| u64::from(gap).pow(2)).sum::<u64>() as f64;
            error.largest = differences().max().unwrap_or(0);
            let width = sizes[component].0;
            let first = differences().position(|gap| gap != 0).map(|at| Mismatch {
                component,
                x: at % width,
                y: at / width,
                expected: value(expected[at]),
                actual: value(actual[at]),
            });
            result.first_mismatch = result.first_mismatch.or(first);
        }
        result.components.push(error);
    }
    Ok(result)
}
