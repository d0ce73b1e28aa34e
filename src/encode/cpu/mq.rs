//! The MQ coder (T.800 annex C), with no branch on a symbol. The twin of cuda/encode/mq.cu.

use std::{hint::select_unpredictable, ops::Range, slice::Iter, sync::LazyLock};

use super::{
    codeword::{Codeword, Mark, Register},
    output::Output,
};
use crate::encode::{constants::RUN_CONTEXT, mq_table::Row};

/// What a decision does in a state, at twice the state's row plus the decision: in the low byte, twice
/// the row that follows if it renormalises; then Qe; and in the top bit, whether it is the LPS.
static STEPS: LazyLock<[u32; 256]> = LazyLock::new(|| {
    let step = |row: Row, is_lps: bool| {
        u32::from(2 * row.next(is_lps).0) | u32::from(row.qe()) << 8 | if is_lps { IS_LPS } else { 0 }
    };
    let mut steps = Row::all().flat_map(|row| [0, 1].map(|decision| step(row, decision != row.mps())));
    std::array::from_fn(|_| steps.next().unwrap_or(0))
});
const IS_LPS: u32 = 1 << 31;

/// Symbols are coded eight at a time, and each pass is padded to that with symbols that do nothing.
pub(super) type Chunk = [u8; 8];

/// The symbols of some blocks.
#[derive(Default)]
pub(super) struct Symbols {
    pub chunks: Vec<Chunk>,
    /// The chunk at which each pass ends; or each block, if the lengths of passes are not wanted.
    pub ends: Vec<usize>,
    /// Each block's index in the output, and its entries of `ends`.
    pub blocks: Vec<(usize, Range<usize>)>,
}

/// Codes two blocks side by side, since each symbol of one must wait for the one before.
#[derive(Default)]
pub(super) struct MqCoders([MqCoder; 2]);

impl MqCoders {
    #[inline(always)]
    pub fn code(&mut self, symbols: &Symbols, output: &mut Output) {
        let mut blocks = symbols.blocks.iter();
        let [first, second] = &mut self.0;
        let (mut one, mut other): (&[Chunk], &[Chunk]) = (&[], &[]);
        loop {
            if one.is_empty() {
                one = first.next_pass(symbols, &mut blocks, output);
            }
            if other.is_empty() {
                other = second.next_pass(symbols, &mut blocks, output);
            }
            match (one, other) {
                ([], []) => return,
                ([], _) => second.code_alone(std::mem::take(&mut other)),
                (_, []) => first.code_alone(std::mem::take(&mut one)),
                _ => (one, other) = code_both([&mut *first, &mut *second], one, other),
            }
        }
    }
}

/// Codes until one of the passes ends, and returns what is left of each.
#[inline(always)]
fn code_both<'a>(
    [first, second]: [&mut MqCoder; 2],
    mut one: &'a [Chunk],
    mut other: &'a [Chunk],
) -> (&'a [Chunk], &'a [Chunk]) {
    let (mut left, mut right) = (first.interval, second.interval);
    while let ([these, after_these @ ..], [those, after_those @ ..]) = (one, other) {
        if let Some(interval) = first.skip_runs(these, left) {
            (left, one) = (interval, after_these);
        } else if let Some(interval) = second.skip_runs(those, right) {
            (right, other) = (interval, after_those);
        } else {
            for index in 0..8 {
                (left, right) =
                    (first.code_symbol(these[index], left), second.code_symbol(those[index], right));
            }
            (one, other) = (after_these, after_those);
        }
    }
    (first.interval, second.interval) = (left, right);
    (one, other)
}

/// The range, and the lower end.
type Interval = (u32, Register);
const START: Interval = (0x8000, Register::START);

fn starts() -> [u32; 128] {
    let mut states = [0; 128];
    states.iter_mut().zip(Row::starts()).for_each(|(state, row)| *state = u32::from(2 * row.0));
    states
}

struct MqCoder {
    /// Twice the row of each context, in the low byte.
    states: [u32; 128],
    /// A copy, so that one register addresses both tables.
    steps: [u32; 256],
    interval: Interval,
    codeword: Codeword,
    marks: Vec<Mark>,
    /// The block at hand, with its passes that are still to start.
    block: Option<(usize, Range<usize>)>,
}

impl Default for MqCoder {
    fn default() -> Self {
        Self {
            states: starts(),
            steps: *STEPS,
            interval: START,
            codeword: Codeword::default(),
            marks: Vec::new(),
            block: None,
        }
    }
}

impl MqCoder {
    /// Ends the pass at hand, and returns the next that has symbols: none if no block is left.
    fn next_pass<'a>(
        &mut self,
        symbols: &'a Symbols,
        blocks: &mut Iter<(usize, Range<usize>)>,
        output: &mut Output,
    ) -> &'a [Chunk] {
        loop {
            match &self.block {
                None => self.block = blocks.next().cloned(),
                Some((index, passes)) => {
                    self.marks.push(self.codeword.mark(self.interval.1, self.interval.0));
                    if passes.is_empty() {
                        self.finish(*index, output);
                        continue;
                    }
                }
            }
            let Some(pass) = self.block.as_mut().and_then(|(_, passes)| passes.next()) else { return &[] };
            let start = pass.checked_sub(1).map_or(0, |before| symbols.ends[before]);
            if start < symbols.ends[pass] {
                return &symbols.chunks[start..symbols.ends[pass]];
            }
        }
    }

    fn finish(&mut self, index: usize, Output { blocks, passes, bytes, .. }: &mut Output) {
        let block = &mut blocks[index];
        block.place = bytes.len() as u32;
        self.codeword.finish(self.interval.1, self.interval.0);
        self.codeword.stuff(&self.marks, bytes, |pass, length| {
            if let Some(pass) = passes.get_mut(block.first_pass as usize + pass) {
                pass.length = length;
            }
            block.length = length;
        });
        (self.states, self.interval, self.block) = (starts(), START, None);
        self.codeword.clear();
        self.marks.clear();
    }

    #[inline(always)]
    fn code_alone(&mut self, chunks: &[Chunk]) {
        let mut interval = self.interval;
        for chunk in chunks {
            match self.skip_runs(chunk, interval) {
                Some(after) => interval = after,
                None => {
                    for &symbol in chunk {
                        interval = self.code_symbol(symbol, interval);
                    }
                }
            }
        }
        self.interval = interval;
    }

    /// Sparse planes are mostly unbroken runs, and eight of those seldom renormalise.
    #[inline(always)]
    fn skip_runs(&self, chunk: &Chunk, (range, register): Interval) -> Option<Interval> {
        if *chunk != [2 * RUN_CONTEXT as u8; 8] {
            return None;
        }
        let step = self.steps[self.states[RUN_CONTEXT as usize] as usize & 0xFF];
        let used = 8 * (step >> 8 & 0xFFFF);
        (step & IS_LPS == 0 && range >= 0x8000 + used)
            .then(|| (range - used, Register(register.0 + u64::from(used))))
    }

    /// The interval goes by value so that it stays in registers.
    #[inline(always)]
    fn code_symbol(&mut self, symbol: u8, (range, mut register): Interval) -> Interval {
        let context = &mut self.states[usize::from(symbol >> 1)];
        let state = *context;
        let step = self.steps[usize::from(state as u8 | symbol & 1)];
        let qe = step >> 8 & 0xFFFF;
        // The LPS takes Qe and the MPS the rest, unless the rest is the smaller (T.800 figure C.6).
        let takes_qe = (range.wrapping_sub(2 * qe) ^ step) & IS_LPS != 0;
        let range = select_unpredictable(takes_qe, qe, range - qe);
        let shift = range.leading_zeros() - 16;
        *context = select_unpredictable(shift > 0, step, state);
        register.0 = (register.0 + u64::from(select_unpredictable(takes_qe, 0, qe))) << shift;
        if register.is_full() {
            std::hint::cold_path();
            register = self.codeword.drain(register);
        }
        (range << shift, register)
    }
}
