//! How the source's frames become those that the file should hold.

use super::{fault::Caveat, options::Options};
use crate::{
    check::{Result, coded_samples},
    codestream::{Codestream, ImageSize},
    container::{playable, read::VideoEntry},
    convert::{
        Conversion,
        fit::{Fit, Resize},
        gpu::Recipe,
    },
    encode::plan::{Config, Rate},
    picture::{ColourModel, Format, Frame, Layout, PlaneSize, Size, Subsampling},
    profile::Profile,
    source::{Delivery, ProbedInput, Source},
};

/// What the encode must have done to the source.
#[derive(Clone)]
pub(super) struct Expected(Config);

/// The same for the kernels that prepare the encoder's frames.
pub(super) struct Preparation {
    config: Config,
    planes: Vec<PlaneSize>,
    resize: Option<Resize>,
    conversion: Option<Conversion>,
}

impl Preparation {
    pub fn recipe(&self) -> Recipe<'_> {
        Recipe {
            source: self.config.format,
            layout: &self.config.layout,
            planes: &self.planes,
            median: self.config.settings.denoise.is_some(),
            resize: self.resize.as_ref(),
            conversion: self.conversion.as_ref(),
            result: self.config.coded_format(),
        }
    }
}

impl Expected {
    /// Infers that from the file's sample entry and its first codestream, and starts to read the input.
    pub fn new(
        input: ProbedInput,
        delivery: Delivery,
        &Options { denoise, fit, .. }: &Options,
        entry: &VideoEntry,
        first: Option<&Codestream>,
    ) -> Result<(Source, Self)> {
        const SRGB: u32 = 16;
        let wider = playable(input.description().video.format);
        let format = first.filter(|first| has_format(&first.size, &wider)).map(|_| wider);
        let source = Source::new(input, &Delivery { format, ..delivery })?;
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

    /// What a running job does to its source.
    pub fn of_job(config: &Config) -> Self {
        Self(config.clone())
    }

    pub fn preparation(&self) -> Result<Preparation> {
        let (mut config, planes) = (self.0.clone(), self.0.layout.plane_sizes(&self.0.format)?);
        // The rate has no part in a conversion, but some conversions are refused for lossless coding.
        config.settings.rate = Rate::Quality(100);
        Ok(Preparation { planes, resize: config.resize()?, conversion: config.conversion()?, config })
    }

    /// Whether a codestream of this `size`, which was decoded to `format`, has the expected components.
    pub fn agrees_with(&self, format: &Format, size: &ImageSize) -> bool {
        let own = self.format();
        has_format(size, &own)
            && format.signed == own.signed
            && (0..own.components()).all(|index| format.component_size(index) == own.component_size(index))
    }

    pub fn config(&self) -> &Config {
        &self.0
    }

    /// The format of the pictures compared.
    pub fn format(&self) -> Format {
        self.0.coded_format()
    }

    /// A frame has the source's layout unless it comes with its own.
    pub fn samples(&self, frame: &Frame, layout: Option<&Layout>) -> Result<Vec<Vec<u16>>> {
        coded_samples(&self.0, frame.to_samples(&self.0.format, layout.unwrap_or(&self.0.layout))?)
    }

    pub fn conversion(&self) -> Option<Caveat> {
        (self.format() != self.0.format || self.0.placement().is_some())
            .then(|| Caveat::Converted(self.format()))
    }

    /// One code if the picture is scaled, since the encoder's single precision may round the other way.
    pub fn tolerance(&self) -> u16 {
        let components = self.0.resize().into_iter().flatten().flat_map(|resize| resize.components);
        let scales = components.flat_map(|it| [it.across, it.down]).any(|taps| taps.count() > 1);
        (scales || self.0.convert_to_rgb).into()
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
