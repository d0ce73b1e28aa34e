//! The MQ coder (T.800 annex C), with no branch on a symbol. The twin of cuda/mq.cu.

use std::{hint::select_unpredictable, sync::LazyLock};

use bytemuck::cast;

use super::codeword::{Codeword, Mark, Register};
use crate::backend::{Pass, constants::RUN_CONTEXT, mq_table::Row};

/// A context's state, as a word for each decision: Qe in the low half, then the row that follows if
/// the decision renormalises, and in the top bit whether it is the less probable one.
type State = [u32; 2];
const IS_LPS: u32 = 1 << 31;

struct Tables {
    rows: [State; 256],
    /// Each context's first state.
    starts: [State; 128],
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let state = |row: Row| {
        [0, 1].map(|decision| decision != row.mps()).map(|is_lps| {
            u32::from(row.qe()) | u32::from(row.next(is_lps).0) << 16 | if is_lps { IS_LPS } else { 0 }
        })
    };
    let mut tables = Tables { rows: [[0; 2]; _], starts: [[0; 2]; _] };
    tables.rows.iter_mut().zip(Row::all()).for_each(|(entry, row)| *entry = state(row));
    tables.starts.iter_mut().zip(Row::starts()).for_each(|(entry, row)| *entry = state(row));
    tables
});

pub(super) struct MqCoder {
    states: [State; 128],
    range: u32,
    register: Register,
    codeword: Codeword,
    marks: Vec<Mark>,
}

impl Default for MqCoder {
    fn default() -> Self {
        Self {
            states: TABLES.starts,
            range: 0x8000,
            register: Register::START,
            codeword: Codeword::default(),
            marks: Vec::new(),
        }
    }
}

impl MqCoder {
    pub fn reset(&mut self) {
        (self.states, self.range, self.register) = (TABLES.starts, 0x8000, Register::START);
        self.codeword.clear();
        self.marks.clear();
    }

    #[inline(always)]
    pub fn code(&mut self, symbols: &[u8]) {
        const UNBROKEN_RUNS: [u8; 8] = [2 * RUN_CONTEXT as u8; 8];
        let rows = &TABLES.rows;
        let mut interval = (self.range, self.register);
        let (eights, rest) = symbols.as_chunks();
        for &eight in eights {
            // Sparse planes are mostly runs, and eight of them seldom renormalise.
            if eight == UNBROKEN_RUNS {
                let word = self.states[RUN_CONTEXT as usize][0];
                let used = 8 * (word & 0xFFFF);
                if word & IS_LPS == 0 && interval.0 >= 0x8000 + used {
                    interval.0 -= used;
                    interval.1.low += u64::from(used);
                    continue;
                }
            }
            for symbol in eight {
                interval = self.code_symbol(rows, symbol, interval);
            }
        }
        for &symbol in rest {
            interval = self.code_symbol(rows, symbol, interval);
        }
        (self.range, self.register) = interval;
    }

    /// The interval goes by value so that it stays in registers.
    #[inline(always)]
    fn code_symbol(
        &mut self,
        rows: &[State; 256],
        symbol: u8,
        (range, mut register): (u32, Register),
    ) -> (u32, Register) {
        let word = self.states.as_flattened()[usize::from(symbol)];
        let qe = word & 0xFFFF;
        // The LPS takes Qe and the MPS the rest, unless the rest is the smaller (T.800 figure C.6).
        let takes_qe = (range.wrapping_sub(2 * qe) ^ word) & IS_LPS != 0;
        let range = select_unpredictable(takes_qe, qe, range - qe);
        let shift = (range << 16).leading_zeros();
        let slot = &mut self.states[usize::from(symbol >> 1)];
        let (moved, kept): (u64, u64) = (cast(rows[(word >> 16) as usize & 0xFF]), cast(*slot));
        *slot = cast(select_unpredictable(range < 0x8000, moved, kept));
        register.low = (register.low + u64::from(select_unpredictable(takes_qe, 0, qe))) << shift;
        register.width += shift;
        if register.width >= Register::FULL {
            register = self.codeword.drain(register);
        }
        (range << shift, register)
    }

    pub fn end_pass(&mut self) {
        self.marks.push(self.codeword.mark(self.register, self.range));
    }

    /// Appends the block's bytes and returns their number. `passes` are those ended, if any.
    pub fn finish(&mut self, bytes: &mut Vec<u8>, passes: &mut [Pass]) -> u32 {
        if passes.is_empty() {
            self.end_pass();
        }
        self.codeword.finish(self.register, self.range);
        let mut total = 0;
        self.codeword.stuff(&self.marks, bytes, |index, length| {
            if let Some(pass) = passes.get_mut(index) {
                pass.length = length;
            }
            total = length;
        });
        total
    }
}
