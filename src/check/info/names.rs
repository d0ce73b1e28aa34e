//! Code points in words.

use crate::{
    container::read::VideoEntry,
    picture::{Colour, FieldOrder},
};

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

/// What `jp2h` says: a colour space, or only the colour model if it marks the space as unknown.
pub(super) fn colour_space(entry: &VideoEntry) -> Option<String> {
    let name = match (entry.colour_space, entry.colour_unknown) {
        _ if entry.is_xyz() => "X'Y'Z'",
        (Some(16), false) => "sRGB",
        (Some(16), true) => "RGB",
        (Some(17), _) => "grey",
        (Some(18), false) => "sYCC",
        (Some(18), true) => "YCbCr",
        (code, _) => return code.map(|code| format!("code {code}")),
    };
    Some(name.into())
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

pub(super) fn scan(entry: &VideoEntry) -> &'static str {
    match entry.field_order() {
        FieldOrder::TopFirst => "interlaced, top field first",
        FieldOrder::BottomFirst => "interlaced, bottom field first",
        _ if [entry.fields, entry.original_fields].iter().any(|pair| matches!(pair, Some((2, _)))) => {
            "interlaced"
        }
        _ => "progressive",
    }
}
