//! Settings, checked once and turned into the [`Plan`] that every later stage reads.

mod conversion;
mod filters;
mod geometry;
mod packets;
mod quantiser;
mod sample;
mod settings;
mod style;
mod target;

pub(crate) use conversion::RgbMatrix;
pub(crate) use filters::{Orientation, Wavelet};
pub(crate) use geometry::{Block, Decomposition, Geometry};
pub(crate) use packets::{BlockGrid, Packet, Packets, TilePart};
pub(crate) use quantiser::Quantiser;
pub(crate) use sample::Sample;
pub use settings::{Coder, Config, Progression, Rate, Settings, Size};
pub(crate) use style::Style;
pub(crate) use target::{Goal, Target};

use crate::{
    codestream,
    error::{Result, ensure},
    picture::{Format, Layout, PlaneSize},
};

const MAX_BATCH: usize = 1024;

/// Everything about an encode that is the same for every frame.
pub(crate) struct Plan {
    /// The format of the codestream. Frames differ from it at most in their colour model.
    pub format: Format,
    pub layout: Layout,
    pub planes: Vec<PlaneSize>,
    pub conversion: Option<RgbMatrix>,
    pub style: Style,
    pub geometry: Geometry,
    pub packets: Packets,
    pub sample: Sample,
    pub target: Target,
    pub batch: Option<usize>,
}

/// Which of a frame's code-blocks to code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockSet {
    /// The few from which rate control guesses a quantiser.
    Sample,
    All,
}

impl Plan {
    pub fn new(config: &Config) -> Result<Self> {
        let planes = config.layout.plane_sizes(&config.format)?;
        let (rate, batch) = (config.frame_rate, config.batch.unwrap_or(1));
        ensure!(
            rate.num > 0 && rate.den > 0,
            "the frame rate is {}/{}; it must be positive",
            rate.num,
            rate.den
        );
        ensure!((1..=MAX_BATCH).contains(&batch), "--batch is {batch}; the range is 1 to {MAX_BATCH}");
        let format = config.coded_format();
        let conversion = config.convert_to_rgb.then(|| RgbMatrix::new(config)).transpose()?;
        let target = Target::new(config)?;
        let style = Style::new(&format, &config.settings)?;
        let mut geometry = Geometry::new(&format, &style);
        let packets = Packets::new(&format, &style, &mut geometry);
        let sample = Sample::new(&geometry);
        let layout = config.layout.clone();
        let mut plan = Self {
            format,
            layout,
            planes,
            conversion,
            style,
            geometry,
            packets,
            sample,
            target,
            batch: config.batch,
        };
        plan.target.least_bytes = codestream::least_bytes(&plan);
        plan.target.check_room(&plan)?;
        Ok(plan)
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

    /// The bytes of one frame's planes.
    pub fn frame_bytes(&self) -> usize {
        self.planes.iter().map(|plane| plane.row_bytes * plane.rows).sum()
    }
}
