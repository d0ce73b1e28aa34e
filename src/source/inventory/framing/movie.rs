//! The top-level boxes of a MOV or MP4 file, and those of its fragments (ISO/IEC 14496-12).
//!
//! Without fragments the index accounts for every sample, and what else the file holds does not matter.

use super::syntax::{Stated, Step, Syntax, big_endian, show};
use crate::source::inventory::sample_table::{self, SampleTable};

pub(super) fn begins(start: &[u8]) -> bool {
    matches!(start.get(4..8), Some(b"ftyp" | b"moov" | b"mdat" | b"wide" | b"free" | b"skip" | b"jP  "))
}

#[derive(Default)]
pub(super) struct Movie {
    is_fragmented: bool,
    /// Whether an index has come whose `mdat` box has not.
    awaits_data: bool,
    has_fragment: bool,
}

impl Syntax for Movie {
    fn step(&mut self, _: u64, head: &[u8], stated: &mut Stated) -> Option<Step> {
        let kind = head.get(4..8)?;
        let (header, len) = match big_endian(head, 0, 4)? {
            1 => (16, big_endian(head, 8, 8)?),
            len => (8, len),
        };
        let is_box = len >= header && kind.iter().all(|byte| (b' '..=b'~').contains(byte));
        // A length of 0 reaches to the end of the file.
        if !is_box {
            return Some(if self.is_fragmented && kind != b"mdat" { Step::Broken } else { Step::End });
        }
        match kind {
            b"moov" => {
                let Some(body) = head.get(header as usize..len as usize) else { return Some(show(len)) };
                stated.tables = SampleTable::of_movie(body);
                if sample_table::child(body, b"mvex").is_none() {
                    return Some(Step::End);
                }
                self.is_fragmented = true;
            }
            // The samples of a fragment are missing, or its index is.
            b"moof" if self.awaits_data => return Some(Step::Broken),
            b"mdat" if self.has_fragment && !self.awaits_data && len > header => return Some(Step::Broken),
            b"mdat" => self.awaits_data = false,
            b"moof" => {
                self.has_fragment = true;
                return Some(Step::Pass(header));
            }
            b"traf" => return Some(Step::Pass(header)),
            b"trun" => {
                let (flags, samples) = (big_endian(head, 9, 3)?, big_endian(head, 12, 4)?);
                // Each flag in the low byte adds one field, and each in the next adds one for every sample.
                let fields = |mask: u64| u64::from((flags & mask).count_ones());
                if len != 16 + 4 * fields(0x005) + 4 * samples * fields(0xF00) {
                    return Some(Step::Broken);
                }
                self.awaits_data |= samples > 0;
            }
            _ => {}
        }
        Some(Step::Pass(len))
    }

    fn is_cut_short(&self, next: u64, len: u64) -> bool {
        self.is_fragmented && (next != len || self.awaits_data)
    }
}
