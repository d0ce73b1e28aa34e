//! SIZ: the picture, its tiles and its components.

use bytes::{Buf, BufMut};
use serde::Serialize;

use super::error::{Error, Result};
use crate::picture::Subsampling;

/// The field of SIZ that names the profile and the parts of the standard in use (T.800 table A.10).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rsiz(pub u16);

impl Rsiz {
    /// No profile, and Part 1 alone.
    pub const UNRESTRICTED: Self = Self(0);
    /// No profile, with the HT block coder of Part 15.
    pub const HT: Self = Self(0x4000);
    /// The bytes at the start of a codestream that end with Rsiz: SOC, SIZ, Lsiz and itself.
    pub const END: usize = 8;

    /// The cinema profile, 2K or 4K, for a picture of this size.
    pub fn cinema(width: u32, height: u32) -> Self {
        Self(if width <= 2048 && height <= 1080 { 3 } else { 4 })
    }

    /// That of the codestream which starts with these bytes.
    pub fn of(codestream: &[u8]) -> Option<Self> {
        match *codestream {
            [0xFF, 0x4F, 0xFF, 0x51, _, _, high, low, ..] => Some(Self(u16::from_be_bytes([high, low]))),
            _ => None,
        }
    }

    /// Writes it into the first [`Rsiz::END`] bytes of a codestream. It panics if there are fewer.
    pub fn set(self, codestream: &mut [u8]) {
        codestream[Self::END - 2..Self::END].copy_from_slice(&self.0.to_be_bytes());
    }

    /// Whether it needs extensions of Part 2.
    pub fn has_extensions(self) -> bool {
        self.0 & 0x8000 != 0
    }

    /// Whether code-blocks may use the HT coder.
    pub fn is_ht(self) -> bool {
        self.0 & Self::HT.0 != 0
    }
}

/// One component in SIZ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ComponentSize {
    /// Bits in each sample, 1 to 38.
    pub depth: u32,
    /// Whether the samples are signed.
    pub signed: bool,
    /// XRsiz and YRsiz.
    pub subsampling: Subsampling,
}

/// The SIZ segment. Pairs are x, then y, on the reference grid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ImageSize {
    /// Rsiz: the profile and the parts of the standard in use.
    pub rsiz: u16,
    /// Xsiz and Ysiz; past `origin`.
    pub end: [u32; 2],
    /// XOsiz and YOsiz.
    pub origin: [u32; 2],
    /// XTsiz and YTsiz; never 0.
    pub tile_size: [u32; 2],
    /// XTOsiz and YTOsiz; not past `origin`.
    pub tile_origin: [u32; 2],
    /// At least one.
    pub components: Vec<ComponentSize>,
}

impl ImageSize {
    pub(super) fn parse(body: &mut &[u8]) -> Result<Self> {
        let rsiz = body.try_get_u16()?;
        let mut pair = || -> Result<_> { Ok([body.try_get_u32()?, body.try_get_u32()?]) };
        let (end, origin, tile_size, tile_origin) = (pair()?, pair()?, pair()?, pair()?);
        let components = (0..body.try_get_u16()?).map(|_| {
            let (kind, x, y) = (body.try_get_u8()?, body.try_get_u8()?.into(), body.try_get_u8()?.into());
            let depth = u32::from(kind & 0x7F) + 1;
            if depth > 38 {
                return Err(Error::field("a component's depth", depth));
            }
            if x == 0 || y == 0 {
                return Err(Error::field("a component's subsampling", 0u8));
            }
            Ok(ComponentSize { depth, signed: kind & 0x80 != 0, subsampling: Subsampling { x, y } })
        });
        let components: Vec<_> = components.collect::<Result<_>>()?;
        let sound = |axis: usize| {
            origin[axis] < end[axis] && tile_size[axis] > 0 && tile_origin[axis] <= origin[axis]
        };
        if components.is_empty() || !sound(0) || !sound(1) {
            return Err(Error::EmptyPicture);
        }
        Ok(Self { rsiz, end, origin, tile_size, tile_origin, components })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.put_u16(self.rsiz);
        [self.end, self.origin, self.tile_size, self.tile_origin]
            .as_flattened()
            .iter()
            .for_each(|&field| out.put_u32(field));
        out.put_u16(self.components.len() as u16);
        for &ComponentSize { depth, signed, subsampling } in &self.components {
            out.extend(
                [u32::from(signed) << 7 | (depth - 1), subsampling.x, subsampling.y].map(|field| field as u8),
            );
        }
    }

    /// In pixels.
    pub fn width(&self) -> u32 {
        self.end[0] - self.origin[0]
    }

    /// In pixels.
    pub fn height(&self) -> u32 {
        self.end[1] - self.origin[1]
    }

    /// The number of tiles.
    pub fn tiles(&self) -> u64 {
        let along = |axis: usize| (self.end[axis] - self.tile_origin[axis]).div_ceil(self.tile_size[axis]);
        u64::from(along(0)) * u64::from(along(1))
    }

    /// The profile that Rsiz claims, in words.
    pub fn profile(&self) -> String {
        let [family, levels] = (self.rsiz & !Rsiz::HT.0).to_be_bytes();
        let (sublevel, level) = (levels >> 4, levels & 0xF);
        match (family, levels) {
            _ if Rsiz(self.rsiz).has_extensions() => "Part 2 extensions".into(),
            (0, 0) => "unrestricted".into(),
            (0, 1 | 2) => format!("profile {}", levels - 1),
            (0, 3 | 4) => format!("cinema {}K", 2 * levels - 4),
            (0, 5 | 6) => format!("scalable cinema {}K", 2 * levels - 8),
            (0, 7) => "long-term storage".into(),
            (1..=3, _) => {
                let kind = ["single-tile", "multi-tile", "multi-tile reversible"][usize::from(family - 1)];
                format!("broadcast {kind}, level {level}")
            }
            (4..=9, _) => {
                let (size, kind) = (2 << ((family - 4) % 3), if family < 7 { "lossy" } else { "reversible" });
                format!("IMF {size}K {kind}, mainlevel {level}, sublevel {sublevel}")
            }
            _ => format!("unknown (Rsiz {:#06x})", self.rsiz),
        }
    }

    /// Reads a component's index, which has two bytes only where there are over 256 components.
    pub(super) fn read_component(&self, body: &mut &[u8]) -> Result<u16> {
        Ok(if self.components.len() > 256 { body.try_get_u16()? } else { body.try_get_u8()?.into() })
    }
}
