//! The boxes of the JP2 format (ISO/IEC 15444-1, annex I), which Motion JPEG 2000 shares.

use super::{
    boxes::Boxes,
    error::{Result, require},
    further_tags::FurtherTags,
    xyz_profile::xyz_profile,
};
use crate::picture::{Colour, ColourModel, VideoTrack};

pub(super) fn signature(b: &mut Boxes) {
    b.leaf(b"jP  ", b"\r\n\x87\n");
}

pub(super) fn file_type(b: &mut Boxes, brand: &[u8; 4]) {
    b.add(b"ftyp", |b| _ = b.bytes(brand).u32(0).bytes(brand));
}

/// What a `jp2h` box may say of colour, beyond the three colour spaces that JP2 has codes for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ColourMethods {
    /// An ICC profile with a matrix and curves, as in JP2 and strict Motion JPEG 2000.
    Profile,
    /// H.273's codes (method 5). For a movie, whose sample entry has another box for the profile.
    Codes,
    /// Either, as in JPH.
    Both,
}

/// All that precedes the `jp2c` box in a still file. `stands_alone` is false for a sample of a movie.
pub(super) fn preamble(brand: &[u8; 4], video: &VideoTrack, stands_alone: bool) -> Vec<u8> {
    let methods = match brand {
        _ if !stands_alone => ColourMethods::Codes,
        b"jph " => ColourMethods::Both,
        _ => ColourMethods::Profile,
    };
    Boxes::build(|b| {
        signature(b);
        file_type(b, brand);
        header(b, video, methods);
        if stands_alone {
            FurtherTags::write(b, video);
        }
    })
}

/// The track's ICC profile, if JP2 allows it: one with a matrix, for the components as they are.
pub(super) fn restricted_profile(video: &VideoTrack) -> Option<&[u8]> {
    let profile = video.icc_profile.as_deref().filter(|_| video.format.model != ColourModel::YCbCr);
    profile.filter(|profile| !profile.windows(4).any(|tag| tag == b"A2B0"))
}

/// The body of the `colr` box, and whether it is the picture's true colour space.
fn colour_specification(video: &VideoTrack, methods: ColourMethods) -> (Vec<u8>, bool) {
    let (model, Colour { primaries, transfer, matrix, full_range }) = (video.format.model, video.colour);
    let profile = restricted_profile(video).filter(|_| methods != ColourMethods::Codes).map(Vec::from);
    if let Some(profile) = (model == ColourModel::Xyz).then(xyz_profile).or(profile) {
        return ([&[2, 0, 0], &profile[..]].concat(), true);
    }
    if model == ColourModel::Rgb && video.dpx_colour.is_some() && methods != ColourMethods::Profile {
        return (vec![5, 0, 0, 0, primaries, 0, transfer, 0, matrix, u8::from(full_range) << 7], false);
    }
    // Readers take the colour model from this code, so the nearest one is given even where it is not
    // the truth. The flag UnkC then says that it is not (ISO/IEC 15444-1, I.5.3.1).
    let (code, is_true) = match model {
        ColourModel::Grey => (17, true),
        ColourModel::YCbCr => (18, primaries == 1 && matches!(matrix, 5 | 6)),
        _ => (16, primaries == 1),
    };
    const SRGB_CURVE: u8 = 13;
    (vec![1, 0, 0, 0, 0, 0, code], is_true && transfer == SRGB_CURVE && full_range)
}

/// The `jp2h` box.
pub(super) fn header(b: &mut Boxes, video: &VideoTrack, methods: ColourMethods) {
    /// The only compression type that JP2 defines.
    const JPEG_2000: u8 = 7;
    let format = video.format;
    let components = format.components() as u16;
    let depth = format.depth.saturating_sub(1) as u8 | u8::from(format.signed) << 7;
    let (colour, is_known) = colour_specification(video, methods);
    b.add(b"jp2h", |b| {
        b.add(b"ihdr", |b| {
            b.u32(format.height).u32(format.width).u16(components);
            b.bytes(&[depth, JPEG_2000, (!is_known).into(), 0]);
        });
        b.leaf(b"colr", &colour);
        if format.alpha {
            b.add(b"cdef", |b| {
                b.u16(components);
                for colour in 0..components - 1 {
                    b.u16(colour).u16(0).u16(colour + 1);
                }
                b.u16(components - 1).u16(if video.premultiplied_alpha { 2 } else { 1 }).u16(0);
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
