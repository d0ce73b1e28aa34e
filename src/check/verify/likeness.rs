//! Telling a coarse copy of a picture from another picture.

use crate::{Format, check::Comparison};

/// From this PSNR up, two pictures count as alike, whatever they show.
const ALIKE: f64 = 30.0;
/// Coarse quantisation can leave a little more error than coding nothing would.
const MARGIN: f64 = 1.25;

/// Whether `decoded` could be a lossy copy of `source`.
///
/// However few its bytes, a true copy is no worse than a flat grey frame, and its detail takes away
/// from the source's. The detail of another picture adds to it.
pub(super) fn resembles(
    format: &Format,
    source: &[Vec<u16>],
    decoded: &[Vec<u16>],
    error: &Comparison,
) -> bool {
    if error.psnr() >= ALIKE {
        return true;
    }
    let middle = f64::from(format.depth - 1).exp2();
    let (mut from_grey, mut source_detail, mut error_detail) = (0.0, 0.0, 0.0);
    for ((source, decoded), error) in source.iter().zip(decoded).zip(&error.components) {
        let sum = |samples: &[u16]| samples.iter().map(|&sample| f64::from(sample) - middle).sum::<f64>();
        let squares: f64 = source.iter().map(|&sample| (f64::from(sample) - middle).powi(2)).sum();
        let count = source.len() as f64;
        from_grey += squares;
        source_detail += squares - sum(source).powi(2) / count;
        error_detail += error.squared_error - (sum(source) - sum(decoded)).powi(2) / count;
    }
    error.squared_error() <= MARGIN * from_grey
        && (error_detail <= MARGIN * source_detail || format.psnr(error_detail) >= ALIKE)
}
