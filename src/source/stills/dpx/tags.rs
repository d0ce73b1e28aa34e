//! What a DPX header says about how its picture is to be shown.

use ffmpeg_next::{Rational, ffi::AVColorRange};

use super::header::*;
use crate::{
    picture::{Colour, ColourModel, DpxColour, FieldOrder, Format},
    source::{error::StillNote, pictures::tags::PictureTags},
};

const UNSPECIFIED: i32 = Colour::UNSPECIFIED as i32;

/// `format` is that of the stored picture.
pub fn tags(header: &Header, format: &Format) -> (PictureTags, Vec<StillNote>) {
    let Element { transfer, colorimetric, reference_codes, .. } = header.element(0);
    let mut tags = PictureTags::default();
    // From the codes of SMPTE ST 268, tables 5A and 5B, to those of ITU-T H.273.
    tags.colour.transfer = match transfer {
        2 => 8,
        5 | 6 => 1,
        7..=9 => 6,
        10 => 5,
        _ => UNSPECIFIED,
    };
    tags.colour.primaries = match colorimetric {
        5 | 6 => 1,
        7 | 10 => 5,
        8 | 9 => 6,
        _ => UNSPECIFIED,
    };
    // For these three systems, H.273 gives the matrix the same code as the primaries.
    tags.colour.matrix =
        if format.model == ColourModel::YCbCr { tags.colour.primaries } else { tags.colour.matrix };
    // The codes for "user-defined", "unspecified video" and "undefined" say nothing, nor does a linear colorimetry.
    let is_known = |code| matches!(code, 0 | 2 | 4..=10 | 255);
    tags.dpx_colour =
        (!is_known(transfer) || colorimetric == 1).then_some(DpxColour { transfer, colorimetric });

    let levels = header
        .real(BLACK_LEVEL)
        .zip(header.real(WHITE_LEVEL))
        .map(|(black, white)| (black as u32, white as u32));
    let codes = [reference_codes, levels].into_iter().flatten().filter(|(black, white)| black < white);
    let codes: Vec<_> = codes.filter(|_| (8..=16).contains(&format.depth)).collect();
    let limited =
        |&(black, white): &(u32, u32)| [black, white] == [16, 235].map(|code| code << (format.depth - 8));
    let full = |&(black, white): &(u32, u32)| black == 0 && white == (1 << format.depth) - 1;
    let mut notes = Vec::new();
    if codes.iter().any(limited) {
        tags.colour.range = AVColorRange::AVCOL_RANGE_MPEG as i32;
    } else if codes.iter().any(full) {
        tags.colour.range = AVColorRange::AVCOL_RANGE_JPEG as i32;
    } else if let Some((black, white)) = reference_codes.filter(|own| codes.contains(own)) {
        notes.push(StillNote::ReferenceCodes { black, white });
    }

    let side = |at| header.long(at).and_then(|side| i32::try_from(side).ok()).filter(|&side| side > 0);
    tags.pixel_aspect =
        side(PIXEL_ASPECT).zip(side(PIXEL_ASPECT + 4)).map(|(across, down)| Rational(across, down).reduce());
    // The header does not say which field is earlier. Only in 525-line video is it the bottom one.
    let order =
        if matches!(format.height, 480 | 486) { FieldOrder::BottomFirst } else { FieldOrder::TopFirst };
    tags.field_order = (header.field(INTERLACE, 1) == Some(1)).then_some(order);
    let rate = [FILM_RATE, VIDEO_RATE]
        .into_iter()
        .find_map(|at| header.real(at).filter(|rate| (0.001..1e5).contains(rate)));
    tags.frame_rate = rate.map(|rate| {
        Rational::from(f64::from(rate)).reduce_with_limit(MOST_RATE_TERM).unwrap_or_else(|near| near)
    });
    tags.timecode = header.long(TIMECODE).and_then(|code| timecode(code, rate));
    (tags, notes)
}

/// A rate is a single-precision number, whose last digits would make a long ratio of 24 000 / 1001.
const MOST_RATE_TERM: i32 = 4096;

/// From hours, minutes, seconds and frames as two decimal digits each, among the flags of SMPTE ST 12.
fn timecode(code: u32, rate: Option<f32>) -> Option<String> {
    let [hours, minutes, seconds, frames] = code.to_be_bytes();
    // Above 40 frames a second, the count needs the bit that otherwise marks drop-frame.
    let (frames, is_drop) =
        if rate > Some(40.0) { (frames & 0x7F, false) } else { (frames & 0x3F, frames & 0x40 != 0) };
    let (hours, minutes, seconds) = (hours & 0x3F, minutes & 0x7F, seconds & 0x7F);
    let is_decimal = [hours, minutes, seconds, frames].iter().all(|digits| digits & 15 < 10);
    let separator = if is_drop { ';' } else { ':' };
    (is_decimal && hours < 0x24 && minutes.max(seconds) < 0x60)
        .then(|| format!("{hours:02x}:{minutes:02x}:{seconds:02x}{separator}{frames:02x}"))
}
