//! The matrix that turns 4:4:4 YCbCr into full-range RGB.

use super::{Config, Rate};
use crate::{
    error::{Error, Result, ensure},
    picture::{ColourModel, Subsampling},
};

/// For red, green and blue: the factors of Y, Cb and Cr, and a constant that includes the half
/// that rounds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RgbMatrix(pub [[f32; 4]; 3]);

impl RgbMatrix {
    pub fn new(config: &Config) -> Result<Self> {
        let Config { format, colour, .. } = config;
        ensure!(
            format.model == ColourModel::YCbCr && format.subsampling == Subsampling::NONE,
            "only 4:4:4 YCbCr can be converted to RGB, and the frames are {format}"
        );
        ensure!(
            config.settings.rate != Rate::Lossless,
            "converting to RGB changes samples, so it needs a lossy rate"
        );
        let (red, blue) = colour.luma_weights().ok_or_else(|| {
            Error::Invalid(format!("H.273 matrix {} cannot be converted to RGB", colour.matrix))
        })?;
        let code = f64::from(1 << (format.depth - 8));
        let (black, luma, chroma) = match colour.full_range {
            true => (0.0, 1.0, 1.0),
            false => (16.0 * code, format.peak() / (219.0 * code), format.peak() / (224.0 * code)),
        };
        let (from_cr, from_cb, green) = (2.0 * (1.0 - red), 2.0 * (1.0 - blue), 1.0 - red - blue);
        let rows = [(0.0, from_cr), (-from_cb * blue / green, -from_cr * red / green), (from_cb, 0.0)];
        Ok(Self(rows.map(|(cb, cr)| {
            let constant = 0.5 - luma * black - chroma * (cb + cr) * 128.0 * code;
            [luma, chroma * cb, chroma * cr, constant].map(|factor| factor as f32)
        })))
    }
}
