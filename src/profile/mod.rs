//! The rules of delivery profiles, as data that an encode follows and that a checker holds files to.

#[cfg(feature = "ffmpeg")]
pub(crate) mod app2e;
#[cfg(feature = "ffmpeg")]
pub mod checker;
#[cfg(feature = "ffmpeg")]
mod delivery;
mod levels;
mod rules;
mod shape;

use serde::{Deserialize, Serialize};

#[cfg(feature = "ffmpeg")]
pub(crate) use self::rules::ProfileLevels;
pub(crate) use self::{
    levels::{MEGA, ProfileLevel},
    rules::Rules,
    shape::Shape,
};
use crate::picture::{Rational, Size};

/// The 2K pictures that cinema packages have: flat and scope. Those of 4K are twice as large.
pub(crate) const CINEMA_CONTAINERS: [Size; 2] =
    [Size { width: 1998, height: 1080 }, Size { width: 2048, height: 858 }];
/// The frame rates that cinema servers play.
pub(crate) const CINEMA_RATES: [u32; 6] = [24, 25, 30, 48, 50, 60];

/// The rules of a kind of delivery. They replace the defaults of [`Settings`](crate::Settings), and a setting that breaks
/// one is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Profile {
    /// Digital cinema, 2K or 4K by the picture's size. Frames are converted to 12-bit X'Y'Z'.
    Dci,
    /// The Interoperable Master Format: lossy, reversible or HT, at the lowest level that holds the rates.
    Imf,
    /// Broadcast contribution, at the lowest level that holds the rates.
    Broadcast,
}

impl Profile {
    /// The bit rate that is both the limit and the custom in cinemas.
    pub(crate) const CINEMA_BITS: u64 = 250_000_000;

    /// The frame rate at which the caps hold: a cinema plays 23.976 frames a second at 24.
    pub(crate) fn playing_rate(self, rate: Rational) -> Rational {
        match self {
            Self::Dci => Rational::new(rate.num.div_ceil(rate.den.max(1)).max(24), 1),
            Self::Imf | Self::Broadcast => rate,
        }
    }
}
