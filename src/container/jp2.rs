//! The boxes of the JP2 format (ISO/IEC 15444-1, annex I), which Motion JPEG 2000 shares.

use super::{
    VideoTrack,
    boxes::Boxes,
    error::{Result, require},
};
use crate::picture::ColourModel;

pub(super) fn signature(b: &mut Boxes) {
    b.leaf(b"jP  ", b"\r\n\x87\n");
}

pub(super) fn file_type(b: &mut Boxes, brand: &[u8; 4]) {
    b.add(b"ftyp", |b| _ = b.bytes(brand).u32(0).bytes(brand));
}

/// All that precedes the `jp2c` box in a still file.
pub(super) fn preamble(brand: &[u8; 4], video: &VideoTrack, with_profile: bool) -> Vec<u8> {
    Boxes::build(|b| {
        signature(b);
        file_type(b, brand);
        header(b, video, with_profile);
    })
}

/// The `jp2h` box.
pub(super) fn header(b: &mut Boxes, video: &VideoTrack, with_profile: bool) {
    let format = video.format;
    let components = format.components() as u16;
    let (colour_space, unknown) = match format.model {
        ColourModel::Rgb => (16, false),
        ColourModel::Grey => (17, false),
        ColourModel::YCbCr => (18, false),
        // JP2 has no code for X'Y'Z'.
        ColourModel::Xyz => (16, true),
    };
    // JP2 takes only matrix profiles, and applies them to the components as they are.
    let profile = video.icc_profile.as_ref().filter(|profile| {
        with_profile && format.model != ColourModel::YCbCr && !profile.windows(4).any(|tag| tag == b"A2B0")
    });
    b.add(b"jp2h", |b| {
        b.add(b"ihdr", |b| {
            b.u32(format.height).u32(format.width).u16(components);
            b.bytes(&[format.depth.saturating_sub(1) as u8, 7, unknown.into(), 0]);
        });
        b.add(b"colr", |b| match profile {
            Some(profile) => _ = b.bytes(&[2, 0, 0]).bytes(profile),
            None => _ = b.bytes(&[1, 0, 0]).u32(colour_space),
        });
        if format.alpha {
            b.add(b"cdef", |b| {
                b.u16(components);
                for colour in 0..components - 1 {
                    b.u16(colour).u16(0).u16(colour + 1);
                }
                b.u16(components - 1).u16(1).u16(0);
            });
        }
    });
}

/// `preamble`, then the header of the `jp2c` box that holds `codestream`.
pub(super) fn codestream_head(preamble: &[u8], codestream: &[u8]) -> Result<Vec<u8>> {
    let size = codestream.len() + 8;
    require!(preamble.len() + size <= u32::MAX as usize, CodestreamTooLarge { bytes: codestream.len() });
    Ok(Boxes::build(|b| _ = b.bytes(preamble).u32(size as u32).bytes(b"jp2c")))
}
