//! The MQ coder (T.800 annex C), with no branch on a symbol. The twin of cuda/mq.cu.

use std::{hint::select_unpredictable, sync::LazyLock};

use super::codeword::{Codeword, Mark, Register};
use crate::backend::{Pass, constants::RUN_CONTEXT, mq_table::Row};

/// A context's state: Qe from bit 16 up, and its row in the low byte.
type State = u32;

struct Tables {
    /// The state after a symbol that renormalises, at twice the row plus the decision.
    next: [State; 256],
    /// Each context's first state, at its symbol for a zero.
    starts: [State; 256],
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    // The low byte is twice the row, so bit 1 is the MPS.
    let state = |row: Row| u32::from(row.qe()) << 16 | u32::from(row.0) << 1;
    let mut tables = Tables { next: [0; 256], starts: [0; 256] };
    for row in Row::all() {
        for decision in 0..2 {
            tables.next[usize::from(2 * row.0 + decision)] = state(row.next(decision != row.mps()));
        }
    }
    for (context, row) in Row::starts().into_iter().enumerate() {
        tables.starts[context] = state(row);
    }
    tables
});

pub(super) struct MqCoder {
    states: [State; 256],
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
        let next = &TABLES.next;
        let (mut range, mut register) = (self.range, self.register);
        for eight in symbols.chunks(8) {
            // Sparse planes are mostly runs, and eight of them seldom renormalise.
            if eight == UNBROKEN_RUNS {
                let state = self.states[RUN_CONTEXT as usize];
                let used = 8 * (state >> 16);
                if state & 2 == 0 && range >= 0x8000 + used {
                    range -= used;
                    register.low += u64::from(used);
                    continue;
                }
            }
            for &symbol in eight {
                let slot = &mut self.states[usize::from(symbol >> 1)];
                let (state, decision) = (*slot, u32::from(symbol & 1));
                let moved = next[usize::from(state as u8 | symbol & 1)];
                let qe = state >> 16;
                let rest = range - qe;
                let takes_qe = (rest < qe) != ((state >> 1) & 1 != decision);
                range = select_unpredictable(takes_qe, qe, rest);
                let shift = (range as u16).leading_zeros();
                *slot = select_unpredictable(range < 0x8000, moved, state);
                range <<= shift;
                register.low = (register.low + u64::from(select_unpredictable(takes_qe, 0, qe))) << shift;
                register.width += shift;
                if register.width >= Register::FULL {
                    register = self.codeword.drain(register);
                }
            }
        }
        (self.range, self.register) = (range, register);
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
