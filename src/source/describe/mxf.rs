//! What FFmpeg does not pass on of an MXF file's header metadata (SMPTE ST 377-1).

use std::io::{Read, Seek};

use super::window::{Window, number};
use crate::container::read::read_at;

/// How the key of every set of structural metadata begins. Its next byte is the kind of set.
const SET: [u8; 14] = [0x06, 0x0E, 0x2B, 0x34, 0x02, 0x53, 0x01, 0x01, 0x0D, 0x01, 0x01, 0x01, 0x01, 0x01];
const TIMECODE_COMPONENT: u8 = 0x14;
/// The generic, CDCI, RGBA and MPEG picture descriptors.
const PICTURE_DESCRIPTORS: [u8; 4] = [0x27, 0x28, 0x29, 0x51];

/// The kind and the body of each set in the header partition.
pub(super) struct HeaderSets(Vec<(u8, Vec<u8>)>);

impl HeaderSets {
    pub fn read(file: &mut (impl Read + Seek)) -> Self {
        /// Real sets have a few hundred bytes, and a header has a few hundred of them.
        const LARGEST_SET: u64 = 1 << 16;
        const MOST_ITEMS: usize = 4096;
        let mut position = 0u64;
        let next = || {
            let head = read_at(file, position, 25).ok()?;
            // Essence, and the header with it, begins with the first key of the generic container.
            if head[..4] != SET[..4] || head[8..12] == [0x0D, 0x01, 0x03, 0x01] {
                return None;
            }
            let digits = head.get(17..17 + usize::from(head[16].saturating_sub(0x80)))?;
            let len = if head[16] < 0x80 { head[16].into() } else { number(digits) };
            let body = position + 17 + digits.len() as u64;
            position = body.checked_add(len)?;
            let is_wanted = head[..14] == SET
                && (head[14] == TIMECODE_COMPONENT || PICTURE_DESCRIPTORS.contains(&head[14]));
            Some(
                is_wanted
                    .then(|| Some((head[14], read_at(file, body, len.min(LARGEST_SET)).ok()?)))
                    .flatten(),
            )
        };
        Self(std::iter::from_fn(next).take(MOST_ITEMS).flatten().collect())
    }

    /// The frames in a nominal second of the timecode.
    pub fn timecode_base(&self) -> Option<u32> {
        let (_, component) = self.0.iter().find(|(kind, _)| *kind == TIMECODE_COMPONENT)?;
        item(component, 0x1502).map(|base| base as u32)
    }

    /// The display rectangle of the `index`th picture track.
    pub fn window(&self, index: usize) -> Option<Window> {
        let (_, descriptor) =
            self.0.iter().filter(|(kind, _)| PICTURE_DESCRIPTORS.contains(kind)).nth(index)?;
        let field = |tag| item(descriptor, tag).and_then(|value| u16::try_from(value).ok()).map(u32::from);
        // With separate fields and segmented frames, heights are those of one field.
        let fields = if matches!(field(0x320C), Some(1 | 4)) { 2 } else { 1 };
        let stored = [field(0x3203)?, field(0x3202)? * fields];
        let size = [field(0x3209)?, field(0x3208)? * fields];
        let corner = [field(0x320A).unwrap_or(0), field(0x320B).unwrap_or(0) * fields];
        let display_aspect = item(descriptor, 0x320E).map(|ratio| [(ratio >> 32) as u32, ratio as u32]);
        // Some writers give a field's height for the display and a frame's for what is stored.
        (2 * size[1] > stored[1]).then_some(Window { stored, corner, size, display_aspect })
    }
}

/// The value of a local set's item, as one number.
fn item(mut set: &[u8], tag: u16) -> Option<u64> {
    loop {
        let head = set.split_off(..4)?;
        let value = set.split_off(..number(&head[2..]) as usize)?;
        if head[..2] == tag.to_be_bytes() {
            return Some(number(value));
        }
    }
}
