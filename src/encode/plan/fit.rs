//! What [`Settings::fit`](super::Settings::fit) does to the frames that a [`Config`] describes.

use super::{colour::is_standard_definition, settings::Config};
use crate::{
    convert::fit::{Fit, Placement, Resize, Span},
    error::{Invalid, Result},
    picture::{Colour, ColourModel, FieldOrder, Rational, StereoPacking, VideoTrack},
};

/// Halfway between the shapes of flat, 1.85, and of scope, 2.39.
const WIDEST_FLAT: f64 = 2.1;

impl Config {
    /// The cinema container nearest to the picture's shape: in 4K if 2K is too small for the frames.
    pub fn nearest_container(&self) -> Fit {
        match (self.shape() > WIDEST_FLAT, self.format.width > 2048 || self.format.height > 1080) {
            (false, false) => Fit::Flat,
            (true, false) => Fit::Scope,
            (false, true) => Fit::Flat4k,
            (true, true) => Fit::Scope4k,
        }
    }

    /// The width over the height of the picture as it is shown.
    pub(super) fn shape(&self) -> f64 {
        Placement::shape(self.format.size(), self.clean_aperture, self.pixel_aspect)
    }

    /// `None` if every pixel stays where it is, and none is added.
    pub(crate) fn placement(&self) -> Option<Placement> {
        let (frame, coded) = (self.format.size(), self.coded_format());
        self.settings.fit.filter(|_| coded.check().is_ok())?;
        let is_interlaced = self.field_order != FieldOrder::Progressive;
        let placement =
            Placement::new((frame, self.clean_aperture), self.pixel_aspect, is_interlaced, &coded);
        let whole = [frame.width, frame.height].map(|side| Span { from: 0..side, to: 0..side });
        (placement.spans != whole || coded.size() != frame).then_some(placement)
    }

    pub(crate) fn resize(&self) -> Result<Option<Resize>> {
        let coded = self.coded_format();
        coded.check()?;
        let Some(placement) = self.placement() else { return Ok(None) };
        if let Some(stereo) = self.stereo.filter(|stereo| stereo.packing != StereoPacking::Frames) {
            return Err(Invalid::FitOfStereo { packing: stereo.to_string() }.into());
        }
        let source = (&self.format, self.source_colour().full_range);
        Ok(Some(Resize::new(&placement, source, self.chroma_offset(), &coded)))
    }

    /// Makes the tags of these frames' track true of the fitted picture, but for its format.
    pub fn fit_tags(&self, video: &mut VideoTrack) {
        if self.settings.fit.is_none() {
            return;
        }
        (video.pixel_aspect, video.clean_aperture) = (Rational::new(1, 1), None);
        if self.placement().and_then(|placement| placement.field_shift()) == Some(1) {
            let was_top_first = video.field_order == FieldOrder::TopFirst;
            video.field_order = if was_top_first { FieldOrder::BottomFirst } else { FieldOrder::TopFirst };
        }
        // Players guess an untagged matrix from the size, and must go on guessing the same one.
        let (coded, was_standard) = (self.coded_format(), is_standard_definition(&self.format));
        if coded.model == ColourModel::YCbCr
            && video.colour.matrix == Colour::UNSPECIFIED
            && is_standard_definition(&coded) != was_standard
        {
            video.colour.matrix = if was_standard { 6 } else { 1 };
        }
    }
}
