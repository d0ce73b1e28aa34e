//! The HT coder's quantiser, quads and streams, beside a decoder that follows T.814 clause 7 bit by bit.

use std::{collections::VecDeque, sync::LazyLock};

use super::inputs::{TestedBlock, code_random_blocks};
use crate::{
    Coder, Rate,
    encode::{constants::HT_LARGEST_FINE, rounding::Rounding},
};

/// Table, context, rho, u_off, e_k, e_1, codeword and length (annex C).
static CODEWORDS: LazyLock<Vec<[u32; 8]>> = LazyLock::new(|| {
    let row = |line: &str| Vec::from_iter(line.split(',').filter_map(|it| it.parse().ok())).try_into().ok();
    include_str!("../../ht_cxtvlc.csv").lines().filter_map(row).collect()
});

/// A stream without its stuffed bits. Ones follow its end.
#[derive(Default)]
struct Stream(VecDeque<u32>);

impl Stream {
    /// A number whose lowest bit comes first.
    fn take(&mut self, count: u32) -> u32 {
        (0..count).map(|bit| self.0.pop_front().unwrap_or(1) << bit).sum()
    }
}

#[derive(Default)]
struct Decoder {
    magsgn: Stream,
    mel: Stream,
    vlc: Stream,
    mel_state: usize,
    mel_events: VecDeque<bool>,
}

impl Decoder {
    /// 7.1.
    fn new(bytes: &[u8]) -> Self {
        assert!(
            bytes.windows(2).all(|pair| pair[0] < 0xFF || pair[1] <= 0x8F) && bytes.last() != Some(&0xFF)
        );
        let (mut bytes, end) = (Vec::from_iter(bytes.iter().map(|&byte| u32::from(byte))), bytes.len());
        let prefix = end - (16 * bytes[end - 1] + bytes[end - 2] % 16) as usize;
        (bytes[end - 1], bytes[end - 2]) = (0xFF, bytes[end - 2] | 0xF);
        let mut decoder = Self::default();
        for (at, byte) in bytes.iter().enumerate() {
            let count = if at != 0 && at != prefix && bytes[at - 1] == 0xFF { 7 } else { 8 };
            let bits = (0..count).map(|bit| byte >> bit & 1);
            if at < prefix { decoder.magsgn.0.extend(bits) } else { decoder.mel.0.extend(bits.rev()) }
        }
        for at in (prefix..end - 1).rev() {
            let count = if bytes[at + 1] > 0x8F && bytes[at] & 0x7F == 0x7F { 7 } else { 8 };
            decoder.vlc.0.extend((0..count).map(|bit| bytes[at] >> bit & 1));
        }
        decoder.vlc.take(4);
        decoder
    }

    /// 7.3.3.
    fn mel_event(&mut self) -> bool {
        if self.mel_events.is_empty() {
            let exponent = [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5][self.mel_state];
            if self.mel.take(1) == 1 {
                self.mel_events.resize(1 << exponent, false);
                self.mel_state = (self.mel_state + 1).min(12);
            } else {
                self.mel_events
                    .resize((0..exponent).fold(0, |run, _| 2 * run + self.mel.take(1) as usize), false);
                self.mel_events.push_back(true);
                self.mel_state = self.mel_state.saturating_sub(1);
            }
        }
        self.mel_events.pop_front().unwrap()
    }

    /// Rho, u_off, e_k and e_1 of a quad (7.3.5).
    fn pattern(&mut self, table: u32, context: u32) -> [u32; 4] {
        if context == 0 && !self.mel_event() {
            return [0; 4];
        }
        let next = Stream(self.vlc.0.iter().take(7).copied().collect()).take(7);
        let rows = &CODEWORDS[CODEWORDS.partition_point(|row| (row[0], row[1]) < (table, context))..];
        let row = rows.iter().find(|row| next % (1 << row[7]) == row[6]).unwrap();
        self.vlc.take(row[7]);
        [row[2], row[3], row[4], row[5]]
    }

    /// The values u of a pair of quads (7.3.6).
    fn excesses(&mut self, is_first_row: bool, has: [bool; 2]) -> [u32; 2] {
        let is_special = is_first_row && has == [true; 2];
        let both_large = is_special && self.mel_event();
        let prefix = |vlc: &mut Stream| (1..=3).find(|_| vlc.take(1) == 1).unwrap_or(5);
        let first = if has[0] { prefix(&mut self.vlc) } else { 0 };
        let second = match has[1] {
            true if is_special && !both_large && first > 2 => 1 + self.vlc.take(1),
            true => prefix(&mut self.vlc),
            false => 0,
        };
        [first, second].map(|prefix| {
            prefix + self.vlc.take([0, 0, 0, 1, 0, 5][prefix as usize]) + 2 * u32::from(both_large)
        })
    }

    /// The signed value of each sample, row by row.
    fn block(mut self, width: usize, height: usize) -> Vec<i32> {
        // With a border of zeros: one row above, and two columns on the left.
        let mut values = vec![vec![0i32; width + 8]; height + 2];
        let exponent = |value: i32| u32::BITS - (2 * value.unsigned_abs()).saturating_sub(1).leading_zeros();
        for y in (1..=height).step_by(2) {
            let mut left = 0;
            for pair in (2..width + 2).step_by(4) {
                let above = |x: usize| [x - 1, x, x + 1, x + 2].map(|x| exponent(values[y - 1][x]));
                let (above, mut patterns) = ([above(pair), above(pair + 2)], [[0; 4]; 2]);
                for quad in (0..2).filter(|quad| pair + 2 * quad < width + 2) {
                    let [nw, n, ne, nf] = above[quad];
                    let context = match y {
                        1 => (left & 1) | left >> 1,
                        _ => (nw + n).min(1) + 2 * (left >> 2).min(1) + 4 * (ne + nf).min(1),
                    };
                    patterns[quad] = self.pattern((y > 1).into(), context);
                    left = patterns[quad][0];
                }
                let excesses = self.excesses(y == 1, patterns.map(|pattern| pattern[1] == 1));
                for (quad, [rho, _, known, ones]) in patterns.into_iter().enumerate() {
                    let largest =
                        if rho.count_ones() > 1 { above[quad].into_iter().max().unwrap() } else { 0 };
                    let bound = largest.max(2) - 1 + excesses[quad];
                    for sample in (0..4).filter(|sample| rho >> sample & 1 == 1) {
                        let count = bound - (known >> sample & 1);
                        let bits = (self.magsgn.take(count) | (ones >> sample & 1) << count) as i32;
                        values[y + sample % 2][pair + 2 * quad + sample / 2] =
                            (bits / 2 + 1) * (1 - 2 * (bits % 2));
                    }
                }
            }
        }
        values[1..=height].iter().flat_map(|row| row[2..width + 2].to_vec()).collect()
    }
}

/// The whole steps of one coefficient, as [`Rounding`] describes them.
fn quantise(tested: &TestedBlock, rounding: Rounding, at: usize) -> u32 {
    let (width, height) = (usize::from(tested.block.width), usize::from(tested.block.height));
    let (left, top, fine) = (at % width / 4 * 4, at / width / 2 * 2, tested.coefficients[at].1);
    let rows =
        (top..height.min(top + 2)).map(|y| &tested.coefficients[y * width..][left..width.min(left + 4)]);
    let pair = rows.flatten().map(|coefficient| coefficient.1);
    let is_faint = pair.clone().all(|fine| fine < rounding.faint_bits)
        && pair.map(|fine| fine * fine).sum::<u32>() < rounding.faint_energy;
    if is_faint || fine < rounding.least { 0 } else { ((fine - rounding.bias) / 256).max(1) }
}

#[test]
fn each_block_decodes_to_its_quantised_coefficients() {
    // The first keeps every step, the second drops fractions, and the third moves the thresholds.
    for seed in 0..36 {
        let rate =
            [Rate::Lossless, Rate::Psnr(40.0), Rate::Quality(50), Rate::Quality(50)][seed as usize % 4];
        code_random_blocks(Coder::Ht, rate, seed, |plan, tested| {
            let (mut expected, mut residual, mut energy) = (Vec::new(), 0, 0);
            for (at, &(is_negative, fine)) in tested.coefficients.iter().enumerate() {
                let steps = if rate == Rate::Lossless {
                    fine / 256
                } else {
                    quantise(&tested, Rounding::new(plan), at)
                };
                expected.push(if is_negative { -(steps as i32) } else { steps as i32 });
                residual += u64::from(fine.abs_diff(if steps > 0 { 256 * steps + 128 } else { 0 })).pow(2);
                energy += u64::from(fine.min(HT_LARGEST_FINE)).pow(2);
            }
            let largest = expected.iter().map(|value| value.unsigned_abs()).max().unwrap();
            assert_eq!(u32::from(tested.record.planes), u32::BITS - largest.leading_zeros());
            assert_eq!(tested.bytes.is_empty(), largest == 0);
            if largest > 0 {
                let decoded =
                    Decoder::new(tested.bytes).block(tested.block.width.into(), tested.block.height.into());
                assert!(decoded == expected, "{:?}", tested.block);
            }
            if rate != Rate::Lossless {
                assert_eq!(u64::from(tested.record.residual), residual);
                assert_eq!(tested.passes[0].gain, (energy - residual) as f32);
            }
        });
    }
}
