//! The levels of a profile: each value of Rsiz, and the rates that it promises.

use super::{
    Profile,
    rules::{ProfileLevels, Rules},
};
use crate::{codestream::Wavelet, picture::Rational};

/// Millions of samples a second, for mainlevels from 1.
const SAMPLE_RATES: [u64; 11] = [65, 130, 195, 260, 520, 1200, 2400, 4800, 9600, 19200, 38400];
/// For the same mainlevels. Sublevel s allows 100 x 2^s Mbit/s.
const TOP_SUBLEVELS: [u16; 11] = [1, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9];
pub(crate) const MEGA: u64 = 1_000_000;

/// One level. Rates are per second, and `None` is no limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ProfileLevel {
    pub rsiz: u16,
    pub samples: Option<u64>,
    pub bits: Option<u64>,
    pub component_bits: Option<u64>,
}

impl ProfileLevel {
    pub fn holds_samples(&self, samples: u64, rate: Rational) -> bool {
        let samples = u128::from(samples) * u128::from(rate.num);
        self.samples.is_none_or(|most| samples <= u128::from(most) * u128::from(rate.den))
    }

    /// The most bytes in a frame, and in one component of it.
    pub fn caps(&self, rate: Rational) -> [Option<u64>; 2] {
        [self.bits, self.component_bits].map(|bits| Some(rate.bytes_per_frame(bits?)))
    }
}

impl Rules {
    /// From the lowest up.
    pub fn allowed_levels(&self) -> Vec<ProfileLevel> {
        let free = ProfileLevel { rsiz: self.rsiz, samples: None, bits: None, component_bits: None };
        let level = |main: u16, signalled: u16, sublevel: Option<u16>| ProfileLevel {
            rsiz: self.rsiz | signalled << 4 | main,
            samples: Some(SAMPLE_RATES[usize::from(main) - 1] * MEGA),
            bits: sublevel.map(|sublevel| (100 * MEGA) << sublevel),
            ..free
        };
        let top = |main: u16| TOP_SUBLEVELS[usize::from(main) - 1];
        match (self.profile_levels, self.wavelet) {
            (ProfileLevels::None, _) => vec![free],
            (ProfileLevels::Cinema, _) => {
                vec![ProfileLevel {
                    bits: Some(Profile::CINEMA_BITS),
                    component_bits: Some(200 * MEGA),
                    ..free
                }]
            }
            (ProfileLevels::Imf { top_mainlevel }, Wavelet::Reversible) => {
                (1..=top_mainlevel).map(|main| level(main, 0, None)).collect()
            }
            (ProfileLevels::Imf { top_mainlevel }, Wavelet::Irreversible) => (1..=top_mainlevel)
                .flat_map(|main| (1..=top(main)).map(move |sublevel| level(main, sublevel, Some(sublevel))))
                .collect(),
            (ProfileLevels::Broadcast, Wavelet::Reversible) => {
                vec![level(6, 0, Some(top(6))), level(7, 0, None)]
            }
            (ProfileLevels::Broadcast, Wavelet::Irreversible) => {
                (1..=SAMPLE_RATES.len() as u16).map(|main| level(main, 0, Some(top(main)))).collect()
            }
        }
    }
}
