//! An ICC profile of digital cinema's X'Y'Z' (SMPTE ST 428-1), for which JP2 has no code.

use super::boxes::Boxes;

/// The white of ICC's connection space.
const D50: [f64; 3] = [0.9642, 1.0, 0.8249];
/// X, Y and Z at the largest code, over the luminance of white.
const PEAK: f64 = 52.37 / 48.0;
/// The reference projector's white (SMPTE RP 431-2), which is shown as white.
const WHITE: [f64; 3] = [0.314 / 0.351, 1.0, 0.335 / 0.351];

/// An input profile of version 2.2 with a matrix and curves, which is the kind that JP2 allows.
pub(super) fn xyz_profile() -> Vec<u8> {
    const NAME: &[u8] = b"X'Y'Z' (SMPTE ST 428-1)\0";
    const GAMMA: u16 = (2.6 * 256.0 + 0.5) as u16;
    let point = |b: &mut Boxes, values: [f64; 3]| {
        values.into_iter().for_each(|value| _ = b.u32((value * 65536.0).round() as u32));
    };
    let xyz = |values| Boxes::build(|b| point(b.bytes(b"XYZ ").u32(0), values));
    let column =
        |axis: usize| xyz([0, 1, 2].map(|row| if row == axis { PEAK * D50[row] / WHITE[row] } else { 0.0 }));
    let curve = || Boxes::build(|b| _ = b.bytes(b"curv").u32(0).u32(1).u16(GAMMA).zeros(2));
    let tags = [
        // The empty Unicode and Macintosh forms of the name take 78 bytes, and two more align the next tag.
        (b"desc", Boxes::build(|b| _ = b.bytes(b"desc").u32(0).u32(NAME.len() as u32).bytes(NAME).zeros(80))),
        (b"cprt", b"text\0\0\0\0No copyright\0\0\0\0".to_vec()),
        (b"wtpt", xyz(WHITE)),
        (b"rXYZ", column(0)),
        (b"gXYZ", column(1)),
        (b"bXYZ", column(2)),
        (b"rTRC", curve()),
        (b"gTRC", curve()),
        (b"bTRC", curve()),
    ];
    let mut offset = 132 + 12 * tags.len() as u32;
    let size = offset + tags.iter().map(|(_, data)| data.len() as u32).sum::<u32>();
    Boxes::build(|b| {
        b.u32(size).u32(0).u32(0x0220_0000).bytes(b"scnrRGB XYZ ");
        // The date is a fixed one, so that the same job gives the same file.
        point(b.u16(2000).u16(1).u16(1).zeros(6).bytes(b"acsp").zeros(28), D50);
        b.zeros(48).u32(tags.len() as u32);
        for (name, data) in &tags {
            b.bytes(*name).u32(offset).u32(data.len() as u32);
            offset += data.len() as u32;
        }
        tags.iter().for_each(|(_, data)| _ = b.bytes(data));
    })
}
