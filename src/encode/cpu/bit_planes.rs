//! Quantises a code-block and slices it into bit-planes. The twin of cuda/encode/bit_planes.cuh.
//!
//! A word holds 16 columns of one stripe in scan order: bit 4x + y for column x and row y. Words are
//! in scan order too, with an empty one after each stripe and empty stripes above and below, so that
//! every word has all eight neighbours.

use fearless_simd::{Simd, f32x16, i8x64, i32x16, prelude::*, u32x16};

use crate::encode::{
    constants::{FRACTION_BITS, GAIN_PLANES, MAX_PLANES},
    plan::Block,
};

/// Enough for the widest block, of 64 words and a gap, between its two empty stripes.
const MASK_WORDS: usize = 216;
/// Words in the widest vector.
pub(super) const VECTOR: usize = 8;
/// The slice of the lowest magnitude plane. Before it come the signs and the planes under the step.
pub(super) const FIRST_PLANE: usize = 1 + GAIN_PLANES as usize;

/// One bit for each sample of a block.
pub(super) type Mask = [u64; MASK_WORDS];
pub(super) const EMPTY: Mask = [0; MASK_WORDS];

/// Where a block's words are in a [`Mask`].
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Shape {
    width: usize,
    height: usize,
    /// Words from one stripe to the next.
    pub stride: usize,
    pub first: usize,
    pub end: usize,
}

impl Shape {
    fn new(block: &Block) -> Self {
        let (width, height) = (usize::from(block.width), usize::from(block.height));
        let stride = width.div_ceil(16) + 1;
        let first = (stride + 1).next_multiple_of(VECTOR);
        Self { width, height, stride, first, end: first + stride * height.div_ceil(4) - 1 }
    }

    /// Each word's index, and the column and row of its first sample.
    #[inline(always)]
    fn words(self) -> impl Iterator<Item = (usize, usize, usize)> {
        let stripe = move |stripe| {
            (0..self.stride - 1).map(move |x| (self.first + stripe * self.stride + x, 16 * x, 4 * stripe))
        };
        (0..self.height.div_ceil(4)).flat_map(stripe)
    }
}

#[repr(C, align(64))]
pub(super) struct BitPlanes {
    /// The samples that exist.
    pub inside: Mask,
    pub slices: [Mask; (FIRST_PLANE + MAX_PLANES as usize).next_multiple_of(8)],
    pub shape: Shape,
}

/// A block's coefficients, and how they are quantised: not at all without a multiplier.
#[derive(Clone, Copy)]
struct Source<'a> {
    first: &'a [u32],
    stride: usize,
    multiplier: Option<f32>,
}

impl BitPlanes {
    pub fn new() -> Box<Self> {
        Box::new(Self { shape: Shape::default(), inside: EMPTY, slices: [EMPTY; _] })
    }

    /// Loads a block, quantising it if there is a multiplier. Returns its planes and its residual.
    #[inline(always)]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        coefficients: &[u32],
        block: &Block,
        multiplier: Option<f32>,
    ) -> (u32, u32) {
        let source = Source {
            first: &coefficients[block.offset as usize..],
            stride: block.stride as usize,
            multiplier,
        };
        // This loop is short enough for its cache misses to overlap, and most lossy blocks end with it.
        let (mut all, mut residual) = (u32x16::splat(simd, 0), u32x16::splat(simd, 0));
        for row in source.first.chunks(source.stride).take(block.height.into()) {
            let (vectors, rest) = row[..block.width.into()].as_chunks::<16>();
            for vector in vectors {
                all |= quantise(simd, u32x16::from_slice(simd, vector), multiplier, &mut residual);
            }
            if !rest.is_empty() {
                all |= quantise(simd, padded(simd, rest), multiplier, &mut residual);
            }
        }
        let planes = u32::BITS - (all.reduce_max() >> FIRST_PLANE).leading_zeros();
        if planes > 0 {
            self.reshape(Shape::new(block));
            self.slice(simd, source, FIRST_PLANE + planes as usize);
        }
        (planes, residual.reduce_sum())
    }

    fn reshape(&mut self, shape: Shape) {
        if shape == self.shape {
            return;
        }
        self.shape = shape;
        self.inside = EMPTY;
        for (word, x, y) in shape.words() {
            let (columns, rows) = ((shape.width - x).min(16), (shape.height - y).min(4));
            self.inside[word] = (0x1111_1111_1111_1111 * ((1 << rows) - 1)) >> (64 - 4 * columns);
        }
    }

    /// Bits outside the block are left as they were; every use masks them.
    #[inline(always)]
    fn slice<S: Simd>(&mut self, simd: S, source: Source, count: usize) {
        let Shape { width, height, .. } = self.shape;
        for (word, x, y) in self.shape.words() {
            let mut rows = [u32x16::splat(simd, 0); 4];
            for (row, values) in (y..height).zip(&mut rows) {
                let from = &source.first[row * source.stride + x..];
                let bits = if x + 16 <= width {
                    u32x16::from_slice(simd, &from[..16])
                } else {
                    padded(simd, &from[..width - x])
                };
                *values = quantise(simd, bits, source.multiplier, &mut u32x16::splat(simd, 0));
            }
            for slices in self.slices.as_chunks_mut::<8>().0.iter_mut().take(count.div_ceil(8)) {
                let mut columns = u32x16::splat(simd, 0);
                for (row, values) in (0..).zip(&mut rows) {
                    columns |= (*values & 0xFF) << (8 * row);
                    *values >>= 8;
                }
                let mut bytes: i8x64<S> = columns.bitcast();
                for slice in slices.iter_mut().rev() {
                    slice[word] = bytes.simd_lt(0).to_bitmask();
                    bytes += bytes;
                }
            }
        }
    }
}

#[inline(always)]
fn padded<S: Simd>(simd: S, few: &[u32]) -> u32x16<S> {
    let mut all = [0; 16];
    all[..few.len()].copy_from_slice(few);
    u32x16::from_slice(simd, &all)
}

/// The coefficient in the slices' order of bits. Adds its error at the last plane to `residual`.
#[inline(always)]
fn quantise<S: Simd>(
    simd: S,
    bits: u32x16<S>,
    multiplier: Option<f32>,
    residual: &mut u32x16<S>,
) -> u32x16<S> {
    const STEP: i32 = 1 << FRACTION_BITS;
    let magnitude: i32x16<S> = match multiplier {
        None => bits.bitcast::<i32x16<S>>().abs() << GAIN_PLANES,
        Some(multiplier) => {
            let fine = simd.cvt_i32_f32x16(bits.bitcast::<f32x16<S>>().abs() * multiplier);
            let error = fine.simd_lt(STEP).select(fine, (fine & (STEP - 1)) - STEP / 2);
            *residual += (error * error).bitcast::<u32x16<S>>();
            fine >> (FRACTION_BITS - GAIN_PLANES)
        }
    };
    (magnitude.bitcast::<u32x16<S>>() << 1) | (bits >> 31)
}
