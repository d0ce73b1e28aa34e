//! The two wavelets and their colour transforms, as lifting steps. The twin of cuda/encode/filters.cuh.

use std::ops::Add;

use bytemuck::Pod;

use crate::encode::constants::{
    ICT_CB_RED, ICT_CR_BLUE, ICT_Y_BLUE, ICT_Y_RED, LIFT_ALPHA, LIFT_BETA, LIFT_DELTA, LIFT_GAMMA,
};

/// A coefficient, whose type picks the wavelet.
pub(super) trait Lifted: Pod + Add<Output = Self> + Send + Sync {
    /// Pairs of a prediction and an update.
    const STAGES: usize;

    fn from_sample(shifted: i32) -> Self;
    fn decorrelate(rgb: [Self; 3]) -> [Self; 3];
    fn predict(self, stage: usize, evens: Self) -> Self;
    fn update(self, stage: usize, odds: Self) -> Self;
}

/// RCT and 5/3.
impl Lifted for i32 {
    const STAGES: usize = 1;

    #[inline(always)]
    fn from_sample(shifted: i32) -> Self {
        shifted
    }

    #[inline(always)]
    fn decorrelate([red, green, blue]: [Self; 3]) -> [Self; 3] {
        [(red + 2 * green + blue) >> 2, blue - green, red - green]
    }

    #[inline(always)]
    fn predict(self, _: usize, evens: Self) -> Self {
        self - (evens >> 1)
    }

    #[inline(always)]
    fn update(self, _: usize, odds: Self) -> Self {
        self + ((odds + 2) >> 2)
    }
}

/// ICT and 9/7.
impl Lifted for f32 {
    const STAGES: usize = 2;

    #[inline(always)]
    fn from_sample(shifted: i32) -> Self {
        shifted as f32
    }

    #[inline(always)]
    fn decorrelate([red, green, blue]: [Self; 3]) -> [Self; 3] {
        let (red, blue) = (red - green, blue - green);
        [
            red.mul_add(ICT_Y_RED, blue.mul_add(ICT_Y_BLUE, green)),
            red.mul_add(ICT_CB_RED, 0.5 * blue),
            blue.mul_add(ICT_CR_BLUE, 0.5 * red),
        ]
    }

    #[inline(always)]
    fn predict(self, stage: usize, evens: Self) -> Self {
        evens.mul_add(if stage == 0 { LIFT_ALPHA } else { LIFT_GAMMA }, self)
    }

    #[inline(always)]
    fn update(self, stage: usize, odds: Self) -> Self {
        odds.mul_add(if stage == 0 { LIFT_BETA } else { LIFT_DELTA }, self)
    }
}

/// Whole-sample symmetric extension of `range`.
pub(super) fn mirror(at: isize, range: &std::ops::Range<usize>) -> usize {
    let period = (2 * range.len() - 2).max(1);
    let phase = (at - range.start as isize).rem_euclid(period as isize) as usize;
    range.start + phase.min(period - phase)
}
