//! QuickTime's `chan` box, which names the speaker of each channel.

use bytes::Buf;

use super::boxes::Boxes;
use crate::picture::Speaker;

/// The layout tag that is followed by a description of each channel.
const DESCRIPTIONS: u32 = 0;
/// The layout tag that is followed by a mask like WAV's.
const BITMAP: u32 = 1 << 16;

/// Core Audio's named layouts: the upper half of the tag, and the labels in stored order. A single
/// pair of surrounds is at the sides (10 and 11), and a second pair behind them (5 and 6).
const LAYOUTS: &[(u32, &[u8])] = &[
    (100, &[3]),
    (101, &[1, 2]),
    (102, &[1, 2]),
    (103, &[38, 39]),
    (104, &[204, 205]),
    (105, &[206, 207]),
    (106, &[1, 2]),
    (107, &[200, 201, 202, 203]),
    (108, &[1, 2, 5, 6]),
    (109, &[1, 2, 5, 6, 3]),
    (110, &[1, 2, 5, 6, 3, 9]),
    (111, &[1, 2, 5, 6, 3, 9, 10, 11]),
    (113, &[1, 2, 3]),
    (114, &[3, 1, 2]),
    (115, &[1, 2, 3, 9]),
    (116, &[3, 1, 2, 9]),
    (117, &[1, 2, 3, 10, 11]),
    (118, &[1, 2, 10, 11, 3]),
    (119, &[1, 3, 2, 10, 11]),
    (120, &[3, 1, 2, 10, 11]),
    (121, &[1, 2, 3, 4, 10, 11]),
    (122, &[1, 2, 10, 11, 3, 4]),
    (123, &[1, 3, 2, 10, 11, 4]),
    (124, &[3, 1, 2, 10, 11, 4]),
    (125, &[1, 2, 3, 4, 10, 11, 9]),
    (126, &[1, 2, 3, 4, 10, 11, 7, 8]),
    (127, &[3, 7, 8, 1, 2, 10, 11, 4]),
    (128, &[1, 2, 3, 4, 10, 11, 5, 6]),
    (129, &[1, 2, 10, 11, 3, 4, 7, 8]),
    (130, &[1, 2, 3, 4, 10, 11, 38, 39]),
    (131, &[1, 2, 9]),
    (132, &[1, 2, 10, 11]),
    (133, &[1, 2, 4]),
    (134, &[1, 2, 4, 9]),
    (135, &[1, 2, 4, 10, 11]),
    (136, &[1, 2, 3, 4]),
    (137, &[1, 2, 3, 4, 9]),
    (138, &[1, 2, 10, 11, 4]),
    (139, &[1, 2, 10, 11, 3, 9]),
    (140, &[1, 2, 10, 11, 3, 5, 6]),
    (141, &[3, 1, 2, 10, 11, 9]),
    (142, &[3, 1, 2, 10, 11, 9, 4]),
    (143, &[3, 1, 2, 10, 11, 5, 6]),
    (144, &[3, 1, 2, 10, 11, 5, 6, 9]),
    (148, &[1, 2, 10, 11, 3, 7, 8]),
    (149, &[3, 4]),
    (150, &[1, 3, 2]),
    (151, &[1, 3, 2, 9]),
    (152, &[1, 3, 2, 4]),
    (153, &[1, 2, 9, 4]),
    (154, &[1, 3, 2, 9, 4]),
];

fn layouts() -> impl Iterator<Item = (u32, Vec<Speaker>)> {
    LAYOUTS.iter().map(|&(number, labels)| {
        (number << 16 | labels.len() as u32, labels.iter().map(|&label| Speaker(label.into())).collect())
    })
}

/// Appends the box, unless no speaker is known.
pub(super) fn write(b: &mut Boxes, speakers: &[Speaker]) {
    if speakers.is_empty() {
        return;
    }
    let named = layouts().find(|(_, layout)| layout == speakers);
    b.full(b"chan", 0, 0, |b| match (Speaker::mask(speakers), named) {
        (Some(mask), _) => _ = b.u32(BITMAP).u32(mask).u32(0),
        (None, Some((tag, _))) => _ = b.u32(tag).u32(0).u32(0),
        (None, None) => {
            b.u32(DESCRIPTIONS).u32(0).u32(speakers.len() as u32);
            // Flags and three coordinates follow each label.
            speakers.iter().for_each(|speaker| _ = b.u32(speaker.0).zeros(16));
        }
    });
}

/// The speakers in the body of a box; `None` if it is cut short or names another layout.
pub(super) fn parse(body: &[u8]) -> Option<Vec<Speaker>> {
    let (mut head, descriptions) = body.split_at_checked(16)?;
    let (_version, tag, mask, count) = (head.get_u32(), head.get_u32(), head.get_u32(), head.get_u32());
    match tag {
        BITMAP => Some(Speaker::from_mask(mask)),
        DESCRIPTIONS => Some(
            descriptions
                .chunks_exact(20)
                .take(count as usize)
                .map(|mut each| Speaker(each.get_u32()))
                .collect(),
        ),
        _ => layouts().find(|&(known, _)| known == tag).map(|(_, layout)| layout),
    }
}
