//! Which conversion the settings ask for, and how it reads the frames' colour tags.

use super::settings::{Config, Rate};
use crate::{
    convert::{Conversion, Gamut},
    error::{Invalid, Result, ensure},
    picture::{Colour, ColourModel, Format, Subsampling},
    profile::Profile,
};

/// Untagged YCbCr of this size is taken for BT.601, and any larger for BT.709, as players do.
pub(super) fn is_standard_definition(format: &Format) -> bool {
    format.width < 1280 && format.height <= 576
}

impl Config {
    /// `None` if frames are coded as they come.
    pub(crate) fn conversion(&self) -> Result<Option<Conversion>> {
        let (format, coded, gamut) = (&self.format, self.converted_format(), self.gamut()?);
        if self.converts_to_rgb() {
            let is_full = format.model == ColourModel::YCbCr && format.subsampling == Subsampling::NONE;
            ensure(is_full, Invalid::NotConvertible { format: format.to_string() })?;
            // IMF has no other place for most such pictures, and its masters are coded reversibly.
            let is_allowed = self.settings.rate != Rate::Lossless || self.settings.profile.is_some();
            ensure(is_allowed, Invalid::LosslessConversion)?;
        } else if coded == *format {
            return Ok(None);
        }
        let colour = (self.source_colour(), self.premultiplied_alpha);
        Conversion::new(format, colour, self.chroma_offset(), gamut, &coded).map(Some)
    }

    /// The light that the frames stand for, if they are to be turned into X'Y'Z'.
    pub(crate) fn gamut(&self) -> Result<Option<Gamut>> {
        let is_cinema = self.settings.profile == Some(Profile::Dci);
        if is_cinema { Gamut::of(self.format.model, self.colour) } else { Ok(None) }
    }

    /// [`Config::colour`] as a conversion reads it.
    pub(crate) fn source_colour(&self) -> Colour {
        let (mut colour, model) = (self.colour, self.format.model);
        // RGB has a narrow range only if it says so, along with the matrix 0 that marks it as RGB.
        colour.full_range |= model == ColourModel::Xyz || model == ColourModel::Rgb && colour.matrix != 0;
        if self.settings.profile == Some(Profile::Dci)
            && colour.matrix == Colour::UNSPECIFIED
            && !is_standard_definition(&self.format)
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
