//! How the source's frames become those that the file should hold.

use super::fault::Caveat;
use crate::{
    check::{Result, coded_samples},
    codestream::{Codestream, ImageSize},
    container::{playable, read::VideoEntry},
    convert::{Denoise, fit::Fit},
    encode::plan::Config,
    picture::{ColourModel, Format, Frame, Size, Subsampling},
    profile::Profile,
    source::{Delivery, ProbedInput, Source},
};

/// What the encode must have done to the source.
pub(super) struct Expected(Config);

impl Expected {
    /// Infers that from the file's sample entry and its first codestream, and starts to read the input.
    pub fn new(
        input: ProbedInput,
        (denoise, fit): (Option<Denoise>, Option<Fit>),
        entry: &VideoEntry,
        first: Option<&Codestream>,
    ) -> Result<(Source, Self)> {
        const SRGB: u32 = 16;
        let wider = playable(input.description().video.format);
        let format = first.filter(|first| has_format(&first.size, &wider)).map(|_| wider);
        let source = Source::new(input, &Delivery { format, ..Delivery::default() })?;
        let mut config = source.config();
        // A bare codestream names no colour space, but only RGB goes through the colour transform.
        let transformed = first.is_some_and(|first| first.coding.colour_transform);
        config.convert_to_rgb = config.format.model == ColourModel::YCbCr
            && config.format.subsampling == Subsampling::NONE
            && entry.colour_space.map_or(transformed, |space| space == SRGB);
        let is_cinema = first.is_some_and(|first| matches!(first.size.rsiz, 3 | 4));
        config.settings.profile =
            (is_cinema && config.format.model != ColourModel::Xyz).then_some(Profile::Dci);
        // Cinema's frames are never a copy, so another size is no fault in itself: nearly all are fitted.
        let size = first.map(|first| Size { width: first.size.width(), height: first.size.height() });
        let evident = size.filter(|&size| is_cinema && size != config.format.size()).map(Fit::Size);
        (config.settings.denoise, config.settings.fit) = (denoise, fit.or(evident));
        Ok((source, Self(config)))
    }

    pub fn config(&self) -> &Config {
        &self.0
    }

    /// The format of the pictures compared.
    pub fn format(&self) -> Format {
        self.0.coded_format()
    }

    pub fn samples(&self, frame: &Frame) -> Result<Vec<Vec<u16>>> {
        coded_samples(&self.0, frame.to_samples(&self.0.format, &self.0.layout)?)
    }

    pub fn conversion(&self) -> Option<Caveat> {
        (self.format() != self.0.format || self.0.placement().is_some())
            .then(|| Caveat::Converted(self.format()))
    }

    /// One code if the picture is scaled, since the encoder's single precision may round the other way.
    pub fn tolerance(&self) -> u16 {
        let components = self.0.resize().into_iter().flatten().flat_map(|resize| resize.components);
        components.flat_map(|it| [it.across, it.down]).any(|taps| taps.count() > 1).into()
    }

    /// How far rounding alone may move a decoded sample from the expected one, in codes.
    pub fn rounding(&self) -> f64 {
        // The decoder rounds by half a code, and OpenJPEG's wavelet gains have about 14 bits. The encoder
        // scales and converts colours in single precision, which may round the other way.
        0.65 + self.format().peak() / 8192.0 + f64::from(u8::from(self.conversion().is_some()))
    }
}

fn has_format(size: &ImageSize, format: &Format) -> bool {
    let wanted = (0..format.components()).map(|index| (format.depth, format.component_subsampling(index)));
    size.components.iter().map(|component| (component.depth, component.subsampling)).eq(wanted)
}
