//! Settings, checked once and turned into the [`Plan`] that every later stage reads.

mod colour;
mod delivery;
mod filters;
mod fit;
mod geometry;
mod notes;
mod quantiser;
mod sample;
mod settings;
mod style;
mod target;
mod visual;

pub(crate) use self::{
    geometry::{Block, Decomposition, Geometry},
    quantiser::Quantiser,
    sample::Sample,
    style::Style,
    target::{Goal, Target},
};
pub use self::{
    notes::ConfigNote,
    settings::{Config, Rate, Settings},
};
use crate::{
    codestream::{Structure, Wavelet},
    convert::{Conversion, Denoise, fit::Resize},
    error::{Invalid, Result, Setting, ensure},
    picture::{Format, Layout, PlaneSize},
};

/// Far more frames than fill any GPU, so that a larger number is surely a mistake.
const MAX_BATCH: usize = 1024;

/// Everything about an encode that is the same for every frame.
pub(crate) struct Plan {
    /// The format of the codestream.
    pub format: Format,
    /// The format of the frames, which differs only under a fit or a conversion.
    pub source: Format,
    pub layout: Layout,
    pub planes: Vec<PlaneSize>,
    pub denoise: Option<Denoise>,
    pub resize: Option<Resize>,
    pub conversion: Option<Conversion>,
    pub style: Style,
    pub geometry: Geometry,
    pub structure: Structure,
    pub sample: Sample,
    pub target: Target,
    pub batch: Option<usize>,
    pub checksums_samples: bool,
}

/// Which of a frame's code-blocks to code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockSet {
    /// The few from which rate control guesses a quantiser.
    Sample,
    All,
}

impl Config {
    /// Checks everything that [`Encoder::new`](crate::Encoder::new) would, without touching a device.
    pub fn check(&self) -> Result<()> {
        Plan::new(self).map(drop)
    }
}

impl Plan {
    pub fn new(config: &Config) -> Result<Self> {
        let planes = config.layout.plane_sizes(&config.format)?;
        let (rate, batch) = (config.frame_rate, config.batch.unwrap_or(1));
        ensure(rate.num > 0 && rate.den > 0, Invalid::FrameRate { num: rate.num, den: rate.den })?;
        Setting::Batch.check_range(batch as f64, 1.0, MAX_BATCH as f64)?;
        let (format, resize) = (config.coded_format(), config.resize()?);
        let style = Style::new(config, &format)?;
        let conversion = config.conversion()?;
        let mut geometry = Geometry::new(&format, &style);
        let add_block = |band: &_, area: &_| geometry.add_block(band, area);
        let structure = Structure::new(style.image_size(&format), style.coding(), style.framing, add_block);
        let target = Target::new(config, &format, &style, &structure)?;
        let sample = Sample::new(&geometry);
        let layout = config.layout.clone();
        Ok(Self {
            format,
            source: config.format,
            layout,
            planes,
            denoise: config.settings.denoise,
            resize,
            conversion,
            style,
            geometry,
            structure,
            sample,
            checksums_samples: config.checksum_samples && matches!(target.goal, Goal::Lossless),
            target,
            batch: config.batch,
        })
    }

    pub fn blocks(&self, set: BlockSet) -> &[Block] {
        match set {
            BlockSet::Sample => &self.sample.blocks,
            BlockSet::All => &self.geometry.blocks,
        }
    }

    /// Whether rate control needs each pass's length and gain, and not just whole blocks.
    pub fn notes_passes(&self) -> bool {
        self.style.wavelet == Wavelet::Irreversible || self.style.layers > 1
    }

    /// The most bytes that a codestream is likely to take.
    pub fn codestream_bytes(&self) -> usize {
        let cap = if let Goal::Bytes(cap) = self.target.goal { cap as usize } else { usize::MAX };
        cap.min(self.format.samples() * self.format.depth.div_ceil(8) as usize)
    }

    /// The bytes of one frame's planes.
    pub fn frame_bytes(&self) -> usize {
        self.planes.iter().map(|plane| plane.row_bytes * plane.rows).sum()
    }
}
