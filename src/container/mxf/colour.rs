//! Colour tags as the labels and codes of a picture descriptor.

use super::{klv::Label, property, set::Set};
use crate::picture::{ChromaSiting, Colour, LightLevel, MasteringDisplay, Subsampling};

/// Codes of ITU-T H.273 and their labels. Codes that share a label mean the same, and the first is read.
type Table = &'static [(u8, u128)];

const PRIMARIES: Table = &[
    (1, 0x04010106_04010101_03030000),
    (5, 0x04010106_04010101_03020000),
    (6, 0x04010106_04010101_03010000),
    (7, 0x04010106_04010101_03010000),
    (9, 0x0401010d_04010101_03040000),
    (10, 0x0401010d_04010101_03050000),
    (11, 0x0401010d_04010101_030a0000),
    (12, 0x0401010d_04010101_03060000),
];
const TRANSFERS: Table = &[
    (1, 0x04010101_04010101_01020000),
    (1, 0x04010101_04010101_01040000),
    (5, 0x04010101_04010101_01010000),
    (6, 0x04010101_04010101_01020000),
    (7, 0x04010101_04010101_01030000),
    (8, 0x04010106_04010101_01060000),
    (11, 0x0401010d_04010101_01080000),
    (12, 0x04010106_04010101_01050000),
    (13, 0x0401010d_04010101_010d0000),
    (14, 0x0401010e_04010101_01090000),
    (15, 0x0401010e_04010101_01090000),
    (16, 0x0401010d_04010101_010a0000),
    (17, 0x04010108_04010101_01070000),
    (18, 0x0401010d_04010101_010b0000),
];
const MATRICES: Table = &[
    (1, 0x04010101_04010101_02020000),
    (6, 0x04010101_04010101_02010000),
    (5, 0x04010101_04010101_02010000),
    (7, 0x04010106_04010101_02030000),
    (8, 0x0401010d_04010101_02040000),
    (9, 0x0401010d_04010101_02060000),
    (14, 0x0401010d_04010101_02070000),
];

/// The codes of ColorSiting, and where they put chroma. The first that fits is written.
const SITINGS: [(u8, ChromaSiting); 5] = [
    (0, ChromaSiting { x: 0, y: 0 }),
    (1, ChromaSiting { x: 1, y: 0 }),
    (3, ChromaSiting { x: 1, y: 1 }),
    (6, ChromaSiting { x: 0, y: 1 }),
    (4, ChromaSiting { x: 0, y: 0 }),
];

/// The labels of the primaries, the transfer and the matrix, where there are any.
pub(super) fn labels(colour: Colour) -> [Option<Label>; 3] {
    [(PRIMARIES, colour.primaries), (TRANSFERS, colour.transfer), (MATRICES, colour.matrix)]
        .map(|(table, code)| table.iter().find(|row| row.0 == code).map(|row| Label::new(row.1)))
}

/// The tags that [`labels`] stand for. Those without a label are as in `default`.
pub(super) fn from_labels([primaries, transfer, matrix]: [Option<Label>; 3], default: Colour) -> Colour {
    let code =
        |table: Table, label| table.iter().find(|row| Some(Label::new(row.1)) == label).map(|row| row.0);
    let primaries = code(PRIMARIES, primaries).unwrap_or(default.primaries);
    // BT.601's one matrix has two codes, which go with the two sets of primaries.
    let matrix = code(MATRICES, matrix).map(|matrix| if (matrix, primaries) == (6, 5) { 5 } else { matrix });
    Colour {
        primaries,
        transfer: code(TRANSFERS, transfer).unwrap_or(default.transfer),
        matrix: matrix.unwrap_or(default.matrix),
        ..default
    }
}

/// The tags of a descriptor. Those that it does not state are as in `default`.
pub(crate) fn stated(descriptor: &Set, default: Colour) -> Colour {
    let labels =
        [&property::COLOR_PRIMARIES, &property::TRANSFER_CHARACTERISTIC, &property::CODING_EQUATIONS];
    let black =
        descriptor.get::<u32>(&property::BLACK_REF_LEVEL).or(descriptor.get(&property::COMPONENT_MIN_REF));
    let full_range = black.map_or(default.full_range, |black| black == 0);
    from_labels(labels.map(|label| descriptor.get(label)), Colour { full_range, ..default })
}

/// The code of ColorSiting. Along an axis that is not subsampled, chroma lies on the luma.
pub(super) fn siting_code(siting: ChromaSiting, step: Subsampling) -> Option<u8> {
    let siting = ChromaSiting { x: siting.x * u8::from(step.x > 1), y: siting.y * u8::from(step.y > 1) };
    SITINGS.iter().find(|row| row.1 == siting).map(|row| row.0)
}

/// Where a code of ColorSiting puts chroma.
pub(crate) fn siting(code: u8) -> Option<ChromaSiting> {
    SITINGS.iter().find(|row| row.0 == code).map(|row| row.1)
}

/// The descriptor with a mastering display. Its primaries are in the order red, green, blue.
pub(super) fn with_mastering(descriptor: Set, display: MasteringDisplay) -> Set {
    let [green, blue, red, white] = display.chromaticities.map(|point| point.map(u16::to_be_bytes).concat());
    descriptor
        .with(&property::MASTERING_DISPLAY_PRIMARIES, [red, green, blue].concat())
        .with(&property::MASTERING_DISPLAY_WHITE_POINT_CHROMATICITY, white)
        .with(&property::MASTERING_DISPLAY_MAXIMUM_LUMINANCE, display.max_luminance)
        .with(&property::MASTERING_DISPLAY_MINIMUM_LUMINANCE, display.min_luminance)
}

/// The mastering display of a descriptor.
pub(crate) fn mastering(descriptor: &Set) -> Option<MasteringDisplay> {
    let points = |property| {
        let bytes: Vec<u8> = descriptor.get(property).unwrap_or_default();
        let point = |&[a, b, c, d]: &[u8; 4]| [[a, b], [c, d]].map(u16::from_be_bytes);
        Vec::from_iter(bytes.as_chunks().0.iter().map(point))
    };
    let mut primaries: [_; 3] = points(&property::MASTERING_DISPLAY_PRIMARIES).try_into().ok()?;
    // Some writers begin with green, which has the largest y.
    if primaries[0][1] <= primaries[1][1] {
        primaries.rotate_left(1);
    }
    let white = *points(&property::MASTERING_DISPLAY_WHITE_POINT_CHROMATICITY).first()?;
    Some(MasteringDisplay {
        chromaticities: [primaries[0], primaries[1], primaries[2], white],
        max_luminance: descriptor.get(&property::MASTERING_DISPLAY_MAXIMUM_LUMINANCE)?,
        min_luminance: descriptor.get(&property::MASTERING_DISPLAY_MINIMUM_LUMINANCE)?,
    })
}

/// The content light levels of a descriptor.
pub(crate) fn light_level(descriptor: &Set) -> Option<LightLevel> {
    Some(LightLevel {
        max_content: descriptor.get(&property::MAX_CLL)?,
        max_frame_average: descriptor.get(&property::MAX_FALL)?,
    })
}
