//! Step sizes for every sub-band (T.800 annex E).

use super::{Plan, geometry::Band};
use crate::backend::constants::{FRACTION_BITS, MAX_PLANES};

/// A step as QCD holds it: 2^(range - exponent) x (1 + mantissa / 2048).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub exponent: u32,
    pub mantissa: u32,
}

/// How one frame is quantised. All components share the steps.
#[derive(Clone, Debug)]
pub(crate) struct Quantiser {
    /// In the order of QCD.
    pub steps: Vec<Step>,
    /// For each band, what turns a stored coefficient into steps, with [`FRACTION_BITS`] more.
    pub multipliers: Vec<f32>,
    /// For each band, the squared error in the picture from an error of one step.
    pub energies: Vec<f32>,
    /// For each band, the bit-planes that its magnitudes may have: Mb in equation E-2.
    pub planes: Vec<u32>,
}

impl Quantiser {
    /// For the 5/3 wavelet, which is not quantised.
    ///
    /// Two guard bits cover the wavelet's worst gain. The RCT doubles the range of two components,
    /// which raised exponents cover.
    pub fn reversible(plan: &Plan) -> Self {
        let step = |band: &Band| Step {
            exponent: range_bits(plan, band) + u32::from(plan.style.decorrelates),
            mantissa: 0,
        };
        Self::with_steps(plan, step, |_, _| 1.0)
    }

    /// For the 9/7 wavelet: steps that each weigh as `size` sample values do in the picture.
    pub fn irreversible(plan: &Plan, size: f64) -> Self {
        let largest_exponent = MAX_PLANES + 1 - plan.style.guard_bits;
        let step = |band: &Band| {
            let relative =
                size / (band.energy * band.importance).sqrt() / f64::from(1 << range_bits(plan, band));
            // A double is a power of two and a mantissa too.
            let bits = relative.clamp(1.0 / f64::from(1 << largest_exponent), 1.0).to_bits();
            Step { exponent: 1023 - (bits >> 52) as u32, mantissa: (bits >> 41) as u32 % 2048 }
        };
        Self::with_steps(plan, step, |band, Step { exponent, mantissa }| {
            f64::from(1 << range_bits(plan, band)) / f64::from(1 << exponent)
                * (1.0 + f64::from(mantissa) / 2048.0)
        })
    }

    fn with_steps(plan: &Plan, step: impl Fn(&Band) -> Step, size: impl Fn(&Band, Step) -> f64) -> Self {
        let bands = &plan.geometry.bands;
        let steps: Vec<Step> = bands.iter().take_while(|band| band.component == 0).map(step).collect();
        let sizes = || bands.iter().zip(steps.iter().cycle()).map(|(band, &step)| (band, size(band, step)));
        Self {
            multipliers: sizes()
                .map(|(band, size)| (band.scale / size * f64::from(1 << FRACTION_BITS)) as f32)
                .collect(),
            energies: sizes().map(|(band, size)| (band.energy * size * size) as f32).collect(),
            planes: steps
                .iter()
                .cycle()
                .take(bands.len())
                .map(|step| (plan.style.guard_bits + step.exponent) - 1)
                .collect(),
            steps,
        }
    }
}

fn range_bits(plan: &Plan, band: &Band) -> u32 {
    plan.format.depth + band.orientation.gain_bits()
}
