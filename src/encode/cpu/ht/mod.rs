//! The HT block coder (T.814): quantises a code-block and writes its cleanup pass. The twin of
//! cuda/encode/ht_cleanup.cu.

mod quads;
mod quantise;
mod streams;

use fearless_simd::{Simd, i32x16, prelude::*, u32x16};

pub(super) use self::quantise::Quantising;
use self::{
    quads::{LowerRow, Place, QUADS, Quads},
    quantise::{BlockQuantiser, Errors},
    streams::{Bits, Mel, Streams},
};
use super::output::Output;
use crate::encode::{
    backend::{CodedBlock, Pass},
    constants::MAX_PLANES,
    ht_tables::HT_TABLES,
    plan::Block,
};

/// In one code-block (T.800 A.6.1).
const MOST_SAMPLES: usize = 4096;

pub(super) struct HtCoder {
    /// Room for the bits of each stream.
    magsgn: Vec<u8>,
    mel: Vec<u8>,
    vlc: Vec<u8>,
    /// The block's samples, each as twice its magnitude plus its sign, in rows that are padded with zeros.
    samples: Vec<[u32; 16]>,
    lower_rows: Box<[LowerRow; 2]>,
}

impl Default for HtCoder {
    fn default() -> Self {
        let room = |bits_per_sample: u32| vec![0; MOST_SAMPLES * bits_per_sample as usize / 8 + 16];
        Self {
            magsgn: room(MAX_PLANES + 1),
            mel: room(1),
            vlc: room(4),
            samples: vec![[0; 16]; MOST_SAMPLES / 16],
            lower_rows: Box::new([[[0; _]; _]; _]),
        }
    }
}

impl HtCoder {
    /// Adds the blocks to `output`.
    #[inline(always)]
    pub fn code<'a, S: Simd>(
        &mut self,
        simd: S,
        coefficients: &[u32],
        mut blocks: impl Iterator<Item = (&'a Block, Quantising)> + Clone,
        output: &mut Output,
    ) {
        while let Some((block, quantising)) = blocks.next() {
            let next =
                || blocks.clone().find(|next| !matches!(next.1, Quantising::LeftOut)).map(|next| next.0);
            let (planes, residual, gain) = match quantising {
                Quantising::None => self.load(simd, coefficients, block, next(), None),
                Quantising::With(quantiser) => self.load(simd, coefficients, block, next(), Some(quantiser)),
                Quantising::LeftOut => (0, 0, 0.0),
            };
            let place = output.bytes.len() as u32;
            if planes > 0 {
                self.write_cleanup(simd, block, &mut output.bytes);
            }
            let (length, first_pass) = (output.bytes.len() as u32 - place, output.passes.len() as u32);
            output.blocks.push(CodedBlock {
                planes: planes as u16,
                length,
                residual,
                first_pass,
                place,
                ..CodedBlock::default()
            });
            output.passes.push(Pass { length, gain });
        }
    }

    /// Returns the block's planes, its residual and its gain.
    #[inline(always)]
    fn load<S: Simd>(
        &mut self,
        simd: S,
        coefficients: &[u32],
        block: &Block,
        next: Option<&Block>,
        quantiser: Option<BlockQuantiser>,
    ) -> (u32, u32, f32) {
        let (width, height) = (usize::from(block.width), usize::from(block.height));
        let (vectors, zero) = (2 * width.div_ceil(2 * QUADS), u32x16::splat(simd, 0));
        self.samples.resize(self.samples.len().max(vectors * (height + 1)), [0; 16]);
        let (mut all, mut errors) = (zero, Errors { faint: zero, residual: zero, energies: [0; 16] });
        let row = |y: usize| match y < height {
            true => &coefficients[block.offset as usize + y * block.stride as usize..][..width],
            false => &[],
        };
        for (y, samples) in (0..height).step_by(2).zip(self.samples.chunks_exact_mut(2 * vectors)) {
            let rows = [row(y), row(y + 1)];
            let ahead =
                next.map(|next| (next.offset as usize + y * next.stride as usize, next.stride as usize));
            for x in 0..vectors {
                // The last word of each, since the first may be on a line that this block has too.
                if let Some((start, stride)) = ahead {
                    prefetch(coefficients.as_ptr().wrapping_add(start + 16 * x + 15));
                    prefetch(coefficients.as_ptr().wrapping_add(start + stride + 16 * x + 15));
                }
                let bits = [load_padded(simd, rows[0], 16 * x), load_padded(simd, rows[1], 16 * x)];
                let magnitudes = match quantiser {
                    None => [
                        bits[0].bitcast::<i32x16<S>>().abs().bitcast(),
                        bits[1].bitcast::<i32x16<S>>().abs().bitcast(),
                    ],
                    Some(quantiser) => quantiser.apply(bits, &mut errors),
                };
                for row in 0..2 {
                    all |= magnitudes[row];
                    (magnitudes[row] << 1 | bits[row] >> 31).store_slice(&mut samples[row * vectors + x]);
                }
            }
        }
        let Errors { faint, residual, energies } = errors;
        let residual = residual.reduce_sum();
        let gain = energies.iter().sum::<u64>() - u64::from(residual);
        (u32::BITS - all.reduce_max().leading_zeros(), residual + faint.reduce_sum(), gain as f32)
    }

    #[inline(always)]
    fn write_cleanup<S: Simd>(&mut self, simd: S, block: &Block, output: &mut Vec<u8>) {
        let (tables, across) = (&**HT_TABLES, usize::from(block.width).div_ceil(2));
        let vectors = 2 * across.div_ceil(QUADS);
        let mut streams = Streams::new(
            Bits::new(&mut self.magsgn),
            Mel::new(&mut self.mel, tables),
            Bits::new(&mut self.vlc),
        );
        self.lower_rows.as_flattened_mut().iter_mut().for_each(|row| row[..8 * vectors + 2].fill(0));
        let [above, below] = &mut *self.lower_rows;
        let (mut above, mut below) = (above, below);
        for (row, samples) in
            self.samples.chunks_exact(2 * vectors).take(block.height.div_ceil(2).into()).enumerate()
        {
            let mut left_parts = u32x16::splat(simd, 0);
            let (upper, lower) = samples.split_at(vectors);
            for (index, (upper, lower)) in upper.chunks_exact(2).zip(lower.chunks_exact(2)).enumerate() {
                let quads = Quads::new(
                    [u32x16::load_array_ref(simd, &upper[0]), u32x16::load_array_ref(simd, &upper[1])],
                    [u32x16::load_array_ref(simd, &lower[0]), u32x16::load_array_ref(simd, &lower[1])],
                );
                let column = index * QUADS;
                let place = Place { is_first_row: row == 0, column, count: QUADS.min(across - column) };
                quads.code(tables, place, (above, below), &mut left_parts, &mut streams);
            }
            std::mem::swap(&mut above, &mut below);
        }
        streams.finish(output);
    }
}

/// A block's rows are short and far apart, so the processor does not see them coming.
#[inline(always)]
#[allow(unsafe_code, unused_unsafe, unused_variables)]
fn prefetch(place: *const u32) {
    // SAFETY: this is a hint that never faults, and every x86-64 processor has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(place.cast());
    }
}

/// Sixteen words from `start` on, with zeros past the end of the row.
#[inline(always)]
fn load_padded<S: Simd>(simd: S, row: &[u32], start: usize) -> u32x16<S> {
    #[cold]
    #[inline(never)]
    fn pad(rest: &[u32]) -> [u32; 16] {
        std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
    }
    match row.get(start..start + 16) {
        Some(words) => u32x16::from_slice(simd, words),
        None => u32x16::load_array(simd, pad(row.get(start..).unwrap_or_default())),
    }
}
