//! What is done to frames before they are coded: a median filter, a fit, and a change of colour model to
//! full-range RGB or to cinema's X'Y'Z'. This file describes it for both back ends.

pub(crate) mod constants;
pub(crate) mod cpu;
pub(crate) mod fit;
pub(crate) mod gpu;
mod light;

use serde::{Deserialize, Serialize};

pub(crate) use self::{
    constants::GROUP,
    light::{Curve, Gamut},
};
use crate::{
    error::{Invalid, Result, ensure},
    picture::{Colour, ColourModel, Format},
};

/// A filter for every component of a frame, before anything else is done to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Denoise {
    /// The median of 3x3 samples, with the edges repeated. It removes dust and hot pixels.
    Median,
}

/// The numbers of one change of colour model, in the precision that both back ends work in.
#[derive(Clone, Debug)]
pub(crate) struct Conversion {
    /// For each output, the factors of the three inputs and a constant. With `light` the outputs are
    /// R'G'B' from 0 to 1, and otherwise they are samples.
    pub matrix: [[f32; 4]; 3],
    /// The weight of each of four chroma samples in each pixel of a [`GROUP`]. If chroma is subsampled
    /// across, the first lies before the group. Sums with these weights are exact.
    pub taps: [[f32; GROUP]; 4],
    /// In half rows, from the first row of luma down to the first of chroma.
    pub chroma_top: u32,
    /// What turns alpha into the share of a pixel that covers black, where the codestream has none.
    /// Colours that have been multiplied by alpha lie over black already.
    pub opacity: Option<f32>,
    pub light: Option<Light>,
}

/// The way from R'G'B' through linear light to X'Y'Z'.
#[derive(Clone, Debug)]
pub(crate) struct Light {
    pub to_light: Curve,
    /// From RGB to XYZ.
    pub matrix: [[f32; 3]; 3],
    pub to_codes: Curve,
}

impl Conversion {
    /// From frames in `format` to `coded`. `chroma_offset` is from the first luma sample to the first
    /// chroma sample, in half pixels across and down. With a `gamut`, the result is X'Y'Z'.
    pub fn new(
        format: &Format,
        (colour, is_premultiplied): (Colour, bool),
        chroma_offset: [u32; 2],
        gamut: Option<Gamut>,
        coded: &Format,
    ) -> Result<Self> {
        ensure(!format.signed, Invalid::SignedConversion)?;
        let (scale, bias) = match gamut {
            Some(_) => (1.0, 0.0),
            // Deeper X'Y'Z' has its 12 bits at the top of the word, so the rest is cut off and not rounded.
            None if format.depth > coded.depth && format.model != ColourModel::YCbCr => {
                let unit = f64::from(1 << (format.depth - coded.depth));
                (format.peak() / unit, 0.5 / unit - 0.5)
            }
            None => (coded.peak(), 0.0),
        };
        let [left, chroma_top] = chroma_offset;
        Ok(Self {
            matrix: to_signal(format, colour)?
                .map(|[a, b, c, d]| [a * scale, b * scale, c * scale, d * scale + bias].map(|x| x as f32)),
            taps: taps(format.subsampling.x, left),
            chroma_top,
            opacity: (format.alpha && !coded.alpha && !is_premultiplied)
                .then(|| format.peak().recip() as f32),
            light: gamut.map(|gamut| Light {
                to_light: Curve::new(|signal| gamut.linear(signal)),
                to_codes: Curve::new(Gamut::code),
                matrix: gamut.matrix.map(|row| row.map(|factor| factor as f32)),
            }),
        })
    }
}

/// Linear interpolation between chroma samples that start `offset` half pixels to the right.
fn taps(factor: u32, offset: u32) -> [[f32; GROUP]; 4] {
    let first = if factor > 1 { -1.0 } else { 0.0 };
    let place = |pixel: usize| (pixel as f32 - offset as f32 / 2.0) / factor as f32 - first;
    std::array::from_fn(|tap| std::array::from_fn(|pixel| (1.0 - (place(pixel) - tap as f32).abs()).max(0.0)))
}

/// From samples to R'G'B' between 0 and 1 (ITU-T H.273, 8.3).
fn to_signal(format: &Format, colour: Colour) -> Result<[[f64; 4]; 3]> {
    let code = f64::from(1 << (format.depth - 8));
    let (black, luma, chroma) = match colour.full_range {
        true => (0.0, format.peak().recip(), format.peak().recip()),
        false => (16.0 * code, (219.0 * code).recip(), (224.0 * code).recip()),
    };
    if format.model != ColourModel::YCbCr {
        let black = -luma * black;
        return Ok([[luma, 0.0, 0.0, black], [0.0, luma, 0.0, black], [0.0, 0.0, luma, black]]);
    }
    let (red, blue) = colour.luma_weights().ok_or(Invalid::Matrix(colour.matrix))?;
    let (from_cr, from_cb, green) = (2.0 * (1.0 - red), 2.0 * (1.0 - blue), 1.0 - red - blue);
    let rows = [(0.0, from_cr), (-from_cb * blue / green, -from_cr * red / green), (from_cb, 0.0)];
    Ok(rows
        .map(|(cb, cr)| [luma, chroma * cb, chroma * cr, -luma * black - chroma * (cb + cr) * 128.0 * code]))
}
