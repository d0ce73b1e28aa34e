//! Files of FFmpeg's still formats that hold more than its decoders give. Damage is left to those.

use std::io::{BufRead, BufReader, Read};

use super::{
    fault::{Fault, Result, unsupported},
    store::{Store, StoreReader},
};
use crate::source::error::StillProblem;

const EXR: &[u8] = b"v/1\x01";
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

type Bytes = BufReader<StoreReader>;

/// Refuses OpenEXR with several parts, of which FFmpeg would read the first. `head` has 8 bytes.
pub(super) fn refuse_parts(head: &[u8]) -> Result<()> {
    let is_multi_part = head.starts_with(EXR) && head.get(5).is_some_and(|flags| flags & 0x10 != 0);
    if is_multi_part { Err(unsupported!("multi-part OpenEXR")) } else { Ok(()) }
}

/// Refuses OpenEXR with channels that FFmpeg would pass over, such as depth or the other eye's view.
pub(super) fn refuse_channels(store: &Store) -> Result<()> {
    if store.head(EXR.len())? != EXR {
        return Ok(());
    }
    let mut channels = exr_channels(&mut BufReader::new(store.after(8).reader())).unwrap_or_default();
    channels.retain(|name| !["R", "G", "B", "A", "Y"].iter().any(|read| name.eq_ignore_ascii_case(read)));
    if channels.is_empty() { Ok(()) } else { Err(StillProblem::ExtraChannels { channels }.into()) }
}

/// The header is a list of attributes, each a name, a type, a length and a value.
fn exr_channels(from: &mut Bytes) -> Result<Vec<String>> {
    /// The most bytes of a name, with the zero that ends it.
    const LONGEST: u64 = 256;
    let text = |from: &mut Bytes| {
        let mut bytes = Vec::new();
        from.take(LONGEST).read_until(0, &mut bytes)?;
        let text = bytes.strip_suffix(&[0]).filter(|text| !text.is_empty());
        Ok::<_, Fault>(text.map(|text| String::from_utf8_lossy(text).into_owned()))
    };
    let mut channels = Vec::new();
    while let Some(attribute) = text(from)? {
        text(from)?;
        let len = u32::from_le_bytes(read(from)?);
        if attribute == "channels" {
            while let Some(name) = text(from)? {
                channels.push(name);
                // These are the channel's type of sample and its subsampling.
                read::<16>(from)?;
            }
            break;
        }
        from.seek_relative(len.into())?;
    }
    Ok(channels)
}

fn read<const N: usize>(from: &mut Bytes) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    Ok(from.read_exact(&mut bytes).map(|()| bytes)?)
}

/// Whether a PNG, GIF or WebP file is animated.
pub(super) fn is_animated(store: &Store) -> Result<bool> {
    let (head, from) = (store.head(32)?, &mut BufReader::new(store.reader()));
    Ok(match &head[..] {
        head if head.starts_with(PNG) => png_has_more(store).unwrap_or(false),
        [b'G', b'I', b'F', ..] => gif_has_more(from).unwrap_or(false),
        [b'R', b'I', b'F', b'F', _, _, _, _, rest @ ..] if rest.starts_with(b"WEBPVP8X") => {
            rest.get(12).is_some_and(|flags| flags & 2 != 0)
        }
        _ => false,
    })
}

/// Animation is announced before the first chunk of samples.
fn png_has_more(store: &Store) -> Result<bool> {
    let (mut at, mut chunk) = (PNG.len() as u64, [0; 12]);
    loop {
        store.read_exact_at(&mut chunk, at)?;
        let [len, _, first] = [0, 1, 2].map(|field| u32::from_be_bytes(chunk.as_chunks().0[field]));
        match &chunk[4..8] {
            b"acTL" => return Ok(first > 1),
            b"IDAT" => return Ok(false),
            _ => at += 12 + u64::from(len),
        }
    }
}

fn gif_has_more(from: &mut Bytes) -> Result<bool> {
    let palette_len = |flags: u8| if flags & 0x80 == 0 { 0 } else { 6 << (flags & 7) };
    let mut has_image = false;
    let flags = read::<13>(from)?[10];
    from.seek_relative(palette_len(flags))?;
    loop {
        // An image has a byte for its code size before its blocks, and an extension has one for its kind.
        let before_blocks = match read(from)? {
            [b','] if std::mem::replace(&mut has_image, true) => return Ok(true),
            [b','] => palette_len(read::<9>(from)?[8]) + 1,
            [b'!'] => 1,
            _ => return Ok(false),
        };
        from.seek_relative(before_blocks)?;
        while let [len @ 1..=255] = read(from)? {
            from.seek_relative(len.into())?;
        }
    }
}
