//! DPX (SMPTE ST 268). FFmpeg's encoder has no grey or alpha of 10 or 12 bits, and calls every picture linear.

use super::plan::{Packed, Plan, Planning, copies, without_grey_alpha, without_ycbcr};
use crate::{
    picture::{Colour, ColourModel, DpxColour, FieldOrder, Format, Frame, VideoTrack},
    pipeline::decode::{conversion::Conversion, error::Result, muxer::timecode_text},
};

/// The generic, film and television headers.
const HEADER_LEN: usize = 2048;

pub fn plan(planning: &mut Planning) -> Result<Plan> {
    let to = without_grey_alpha(without_ycbcr(planning.at_depth(&[8, 10, 12, 16])?));
    let mut conversion = planning.convert_to(to)?;
    let video = planning.video().clone();
    let (codes, are_true) = colour_codes(video.colour);
    let codes = video.dpx_colour.unwrap_or(codes);
    planning.kept.extend(["DPX colour codes", "pixel aspect", "timecode"]);
    planning.keep_if("colour tags", are_true);
    // The header says that there are two fields, and readers take their order from the height.
    let is_bottom_first = matches!(to.height, 480 | 486);
    planning.keep_if("field order", is_bottom_first == (video.field_order == FieldOrder::BottomFirst));
    let pack = move |frame: &Frame, tick| {
        let mut file = header(&video, codes, tick as f64 / f64::from(video.timescale));
        append_samples(&mut conversion, frame, &mut file)?;
        let len = file.len() as u32;
        file[16..20].copy_from_slice(&len.to_be_bytes());
        Ok(Packed::Bytes(vec![file.into()]))
    };
    Ok(planning.finish(None, copies(pack)))
}

/// The codes of tables 5A and 5B for those of ITU-T H.273, and whether they say the same.
fn colour_codes(colour: Colour) -> (DpxColour, bool) {
    let code = |table: &[(u8, u8)], own| table.iter().find(|pair| pair.0 == own).map(|pair| pair.1);
    let transfer = code(&[(Colour::UNSPECIFIED, 0), (8, 2), (1, 6), (6, 8), (5, 10)], colour.transfer);
    let colorimetric = code(&[(Colour::UNSPECIFIED, 0), (1, 6), (5, 7), (6, 8)], colour.primaries);
    let codes = DpxColour { transfer: transfer.unwrap_or(0), colorimetric: colorimetric.unwrap_or(0) };
    (codes, transfer.and(colorimetric).is_some())
}

/// The header of the frame that begins `seconds` after the first, but for the file's size.
fn header(video: &VideoTrack, codes: DpxColour, seconds: f64) -> Vec<u8> {
    const UNDEFINED: u32 = u32::MAX;
    let Format { width, height, depth, model, alpha, .. } = video.format;
    let [black, white] = if video.colour.full_range {
        [0, (1 << depth) - 1]
    } else {
        [16, 235].map(|code| code << (depth - 8))
    };
    let descriptor = if model == ColourModel::Grey { 6 } else { 50 + u8::from(alpha) };
    let timecode = video.timecode.map_or(UNDEFINED, |timecode| {
        // Each decimal digit takes four bits.
        let text = timecode_text(timecode.after(seconds, video.frame_rate), video.frame_rate);
        let digits =
            text.chars().filter_map(|digit| digit.to_digit(10)).fold(0, |code, digit| code << 4 | digit);
        digits | u32::from(timecode.drop_frame && video.frame_rate.as_f64() < 40.0) << 6
    });
    let rate = (video.frame_rate.as_f64() as f32).to_bits();
    let fields = [
        (0, u32::from_be_bytes(*b"SDPX")),
        (4, HEADER_LEN as u32),
        (8, u32::from_be_bytes(*b"V2.0")),
        // A new frame, and the lengths of the generic and of the industry's headers.
        (20, 1),
        (24, 1664),
        (28, 384),
        (160, u32::from_be_bytes(*b"mj2\0")),
        // No encryption; then upright, with one element.
        (660, UNDEFINED),
        (768, 1),
        (772, width),
        (776, height),
        // The reference codes, whose quantities are not stated.
        (784, black),
        (788, UNDEFINED),
        (792, white),
        (796, UNDEFINED),
        (800, u32::from_be_bytes([descriptor, codes.transfer, codes.colorimetric, depth as u8])),
        // Filled by method A at 10 and 12 bits, with no run-length coding.
        (804, u32::from(depth % 8 != 0) << 16),
        (808, HEADER_LEN as u32),
        (1628, video.pixel_aspect.num),
        (1632, video.pixel_aspect.den),
        (1724, rate),
        (1920, timecode),
        (1928, u32::from(video.field_order != FieldOrder::Progressive) << 24),
        (1940, rate),
    ];
    let mut header = vec![0; HEADER_LEN];
    fields.into_iter().for_each(|(at, value)| header[at..at + 4].copy_from_slice(&value.to_be_bytes()));
    header
}

/// Each row is padded to whole words of 32 bits.
fn append_samples(conversion: &mut Conversion, frame: &Frame, file: &mut Vec<u8>) -> Result<()> {
    let (format, count) = (conversion.to, conversion.to.components());
    let per_word = 32 / format.depth as usize;
    let mut row = vec![0; (format.width as usize * count).next_multiple_of(per_word)];
    file.reserve_exact(row.len() / per_word * 4 * format.height as usize);
    // In a word of 10-bit grey the first sample is the lowest, and in one of colour it is the highest.
    let shifts = if count == 1 { [2, 12, 22] } else { [22, 12, 2] };
    conversion.for_each_row(frame, |_, rows| {
        for (component, samples) in rows.iter().enumerate() {
            row[component..].iter_mut().step_by(count).zip(samples).for_each(|(to, &sample)| *to = sample);
        }
        let word =
            |three: &[u16; 3]| (0..3).fold(0, |word, index| word | u32::from(three[index]) << shifts[index]);
        match format.depth {
            8 => file.extend(row.iter().map(|&sample| sample as u8)),
            10 => file.extend(row.as_chunks().0.iter().flat_map(|three| word(three).to_be_bytes())),
            depth => file.extend(row.iter().flat_map(|sample| (sample << (16 - depth)).to_be_bytes())),
        }
    })
}
