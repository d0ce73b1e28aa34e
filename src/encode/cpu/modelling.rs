//! EBCOT's context modelling: the symbols and the distortion gain of each coding pass. The twin of
//! cuda/encode/modelling.cu.

use std::ops::Range;

use fearless_simd::{Simd, mask8x64, prelude::*, u8x64};

use super::{
    bit_planes::{BitPlanes, EMPTY, FIRST_PLANE, Mask, Shape},
    contexts::PlaneSymbols,
    mq::{MqCoders, Symbols},
    output::Output,
};
use crate::{
    codestream::Wavelet,
    encode::{
        backend::{CodedBlock, Pass},
        constants::{FRACTION_BITS, GAIN_PLANES, MAGNITUDE_CONTEXT, SIGN_CONTEXT, UNIFORM_CONTEXT},
        plan::{Block, Plan, Quantiser},
    },
};

/// A column of four gives at most ten symbols in a pass, and stores overshoot by up to two vectors.
const PASS_BYTES: usize = 1024 * 10 + 256;

/// A thread's working memory for coding blocks.
pub(super) struct BlockCoder {
    planes: Box<BitPlanes>,
    symbols: Box<PlaneSymbols>,
    passes: Box<[PassSymbols; 3]>,
    stream: Symbols,
    mq: Box<MqCoders>,
    /// [`least_cleanup_gain`](crate::encode::backend::least_cleanup_gain) of the blocks at hand.
    pub least_gain: u32,
}

impl Default for BlockCoder {
    fn default() -> Self {
        let passes = Box::new([const { PassSymbols { bytes: [0; PASS_BYTES], len: 0 } }; 3]);
        Self {
            planes: BitPlanes::new(),
            symbols: PlaneSymbols::new(),
            passes,
            stream: Symbols::default(),
            mq: Box::default(),
            least_gain: 0,
        }
    }
}

impl BlockCoder {
    #[inline(always)]
    pub fn code<S: Simd>(
        &mut self,
        simd: S,
        plan: &Plan,
        quantiser: &Quantiser,
        coefficients: &[u32],
        blocks: &[Block],
        output: &mut Output,
    ) {
        self.stream.chunks.clear();
        self.stream.ends.clear();
        self.stream.blocks.clear();
        for block in blocks {
            let multiplier = quantiser.multipliers[usize::from(block.band)];
            let multiplier = (plan.style.wavelet == Wavelet::Irreversible).then_some(multiplier);
            let (planes, residual) = self.planes.load(simd, coefficients, block, multiplier);
            let (first_pass, first_end) = (output.passes.len() as u32, self.stream.ends.len());
            let omits_cleanup = planes > 0
                && !self.model_planes(simd, block, planes as usize, plan.notes_passes(), &mut output.passes);
            if first_end < self.stream.ends.len() {
                self.stream.blocks.push((output.blocks.len(), first_end..self.stream.ends.len()));
            }
            output.blocks.push(CodedBlock {
                planes: planes as u16,
                omits_cleanup: omits_cleanup.into(),
                residual,
                first_pass,
                ..CodedBlock::default()
            });
        }
        simd.vectorize(
            #[inline(always)]
            || self.mq.code(&self.stream, output),
        );
    }

    /// Returns whether the last cleanup pass is coded.
    #[inline(always)]
    fn model_planes<S: Simd>(
        &mut self,
        simd: S,
        block: &Block,
        planes: usize,
        notes_passes: bool,
        passes: &mut Vec<Pass>,
    ) -> bool {
        let mut cleans = true;
        self.symbols.reset(self.planes.shape);
        for plane in (0..planes).rev() {
            self.symbols.advance(simd, &self.planes, plane, block.orientation);
            let gains = if notes_passes { self.gains(plane) } else { [0.0; 3] };
            cleans = plane > 0
                || self.least_gain == 0
                || gains[2] >= (self.least_gain * self.cleanup_symbols()) as f32;
            let unit = (1u64 << (plane as u32 + 2 * FRACTION_BITS - 2 - GAIN_PLANES)) as f32;
            let gains = gains.map(|gain| gain * unit);
            if !cleans && planes == 1 {
                passes.push(Pass { length: 0, gain: gains[2] });
                return false;
            }
            self.emit_plane(simd, plane, cleans);
            // The first plane has only a cleanup pass.
            for (symbols, gain) in
                self.passes.iter_mut().zip(gains).skip(if plane + 1 == planes { 2 } else { 0 })
            {
                symbols.bytes[symbols.len..][..8].fill(0);
                self.stream.chunks.extend_from_slice(symbols.bytes[..symbols.len + 7].as_chunks().0);
                if notes_passes {
                    self.stream.ends.push(self.stream.chunks.len());
                    passes.push(Pass { length: 0, gain });
                }
            }
        }
        if !notes_passes {
            self.stream.ends.push(self.stream.chunks.len());
        }
        cleans
    }

    #[inline(always)]
    fn emit_plane<S: Simd>(&mut self, simd: S, plane: usize, cleans: bool) {
        let (symbols, bits) = (&*self.symbols, &self.planes.slices[FIRST_PLANE + plane]);
        let [propagation, refinement, cleanup] = &mut *self.passes;
        (propagation.len, refinement.len, cleanup.len) = (0, 0, 0);
        let Shape { first, end, .. } = self.planes.shape;
        for word in (first..end).filter(|&word| self.planes.inside[word] != 0) {
            let broken = symbols.broken_runs[word];
            let code = &symbols.code;
            let magnitudes =
                [bits[word] | broken, code[0][word], code[1][word], code[2][word], code[3][word]];
            let magnitudes = spread(simd, MAGNITUDE_CONTEXT, magnitudes);
            let sign = &symbols.sign;
            let signs =
                spread(simd, SIGN_CONTEXT, [sign[0][word], sign[1][word], sign[2][word], sign[3][word]]);
            propagation.append_with_signs(
                simd,
                magnitudes,
                symbols.propagation[word],
                signs,
                symbols.propagated[word],
            );
            refinement.append(magnitudes, mask8x64::from_bitmask(simd, symbols.refinement[word]));
            if !cleans {
                continue;
            }
            let start = cleanup.len;
            cleanup.append_with_signs(simd, magnitudes, symbols.cleanup[word], signs, symbols.cleaned[word]);
            if broken != 0 {
                cleanup.end_runs(start, broken, symbols.cleanup[word], symbols.cleaned[word]);
            }
        }
    }

    #[inline(always)]
    fn cleanup_symbols(&self) -> u32 {
        let words = self.planes.shape.first..self.planes.shape.end;
        let PlaneSymbols { cleanup, cleaned, broken_runs, .. } = &*self.symbols;
        let total = |mask: &Mask| count(words.clone(), |word| mask[word]) as u32;
        total(cleanup) + total(cleaned) + 2 * total(broken_runs)
    }

    /// The squared error that each pass removes, in 2^(plane - 2 - [`GAIN_PLANES`]) squared steps. The
    /// kernel's `sum_gains` derives the formula.
    #[inline(always)]
    fn gains(&self, plane: usize) -> [f32; 3] {
        let words = self.planes.shape.first..self.planes.shape.end;
        let PlaneSymbols { propagated, refinement, cleaned, .. } = &*self.symbols;
        let (under, bits) =
            (&self.planes.slices[1..FIRST_PLANE + plane], &self.planes.slices[FIRST_PLANE + plane]);
        let mut sums = [0; 3];
        for lower in under.iter().rev() {
            sums = [
                2 * sums[0] + count(words.clone(), |word| propagated[word] & lower[word]),
                2 * sums[1] + count(words.clone(), |word| refinement[word] & !(lower[word] ^ bits[word])),
                2 * sums[2] + count(words.clone(), |word| cleaned[word] & lower[word]),
            ];
        }
        let unit = 1 << under.len();
        [
            12 * sums[0] + (6 + 3 * unit) * count(words.clone(), |word| propagated[word]),
            4 * sums[1] + (2 - unit) * count(words.clone(), |word| refinement[word]),
            12 * sums[2] + (6 + 3 * unit) * count(words, |word| cleaned[word]),
        ]
        .map(|gain| gain as f32)
    }
}

#[inline(always)]
fn count(words: Range<usize>, mask: impl Fn(usize) -> u64) -> i64 {
    // The bound lets the loop drop its index checks, and vectorise.
    (words.start..words.end.min(EMPTY.len())).map(|word| i64::from(mask(word).count_ones())).sum()
}

/// A symbol for each sample of a word, whose bits from the lowest are the masks'.
#[inline(always)]
fn spread<S: Simd, const N: usize>(simd: S, first_context: u32, masks: [u64; N]) -> u8x64<S> {
    let mut symbols = u8x64::splat(simd, 2 * first_context as u8);
    for (bit, mask) in masks.into_iter().enumerate() {
        symbols = mask8x64::from_bitmask(simd, mask).select(symbols + (1 << bit), symbols);
    }
    symbols
}

struct PassSymbols {
    bytes: [u8; PASS_BYTES],
    len: usize,
}

impl PassSymbols {
    #[inline(always)]
    fn append<S: Simd>(&mut self, symbols: u8x64<S>, chosen: mask8x64<S>) {
        symbols.simd.compress_u8x64(symbols, chosen).store_slice(&mut self.bytes[self.len..self.len + 64]);
        self.len += chosen.to_bitmask().count_ones() as usize;
    }

    #[inline(always)]
    fn append_with_signs<S: Simd>(
        &mut self,
        simd: S,
        magnitudes: u8x64<S>,
        members: u64,
        signs: u8x64<S>,
        signed: u64,
    ) {
        if signed == 0 {
            return self.append(magnitudes, mask8x64::from_bitmask(simd, members));
        }
        let zero = u8x64::splat(simd, 0);
        let magnitudes = mask8x64::from_bitmask(simd, members).select(magnitudes, zero);
        let (low, high) = magnitudes.interleave(mask8x64::from_bitmask(simd, signed).select(signs, zero));
        self.append(low, !low.simd_eq(0));
        self.append(high, !high.simd_eq(0));
    }

    /// Inserts the row at which each broken run of a word ends, after the run's own symbol.
    #[inline(always)]
    fn end_runs(&mut self, start: usize, mut broken: u64, members: u64, signed: u64) {
        const WORD_SYMBOLS: usize = 128;
        let mut symbols = [0; 2 * WORD_SYMBOLS];
        symbols[..WORD_SYMBOLS].copy_from_slice(&self.bytes[start..][..WORD_SYMBOLS]);
        let mut to = start;
        while broken != 0 {
            let top = broken.trailing_zeros();
            let before = |mask: u64| (mask & ((1 << top) - 1)).count_ones() as usize;
            let rest = before(members) + before(signed) + 1;
            let row = (signed >> top).trailing_zeros() as u8;
            let uniform = 2 * UNIFORM_CONTEXT as u8;
            self.bytes[to + rest..][..2].copy_from_slice(&[uniform + row / 2, uniform + row % 2]);
            to += 2;
            self.bytes[to + rest..][..WORD_SYMBOLS].copy_from_slice(&symbols[rest..][..WORD_SYMBOLS]);
            broken &= broken - 1;
        }
        self.len += to - start;
    }
}
