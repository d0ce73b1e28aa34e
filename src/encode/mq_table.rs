//! The MQ coder's probability states, for both back ends.

use crate::encode::constants::{CONTEXTS, MAGNITUDE_CONTEXT, MQ_ROWS, RUN_CONTEXT, UNIFORM_CONTEXT};

/// T.800 table C.2: Qe, the next state after an MPS, and that after an LPS.
#[rustfmt::skip]
const STATES: [(u16, u8, u8); 47] = [
    (0x5601, 1, 1), (0x3401, 2, 6), (0x1801, 3, 9), (0x0AC1, 4, 12), (0x0521, 5, 29), (0x0221, 38, 33),
    (0x5601, 7, 6), (0x5401, 8, 14), (0x4801, 9, 14), (0x3801, 10, 14), (0x3001, 11, 17), (0x2401, 12, 18),
    (0x1C01, 13, 20), (0x1601, 29, 21), (0x5601, 15, 14), (0x5401, 16, 14), (0x5101, 17, 15), (0x4801, 18, 16),
    (0x3801, 19, 17), (0x3401, 20, 18), (0x3001, 21, 19), (0x2801, 22, 19), (0x2401, 23, 20), (0x2201, 24, 21),
    (0x1C01, 25, 22), (0x1801, 26, 23), (0x1601, 27, 24), (0x1401, 28, 25), (0x1201, 29, 26), (0x1101, 30, 27),
    (0x0AC1, 31, 28), (0x09C1, 32, 29), (0x08A1, 33, 30), (0x0521, 34, 31), (0x0441, 35, 32), (0x02A1, 36, 33),
    (0x0221, 37, 34), (0x0141, 38, 35), (0x0111, 39, 36), (0x0085, 40, 37), (0x0049, 41, 38), (0x0025, 42, 39),
    (0x0015, 43, 40), (0x0009, 44, 41), (0x0005, 45, 42), (0x0001, 45, 43), (0x5601, 46, 46),
];
/// The states in which an LPS becomes the MPS.
const SWITCHING: [u8; 3] = [0, 6, 14];

/// A state and its more probable symbol, as twice the one plus the other; or [`Row::PADDING`].
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Row(pub u8);

impl Row {
    /// With a Qe of 0 it never changes the interval.
    const PADDING: Self = Self(MQ_ROWS as u8 - 1);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..MQ_ROWS as u8).map(Self)
    }

    /// Where each context starts (table D.7).
    pub fn starts() -> [Self; CONTEXTS as usize] {
        std::array::from_fn(|context| match context as u32 {
            0 => Self::PADDING,
            UNIFORM_CONTEXT => Self(2 * 46),
            MAGNITUDE_CONTEXT => Self(2 * 4),
            RUN_CONTEXT => Self(2 * 3),
            _ => Self(0),
        })
    }

    pub fn qe(self) -> u16 {
        STATES.get(usize::from(self.0 / 2)).map_or(0, |state| state.0)
    }

    pub fn mps(self) -> u8 {
        self.0 % 2
    }

    /// The row after a symbol that renormalises.
    pub fn next(self, is_lps: bool) -> Self {
        match STATES.get(usize::from(self.0 / 2)) {
            None => self,
            Some(state) if is_lps => {
                Self(2 * state.2 + (self.mps() ^ u8::from(SWITCHING.contains(&(self.0 / 2)))))
            }
            Some(state) => Self(2 * state.1 + self.mps()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encode::constants::CODEWORD_SLACK;

    /// The GPU writes a codeword over its own symbols (`Room` in cuda/encode/pool.cuh). That rests on
    /// this: n symbols, however chosen, shift out at most 6n bits and a constant.
    #[test]
    fn no_symbols_can_outgrow_their_buffer() {
        const BITS_PER_SYMBOL: i32 = 6;
        let shift = |range: u16| range.leading_zeros() as i32;
        // The most by which any run of symbols from each row can exceed its allowance.
        let mut excess = [0; MQ_ROWS as usize];
        let mut before = excess;
        for _ in 0..=MQ_ROWS {
            before = excess;
            for row in Row::all().filter(|&row| row != Row::PADDING) {
                let mps_shift = shift((0x8000 - row.qe()).max(row.qe()));
                let lps_shift = shift((0x8000 - row.qe()).min(row.qe()));
                let after = |is_lps| excess[usize::from(row.next(is_lps).0)];
                let worst = (mps_shift + after(false)).max(lps_shift + after(true));
                excess[usize::from(row.0)] = (worst - BITS_PER_SYMBOL).max(0);
            }
        }
        assert_eq!(excess, before, "a cycle of states exceeds the allowance");
        let constant: i32 = Row::starts().iter().map(|row| excess[usize::from(row.0)]).sum();
        // So the codeword stays behind the chunk of 16 symbols that is being read,
        assert!(constant <= 8 * 16, "{constant} bits");
        // its flush of 12 bytes and one more chunk of reading fit the slack,
        assert!(constant as u32 / 8 + 12 + 16 <= CODEWORD_SLACK);
        // and stuffing, which adds a bit to at most every 15, fits a sixteenth of the symbols' room.
        const { assert!(BITS_PER_SYMBOL * 16 < 8 * 15) };
    }
}
