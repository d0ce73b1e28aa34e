//! Bit-planes, context modelling and the MQ coder, beside T.800 annexes C and D taken sample by sample.
//!
//! Our codeword is not flushed as the standard's encoder does it, so the plain version is a decoder.

use super::inputs::{TestedBlock, code_random_blocks};
use crate::{Coder, Rate, codestream::Orientation, encode::mq_table::Row};

// Contexts 0 to 8 are for zero coding, 9 to 13 for signs and 14 to 16 for refinement.
const RUN: usize = 17;
const UNIFORM: usize = 18;

/// The MQ decoder (C.3).
struct Decoder<'a> {
    bytes: &'a [u8],
    at: usize,
    c: u32,
    a: u32,
    count: u32,
    rows: [Row; 19],
}

impl<'a> Decoder<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        let mut rows = [Row(0); 19];
        (rows[0], rows[RUN], rows[UNIFORM]) = (Row(2 * 4), Row(2 * 3), Row(2 * 46));
        let mut decoder = Self { bytes, at: 0, c: 0, a: 0x8000, count: 0, rows };
        decoder.c = decoder.byte(0) << 16;
        decoder.byte_in();
        (decoder.c, decoder.count) = (decoder.c << 7, decoder.count - 7);
        decoder
    }

    fn byte(&self, at: usize) -> u32 {
        self.bytes.get(at).map_or(0xFF, |&byte| byte.into())
    }

    fn byte_in(&mut self) {
        let (stuffed, next) = (self.byte(self.at) == 0xFF, self.byte(self.at + 1));
        (self.at, self.c, self.count) = match stuffed {
            true if next > 0x8F => (self.at, self.c + 0xFF00, 8),
            true => (self.at + 1, self.c + (next << 9), 7),
            false => (self.at + 1, self.c + (next << 8), 8),
        };
    }

    fn decode(&mut self, context: usize) -> bool {
        let (row, qe) = (self.rows[context], u32::from(self.rows[context].qe()));
        self.a -= qe;
        let mut is_lps = self.a < qe;
        if self.c >> 16 < qe {
            (is_lps, self.a) = (!is_lps, qe);
        } else {
            self.c -= qe << 16;
        }
        if self.a < 0x8000 {
            self.rows[context] = row.next(is_lps);
        }
        while self.a < 0x8000 {
            if self.count == 0 {
                self.byte_in();
            }
            (self.a, self.c, self.count) = (self.a << 1, self.c << 1, self.count - 1);
        }
        (row.mps() == 1) != is_lps
    }
}

/// The symbols of a block's passes, and what a decoder knows after them.
struct Model<'a> {
    tested: &'a TestedBlock<'a>,
    width: usize,
    height: usize,
    /// The lowest plane that has been coded for each sample, and the one in which it became significant.
    coded: Vec<Option<u32>>,
    significant: Vec<Option<u32>>,
    symbols: Vec<(usize, bool)>,
}

impl Model<'_> {
    fn bit(&self, at: usize, plane: u32) -> bool {
        self.tested.coefficients[at].1 >> (8 + plane) & 1 == 1
    }

    /// 1 or -1 for a significant neighbour, by its sign, and otherwise 0.
    fn neighbour(&self, at: usize, right: isize, down: isize) -> i32 {
        let (x, y) =
            ((at % self.width).wrapping_add_signed(right), (at / self.width).wrapping_add_signed(down));
        if x >= self.width || y >= self.height || self.significant[y * self.width + x].is_none() {
            return 0;
        }
        if self.tested.coefficients[y * self.width + x].0 { -1 } else { 1 }
    }

    /// Table D.1.
    fn zero_context(&self, at: usize) -> usize {
        let pair = |x: isize, y: isize| self.neighbour(at, x, y).abs() + self.neighbour(at, -x, -y).abs();
        let (h, v, d) = (pair(1, 0), pair(0, 1), pair(1, 1) + pair(1, -1));
        let orientation = self.tested.block.orientation;
        let (h, v) = if orientation == Orientation::HL { (v, h) } else { (h, v) };
        (match (orientation == Orientation::HH, h, v, d) {
            (true, _, _, 3..) | (false, 2, _, _) => 8,
            (true, _, _, 2) => 6 + (h + v).min(1),
            (true, _, _, _) => 3 * d + (h + v).min(2),
            (false, 1, 0, _) => 5 + d.min(1),
            (false, 1, _, _) => 7,
            (false, _, 0, _) => d.min(2),
            (false, _, _, _) => 2 + v,
        }) as usize
    }

    /// Tables D.2 and D.3.
    fn code_sign(&mut self, at: usize, plane: u32) {
        let vote = |x: isize, y: isize| (self.neighbour(at, x, y) + self.neighbour(at, -x, -y)).signum();
        let signed = 3 * vote(1, 0) + vote(0, 1);
        self.symbols
            .push((9 + signed.unsigned_abs() as usize, self.tested.coefficients[at].0 != (signed < 0)));
        (self.significant[at], self.coded[at]) = (Some(plane), Some(plane));
    }

    fn code_significance(&mut self, at: usize, plane: u32) {
        self.symbols.push((self.zero_context(at), self.bit(at, plane)));
        self.coded[at] = Some(plane);
        if self.bit(at, plane) {
            self.code_sign(at, plane);
        }
    }

    /// Passes 0, 1 and 2 are significance propagation, refinement and cleanup.
    fn code_column(&mut self, mut column: &[usize], plane: u32, pass: u32) {
        let is_quiet = |&at: &usize| {
            self.significant[at].is_none() && self.coded[at] != Some(plane) && self.zero_context(at) == 0
        };
        if pass == 2 && column.len() == 4 && column.iter().all(is_quiet) {
            let first = column.iter().position(|&at| self.bit(at, plane));
            self.symbols.push((RUN, first.is_some()));
            let Some(first) = first else { return };
            self.symbols.extend([(UNIFORM, first >= 2), (UNIFORM, first % 2 == 1)]);
            self.code_sign(column[first], plane);
            column = &column[first + 1..];
        }
        for &at in column {
            match (pass, self.significant[at]) {
                _ if self.coded[at] == Some(plane) => {}
                (0, None) if self.zero_context(at) > 0 => self.code_significance(at, plane),
                (1, Some(since)) => {
                    let context = if since > plane + 1 { 16 } else { 14 + self.zero_context(at).min(1) };
                    self.symbols.push((context, self.bit(at, plane)));
                    self.coded[at] = Some(plane);
                }
                (2, None) => self.code_significance(at, plane),
                _ => {}
            }
        }
    }

    /// The squared error of a decoder that takes the middle of each interval, for magnitudes that are
    /// known to an eighth of a step.
    fn squared_error(&self) -> i128 {
        let error = |(at, &(_, magnitude)): (usize, &(bool, u32))| {
            let middle = |shift: u32| i128::from(magnitude >> shift << shift) + (1 << (shift - 1));
            (middle(5) - self.significant[at].and(self.coded[at]).map_or(0, |plane| middle(8 + plane))).pow(2)
        };
        self.tested.coefficients.iter().enumerate().map(error).sum()
    }
}

/// Returns whether the block leaves out its last pass.
fn check(tested: &TestedBlock, rate: Rate) -> bool {
    let TestedBlock { block, coefficients, record, passes, bytes } = tested;
    let magnitudes = || coefficients.iter().map(|coefficient| coefficient.1);
    let planes = u32::BITS - (magnitudes().max().unwrap() >> 8).leading_zeros();
    assert_eq!(u32::from(record.planes), planes);
    assert!(bytes.windows(2).all(|pair| pair[0] < 0xFF || pair[1] <= 0x8F), "a marker in the codeword");
    if rate != Rate::Lossless {
        let error =
            |magnitude: u32| if magnitude < 256 { magnitude } else { (magnitude % 256).abs_diff(128) };
        assert_eq!(record.residual, magnitudes().map(|magnitude| error(magnitude).pow(2)).sum::<u32>());
    }

    let (width, height, unknown) = (block.width.into(), block.height.into(), vec![None; coefficients.len()]);
    let mut model =
        Model { tested, width, height, coded: unknown.clone(), significant: unknown, symbols: Vec::new() };
    let (mut error, mut ends) = (model.squared_error(), Vec::new());
    let order = (0..planes).rev().flat_map(|plane| (0..3).map(move |pass| (plane, pass))).skip(2);
    for (index, (plane, pass)) in order.enumerate() {
        let start = model.symbols.len();
        for (top, x) in (0..height).step_by(4).flat_map(|top| (0..width).map(move |x| (top, x))) {
            model.code_column(
                &Vec::from_iter((top..height.min(top + 4)).map(|y| y * width + x)),
                plane,
                pass,
            );
        }
        if rate == Rate::Lossless {
            ends = vec![(model.symbols.len(), bytes.len())];
            continue;
        }
        let before = std::mem::replace(&mut error, model.squared_error());
        assert_eq!(passes[index].gain, (before - error) as f32, "pass {index}");
        // Under a cap, the last pass must remove an eighth of a squared step for each symbol.
        let is_poor = before - error < (model.symbols.len() - start) as i128 * 256 * 256 / 8;
        let is_omitted = matches!(rate, Rate::Bytes(_)) && (plane, pass) == (0, 2) && is_poor;
        assert!((plane, pass) != (0, 2) || is_omitted == (record.omits_cleanup == 1));
        ends.extend((!is_omitted).then_some((model.symbols.len(), passes[index].length as usize)));
    }
    // Decoding each of many passes from the start would take long, so the deep blocks try some.
    for &(symbols, length) in ends.iter().rev().step_by(1 + ends.len() / 8) {
        let mut decoder = Decoder::new(&bytes[..length]);
        let wrong =
            model.symbols[..symbols].iter().position(|&(context, bit)| decoder.decode(context) != bit);
        assert_eq!(wrong, None, "of {symbols} symbols in {length} bytes");
    }
    record.omits_cleanup == 1
}

#[test]
fn each_pass_decodes_to_the_standards_symbols_and_has_their_gain() {
    let mut omissions = 0;
    for (seed, rate) in
        (0..).zip([Rate::Lossless, Rate::Bytes(50_000), Rate::Quality(50), Rate::Bytes(50_000)].repeat(3))
    {
        code_random_blocks(Coder::Ebcot, rate, seed, |_, tested| {
            omissions += u32::from(check(&tested, rate))
        });
    }
    assert!(omissions > 0);
}
