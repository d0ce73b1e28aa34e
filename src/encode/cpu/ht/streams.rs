//! The three bit streams of an HT cleanup pass (T.814 7.1). The twin of cuda/encode/ht_streams.cuh and
//! cuda/encode/ht_mel.cuh: bits are first laid end to end, lowest first, and stuffed afterwards.

use crate::encode::{constants::MEL_TOP, ht_tables::HtTables};

const EACH_BYTE: u64 = u64::MAX / 0xFF;
const TOP_BITS: u64 = 0x80 * EACH_BYTE;

/// Bits that are not yet stuffed.
pub(super) struct Bits<'a> {
    bytes: &'a mut [u8],
    count: usize,
    /// Those of the last byte, which is not full.
    waiting: u64,
}

impl<'a> Bits<'a> {
    /// `bytes` must have 16 to spare.
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { bytes, count: 0, waiting: 0 }
    }

    /// Appends `count` bits, at most 56. `value` has no others.
    #[inline(always)]
    pub fn put(&mut self, value: u64, count: u32) {
        let (at, used) = (self.count / 8, self.count as u32 % 8);
        let bits = self.waiting | value << used;
        self.bytes[at..at + 8].copy_from_slice(&bits.to_le_bytes());
        self.waiting = bits >> ((used + count) & !7);
        self.count += count as usize;
    }

    /// Appends the bytes to `output`, with `padding` to fill the last. Returns the bits used of that
    /// byte, or 0 for all. `spots` marks the bits of a word that must be stuffed zeros, given the word
    /// of each byte's predecessor.
    #[inline(always)]
    fn stuff(mut self, padding: u64, output: &mut Vec<u8>, spots: impl Fn(u64, u64) -> u64) -> usize {
        let (start, mut end) = (output.len(), self.count);
        self.put(padding, 8);
        self.put(0, 0);
        let (mut read, mut done, mut last) = (0, 0, 0);
        while done <= end {
            let bytes = self.bytes[read / 8..].first_chunk().copied().unwrap_or_default();
            let mut word = u64::from_le_bytes(bytes) >> (read % 8);
            let spot = (spots(word << 8 | last, word) << 8 >> 8).trailing_zeros() as usize;
            let mut count = 7;
            if spot < 64 {
                word = word.wrapping_add(word >> spot << spot);
                count = spot / 8 + 1;
                end += usize::from(done + spot <= end);
            }
            output.extend_from_slice(&word.to_le_bytes());
            output.truncate(output.len() + count - 8);
            last = word >> (8 * count - 8) & 0xFF;
            read += 8 * count - usize::from(spot < 64);
            done += 8 * count;
        }
        output.truncate(start + end.div_ceil(8));
        end % 8
    }
}

/// Bit 7 of each byte whose other bits are all ones.
fn seven_ones(word: u64) -> u64 {
    ((word & !TOP_BITS) + EACH_BYTE) & TOP_BITS
}

/// The adaptive run-length coder (T.814 7.3.3). It fills its bytes from the top, so they are reversed
/// until they are written.
pub(super) struct Mel<'a> {
    bits: Bits<'a>,
    tables: &'a HtTables,
    /// The place at which the present run started, and its zeros.
    start: u32,
    pub zeros: u32,
}

impl<'a> Mel<'a> {
    pub fn new(bytes: &'a mut [u8], tables: &'a HtTables) -> Self {
        Self { bits: Bits::new(bytes), tables, start: 0, zeros: 0 }
    }

    /// Puts a one for each full run among the zeros. Returns the zeros left and their field's width.
    #[inline(always)]
    fn end_run(&mut self) -> (u32, u32) {
        let place = self.start + std::mem::take(&mut self.zeros);
        let step = self.tables.mel[place.min(MEL_TOP) as usize];
        let beyond = place - u32::from(step.start);
        let full_runs =
            u32::from(step.state - self.tables.mel[self.start as usize].state) + (beyond >> step.exponent);
        self.bits.put((1 << full_runs) - 1, full_runs);
        self.start = step.next_start.into();
        (beyond & ((1 << step.exponent) - 1), step.exponent.into())
    }

    /// Codes an event for each bit of `events`, lowest first, with the value that `ones` has there.
    #[inline(always)]
    pub fn put(&mut self, mut events: u32, mut ones: u32) {
        while ones != 0 {
            let through = ones ^ (ones - 1);
            self.zeros += (events & through).count_ones() - 1;
            (events, ones) = (events & !through, ones & !through);
            let (rest, width) = self.end_run();
            self.bits.put(((rest << (7 - width)) as u8).reverse_bits().into(), 1 + width);
        }
        self.zeros += events.count_ones();
    }
}

pub(super) struct Streams<'a> {
    pub magsgn: Bits<'a>,
    pub mel: Mel<'a>,
    pub vlc: Bits<'a>,
}

impl<'a> Streams<'a> {
    pub fn new(magsgn: Bits<'a>, mel: Mel<'a>, mut vlc: Bits<'a>) -> Self {
        // Room for the length of the MEL and VLC streams.
        vlc.put(0xFFF, 12);
        Self { magsgn, mel, vlc }
    }

    /// Appends the pass to `output`: MagSgn and MEL forwards, then VLC backwards.
    #[inline(always)]
    pub fn finish(mut self, output: &mut Vec<u8>) {
        let after_ff = |before: u64| seven_ones(before) & before;
        self.magsgn.stuff(0x7F, output, |before, _| after_ff(before));
        // A decoder supplies a last 0xFF by itself.
        output.pop_if(|last| *last == 0xFF);

        let mel_start = output.len();
        if self.mel.end_run().0 > 0 {
            self.mel.bits.put(1, 1);
        }
        let mel_rest = self.mel.bits.stuff(0, output, |before, _| after_ff(before) >> 7);
        output[mel_start..].iter_mut().for_each(|byte| *byte = byte.reverse_bits());

        let vlc_start = output.len();
        let above_8f = |before: u64| before & ((before & (0x70 * EACH_BYTE)) + 0x70 * EACH_BYTE);
        let vlc_rest = self.vlc.stuff(0, output, |before, word| seven_ones(word) & above_8f(before));
        // The last bytes of the two streams are one if their bits agree.
        if mel_rest > 0 && vlc_rest > 0 && output.len() - vlc_start > 2 {
            let (mel_last, vlc_last) = (output[vlc_start - 1], output[output.len() - 1]);
            let fused = mel_last | vlc_last;
            if fused != 0xFF
                && (fused ^ mel_last) >> (8 - mel_rest) == 0
                && (fused ^ vlc_last) << (8 - vlc_rest) == 0
            {
                output[vlc_start - 1] = fused;
                output.pop();
            }
        }
        let suffix = output.len() - mel_start;
        output[vlc_start] = (suffix / 16) as u8;
        output[vlc_start + 1] = output[vlc_start + 1] & 0xF0 | (suffix % 16) as u8;
        output[vlc_start..].reverse();
    }
}
