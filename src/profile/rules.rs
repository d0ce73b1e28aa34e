//! Every variant of every profile, as one table.

use std::ops::RangeInclusive;

use super::Profile;
use crate::{
    codestream::{Coder, Division, Progression, Wavelet},
    picture::{Size, Subsampling},
};

/// Which levels a profile has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProfileLevels {
    None,
    Cinema,
    Imf { top_mainlevel: u16 },
    Broadcast,
}

/// The tiles that a profile allows besides a single one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tiling {
    None,
    Four,
    /// Powers of two from 1024 up to this side. The width of a tile then also bounds the levels.
    Squares(u32),
}

/// One variant of a profile.
///
/// All have unsigned samples of one depth, origins at 0, one layer, TLM, and [`Rules::precincts`].
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub name: &'static str,
    pub profile: Profile,
    /// Without the levels that [`ProfileLevels`] adds.
    pub rsiz: u16,
    pub profile_levels: ProfileLevels,
    pub coder: Coder,
    pub wavelet: Wavelet,
    pub largest: Size,
    pub components: RangeInclusive<usize>,
    pub depths: RangeInclusive<u32>,
    pub subsamplings: &'static [Subsampling],
    pub levels: RangeInclusive<u32>,
    /// The largest code-block. The smallest is [`Rules::SMALLEST_BLOCK`].
    pub block: Size,
    pub progression: Progression,
    pub tiling: Tiling,
    pub division: Division,
    pub guard_bits: Option<u32>,
    pub least_bytes: u64,
}

const fn size(width: u32, height: u32) -> Size {
    Size { width, height }
}

const DCI_2K: Rules = Rules {
    name: "DCI 2K",
    profile: Profile::Dci,
    rsiz: 3,
    profile_levels: ProfileLevels::Cinema,
    coder: Coder::Ebcot,
    wavelet: Wavelet::Irreversible,
    largest: size(2048, 1080),
    components: 3..=3,
    depths: 12..=12,
    subsamplings: &[Subsampling::NONE],
    levels: 5..=5,
    block: Rules::SMALLEST_BLOCK,
    progression: Progression::Cprl,
    tiling: Tiling::None,
    division: Division::Components,
    guard_bits: Some(1),
    // Some cinema decoders cannot play smaller frames.
    least_bytes: 16_384,
};

const DCI_4K: Rules = Rules {
    name: "DCI 4K",
    rsiz: 4,
    largest: size(4096, 2160),
    levels: 6..=6,
    division: Division::ComponentsTwice,
    guard_bits: Some(2),
    ..DCI_2K
};

/// `class` is 0, 1 or 2 for 2K, 4K or 8K.
const fn imf(name: &'static str, class: u16, wavelet: Wavelet) -> Rules {
    let reversible = matches!(wavelet, Wavelet::Reversible);
    Rules {
        name,
        profile: Profile::Imf,
        rsiz: (class + if reversible { 7 } else { 4 }) << 8,
        profile_levels: ProfileLevels::Imf { top_mainlevel: 6 + 2 * class },
        wavelet,
        largest: size(2048 << class, 1556 << class),
        components: 1..=3,
        depths: 8..=16,
        subsamplings: &[Subsampling::NONE, Subsampling::YUV422],
        levels: 1..=5 + class as u32,
        tiling: if reversible { Tiling::Squares(1024 << class) } else { Tiling::None },
        guard_bits: None,
        least_bytes: 0,
        ..DCI_2K
    }
}

/// SMPTE ST 2067-21's constraints on HT, which Rsiz does not record.
const fn imf_ht(name: &'static str, class: u16, wavelet: Wavelet) -> Rules {
    Rules {
        rsiz: 0x4000,
        profile_levels: ProfileLevels::None,
        coder: Coder::Ht,
        largest: Size::square(2048 << class),
        components: 1..=4,
        block: size(128, 64),
        progression: Progression::Rpcl,
        tiling: Tiling::None,
        division: Division::Resolutions,
        ..imf(name, class, wavelet)
    }
}

const fn broadcast(name: &'static str, rsiz: u16, wavelet: Wavelet, tiling: Tiling) -> Rules {
    Rules {
        profile: Profile::Broadcast,
        rsiz,
        profile_levels: ProfileLevels::Broadcast,
        largest: Size::square(u32::MAX),
        components: 1..=4,
        depths: 8..=12,
        block: size(128, 64),
        tiling,
        ..imf(name, 0, wavelet)
    }
}

pub(super) static ALL: [Rules; 17] = [
    DCI_2K,
    DCI_4K,
    imf("IMF 2K lossy", 0, Wavelet::Irreversible),
    imf("IMF 4K lossy", 1, Wavelet::Irreversible),
    imf("IMF 8K lossy", 2, Wavelet::Irreversible),
    imf("IMF 2K reversible", 0, Wavelet::Reversible),
    imf("IMF 4K reversible", 1, Wavelet::Reversible),
    imf("IMF 8K reversible", 2, Wavelet::Reversible),
    imf_ht("IMF 2K HT lossy", 0, Wavelet::Irreversible),
    imf_ht("IMF 4K HT lossy", 1, Wavelet::Irreversible),
    imf_ht("IMF 8K HT lossy", 2, Wavelet::Irreversible),
    imf_ht("IMF 2K HT reversible", 0, Wavelet::Reversible),
    imf_ht("IMF 4K HT reversible", 1, Wavelet::Reversible),
    imf_ht("IMF 8K HT reversible", 2, Wavelet::Reversible),
    broadcast("broadcast single-tile", 0x0100, Wavelet::Irreversible, Tiling::None),
    broadcast("broadcast multi-tile", 0x0200, Wavelet::Irreversible, Tiling::Four),
    broadcast("broadcast reversible", 0x0300, Wavelet::Reversible, Tiling::Four),
];

impl Rules {
    pub const SMALLEST_BLOCK: Size = Size::square(32);

    pub fn holds(&self, picture: Size) -> bool {
        picture.width <= self.largest.width && picture.height <= self.largest.height
    }

    /// For each resolution from the lowest.
    pub fn precincts(levels: u32) -> Vec<Size> {
        (0..=levels).map(|resolution| Size::square(if resolution == 0 { 128 } else { 256 })).collect()
    }

    /// The levels allowed in tiles of this width.
    pub fn levels_in(&self, tile_width: u32) -> RangeInclusive<u32> {
        match self.tiling {
            Tiling::Squares(_) if tile_width >= 1024 => 1..=(tile_width.ilog2() - 6).min(*self.levels.end()),
            _ => self.levels.clone(),
        }
    }

    /// B in CAP, the bound on the bit-planes of HT blocks: exact if reversible, and otherwise the most.
    pub fn magnitude_bound(&self, depth: u32, decorrelates: bool, levels: u32) -> Option<u32> {
        (self.coder == Coder::Ht).then_some(match self.wavelet {
            Wavelet::Reversible => depth + 3 + u32::from(decorrelates) + u32::from(levels > 5),
            Wavelet::Irreversible => depth + 1 + u32::from(decorrelates && depth > 10),
        })
    }
}
