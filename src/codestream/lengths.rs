//! TLM and PLT, the indexes that decoders may trust or ignore.

use bytes::{Buf, BufMut};

use super::{
    error::{Error, Result},
    marker::Marker,
};

/// Lists are cut into marker segments of about this many bytes, safely under their limit of 65535.
const LIST_BYTES: usize = 60_000;
/// The bit of Stlm for lengths of four bytes.
const WIDE_LENGTHS: u8 = 0x40;

pub(super) fn read_tlm(body: &mut &[u8], lengths: &mut Vec<(Option<u16>, u32)>) -> Result<()> {
    let (_index, style) = (body.try_get_u8()?, body.try_get_u8()?);
    while !body.is_empty() {
        let tile = match style >> 4 & 3 {
            0 => None,
            1 => Some(body.try_get_u8()?.into()),
            2 => Some(body.try_get_u16()?),
            _ => return Err(Error::field("Stlm", style)),
        };
        lengths.push((
            tile,
            if style & WIDE_LENGTHS == 0 { body.try_get_u16()?.into() } else { body.try_get_u32()? },
        ));
    }
    Ok(())
}

pub(super) fn read_plt(body: &mut &[u8], lengths: &mut Vec<u64>) -> Result<()> {
    let _index = body.try_get_u8()?;
    for digits in std::mem::take(body).split_inclusive(|byte| byte & 0x80 == 0) {
        if digits.len() > 9 || digits.last().is_some_and(|byte| byte & 0x80 != 0) {
            return Err(Error::EndlessLength);
        }
        lengths.push(digits.iter().fold(0, |length, byte| length << 7 | u64::from(byte & 0x7F)));
    }
    Ok(())
}

/// Appends TLM segments for the tile and the length of each tile-part.
pub(super) fn write_tlm(out: &mut Vec<u8>, entries: &[(u16, u32)]) {
    let tile_bytes = if entries.iter().all(|entry| entry.0 < 255) { 1 } else { 2 };
    for (index, entries) in entries.chunks(LIST_BYTES / 6).enumerate() {
        Marker::TLM.write(out, |out| {
            out.extend([index as u8, WIDE_LENGTHS | tile_bytes << 4]);
            for &(tile, length) in entries {
                out.put_uint(tile.into(), tile_bytes.into());
                out.put_u32(length);
            }
        });
    }
}

/// PLT segments: each length in groups of seven bits, with the top bit on all but the last.
pub(super) fn write_plt(lengths: impl Iterator<Item = u64>) -> Vec<u8> {
    let (mut out, mut lengths, mut index) = (Vec::new(), lengths.peekable(), 0);
    while lengths.peek().is_some() {
        let full = out.len() + LIST_BYTES;
        Marker::PLT.write(&mut out, |out| {
            out.put_u8(index);
            while let Some(length) = lengths.next_if(|_| out.len() < full) {
                let groups = (0..=length.max(1).ilog2() / 7).rev();
                out.extend(
                    groups.map(|group| (length >> (7 * group)) as u8 & 0x7F | u8::from(group > 0) << 7),
                );
            }
        });
        index += 1;
    }
    out
}
