//! The HT coder's codes (T.814 7.3), as look-up tables that both back ends read.

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

use crate::encode::constants::{HT_PATTERNS, MEL_TOP};

const CXT_VLC: &str = include_str!("ht_cxtvlc.csv");
/// In each state, the MEL coder's full run is two to this power.
const MEL_EXPONENTS: [u8; 13] = [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5];

pub(super) static HT_TABLES: LazyLock<Box<HtTables>> = LazyLock::new(HtTables::new);

/// The first index of each pair of tables is 0 for a block's first row of quads, and 1 for the rest.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct HtTables {
    /// By context and pattern. A pattern has a ternary digit for each sample: 0 if insignificant, 2 if
    /// it reaches a bound that exceeds the prediction, and otherwise 1.
    ///
    /// Bits 1 to 7 are the codeword, and those from 25 its length. Bit 0 of each byte says that the
    /// codeword tells that sample's top bit.
    pub quads: [[[u32; HT_PATTERNS as usize]; 8]; 2],
    /// By the excesses of a pair of quads: 16 bits of code, a byte of length, then a bit for whether
    /// there is a MEL event and one for its value.
    pub excesses: [[[u32; 32]; 32]; 2],
    /// By the zeros that lead from the first state to the present place.
    pub mel: [MelStep; MEL_TOP as usize + 1],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(4))]
pub(super) struct MelStep {
    pub state: u8,
    /// The place at which that state starts.
    pub start: u8,
    pub exponent: u8,
    /// The place that a one leads to.
    pub next_start: u8,
}

impl HtTables {
    fn new() -> Box<Self> {
        let mut tables: Box<Self> = bytemuck::zeroed_box();
        tables.add_quads();
        for (row, table) in tables.excesses.iter_mut().enumerate() {
            *table =
                std::array::from_fn(|a| std::array::from_fn(|b| excess_code(row == 0, a as u32, b as u32)));
        }
        let (mut start, mut next_start) = (0, 0);
        for (state, exponent) in (0..).zip(MEL_EXPONENTS) {
            tables.mel[start.into()..].fill(MelStep { state, start, exponent, next_start });
            (start, next_start) = (start + (1 << exponent), start);
        }
        tables
    }

    /// Of the codewords that suit a pattern, takes the last of those that tell most top bits.
    fn add_quads(&mut self) {
        let numbers =
            |line: &str| line.split(',').map(|field| field.parse().ok()).collect::<Option<Vec<u32>>>();
        let rows = CXT_VLC.lines().filter_map(numbers).filter_map(|row| <[u32; 8]>::try_from(row).ok());
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| row[4].count_ones());
        let in_base =
            |base: u32, bits: u32| (0..4).map(|sample| (bits >> sample & 1) * base.pow(sample)).sum::<u32>();
        for [table, context, significant, has_excess, told, told_ones, codeword, length] in rows {
            let suits = |&reaching: &u32| {
                reaching & !significant == 0
                    && u32::from(reaching > 0) == has_excess
                    && reaching & told == told_ones
            };
            for reaching in (0..16).filter(suits) {
                let pattern = in_base(3, significant) + in_base(3, reaching);
                self.quads[table as usize][context as usize][pattern as usize] =
                    in_base(256, told) | codeword << 1 | length << 25;
            }
        }
    }
}

/// The U-VLC prefix and suffix of one excess, each with its length.
fn excess_parts(excess: u32) -> [(u32, u32); 2] {
    match excess {
        0..=2 => [(excess, excess), (0, 0)],
        3 | 4 => [(4, 3), (excess - 3, 1)],
        _ => [(0, 3), (excess - 5, 5)],
    }
}

fn excess_code(is_first_row: bool, a: u32, b: u32) -> u32 {
    let has_event = is_first_row && a > 0 && b > 0;
    let both_large = has_event && a > 2 && b > 2;
    let [first, second] = match () {
        () if both_large => [excess_parts(a - 2), excess_parts(b - 2)],
        () if has_event && a > 2 => [excess_parts(a), [(b - 1, 1), (0, 0)]],
        () => [excess_parts(a), excess_parts(b)],
    };
    let parts = [first[0], second[0], first[1], second[1]].into_iter();
    let (code, length) =
        parts.fold((0, 0), |(code, length), part| (code | part.0 << length, length + part.1));
    code | length << 16 | u32::from(has_event) << 24 | u32::from(both_large) << 25
}

#[cfg(test)]
mod tests {
    use super::{HT_TABLES, MEL_TOP};

    #[test]
    fn every_pattern_has_a_codeword_except_the_one_that_mel_codes() {
        for (context, patterns) in HT_TABLES.quads.iter().flat_map(|table| table.iter().enumerate()) {
            for (pattern, entry) in patterns.iter().enumerate() {
                assert_eq!(entry >> 25 == 0, context == 0 && pattern == 0, "{context}, {pattern}");
            }
        }
    }

    #[test]
    fn the_last_mel_state_starts_at_the_top() {
        let top = HT_TABLES.mel[MEL_TOP as usize];
        assert_eq!((top.state, top.start.into()), (12, MEL_TOP));
    }
}
