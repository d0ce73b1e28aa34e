//! Which loudspeaker each channel of a sound track is meant for.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};

/// What one channel is for, as a channel label of QuickTime and Core Audio.
///
/// Labels 1 to 18 are bits 0 to 17 of WAV's channel mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Speaker(pub u32);

/// The abbreviations of labels 1 to 18.
const WAV_NAMES: [&str; 18] = [
    "L", "R", "C", "LFE", "Lb", "Rb", "Lc", "Rc", "Cb", "Ls", "Rs", "Tc", "Tfl", "Tfc", "Tfr", "Tbl", "Tbc",
    "Tbr",
];
/// The abbreviations of labels 33 to 42.
const FURTHER_NAMES: [&str; 10] = ["Lrs", "Rrs", "Lw", "Rw", "LFE2", "Lt", "Rt", "HI", "VI", "M"];

impl Speaker {
    /// The left channel of matrix-encoded surround sound, Lt.
    pub const LEFT_TOTAL: Self = Self(38);
    /// The right channel of matrix-encoded surround sound, Rt.
    pub const RIGHT_TOTAL: Self = Self(39);
    /// A channel whose purpose is not stated.
    pub const UNKNOWN: Self = Self(u32::MAX);

    /// The speakers of a WAV channel mask, in the order in which WAV stores them.
    pub fn from_mask(mask: u32) -> Vec<Self> {
        (0..WAV_NAMES.len() as u32).filter(|bit| mask >> bit & 1 != 0).map(|bit| Self(bit + 1)).collect()
    }

    /// The WAV channel mask that stands for exactly these speakers in this order, if there is one.
    pub fn mask(speakers: &[Self]) -> Option<u32> {
        let mask = speakers
            .iter()
            .try_fold(0, |mask, speaker| Some(mask | 1u32.checked_shl(speaker.0.wrapping_sub(1))?))?;
        (Self::from_mask(mask) == speakers).then_some(mask)
    }

    /// The speaker of WAV that plays this one, among the `others` of its track.
    pub(super) fn in_wav(self, others: &[Self]) -> Option<Self> {
        Some(Self(match self.0 {
            // With rear surrounds behind them, the plain surrounds are at the sides.
            5 | 6 if others.contains(&Self(self.0 + 28)) => self.0 + 5,
            1..=18 => self.0,
            33 | 34 => self.0 - 28,
            // Lt and Rt play as left and right, and mono from the centre.
            38 | 39 => self.0 - 37,
            42 => 3,
            _ => return None,
        }))
    }

    /// Reads a list of labels, or the channel mask that parts written by version 0.1.0 have instead.
    pub(super) fn deserialize_list<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Self>, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored {
            Labels(Vec<Speaker>),
            Mask(u32),
        }
        Ok(match Stored::deserialize(from)? {
            Stored::Labels(labels) => labels,
            Stored::Mask(mask) => Self::from_mask(mask),
        })
    }
}

impl fmt::Display for Speaker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 as usize {
            label @ 1..=18 => f.write_str(WAV_NAMES[label - 1]),
            label @ 33..=42 => f.write_str(FURTHER_NAMES[label - 33]),
            _ if *self == Self::UNKNOWN => f.write_str("?"),
            label => write!(f, "#{label}"),
        }
    }
}
