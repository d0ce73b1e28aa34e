//! The change of colour model before the transform: to full-range RGB, or to cinema's X'Y'Z'.

use super::{
    Config, Profile, Rate,
    light::{self, Curve, Gamut},
};
use crate::{
    error::{Error, Result, ensure},
    picture::{Colour, ColourModel, Format, Subsampling},
};

/// Chroma is brought to full size for this many neighbouring pixels at a time.
pub(crate) const GROUP: usize = 4;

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
    pub opacity: Option<f32>,
    pub light: Option<Light>,
}

#[derive(Clone, Debug)]
pub(crate) struct Light {
    pub to_light: Curve,
    /// From RGB to XYZ.
    pub matrix: [[f32; 3]; 3],
    pub to_codes: Curve,
}

impl Conversion {
    /// `coded` is the format of the codestream.
    pub fn new(config: &Config, coded: &Format) -> Result<Option<Self>> {
        let format = &config.format;
        let gamut = if config.settings.profile == Some(Profile::Dci) { Gamut::of(config)? } else { None };
        if config.converts_to_rgb() {
            ensure!(
                format.model == ColourModel::YCbCr && format.subsampling == Subsampling::NONE,
                "only 4:4:4 YCbCr can be converted to RGB, and the frames are {format}"
            );
            ensure!(
                config.settings.rate != Rate::Lossless,
                "converting to RGB changes samples, so it needs a lossy rate"
            );
        } else if coded == format {
            return Ok(None);
        }
        let (scale, bias) = match gamut {
            Some(_) => (1.0, 0.0),
            // Deeper X'Y'Z' has its 12 bits at the top of the word, so the rest is cut off and not rounded.
            None if format.depth > coded.depth && format.model != ColourModel::YCbCr => {
                let unit = f64::from(1 << (format.depth - coded.depth));
                (format.peak() / unit, 0.5 / unit - 0.5)
            }
            None => (coded.peak(), 0.0),
        };
        let [left, chroma_top] = config.chroma_offset();
        Ok(Some(Self {
            matrix: to_signal(config)?
                .map(|[a, b, c, d]| [a * scale, b * scale, c * scale, d * scale + bias].map(|x| x as f32)),
            taps: taps(format.subsampling.x, left),
            chroma_top,
            opacity: (format.alpha && !coded.alpha).then(|| format.peak().recip() as f32),
            light: gamut.map(|gamut| Light {
                to_light: Curve::new(|signal| gamut.linear(signal)),
                to_codes: Curve::new(Gamut::code),
                matrix: gamut.matrix.map(|row| row.map(|factor| factor as f32)),
            }),
        }))
    }
}

/// Linear interpolation between chroma samples that start `offset` half pixels to the right.
fn taps(factor: u32, offset: u32) -> [[f32; GROUP]; 4] {
    let first = if factor > 1 { -1.0 } else { 0.0 };
    let place = |pixel: usize| (pixel as f32 - offset as f32 / 2.0) / factor as f32 - first;
    std::array::from_fn(|tap| std::array::from_fn(|pixel| (1.0 - (place(pixel) - tap as f32).abs()).max(0.0)))
}

/// From samples to R'G'B' between 0 and 1 (ITU-T H.273, 8.3).
fn to_signal(config: &Config) -> Result<[[f64; 4]; 3]> {
    let (format, colour) = (&config.format, config.source_colour());
    let code = f64::from(1 << (format.depth - 8));
    let (black, luma, chroma) = match colour.full_range {
        true => (0.0, format.peak().recip(), format.peak().recip()),
        false => (16.0 * code, (219.0 * code).recip(), (224.0 * code).recip()),
    };
    if format.model != ColourModel::YCbCr {
        let black = -luma * black;
        return Ok([[luma, 0.0, 0.0, black], [0.0, luma, 0.0, black], [0.0, 0.0, luma, black]]);
    }
    let (red, blue) = colour.luma_weights().ok_or_else(|| {
        Error::Invalid(format!("H.273 matrix {} cannot be converted to RGB", colour.matrix))
    })?;
    let (from_cr, from_cb, green) = (2.0 * (1.0 - red), 2.0 * (1.0 - blue), 1.0 - red - blue);
    let rows = [(0.0, from_cr), (-from_cb * blue / green, -from_cr * red / green), (from_cb, 0.0)];
    Ok(rows
        .map(|(cb, cr)| [luma, chroma * cb, chroma * cr, -luma * black - chroma * (cb + cr) * 128.0 * code]))
}

impl Config {
    /// [`Config::colour`] as a conversion reads it.
    pub(crate) fn source_colour(&self) -> Colour {
        let (mut colour, model) = (self.colour, self.format.model);
        // RGB has a narrow range only if it says so, along with the matrix 0 that marks it as RGB.
        colour.full_range |= model == ColourModel::Xyz || model == ColourModel::Rgb && colour.matrix != 0;
        if self.settings.profile == Some(Profile::Dci)
            && colour.matrix == Colour::UNSPECIFIED
            && !light::is_standard_definition(&self.format)
        {
            colour.matrix = 1;
        }
        colour
    }

    /// From the first luma sample to the first chroma sample, in half pixels, across and down.
    pub(crate) fn chroma_offset(&self) -> [u32; 2] {
        let Subsampling { x, y } = self.format.subsampling;
        let [across, down] = self.chroma_siting.map_or([0, 1], |siting| [siting.x, siting.y].map(u32::from));
        [across.min(2) * x.saturating_sub(1), down.min(2) * y.saturating_sub(1)]
    }
}
