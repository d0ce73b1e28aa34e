//! WAV and RF64 files.

use std::io::{Read, Seek};

use bytes::Buf;

use super::{
    boxes::take,
    error::{Error, FourCc, Result},
    read_at,
    samples::Run,
    sound::{Pcm, SoundEntry},
};
use crate::picture::Speaker;

/// Reads the header of the file that takes `len` bytes from `start`, and finds its samples.
pub fn read(file: &mut (impl Read + Seek), start: u64, len: u64) -> Result<(SoundEntry, Run)> {
    let head = read_at(file, start, len.min(12))?;
    if !matches!(head.as_chunks().0, [[b'R', b'I', b'F', b'F'] | [b'R', b'F', b'6', b'4'], _, kind] if kind == b"WAVE")
    {
        return Err(Error::NotWav);
    }
    let (mut position, mut entry, mut long_size) = (12, None, None::<u64>);
    while position + 8 <= len {
        let mut header = &read_at(file, start + position, 8)?[..];
        let (kind, size) = (FourCc::read(&mut header)?, header.try_get_u32_le()?);
        let size = long_size.filter(|_| size == u32::MAX).unwrap_or(size.into());
        position += 8;
        if size > len - position {
            return Err(Error::CutInChunk(kind));
        }
        let mut body = || read_at(file, start + position, size.min(40));
        match (&kind.0, &entry) {
            (b"ds64", _) => long_size = Some(body()?.get(8..).unwrap_or_default().try_get_u64_le()?),
            (b"fmt ", _) => entry = Some(kind.within(format(&body()?))?),
            (b"data", Some(entry)) => {
                let instant = entry.bytes_per_instant().ok_or(Error::NotPcm)?;
                let count = (size / u64::from(instant)).try_into().map_err(|_| Error::WavTooLong)?;
                return Ok((entry.clone(), Run { offset: start + position, size: instant, count }));
            }
            _ => {}
        }
        position += size.next_multiple_of(2);
    }
    Err(Error::NoWavData)
}

fn format(mut chunk: &[u8]) -> Result<SoundEntry> {
    const EXTENSIBLE: u16 = 0xFFFE;
    let (mut code, channels, rate) =
        (chunk.try_get_u16_le()?, chunk.try_get_u16_le()?, chunk.try_get_u32_le()?);
    take(&mut chunk, 6)?;
    let bits = chunk.try_get_u16_le()?.into();
    let mut speakers = Vec::new();
    if code == EXTENSIBLE {
        take(&mut chunk, 4)?;
        speakers = Speaker::from_mask(chunk.try_get_u32_le()?);
        speakers.truncate(channels.into());
        code = chunk.try_get_u16_le()?;
    }
    let pcm = Pcm { bits, float: code == 3, signed: bits > 8, big_endian: false };
    let is_pcm = matches!((code, bits), (1, 8 | 16 | 24 | 32) | (3, 32 | 64)) && rate > 0;
    Ok(SoundEntry { channels: channels.into(), rate: rate.into(), pcm: is_pcm.then_some(pcm), speakers })
}
