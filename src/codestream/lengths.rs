//! TLM and PLT, the indexes that decoders may trust or ignore.

use bytes::Buf;

use super::error::{Error, Result};

pub(super) fn read_tlm(body: &mut &[u8], lengths: &mut Vec<(Option<u16>, u32)>) -> Result<()> {
    let (_index, style) = (body.try_get_u8()?, body.try_get_u8()?);
    while !body.is_empty() {
        let tile = match style >> 4 & 3 {
            0 => None,
            1 => Some(body.try_get_u8()?.into()),
            2 => Some(body.try_get_u16()?),
            _ => return Err(Error::field("Stlm", style)),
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
            return Err(Error::EndlessLength);
        }
        lengths.push(digits.iter().fold(0, |length, byte| length << 7 | u64::from(byte & 0x7F)));
    }
    Ok(())
}
