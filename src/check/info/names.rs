//! Code points in words.

use crate::Colour;

const PRIMARIES: &[(u8, &str)] = &[
    (1, "BT.709"),
    (4, "BT.470 M"),
    (5, "BT.601 625-line"),
    (6, "BT.601 525-line"),
    (7, "SMPTE 240M"),
    (8, "film"),
    (9, "BT.2020"),
    (10, "XYZ"),
    (11, "DCI-P3"),
    (12, "P3-D65"),
    (22, "EBU 3213"),
];

const TRANSFERS: &[(u8, &str)] = &[
    (1, "BT.709"),
    (4, "gamma 2.2"),
    (5, "gamma 2.8"),
    (6, "BT.601"),
    (7, "SMPTE 240M"),
    (8, "linear"),
    (11, "xvYCC"),
    (13, "sRGB"),
    (14, "BT.2020"),
    (15, "BT.2020"),
    (16, "PQ"),
    (17, "SMPTE 428"),
    (18, "HLG"),
];

const MATRICES: &[(u8, &str)] = &[
    (0, "identity"),
    (1, "BT.709"),
    (4, "FCC"),
    (5, "BT.601"),
    (6, "BT.601"),
    (7, "SMPTE 240M"),
    (8, "YCgCo"),
    (9, "BT.2020"),
    (10, "BT.2020 constant-luminance"),
    (14, "ICtCp"),
];

/// The tags of ITU-T H.273.
pub(super) fn colour(colour: &Colour) -> String {
    let name = |table: &[(u8, &str)], code| match table.iter().find(|(known, _)| *known == code) {
        Some((_, name)) => name.to_string(),
        None if code == Colour::UNSPECIFIED => "unspecified".into(),
        None => format!("code {code}"),
    };
    format!(
        "{} primaries, {} transfer, {} matrix, {} range",
        name(PRIMARIES, colour.primaries),
        name(TRANSFERS, colour.transfer),
        name(MATRICES, colour.matrix),
        if colour.full_range { "full" } else { "limited" }
    )
}

pub(super) fn colour_space(code: u32) -> String {
    match code {
        16 => "sRGB".into(),
        17 => "grey".into(),
        18 => "sYCC".into(),
        _ => format!("code {code}"),
    }
}

pub(super) fn chroma_siting(offset: (u8, u8)) -> &'static str {
    match offset {
        (0, 0) => "top left",
        (0, 1) => "left",
        (0, _) => "bottom left",
        (_, 0) => "top",
        (_, 1) => "centre",
        (_, _) => "bottom",
    }
}

/// From `fiel`, whose codes 9 and 14 are QuickTime's for woven fields, or else from `orfo`.
pub(super) fn scan(fields: Option<(u8, u8)>, original: Option<(u8, u8)>) -> &'static str {
    match [fields, original].into_iter().flatten().find(|&(count, _)| count == 2) {
        None => "progressive",
        Some((_, 1 | 9 | 11)) => "interlaced, top field first",
        Some((_, 6 | 14 | 16)) => "interlaced, bottom field first",
        Some(_) => "interlaced",
    }
}
