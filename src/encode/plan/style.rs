//! The coding style: settings with their defaults filled in and their limits checked.

use super::{
    delivery,
    settings::{Config, Rate},
};
use crate::{
    codestream::{
        Coder, Coding, ComponentCoding, ComponentSize, Division, Framing, ImageSize, Progression, Rsiz,
        Wavelet,
    },
    error::{Invalid, Result, Setting, SettingFault, ensure},
    picture::{ColourModel, Format, Size},
    profile::{ProfileLevel, Rules, Shape},
};

/// More would leave the largest picture a lowest resolution of under 16 samples.
pub(super) const MAX_LEVELS: u32 = 10;
/// The tag trees of packet headers are written for values below this.
const MAX_LAYERS: usize = 32;
/// T.800 table A.18.
const MAX_BLOCK_SAMPLES: u64 = 4096;
/// A warp holds a block, and a lane one stripe of four rows.
const MAX_BLOCK_ROWS: u64 = 128;
/// Enough for tiles of 256 on the largest picture.
const MAX_TILES: u64 = 4096;
/// These two bound the memory that the plan of the largest picture takes.
const MAX_BLOCKS: u64 = 1 << 22;
const MAX_PACKETS: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Style {
    pub coder: Coder,
    pub wavelet: Wavelet,
    /// Whether the first three components pass through the RCT or the ICT.
    pub decorrelates: bool,
    pub levels: u32,
    pub block: Size,
    pub layers: usize,
    pub progression: Progression,
    /// For each resolution from the lowest; empty if each is one precinct.
    pub precincts: Vec<Size>,
    pub tile: Size,
    pub framing: Framing,
    pub guard_bits: u32,
    /// The profile's variant, and its level.
    pub profile: Option<(&'static Rules, ProfileLevel)>,
    pub visual: bool,
    pub sop: bool,
    pub eph: bool,
}

impl Style {
    /// `format` is that of the codestream.
    pub fn new(config: &Config, format: &Format) -> Result<Self> {
        let settings = &config.settings;
        let (shape, rules) = shape(config, format)?;
        let Shape { coder, wavelet, levels, layers, progression, plt, sop, eph, .. } = shape;
        ensure(layers <= MAX_LAYERS, Invalid::TooManyLayers { layers, limit: MAX_LAYERS })?;
        ensure(layers == 1 || coder == Coder::Ebcot, Invalid::LayersWithHt)?;
        let leaves_out = wavelet == Wavelet::Irreversible || layers > 1;
        ensure(!settings.visual || leaves_out, Invalid::VisualWhenLossless)?;
        let level = rules.map(|rules| delivery::lowest_level(rules, config, format)).transpose()?;
        // One is enough for the 9/7 wavelet, and a second would count against HT's bound on planes.
        let is_tight = rules.is_some() && (coder, wavelet) == (Coder::Ht, Wavelet::Irreversible);
        let style = Self {
            coder,
            wavelet,
            decorrelates: matches!(format.model, ColourModel::Rgb | ColourModel::Xyz),
            levels,
            block: checked_block(shape.block)?,
            layers,
            progression,
            precincts: shape.precincts,
            tile: checked_tile(settings.tile, format, levels)?,
            framing: Framing {
                division: rules.map_or(Division::None, |rules| rules.division),
                plt,
                tlm: settings.tlm || rules.is_some(),
                floor: rules.map_or(0, |rules| rules.least_bytes),
            },
            guard_bits: rules.and_then(|rules| rules.guard_bits).unwrap_or(if is_tight { 1 } else { 2 }),
            profile: rules.zip(level),
            visual: settings.visual,
            sop,
            eph,
        };
        style.check_counts(format)?;
        Ok(style)
    }

    /// B in CAP, if a profile sets it.
    pub fn magnitude_bound(&self, format: &Format) -> Option<u32> {
        self.profile?.0.magnitude_bound(format.depth, self.decorrelates, self.levels)
    }

    /// The SIZ segment.
    pub fn image_size(&self, format: &Format) -> ImageSize {
        let unrestricted = if self.coder == Coder::Ht { Rsiz::HT } else { Rsiz::UNRESTRICTED };
        let component = |index| ComponentSize {
            depth: format.depth,
            signed: format.signed,
            subsampling: format.component_subsampling(index),
        };
        ImageSize {
            rsiz: self.profile.map_or(unrestricted.0, |(_, level)| level.rsiz),
            end: [format.width, format.height],
            origin: [0; 2],
            tile_size: [self.tile.width, self.tile.height],
            tile_origin: [0; 2],
            components: (0..format.components()).map(component).collect(),
        }
    }

    /// The COD segment.
    pub fn coding(&self) -> Coding {
        let Self { sop, eph, progression, block, .. } = *self;
        let components = ComponentCoding {
            levels: self.levels as u8,
            block,
            block_style: if self.coder == Coder::Ht { ComponentCoding::HT } else { 0 },
            reversible: self.wavelet == Wavelet::Reversible,
            precincts: self.precincts.clone(),
        };
        Coding {
            sop,
            eph,
            progression,
            layers: self.layers as u16,
            colour_transform: self.decorrelates,
            components,
        }
    }

    fn check_counts(&self, format: &Format) -> Result<()> {
        let limit = |setting: Setting, Size { width, height }, count, unit, limit| {
            ensure(count <= limit, setting.has(SettingFault::TooSmall { width, height, count, unit, limit }))
        };
        let tiles = self.image_size(format).tiles();
        limit(Setting::Tile, self.tile, tiles, "tiles", MAX_TILES)?;
        let blocks = format.samples() as u64 / u64::from(self.block.width * self.block.height);
        limit(Setting::Block, self.block, blocks, "code-blocks of this picture", MAX_BLOCKS)?;
        let coding = self.coding().components;
        let precincts = (0..=self.levels).map(|resolution| {
            let (precinct, shift) = (coding.precinct(resolution as u8), self.levels - resolution);
            let count = |tile: u32, precinct: u32| u64::from(tile.div_ceil(precinct << shift));
            count(self.tile.width, precinct.width) * count(self.tile.height, precinct.height)
        });
        let packets = precincts.sum::<u64>() * tiles * (format.components() * self.layers) as u64;
        ensure(packets <= MAX_PACKETS, Invalid::TooManyPackets { packets, limit: MAX_PACKETS })
    }
}

/// The settings with the defaults of their profile, if any, and the variant of it whose rules they keep.
fn shape(config: &Config, format: &Format) -> Result<(Shape, Option<&'static Rules>)> {
    let (settings, picture) = (&config.settings, format.size());
    let (tile, halvings) = (settings.tile.unwrap_or(picture), format.width.max(format.height).ilog2());
    let mut shape = Shape {
        picture,
        tile: Size { width: tile.width.min(picture.width), height: tile.height.min(picture.height) },
        coder: settings.coder,
        wavelet: if settings.rate == Rate::Lossless { Wavelet::Reversible } else { Wavelet::Irreversible },
        levels: halvings.min(5),
        block: settings.block.unwrap_or(Size::square(64)),
        layers: settings.layers.len() + 1,
        progression: settings.progression.unwrap_or_default(),
        precincts: Vec::new(),
        plt: settings.plt,
        sop: settings.sop,
        eph: settings.eph,
    };
    let rules = settings.profile.map(|profile| Rules::nearest(profile, &shape, 0));
    if let Some(rules) = rules {
        let allowed = rules.levels_in(shape.tile.width);
        shape.levels = halvings.clamp(*allowed.start(), *allowed.end());
        shape.block = settings.block.unwrap_or(Size::square(rules.block.height));
        shape.progression = settings.progression.unwrap_or(rules.progression);
    }
    let levels = settings.levels.unwrap_or(shape.levels);
    Setting::Levels.check_range(levels.into(), 0.0, MAX_LEVELS.into())?;
    (shape.levels, shape.precincts) = (levels, checked_precincts(&settings.precincts, levels)?);
    if let Some(rules) = rules {
        if shape.precincts.is_empty() {
            shape.precincts = Rules::precincts(levels);
        }
        if let Some((setting, rule)) = rules.breaches(&shape).into_iter().next() {
            return Err(setting.has(SettingFault::Contradicts { rule }).into());
        }
        delivery::check_picture(rules, config, format)?;
    }
    Ok((shape, rules))
}

fn checked_block(block: Size) -> Result<Size> {
    let Size { width, height } = block;
    let is_shaped = [width, height].iter().all(|&side| side >= 4 && side.is_power_of_two());
    ensure(is_shaped, Setting::Block.has(SettingFault::BlockSides { width, height }))?;
    let samples = u64::from(width) * u64::from(height);
    for (count, unit, limit) in
        [(samples, "samples", MAX_BLOCK_SAMPLES), (height.into(), "rows", MAX_BLOCK_ROWS)]
    {
        ensure(
            count <= limit,
            Setting::Block.has(SettingFault::TooLarge { width, height, count, unit, limit }),
        )?;
    }
    Ok(block)
}

fn checked_precincts(from_highest: &[Size], levels: u32) -> Result<Vec<Size>> {
    let (least, most) = (8, ComponentCoding::LARGEST_PRECINCT);
    for &Size { width, height } in from_highest {
        let fits = [width, height].iter().all(|side| side.is_power_of_two() && (least..=most).contains(side));
        ensure(fits, Setting::Precincts.has(SettingFault::PrecinctSides { width, height, least, most }))?;
    }
    let size = |index: u32| from_highest.get(index as usize).or(from_highest.last()).copied();
    Ok((0..=levels).rev().filter_map(size).collect())
}

/// Tiles start at even places in every level. Decoders disagree about a lone sample at an odd one.
fn checked_tile(tile: Option<Size>, format: &Format, levels: u32) -> Result<Size> {
    let tile = tile.unwrap_or(format.size());
    let axes = [
        (tile.width, format.width, format.subsampling.x),
        (tile.height, format.height, format.subsampling.y),
    ];
    for (side, picture, subsampling) in axes {
        let unit = subsampling << levels.max(1);
        let fault = SettingFault::TileSide { width: tile.width, height: tile.height, side, levels, unit };
        ensure(side >= picture || (side > 0 && side.is_multiple_of(unit)), Setting::Tile.has(fault))?;
    }
    Ok(Size { width: tile.width.min(format.width), height: tile.height.min(format.height) })
}
