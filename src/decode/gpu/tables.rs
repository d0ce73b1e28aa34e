//! The block coders' tables. The encoder has its own, so that a slip in either shows in verification.

use std::{array::from_fn, sync::LazyLock};

use super::arguments::{
    CodeTables, EbcotTables, FIRST_ROW_MODE, HtTables, RUN_CONTEXT, SIGN_CONTEXT, UNIFORM_CONTEXT,
};
use crate::codestream::Orientation;

/// T.800 table C.2: Qe, and the next state after the more and after the less probable symbol.
#[rustfmt::skip]
const MQ_STATES: [(u32, usize, usize); 47] = [
    (0x5601, 1, 1), (0x3401, 2, 6), (0x1801, 3, 9), (0x0AC1, 4, 12), (0x0521, 5, 29), (0x0221, 38, 33),
    (0x5601, 7, 6), (0x5401, 8, 14), (0x4801, 9, 14), (0x3801, 10, 14), (0x3001, 11, 17), (0x2401, 12, 18),
    (0x1C01, 13, 20), (0x1601, 29, 21), (0x5601, 15, 14), (0x5401, 16, 14), (0x5101, 17, 15),
    (0x4801, 18, 16), (0x3801, 19, 17), (0x3401, 20, 18), (0x3001, 21, 19), (0x2801, 22, 19),
    (0x2401, 23, 20), (0x2201, 24, 21), (0x1C01, 25, 22), (0x1801, 26, 23), (0x1601, 27, 24),
    (0x1401, 28, 25), (0x1201, 29, 26), (0x1101, 30, 27), (0x0AC1, 31, 28), (0x09C1, 32, 29),
    (0x08A1, 33, 30), (0x0521, 34, 31), (0x0441, 35, 32), (0x02A1, 36, 33), (0x0221, 37, 34),
    (0x0141, 38, 35), (0x0111, 39, 36), (0x0085, 40, 37), (0x0049, 41, 38), (0x0025, 42, 39),
    (0x0015, 43, 40), (0x0009, 44, 41), (0x0005, 45, 42), (0x0001, 45, 43), (0x5601, 46, 46),
];
/// The states in which the less probable symbol becomes the more probable one.
const MQ_SWITCHES: [usize; 3] = [0, 6, 14];

pub(super) static TABLES: LazyLock<CodeTables> =
    LazyLock::new(|| CodeTables { ebcot: ebcot_tables(), ht: ht_tables() });

fn ebcot_tables() -> EbcotTables {
    let state =
        |index: usize, likely: usize| MQ_STATES[index].0 << 16 | (8 * (2 * index + likely) + likely) as u32;
    let next_state = |entry: usize| {
        let (index, likely, symbol) = (entry / 4, entry / 2 % 2, entry % 2);
        let (_, after_likely, after_unlikely) = MQ_STATES[index];
        match symbol == likely {
            true => state(after_likely, likely),
            false => state(after_unlikely, likely ^ usize::from(MQ_SWITCHES.contains(&index))),
        }
    };
    let first_state = |context| match context {
        0 => state(4, 0),
        RUN_CONTEXT => state(3, 0),
        UNIFORM_CONTEXT => state(46, 0),
        _ => state(0, 0),
    };
    let orientations = [Orientation::LL, Orientation::HL, Orientation::LH, Orientation::HH];
    EbcotTables {
        next_states: from_fn(next_state),
        first_states: from_fn(first_state),
        zero_contexts: orientations.map(|orientation| from_fn(|index| zero_context(orientation, index))),
        sign_contexts: from_fn(sign_context),
    }
}

/// Table D.1.
fn zero_context(orientation: Orientation, neighbours: usize) -> u8 {
    let [across, down, diagonal] = [0o022, 0o500, 0o055].map(|mask| (neighbours & mask).count_ones() as u8);
    let (along, other) = if orientation == Orientation::HL { (down, across) } else { (across, down) };
    match (orientation, along, other, diagonal) {
        (Orientation::HH, .., 0 | 1) => 3 * diagonal + (across + down).min(2),
        (Orientation::HH, .., 2) => 6 + (across + down).min(1),
        (Orientation::HH, ..) | (_, 2, ..) => 8,
        (_, 1, 0, _) => 5 + diagonal.min(1),
        (_, 1, ..) => 7,
        (_, _, 0, _) => diagonal.min(2),
        _ => 2 + other,
    }
}

/// Tables D.2 and D.3.
fn sign_context(neighbours: usize) -> u8 {
    let sign = |bit: usize| [0i8, 1, 0, -1][neighbours >> bit & 3];
    let pattern = 3 * (sign(0) + sign(2)).signum() + (sign(5) + sign(7)).signum();
    2 * (SIGN_CONTEXT as u8 + pattern.unsigned_abs()) + u8::from(pattern < 0)
}

fn ht_tables() -> HtTables {
    let mut quads = [[[0; 128]; 8]; 2];
    for line in include_str!("ht_cxtvlc.csv").lines().filter(|line| line.starts_with(['0', '1'])) {
        let mut fields = line.split(',').map(|field| field.parse::<usize>().expect("it is a number"));
        let [table, context, rho, u_off, e_k, e_1, codeword, length] =
            from_fn(|_| fields.next().expect("a row has eight fields"));
        let entry = rho << 12 | u_off << 11 | length << 8 | e_k << 4 | rho & !e_k | e_1;
        quads[table][context][codeword..].iter_mut().step_by(1 << length).for_each(|to| *to = entry as u16);
    }
    HtTables { quads, residuals: from_fn(|mode| from_fn(|bits| residual_entry(mode, bits as u32))) }
}

/// T.814 7.3.6. In the first row, a pair with two residuals has a MEL event for whether both exceed 2.
fn residual_entry(mode: usize, bits: u32) -> u32 {
    // What a prefix says, its length, and that of its suffix (table 3).
    let prefix =
        |bits: u32| [(1, 1, 0), (2, 2, 0), (3, 3, 1), (5, 3, 5)][bits.trailing_zeros().min(3) as usize];
    let first = if mode == 0 || mode == 2 { (0, 0, 0) } else { prefix(bits) };
    let second = match mode {
        0 | 1 => (0, 0, 0),
        FIRST_ROW_MODE if first.0 > 2 => (1 + (bits >> first.1 & 1), 1, 0),
        _ => prefix(bits >> first.1),
    };
    let base = if mode > FIRST_ROW_MODE { 2 } else { 0 };
    (first.1 + second.1) | first.2 << 4 | (base + first.0) << 8 | second.2 << 16 | (base + second.0) << 24
}
