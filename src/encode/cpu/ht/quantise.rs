//! Quantises pairs of quads for the HT coder. The twin of cuda/encode/ht_quantise.cuh.

use fearless_simd::{Simd, f32x16, prelude::*, u32x16};

use crate::{
    codestream::Wavelet,
    encode::{
        backend::FrameCoding,
        constants::{FRACTION_BITS, HT_LARGEST_FINE},
        plan::{Block, Plan},
        rounding::Rounding,
    },
};

const STEP: u32 = 1 << FRACTION_BITS;

/// What becomes of a block's coefficients.
#[derive(Clone, Copy)]
pub(in crate::encode::cpu) enum Quantising {
    None,
    With(BlockQuantiser),
    LeftOut,
}

#[derive(Clone, Copy)]
pub(in crate::encode::cpu) struct BlockQuantiser {
    multiplier: f32,
    rounding: Rounding,
}

/// A block's sums so far, in the units of its residual.
pub(super) struct Errors<S: Simd> {
    /// The energy of the stretches in which every pair is faint. The other sums leave those out.
    pub faint: u32x16<S>,
    pub residual: u32x16<S>,
    pub energies: [u64; 16],
}

impl Quantising {
    /// Each of a run of blocks that starts at `first` in the round's set, with what becomes of it.
    pub fn of_blocks<'a>(
        plan: &'a Plan,
        coding: &'a FrameCoding,
        first: usize,
        blocks: &'a [Block],
    ) -> impl Iterator<Item = (&'a Block, Self)> + Clone {
        (first..).zip(blocks).map(|(index, block)| (block, Self::new(plan, coding, index, block)))
    }

    fn new(plan: &Plan, coding: &FrameCoding, index: usize, block: &Block) -> Self {
        match coding.block_tasks.get(index).map_or(Some(0), |task| task.dropped_planes()) {
            _ if plan.style.wavelet == Wavelet::Reversible => Self::None,
            None => Self::LeftOut,
            Some(planes) => Self::With(BlockQuantiser {
                multiplier: coding.quantiser.multipliers[usize::from(block.band)] / (1 << planes) as f32,
                rounding: Rounding::new(plan),
            }),
        }
    }
}

impl BlockQuantiser {
    /// The magnitudes of two rows.
    #[inline(always)]
    pub(super) fn apply<S: Simd>(self, mut rows: [u32x16<S>; 2], errors: &mut Errors<S>) -> [u32x16<S>; 2] {
        let (simd, Rounding { faint_bits, faint_energy, least, bias }) = (rows[0].simd, self.rounding);
        for row in &mut rows {
            *row = simd.cvt_i32_f32x16(row.bitcast::<f32x16<S>>().abs() * self.multiplier).bitcast();
        }
        // Each column of a pair gets the whole pair's energy and bits.
        let columns = rows[0] * rows[0] + rows[1] * rows[1];
        let (mut energy, mut any) = (columns, rows[0] | rows[1]);
        (energy, any) =
            (energy + energy.slide_within_blocks::<1>(energy), any | any.slide_within_blocks::<1>(any));
        (energy, any) =
            (energy + energy.slide_within_blocks::<2>(energy), any | any.slide_within_blocks::<2>(any));
        let is_faint = any.simd_lt(faint_bits) & energy.simd_lt(faint_energy);
        if is_faint.all_true() {
            errors.faint += columns;
            return [u32x16::splat(simd, 0); 2];
        }
        for row in &mut rows {
            let fine = *row;
            let middle = (fine.max(STEP + bias) - bias) & !(STEP - 1) | (STEP / 2);
            let decoded = (is_faint | fine.simd_lt(least)).select(u32x16::splat(simd, 0), middle);
            let error = fine - decoded;
            *row = decoded >> FRACTION_BITS;
            errors.residual += error * error;
            for (energy, &fine) in errors.energies.iter_mut().zip(fine.min(HT_LARGEST_FINE).as_slice()) {
                *energy += u64::from(fine) * u64::from(fine);
            }
        }
        rows
    }
}
