//! Step sizes for every sub-band (T.800 annex E).

use super::{Plan, geometry::Band};
use crate::codestream::{Quantisation, Selection, SizedHeaders, Wavelet};
use crate::encode::constants::{FRACTION_BITS, MAX_PLANES};
use crate::profile::Profile;

/// The fixed steps of cinema, in sample values. Luma's are then one code, as in other encoders' streams,
/// so that no decoder meets more bit-planes than it is used to.
const CINEMA_SIZE: f64 = 1.732;
/// By leaving out planes, how much coarser than it was asked to be a quantiser may come out.
const COARSEST: f64 = 1.15;

/// FFmpeg takes a band for empty from a step of 2^16, counted with the wavelet's scaling.
const LARGEST_STEP: f64 = 16384.0;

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
    ///
    /// Where QCD has to hold a finer step than that, the band leaves out its lowest bit-planes. Under a
    /// profile that is the rule, because a track file of cinema or IMF records one QCD for all frames.
    pub fn irreversible(plan: &Plan, size: f64) -> Self {
        let wanted = |band: &Band, size: f64| size / (band.energy * band.importance).sqrt();
        let signalled = match plan.style.profile {
            Some((rules, _)) if rules.profile == Profile::Dci => CINEMA_SIZE,
            Some(_) => CINEMA_SIZE / 8.0,
            None => size,
        };
        let step = |band: &Band| {
            // With this wavelet, the bound of HT grows by a plane with each level.
            let bound = plan.style.magnitude_bound(&plan.format);
            let most_planes = bound.map_or(MAX_PLANES, |bound| MAX_PLANES.min(bound + band.level - 1));
            let finest = 1.0 / f64::from(1 << (most_planes + 1 - plan.style.guard_bits));
            let halved = std::iter::successors(Some(wanted(band, signalled)), |step| Some(step / 2.0));
            let step =
                halved.take(64).find(|&step| step <= LARGEST_STEP * band.scale.min(1.0)).unwrap_or(1.0);
            let relative = step / f64::from(1 << range_bits(plan, band));
            // A double is a power of two and a mantissa too.
            let bits = relative.clamp(finest, 1.0).to_bits();
            Step { exponent: 1023 - (bits >> 52) as u32, mantissa: (bits >> 41) as u32 % 2048 }
        };
        let step_size = |band: &Band, Step { exponent, mantissa }| {
            f64::from(1 << range_bits(plan, band)) / f64::from(1 << exponent)
                * (1.0 + f64::from(mantissa) / 2048.0)
        };
        let mut quantiser = Self::with_steps(plan, step, step_size);
        let Self { steps, multipliers, energies, planes } = &mut quantiser;
        for ((index, band), &step) in plan.geometry.bands.iter().enumerate().zip(steps.iter().cycle()) {
            let times = (COARSEST * wanted(band, size) / step_size(band, step)) as u64;
            let dropped = times.max(1).ilog2().min(planes[index]);
            multipliers[index] /= (1 << dropped) as f32;
            energies[index] *= (1u64 << (2 * dropped)) as f32;
            planes[index] -= dropped;
        }
        quantiser
    }

    /// The headers of a frame that is quantised so, and that keeps `selection` of its blocks.
    pub fn sized_headers(&self, plan: &Plan, selection: &Selection) -> SizedHeaders {
        let steps = self.steps.iter().map(|step| (step.exponent as u8, step.mantissa as u16)).collect();
        let quantisation =
            Quantisation::new(plan.style.wavelet == Wavelet::Reversible, plan.style.guard_bits as u8, steps);
        SizedHeaders::new(&plan.structure, &quantisation, self.magnitude_bound(plan), selection)
    }

    /// B in CAP: the most bit-planes of any band, unless a profile sets it.
    fn magnitude_bound(&self, plan: &Plan) -> u32 {
        let planes = self.steps.iter().map(|step| step.exponent + plan.style.guard_bits - 1);
        plan.style.magnitude_bound(&plan.format).or(planes.max()).unwrap_or(0)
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
