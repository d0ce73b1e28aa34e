//! The elements of a Matroska or WebM file, down to its blocks (RFC 8794 and RFC 9559).

use super::syntax::{Stated, Step, Syntax, big_endian};

const EBML: u64 = 0x1A45_DFA3;
const SEGMENT: u64 = 0x1853_8067;
const CLUSTER: u64 = 0x1F43_B675;
const BLOCK_GROUP: u64 = 0xA0;
/// All other elements of one or two bytes that a cluster or a block group may hold. Elements above
/// clusters have four bytes.
const IN_CLUSTER: [u64; 20] = [
    0xE7, 0x5854, 0xA7, 0xAB, 0xA3, 0xAF, 0xEC, 0xBF, 0xA1, 0xA2, 0x75A1, 0x9B, 0xFA, 0xFB, 0xFD, 0xA4,
    0x75A2, 0x8E, 0xC8, 0x58D7,
];
/// SeekHead, Info, Tracks, Cues, Attachments, Chapters and Tags.
const IN_SEGMENT: [u64; 7] =
    [0x114D_9B74, 0x1549_A966, 0x1654_AE6B, 0x1C53_BB6B, 0x1941_A469, 0x1043_A770, 0x1254_C367];

#[derive(Default)]
pub(super) struct Matroska {
    /// `None` in a file that was written live.
    segment_end: Option<u64>,
    /// The furthest end that any element has stated.
    furthest_end: u64,
}

impl Syntax for Matroska {
    fn step(&mut self, position: u64, head: &[u8], _: &mut Stated) -> Option<Step> {
        // The count of leading zeros gives the length of both an ID and a size.
        let width = |at: usize| Some(head.get(at)?.leading_zeros() as usize + 1);
        if self.segment_end.is_some_and(|end| position >= end) && big_endian(head, 0, 4) != Some(EBML) {
            return Some(Step::End);
        }
        let id_len = width(0)?;
        if id_len > 4 || width(id_len)? > 8 {
            return Some(Step::Broken);
        }
        let (id, size_len) = (big_endian(head, 0, id_len)?, width(id_len)?);
        let unknown = (1 << (7 * size_len)) - 1;
        let size = Some(big_endian(head, id_len, size_len)? & unknown).filter(|&size| size != unknown);
        let header = (id_len + size_len) as u64;
        let end = size.map(|size| position + header + size);
        self.furthest_end = self.furthest_end.max(end.unwrap_or(0));
        Some(match (id, size) {
            (SEGMENT, _) => {
                self.segment_end = end.filter(|_| size != Some(0));
                Step::Pass(header)
            }
            (CLUSTER | BLOCK_GROUP, _) => Step::Pass(header),
            (EBML, Some(size)) => {
                self.segment_end = None;
                Step::Pass(header + size)
            }
            (_, Some(size)) if IN_CLUSTER.contains(&id) || IN_SEGMENT.contains(&id) => {
                Step::Pass(header + size)
            }
            _ => Step::Broken,
        })
    }

    fn is_cut_short(&self, next: u64, len: u64) -> bool {
        next != len || self.furthest_end > len
    }
}
