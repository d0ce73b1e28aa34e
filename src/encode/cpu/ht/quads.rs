//! What the HT cleanup pass says of 16 quads side by side (T.814 7.3). The twin of cuda/encode/ht_quads.cuh.

use fearless_simd::{Simd, f32x16, i32x16, prelude::*, u32x16};

use super::streams::Streams;
use crate::encode::{constants::HT_PATTERNS, ht_tables::HtTables};

pub(super) const QUADS: usize = 16;

/// Twice each magnitude less one, or 0, in the left and the right column of each quad of a row. Each
/// has a zero before the first quad.
pub(super) type LowerRow = [[u32; 512 + 2 * QUADS]; 2];

pub(super) struct Quads<S: Simd> {
    /// Twice the magnitude plus the sign, in the order of coding: down each column.
    samples: [u32x16<S>; 4],
    /// Twice each magnitude less one, or 0. Its length in bits is the sample's exponent.
    odd: [u32x16<S>; 4],
}

/// Where some quads are in their block.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub is_first_row: bool,
    pub column: usize,
    pub count: usize,
}

/// The index of the highest set bit of values under 2^24; negative for zero.
#[inline(always)]
fn top_bit<S: Simd>(values: u32x16<S>) -> i32x16<S> {
    let floats: f32x16<S> = values.bitcast::<i32x16<S>>().to_float();
    (floats.bitcast::<i32x16<S>>() >> 23) - 127
}

impl<S: Simd> Quads<S> {
    #[inline(always)]
    pub fn new(upper: [u32x16<S>; 2], lower: [u32x16<S>; 2]) -> Self {
        let (upper, lower) = (upper[0].deinterleave(upper[1]), lower[0].deinterleave(lower[1]));
        let samples = [upper.0, lower.0, upper.1, lower.1];
        let mut odd = samples;
        for odd in &mut odd {
            *odd = ((*odd & !1).bitcast::<i32x16<S>>() - 1).max(0).bitcast();
        }
        Self { samples, odd }
    }

    /// Codes the quads, and notes their lower row in `below`. `left_parts` carries each quad's part of
    /// the context of the next.
    #[inline(always)]
    pub fn code(
        &self,
        tables: &HtTables,
        Place { is_first_row, column, count }: Place,
        (above, below): (&LowerRow, &mut LowerRow),
        left_parts: &mut u32x16<S>,
        streams: &mut Streams,
    ) {
        let (odd, simd) = (self.odd, left_parts.simd);
        odd[1].store_slice(&mut below[0][column + 1..][..QUADS]);
        odd[3].store_slice(&mut below[1][column + 1..][..QUADS]);
        let west = u32x16::from_slice(simd, &above[1][column..][..QUADS])
            | u32x16::from_slice(simd, &above[0][column + 1..][..QUADS]);
        let east = u32x16::from_slice(simd, &above[1][column + 1..][..QUADS])
            | u32x16::from_slice(simd, &above[0][column + 2..][..QUADS]);
        let significant = [odd[0] & 1, odd[1] & 1, odd[2] & 1, odd[3] & 1];
        let parts = match is_first_row {
            true => significant[0] | significant[1] | significant[2] << 1 | significant[3] << 2,
            false => (significant[2] | significant[3]) << 1,
        };
        let context = std::mem::replace(left_parts, parts).slide::<15>(parts) | west & 1 | (east & 1) << 2;
        let all = odd[0] | odd[1] | odd[2] | odd[3];
        if (context | all).simd_eq(0).all_true() {
            streams.mel.zeros += count as u32;
            return;
        }

        let several = (significant[0] + significant[1] + significant[2] + significant[3]).simd_gt(1);
        let predicted = top_bit(several.select(west | east, u32x16::splat(simd, 0))).max(1);
        let top = top_bit(all);
        let (bound, shift): (u32x16<S>, u32x16<S>) =
            ((top + 1).max(predicted).bitcast(), top.max(predicted).bitcast());
        let mut index = context;
        for sample in (0..4).rev() {
            index = index + index + index + significant[sample] + (odd[sample] >> shift);
        }
        const { assert!(HT_PATTERNS == 3u32.pow(4)) };
        let (codes, mut entries) = (tables.quads[usize::from(!is_first_row)].as_flattened(), [0; QUADS]);
        for (entry, &index) in entries[..count].iter_mut().zip(index.as_slice()) {
            *entry = codes[index as usize];
        }

        let mut events = context.simd_eq(0).to_bitmask() as u32 & ((1 << count) - 1);
        let busy = all.simd_gt(0).to_bitmask() as u32;
        let mut ones = events & busy;
        let excesses = bound - predicted.bitcast::<u32x16<S>>();
        let excess_codes = &tables.excesses[usize::from(!is_first_row)];
        for left in (0..QUADS).step_by(2) {
            let (first, second) = (entries[left], entries[left + 1]);
            let excess = excess_codes[excesses[left] as usize % 32][excesses[left + 1] as usize % 32];
            let bits = first >> 1 & 0x7F
                | (second >> 1 & 0x7F | (excess & 0xFFFF) << (second >> 25)) << (first >> 25);
            streams.vlc.put(bits.into(), (first >> 25) + (second >> 25) + (excess >> 16 & 0xFF));
            // The second quad has a context then, so the event for the excesses takes its turn.
            if is_first_row {
                events |= (excess >> 24 & 1) << (left + 1);
                ones |= excess >> 25 << (left + 1);
            }
        }
        streams.mel.put(events, ones);
        self.put_magnitudes(bound, u32x16::from_slice(simd, &entries), busy, streams);
    }

    #[inline(always)]
    fn put_magnitudes(&self, bound: u32x16<S>, entries: u32x16<S>, mut busy: u32, streams: &mut Streams) {
        let one = u32x16::splat(bound.simd, 1);
        let (mut widths, mut values) = (self.odd, self.samples);
        for (sample, (width, value)) in (0..).zip(widths.iter_mut().zip(&mut values)) {
            *width = (bound & (one - 1 - (*width & 1))) - (entries >> (8 * sample) & 1);
            *value = (*value - 2) & ((one << *width) - 1);
        }
        if bound.simd_gt(14).any_true() {
            for quad in 0..QUADS {
                (0..4)
                    .for_each(|sample| streams.magsgn.put(values[sample][quad].into(), widths[sample][quad]));
            }
            return;
        }
        let (left, right) = (values[0] | values[1] << widths[0], values[2] | values[3] << widths[2]);
        let left_width = widths[0] + widths[1];
        let width = left_width + widths[2] + widths[3];
        while busy != 0 {
            let quad = busy.trailing_zeros() as usize % QUADS;
            busy &= busy - 1;
            streams
                .magsgn
                .put(u64::from(left[quad]) | u64::from(right[quad]) << left_width[quad], width[quad]);
        }
    }
}
