//! The rules that settings can break, applied alike to a plan and to a codestream's headers.

use std::{fmt::Display, ops::RangeInclusive};

use super::{
    Profile,
    rules::{ALL, ProfileLevels, Rules, Tiling},
};
use crate::{
    codestream::{Coder, Progression, Wavelet},
    error::Setting,
    picture::Size,
};

/// What settings decide of a codestream.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub picture: Size,
    /// No larger than the picture.
    pub tile: Size,
    pub coder: Coder,
    pub wavelet: Wavelet,
    pub levels: u32,
    pub block: Size,
    pub layers: usize,
    pub progression: Progression,
    /// For each resolution from the lowest; empty if each is one precinct.
    pub precincts: Vec<Size>,
    pub plt: bool,
    pub sop: bool,
    pub eph: bool,
}

impl Shape {
    pub fn tiles(&self) -> u64 {
        let Self { picture, tile, .. } = self;
        let along = |picture: u32, tile: u32| u64::from(picture.div_ceil(tile.max(1)));
        along(picture.width, tile.width) * along(picture.height, tile.height)
    }
}

impl Rules {
    /// The variant of `profile` that is nearest to `shape`. `rsiz` decides between equals.
    pub fn nearest(profile: Profile, shape: &Shape, rsiz: u16) -> &'static Self {
        let distance = |rules: &&Self| {
            let room = i64::from(rules.largest.width);
            // App 2E keeps each of Part 1's IMF profiles for pictures that are too wide for the one before.
            let goes_by_width = matches!(rules.profile_levels, ProfileLevels::Imf { .. });
            let height = if goes_by_width { 0 } else { shape.picture.height };
            (
                rules.coder != shape.coder,
                rules.wavelet != shape.wavelet,
                if rules.holds(Size { height, ..shape.picture }) { (false, room) } else { (true, -room) },
                rules.tiling == Tiling::None && shape.tiles() > 1,
                rules.rsiz >> 8 != rsiz >> 8,
            )
        };
        ALL.iter().filter(|rules| rules.profile == profile).min_by_key(distance).expect("each has variants")
    }

    /// A broken rule in words.
    pub fn needs(&self, wanted: impl Display, found: impl Display) -> String {
        format!("{} needs {wanted}, not {found}", self.name)
    }

    /// A range in words, such as `12` or `8 to 16`.
    pub fn span<T: Display + PartialEq>(range: &RangeInclusive<T>) -> String {
        let (start, end) = (range.start(), range.end());
        if start == end { start.to_string() } else { format!("{start} to {end}") }
    }

    /// Each rule that `shape` breaks, after the setting that governs it.
    pub fn breaches(&self, shape: &Shape) -> Vec<(Setting, String)> {
        let Shape { coder, wavelet, levels, block, layers, progression, .. } = *shape;
        let mut breaches = Vec::new();
        let mut require = |setting, holds: bool, wanted: &str, found: &dyn Display| {
            breaches.extend((!holds).then(|| (setting, self.needs(wanted, found))));
        };
        require(Setting::Coder, coder == self.coder, "the block coder of Part 1", &"HT");
        require(Setting::Lossless, wavelet == self.wavelet, "the lossy 9/7 wavelet", &"the 5/3");
        require(Setting::Layers, layers == 1, "one quality layer", &layers);

        let (fits, tiles) = self.tiles(shape);
        require(Setting::Tile, fits, &tiles, &format!("{} of {}", shape.tiles(), shape.tile));
        let allowed = self.levels_in(shape.tile.width);
        let reason = match allowed == self.levels {
            true => String::new(),
            false => format!(" in a tile {} wide", shape.tile.width),
        };
        let wanted = format!("{} wavelet levels{reason}", Self::span(&allowed));
        require(Setting::Levels, allowed.contains(&levels), &wanted, &levels);

        let (least, most) = (Self::SMALLEST_BLOCK, self.block);
        let fits = (least.width..=most.width).contains(&block.width)
            && (least.height..=most.height).contains(&block.height);
        require(Setting::Block, fits, &format!("code-blocks of {}", Self::span(&(least..=most))), &block);
        let wanted = format!("the progression {}", self.progression);
        require(Setting::Progression, progression == self.progression, &wanted, &progression);
        let sizes: Vec<_> = shape.precincts.iter().rev().map(Size::to_string).collect();
        require(
            Setting::Precincts,
            shape.precincts == Self::precincts(levels),
            "precincts of 256x256, with 128x128 in the lowest resolution",
            &if sizes.is_empty() { "one for each resolution".into() } else { sizes.join(",") },
        );

        let is_cinema = self.profile == Profile::Dci;
        for (setting, present, marker) in [
            (Setting::Plt, shape.plt, "PLT"),
            (Setting::Sop, shape.sop, "SOP"),
            (Setting::Eph, shape.eph, "EPH"),
        ] {
            breaches.extend((present && is_cinema).then(|| (setting, self.forbids(marker))));
        }
        breaches
    }

    /// A broken rule against a marker, in words.
    pub fn forbids(&self, marker: impl Display) -> String {
        format!("{} allows no {marker}", self.name)
    }

    /// Whether the tiles are allowed, and which are.
    fn tiles(&self, shape: &Shape) -> (bool, String) {
        let (count, picture) = (shape.tiles(), shape.picture);
        match self.tiling {
            Tiling::None => (count == 1, "one tile".into()),
            Tiling::Four => {
                let fits = count == 4 && shape.tile.width >= picture.width / 2;
                (count == 1 || fits, "one tile, or four that are at least half the picture's width".into())
            }
            Tiling::Squares(largest) => {
                let clipped =
                    |side: u32| Size { width: side.min(picture.width), height: side.min(picture.height) };
                let fits = (10..=largest.ilog2()).any(|power| clipped(1 << power) == shape.tile);
                (count == 1 || fits, format!("one tile, or squares of {}", Self::span(&(1024..=largest))))
            }
        }
    }
}
