//! How the HT coder rounds magnitudes to whole steps.

use bytemuck::NoUninit;

use super::plan::{Goal, Plan};
use crate::encode::constants::FRACTION_BITS;

const STEP: u32 = 1 << FRACTION_BITS;

/// Magnitudes are in steps, with [`FRACTION_BITS`] more.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct Rounding {
    /// A pair of quads is faint, and becomes all zeros, if its magnitudes are under this power of two
    /// and their squares add up to less than the energy.
    pub faint_bits: u32,
    pub faint_energy: u32,
    /// In any other pair, the least magnitude that is significant.
    pub least: u32,
    /// What is taken from a magnitude before its fraction is dropped, leaving at least one step.
    pub bias: u32,
}

impl Rounding {
    /// Drops the fraction and no more.
    const PLAIN: Self = Self { faint_bits: STEP, faint_energy: u32::MAX, least: STEP, bias: 0 };
    /// Moves each threshold to where the error saved pays for the bits: a lone sample costs many, one
    /// among others few. That gains 0.05 to 0.15 dB at equal bytes.
    const THRIFTY: Self = Self {
        faint_bits: 2 * STEP,
        faint_energy: 14 * STEP * STEP / 5,
        least: STEP * 23 / 25,
        bias: STEP / 10,
    };

    pub fn new(plan: &Plan) -> Self {
        // Measuring reconstructs plain magnitudes, and a profile's bands may have no room to round up.
        let is_plain = matches!(plan.target.goal, Goal::SquaredError(_)) || plan.style.profile.is_some();
        if is_plain { Self::PLAIN } else { Self::THRIFTY }
    }
}
