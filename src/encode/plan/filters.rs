//! How much an error in each sub-band weighs in the decoded picture.

use std::sync::LazyLock;

use super::style::MAX_LEVELS;
use crate::codestream::Wavelet;
use crate::encode::constants::{
    ICT_BLUE_CB, ICT_GREEN_CB, ICT_GREEN_CR, ICT_RED_CR, LIFT_ALPHA, LIFT_BETA, LIFT_DELTA, LIFT_GAMMA,
};

/// The 9/7 wavelet's scaling, K in T.800 table F.4.
const LIFT_SCALE: f64 = 1.230_174_104_914_001;

/// The energy of the low and the high synthesis function at each level from 1.
type Energies = [[f64; 2]; MAX_LEVELS as usize];

impl Wavelet {
    /// The squared error along one axis of `length` samples from an error of 1 in a coefficient.
    pub fn energy(self, level: u32, high: bool, length: usize) -> f64 {
        static TABLES: LazyLock<[Energies; 2]> =
            LazyLock::new(|| [Wavelet::Reversible, Wavelet::Irreversible].map(Wavelet::energies));
        // Levels that find a single sample leave it alone.
        match level.min(length.next_power_of_two().ilog2()) {
            0 => 1.0,
            level => TABLES[self as usize][level as usize - 1][usize::from(high)],
        }
    }

    /// What turns a stored coefficient into the standard's, along one axis. The kernels leave out
    /// the 9/7 wavelet's scaling.
    pub fn scale(self, level: u32, high: bool) -> f64 {
        match self {
            Self::Reversible => 1.0,
            Self::Irreversible => (0..level).fold(1.0, |scale, index| match high && index == 0 {
                true => scale * LIFT_SCALE,
                false => scale / LIFT_SCALE,
            }),
        }
    }

    /// The squared error over red, green and blue from an error of 1 in a transformed component.
    pub fn colour_energy(self, component: usize) -> f64 {
        let columns: [[f64; 3]; 3] = match self {
            Self::Reversible => [[1.0; 3], [-0.25, -0.25, 0.75], [0.75, -0.25, -0.25]],
            Self::Irreversible => {
                [[1.0; 3], [0.0, ICT_GREEN_CB, ICT_BLUE_CB], [ICT_RED_CR, ICT_GREEN_CR, 0.0]]
                    // The factors have six decimals, which single precision holds only nearly.
                    .map(|column| column.map(|factor| (f64::from(factor) * 1e6).round() / 1e6))
            }
        };
        columns[component].iter().map(|factor| factor * factor).sum()
    }

    fn energies(self) -> Energies {
        let mut functions =
            [false, true].map(|high| self.synthesise(&[0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0], high));
        std::array::from_fn(|_| {
            let energies = functions.each_ref().map(|function| function.iter().map(|x| x * x).sum());
            functions = functions.each_ref().map(|function| self.synthesise(function, false));
            energies
        })
    }

    /// One level of the inverse transform of a band that is zero near its ends.
    fn synthesise(self, band: &[f64], high: bool) -> Vec<f64> {
        let steps: &[f32] = match self {
            Self::Reversible => &[0.25, -0.5],
            Self::Irreversible => &[LIFT_DELTA, LIFT_GAMMA, LIFT_BETA, LIFT_ALPHA],
        };
        let mut signal = vec![0.0; 2 * band.len()];
        for (index, value) in band.iter().enumerate() {
            signal[2 * index + usize::from(high)] = value / self.scale(1, high);
        }
        for (index, &step) in steps.iter().enumerate() {
            for at in (2 - index % 2..signal.len() - 1).step_by(2) {
                signal[at] -= f64::from(step) * (signal[at - 1] + signal[at + 1]);
            }
        }
        signal
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_level_energies_are_those_of_the_synthesis_taps() {
        assert_eq!(Wavelet::Reversible.energy(1, false, 64), 1.5);
        assert_eq!(Wavelet::Reversible.energy(1, true, 64), 0.71875);
        assert!((Wavelet::Irreversible.energy(1, false, 64) - 1.965_907).abs() < 1e-5);
        assert!((Wavelet::Irreversible.energy(1, true, 64) - 0.520_218).abs() < 1e-5);
    }
}
