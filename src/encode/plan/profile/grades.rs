//! The levels of a profile: each value of Rsiz, and the rates that it promises.

use super::Rules;
use crate::{
    encode::plan::{Config, Profile, Rate, Wavelet},
    error::{Invalid, Result},
    picture::{Format, Rational},
};

/// Millions of samples a second, for mainlevels from 1.
const SAMPLE_RATES: [u64; 11] = [65, 130, 195, 260, 520, 1200, 2400, 4800, 9600, 19200, 38400];
/// For the same mainlevels. Sublevel s allows 100 x 2^s Mbit/s.
const TOP_SUBLEVELS: [u16; 11] = [1, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9];
const MEGA: u64 = 1_000_000;
/// More than lossless coding ever adds to a frame of noise.
const WORST_GROWTH: f64 = 1.25;

/// Which levels a profile has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProfileLevels {
    None,
    Cinema,
    Imf { top_mainlevel: u16 },
    Broadcast,
}

/// One level. Rates are per second, and `None` is no limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ProfileLevel {
    pub rsiz: u16,
    pub samples: Option<u64>,
    pub bits: Option<u64>,
    pub component_bits: Option<u64>,
}

impl Profile {
    /// The bit rate that is both the limit and the custom in cinemas.
    pub(crate) const CINEMA_BITS: u64 = 250 * MEGA;

    /// The frame rate at which the caps hold: a cinema plays 23.976 frames a second at 24.
    pub(crate) fn playing_rate(self, rate: Rational) -> Rational {
        match self {
            Self::Dci => Rational::new(rate.num.div_ceil(rate.den.max(1)).max(24), 1),
            Self::Imf | Self::Broadcast => rate,
        }
    }
}

impl ProfileLevel {
    pub fn holds_samples(&self, samples: u64, rate: Rational) -> bool {
        let samples = u128::from(samples) * u128::from(rate.num);
        self.samples.is_none_or(|most| samples <= u128::from(most) * u128::from(rate.den))
    }

    /// The most bytes in a frame, and in one component of it.
    pub fn caps(&self, rate: Rational) -> [Option<u64>; 2] {
        [self.bits, self.component_bits].map(|bits| Rate::Bitrate(bits?).byte_cap(rate))
    }
}

impl Rules {
    /// From the lowest up.
    pub fn grades(&self) -> Vec<ProfileLevel> {
        let free = ProfileLevel { rsiz: self.rsiz, samples: None, bits: None, component_bits: None };
        let grade = |main: u16, signalled: u16, sublevel: Option<u16>| ProfileLevel {
            rsiz: self.rsiz | signalled << 4 | main,
            samples: Some(SAMPLE_RATES[usize::from(main) - 1] * MEGA),
            bits: sublevel.map(|sublevel| (100 * MEGA) << sublevel),
            ..free
        };
        let top = |main: u16| TOP_SUBLEVELS[usize::from(main) - 1];
        match (self.grades, self.wavelet) {
            (ProfileLevels::None, _) => vec![free],
            (ProfileLevels::Cinema, _) => {
                vec![ProfileLevel {
                    bits: Some(Profile::CINEMA_BITS),
                    component_bits: Some(200 * MEGA),
                    ..free
                }]
            }
            (ProfileLevels::Imf { top_mainlevel }, Wavelet::Reversible) => {
                (1..=top_mainlevel).map(|main| grade(main, 0, None)).collect()
            }
            (ProfileLevels::Imf { top_mainlevel }, Wavelet::Irreversible) => (1..=top_mainlevel)
                .flat_map(|main| (1..=top(main)).map(move |sublevel| grade(main, sublevel, Some(sublevel))))
                .collect(),
            (ProfileLevels::Broadcast, Wavelet::Reversible) => {
                vec![grade(6, 0, Some(top(6))), grade(7, 0, None)]
            }
            (ProfileLevels::Broadcast, Wavelet::Irreversible) => {
                (1..=SAMPLE_RATES.len() as u16).map(|main| grade(main, 0, Some(top(main)))).collect()
            }
        }
    }

    /// The lowest level that no frame of this encode can break.
    pub fn lowest_grade(&self, config: &Config, format: &Format) -> Result<ProfileLevel> {
        let (profile, rate, samples) = (self.name, config.playing_rate(), format.samples() as u64);
        let mut grades = self.grades();
        let fastest = grades.last().and_then(|grade| grade.samples).unwrap_or(u64::MAX) / MEGA;
        grades.retain(|grade| grade.holds_samples(samples, rate));
        if grades.is_empty() {
            let (format, frame_rate) = (format.to_string(), rate.to_string());
            let megasamples = samples as f64 * rate.as_f64() / 1e6;
            return Err(Invalid::SampleRateOverProfile {
                profile,
                format,
                frame_rate,
                megasamples,
                limit: fastest,
            }
            .into());
        }
        let lossless = (config.settings.rate == Rate::Lossless)
            .then(|| (samples as f64 * f64::from(format.depth) / 8.0 * WORST_GROWTH) as u64);
        let bytes = config.byte_cap().or(lossless);
        let holds =
            |grade: &&ProfileLevel| grade.caps(rate)[0].is_none_or(|cap| bytes.is_some_and(|b| b <= cap));
        grades.iter().find(holds).copied().ok_or_else(|| {
            let top = grades[grades.len() - 1];
            let (megabits, cap) = (top.bits.unwrap_or(0) / MEGA, top.caps(rate)[0].unwrap_or(0));
            Invalid::RateOverProfile { profile, bytes, megabits, cap, frame_rate: rate.to_string() }.into()
        })
    }
}
