//! Telling a coarse copy of a picture from another picture.

use crate::{Format, check::Comparison};

/// From this PSNR up, two pictures count as alike, whatever they show.
const ALIKE: f64 = 30.0;
/// Coarse quantisation can leave a little more error than coding nothing would.
const MARGIN: f64 = 1.25;

/// A frame with fewer bytes than these, or than one for so many samples, may have its flat areas
/// coded in patches, which add detail that the source lacks.
const STARVED_BYTES: usize = 1024;
const STARVED_SAMPLES_PER_BYTE: usize = 800;

/// Whether `decoded`, from a codestream of `bytes`, could be a lossy copy of `source`.
///
/// However few its bytes, a true copy is no worse than a flat grey frame. Unless it is starved, its
/// detail also cancels some of the source's, where that of another picture adds to it.
pub(super) fn resembles(
    format: &Format,
    source: &[Vec<u16>],
    decoded: &[Vec<u16>],
    bytes: usize,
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
    let starved = bytes < STARVED_BYTES.max(format.samples() / STARVED_SAMPLES_PER_BYTE);
    error.squared_error() <= MARGIN * from_grey
        && (starved || error_detail <= MARGIN * source_detail || format.psnr(error_detail) >= ALIKE)
}
