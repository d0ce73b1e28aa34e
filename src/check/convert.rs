//! The conversion that a lossy encode makes, worked out again in double precision.

use super::{Error, Result};
use crate::{Colour, Format};

/// Turns 4:4:4 YCbCr into full-range RGB of the same depth (ITU-T H.273, 8.3). Alpha stays.
pub(super) fn ycbcr_to_rgb(format: &Format, colour: &Colour, samples: &mut [Vec<u16>]) -> Result<()> {
    let (Some((kr, kb)), [first, second, third, ..]) = (colour.luma_weights(), samples) else {
        return Err(Error::Unlike(format!("{format} with matrix {} has no RGB form", colour.matrix)));
    };
    let (peak, unit) = (format.peak(), f64::from(1 << (format.depth - 8)));
    let (black, luma_range, chroma_range) =
        if colour.full_range { (0.0, peak, peak) } else { (16.0 * unit, 219.0 * unit, 224.0 * unit) };
    for ((first, second), third) in first.iter_mut().zip(second).zip(third) {
        let y = (f64::from(*first) - black) / luma_range;
        let [cb, cr] = [*second, *third].map(|chroma| (f64::from(chroma) - 128.0 * unit) / chroma_range);
        let (red, blue) = (y + 2.0 * (1.0 - kr) * cr, y + 2.0 * (1.0 - kb) * cb);
        let green = (y - kr * red - kb * blue) / (1.0 - kr - kb);
        [*first, *second, *third] =
            [red, green, blue].map(|light| (light.clamp(0.0, 1.0) * peak).round() as u16);
    }
    Ok(())
}
