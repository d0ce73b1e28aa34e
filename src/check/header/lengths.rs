//! TLM and PLT, the indexes that decoders may trust or ignore, and whether they tell the truth.

use std::collections::BTreeMap;

use bytes::Buf;

use super::{Codestream, Marker, Result, malformed};

pub(super) fn read_tlm(body: &mut &[u8], lengths: &mut Vec<(Option<u16>, u32)>) -> Result<()> {
    let (_index, style) = (body.try_get_u8()?, body.try_get_u8()?);
    while !body.is_empty() {
        let tile = match style >> 4 & 3 {
            0 => None,
            1 => Some(body.try_get_u8()?.into()),
            2 => Some(body.try_get_u16()?),
            _ => return Err(malformed("its tile numbers have three bytes")),
        };
        lengths
            .push((tile, if style & 0x40 == 0 { body.try_get_u16()?.into() } else { body.try_get_u32()? }));
    }
    Ok(())
}

pub(super) fn read_plt(body: &mut &[u8], lengths: &mut Vec<u64>) -> Result<()> {
    let _index = body.try_get_u8()?;
    for digits in std::mem::take(body).split_inclusive(|byte| byte & 0x80 == 0) {
        if digits.len() > 9 || digits.last().is_some_and(|byte| byte & 0x80 != 0) {
            return Err(malformed("a packet's length does not end"));
        }
        lengths.push(digits.iter().fold(0, |length, byte| length << 7 | u64::from(byte & 0x7F)));
    }
    Ok(())
}

impl Codestream {
    /// Checks that every tile has all its parts, in order, and that TLM and PLT give true lengths.
    pub fn check_lengths(&self) -> Result<()> {
        let mut tiles = BTreeMap::new();
        for part in &self.tile_parts {
            let (seen, stated) = tiles.entry(part.tile).or_insert((0, 0));
            if u32::from(part.index) != *seen {
                return Err(malformed(format!(
                    "part {seen} of tile {} is numbered {}",
                    part.tile, part.index
                )));
            }
            (*seen, *stated) = (*seen + 1, u32::from(part.count).max(*stated));
            let listed = part.header.packet_lengths.iter().copied().fold(0, u64::saturating_add);
            let (actual, tile) = ((part.range.end - part.data_start) as u64, part.tile);
            if part.header.has(Marker::PLT) && listed != actual {
                return Err(malformed(format!("PLT lists {listed} bytes where tile {tile} has {actual}")));
            }
        }
        let whole = tiles.values().filter(|(seen, stated)| *stated == 0 || seen == stated).count() as u64;
        if whole != self.size.tiles() {
            return Err(malformed(format!(
                "{whole} of its {} tiles have all their parts",
                self.size.tiles()
            )));
        }
        let listed = &self.main.tile_part_lengths;
        let agrees = listed.len() == self.tile_parts.len()
            && listed.iter().zip(&self.tile_parts).enumerate().all(|(at, (&(tile, len), part))| {
                tile.map_or(at, usize::from) == usize::from(part.tile) && len as usize == part.range.len()
            });
        if self.main.has(Marker::TLM) && !agrees {
            return Err(malformed("TLM does not match the tile-parts"));
        }
        Ok(())
    }
}
