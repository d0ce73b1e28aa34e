//! The packets of MPEG transport and program streams (ISO/IEC 13818-1).

use std::collections::HashMap;

use super::syntax::{Stated, Step, Syntax, big_endian};

const SYNC: u8 = 0x47;
const PACKET: usize = 188;

pub(super) struct TransportStream {
    /// From one sync byte to the next. Blu-ray adds 4 bytes to a packet, and error correction 16.
    stride: usize,
    /// The bytes before the first whole packet.
    lead_in: usize,
    /// Whether the packets have been lost, and are being searched for.
    is_searching: bool,
    /// How many program association tables have come.
    tables: u64,
    /// For each PID, its latest continuity counter and `tables` at the time.
    counters: HashMap<u16, (u8, u64)>,
}

/// Whether `bytes` begin with packets. Four sync bytes in their places are no accident.
fn is_in_step(bytes: &[u8], stride: usize) -> bool {
    (0..4).all(|packet| bytes.get(packet * stride) == Some(&SYNC))
}

impl TransportStream {
    pub fn find(start: &[u8]) -> Option<Self> {
        [PACKET, PACKET + 4, PACKET + 16].into_iter().find_map(|stride| {
            let lead_in = (0..stride.min(start.len())).find(|&at| is_in_step(&start[at..], stride))?;
            Some(Self { stride, lead_in, is_searching: false, tables: 0, counters: HashMap::new() })
        })
    }
}

impl Syntax for TransportStream {
    fn step(&mut self, _: u64, head: &[u8], _: &mut Stated) -> Option<Step> {
        if self.lead_in > 0 {
            return Some(Step::Pass(std::mem::take(&mut self.lead_in) as u64));
        }
        if self.is_searching {
            match head.iter().position(|&byte| byte == SYNC).unwrap_or(head.len()) {
                0 if head.len() <= 3 * self.stride => return Some(Step::Show(3 * self.stride + 1)),
                0 if is_in_step(head, self.stride) => self.is_searching = false,
                junk => return Some(Step::Pass(junk.max(1) as u64)),
            }
        }
        let &[sync, high, low, control, adaptation_len, adaptation] = head.first_chunk()?;
        if sync != SYNC {
            self.is_searching = true;
            self.counters.clear();
            return Some(Step::Gap { len: 1, stream_id: None });
        }
        let pid = u16::from_be_bytes([high & 0x1F, low]);
        let (has_error, starts_unit) = (high & 0x80 != 0, high & 0x40 != 0);
        let (has_payload, counter) = (control & 0x10 != 0, control & 0x0F);
        self.tables += u64::from(pid == 0);
        if control & 0x20 != 0 && adaptation_len > 0 && adaptation & 0x80 != 0 {
            // The discontinuity indicator.
            self.counters.remove(&pid);
        }
        let earlier = has_payload.then(|| self.counters.insert(pid, (counter, self.tables))).flatten();
        let has_jumped = earlier.is_some_and(|(earlier, tables)| {
            // Where two recordings were joined, the second begins with its tables and with whole frames.
            let is_join = starts_unit && tables < self.tables;
            // A packet may be sent twice.
            counter.wrapping_sub(earlier) & 0x0F > 1 && !is_join
        });
        let len = self.stride as u64;
        Some(if has_jumped || has_error {
            Step::Gap { len, stream_id: Some(pid.into()) }
        } else {
            Step::Pass(len)
        })
    }

    fn is_cut_short(&self, next: u64, len: u64) -> bool {
        // The bytes that Blu-ray adds come before a packet, so the last one has none after it.
        !self.is_searching && next != len && next != len + (self.stride - PACKET) as u64
    }
}

#[derive(Default)]
pub(super) struct ProgramStream {
    /// The zero bytes since the latest packet.
    zeros: u64,
    has_ended: bool,
}

impl ProgramStream {
    /// Video CDs pad with empty sectors of 2324 bytes, and put 20 zeros after each pack of sound.
    fn is_padding(&self) -> bool {
        matches!(self.zeros % 2324, 0 | 20)
    }
}

impl Syntax for ProgramStream {
    fn step(&mut self, _: u64, head: &[u8], _: &mut Stated) -> Option<Step> {
        const END: u8 = 0xB9;
        const PACK: u8 = 0xBA;
        let zeros = head.iter().take_while(|&&byte| byte == 0).count();
        // The last two may begin a start code.
        if zeros > 2 {
            self.zeros += zeros as u64 - 2;
            return Some(Step::Pass(zeros as u64 - 2));
        }
        let &[0, 0, 1, code @ END..=u8::MAX] = head.first_chunk()? else {
            return Some(if self.has_ended { Step::End } else { Step::Broken });
        };
        let len = match code {
            END => 4,
            // MPEG-2's pack header, which may be stuffed, and MPEG-1's.
            PACK if head.get(4)? >> 6 == 1 => 14 + u64::from(head.get(13)? & 7),
            PACK => 12,
            _ => 6 + big_endian(head, 4, 2)?,
        };
        let is_whole = self.is_padding() || self.has_ended;
        (self.zeros, self.has_ended) = (0, code == END);
        Some(if is_whole { Step::Pass(len) } else { Step::Gap { len, stream_id: None } })
    }

    fn is_cut_short(&self, next: u64, len: u64) -> bool {
        // Two zeros of a run at the very end are still unread.
        let at_end = Self { zeros: self.zeros + len.saturating_sub(next), ..*self };
        next > len || !(self.has_ended || at_end.is_padding())
    }
}
