//! DPX (SMPTE ST 268): where the header says that the samples lie.

pub(super) mod header;
pub(super) mod tags;

use self::header::*;
use super::{
    fault::{Result, damaged, unsupported},
    raster::{Component, Datum, Meaning, Orientation, Raster},
};
use crate::picture::{ColourModel, Format, Subsampling};

pub(super) fn has_signature(head: &[u8]) -> bool {
    head.starts_with(b"SDPX") || head.starts_with(b"XPDS")
}

/// The order of an element's datums, which repeats along a row: `u` is Cb, `v` is Cr, `y` is luma.
fn datum_order(descriptor: u8) -> Result<&'static str> {
    Ok(match descriptor {
        1 => "r",
        2 => "g",
        3 => "b",
        4 => "a",
        6 => "y",
        7 => "uv",
        50 => "rgb",
        51 => "rgba",
        52 => "abgr",
        100 => "uyvy",
        101 => "uyavya",
        102 => "uyv",
        103 => "uyva",
        _ => return Err(unsupported!("DPX with the descriptor {descriptor}")),
    })
}

/// The picture's size, which must be checked before [`raster`] is called.
pub(super) fn size(header: &Header) -> (u32, u32) {
    (header.long(WIDTH).unwrap_or(0), header.long(HEIGHT).unwrap_or(0))
}

/// `len` is the size of the file.
pub(super) fn raster(header: &Header, len: u64) -> Result<Raster> {
    if header.text_begins(VERSION, "V2.0HDR") {
        return Err(unsupported!("DPX with the HDR extensions of SMPTE ST 268-2"));
    }
    // Many programs leave 0 in a field that they do not use.
    if header.long(ENCRYPTION_KEY).is_some_and(|key| key != 0) {
        return Err(unsupported!("encrypted DPX"));
    }
    let count = header.field(ELEMENT_COUNT, 2).unwrap_or(1).max(1);
    if count > 8 {
        return Err(damaged!("its header states {count} image elements, and has room for 8"));
    }
    let (first, (width, height)) = (header.element(0), size(header));
    let mut format =
        Format { signed: first.signed, ..Format::new(width, height, ColourModel::Grey, first.depth) };
    let (mut named, mut end) = (Vec::new(), None);
    for element in (0..count as usize).map(|index| header.element(index)) {
        if (element.depth, element.signed) != (first.depth, first.signed) {
            return Err(unsupported!(
                "DPX whose {count} image elements differ in depth or sign ({} and {} bits)",
                first.depth,
                element.depth
            ));
        }
        let order = datum_order(element.descriptor)?;
        let is_subsampled = matches!(element.descriptor, 7 | 100 | 101);
        if is_subsampled {
            format.subsampling = Subsampling::YUV422;
            if width % 2 == 1 {
                return Err(unsupported!("4:2:2 DPX of an odd width"));
            }
        }
        let row_datums = order.len() * width as usize / if is_subsampled { 2 } else { 1 };
        let rows = Rows::find(header, &element, row_datums, end, len)?;
        end = Some(rows.end + u64::from(element.image_padding));
        for (first, name) in order.char_indices().filter(|&(at, name)| order.find(name) == Some(at)) {
            let (Rows { start, stride, datum, .. }, step) = (rows, order.len() / order.matches(name).count());
            named.push((name, Component { start, stride, datum, first, step }));
        }
    }
    named.sort_by_key(|(name, _)| "rgbyuva".find(*name));
    let names: String = named.iter().map(|(name, _)| name).collect();
    (format.model, format.alpha) = match names.as_str() {
        // A separation or a matte on its own is a grey picture.
        "y" | "r" | "g" | "b" | "a" | "ya" => (ColourModel::Grey, names == "ya"),
        "rgb" | "rgba" => (ColourModel::Rgb, names == "rgba"),
        "yuv" | "yuva" => (ColourModel::YCbCr, names == "yuva"),
        _ => return Err(unsupported!("DPX whose {count} image elements do not make one picture")),
    };
    let orientation = match header.field(ORIENTATION, 2).unwrap_or(0) {
        // In codes 4 to 7 a line runs down or up the picture, so the two bits change places.
        code @ 0..4 => {
            Orientation { reverse_columns: code & 1 != 0, reverse_rows: code & 2 != 0, transpose: false }
        }
        code @ 4..8 => {
            Orientation { reverse_columns: code & 2 != 0, reverse_rows: code & 1 != 0, transpose: true }
        }
        code => return Err(unsupported!("DPX with the orientation {code}")),
    };
    let meaning = if format.depth > 16 { Meaning::Float } else { Meaning::Samples };
    let components = named.into_iter().map(|(_, component)| component).collect();
    Ok(Raster { format, components, meaning, orientation })
}

/// Where an element's rows lie.
#[derive(Clone, Copy)]
struct Rows {
    start: u64,
    stride: usize,
    datum: Datum,
    /// The byte after the last row and its padding.
    end: u64,
}

impl Rows {
    /// `after` is where the element before this one ends, and `len` is the size of the file.
    fn find(header: &Header, element: &Element, datums: usize, after: Option<u64>, len: u64) -> Result<Self> {
        let (datum, height) = (datum(header, element)?, u64::from(size(header).1));
        let tight = datum.bytes(datums, element.depth);
        // Each row begins a new 32-bit word. Some programs count the bytes up to it as padding.
        let stride = (tight + element.line_padding as usize).next_multiple_of(4);
        let padded = |start| Self { start, stride, datum, end: start + stride as u64 * height };
        let general = after.or(header.long(IMAGE_OFFSET).map(u64::from));
        let start = match (element.offset.map(u64::from), general) {
            // Some programs add user data and move only the general offset. The file's size tells.
            (Some(own), Some(general)) if after.is_none() && padded(general).end == len => general.max(own),
            (own, general) => own.or(general).unwrap_or(0),
        };
        if start < GENERIC_LEN as u64 {
            return Err(damaged!("its samples are said to begin at byte {start}, inside the header"));
        }
        // These are rows that break the standard by following each other with no gap.
        let unpadded = match datum {
            Datum::Filled { big_endian, shift, lowest_first, .. } if !datums.is_multiple_of(3) => {
                let datum = Datum::Filled { big_endian, shift, lowest_first, running: datums };
                let end = start + datum.bytes(datums * height as usize, element.depth) as u64;
                Self { start, stride: 0, datum, end }
            }
            _ => Self { start, stride: tight, datum, end: start + tight as u64 * height },
        };
        let scanner_omits_gaps = unpadded.stride == 0
            && (header.text_begins(INPUT_DEVICE, "Scanity")
                || header.text_begins(CREATOR, "Lasergraphics Inc."));
        // A file that was cut short states a size with room for the gaps, and is not taken for one without.
        let has_no_room = header.file_size().map_or(len == unpadded.end, |stated| {
            (unpadded.end..padded(start).end - (stride - tight) as u64).contains(&stated.max(len))
        });
        Ok(if element.line_padding == 0 && (scanner_omits_gaps || has_no_room) {
            unpadded
        } else {
            padded(start)
        })
    }
}

fn datum(header: &Header, element: &Element) -> Result<Datum> {
    let big_endian = header.big_endian;
    if let Some(encoding @ 1..) = element.encoding {
        return Err(unsupported!("run-length coded DPX (encoding {encoding})"));
    }
    Ok(match (element.depth, element.packing) {
        (8 | 16 | 32 | 64, _) => Datum::of_depth(element.depth, big_endian),
        (1 | 10 | 12, Some(0)) => Datum::Packed { big_endian },
        // Method A leaves the lowest bits of a word unused, and method B the highest.
        (10, Some(method @ (1 | 2))) => Datum::Filled {
            big_endian,
            shift: if method == 1 { 2 } else { 0 },
            lowest_first: datum_order(element.descriptor)?.len() == 1,
            running: 0,
        },
        (12, Some(method @ (1 | 2))) => Datum::short(big_endian, if method == 1 { 4 } else { 0 }),
        (depth, packing) => {
            return Err(unsupported!("DPX of {depth} bits with the packing {}", packing.unwrap_or(0xFFFF)));
        }
    })
}
