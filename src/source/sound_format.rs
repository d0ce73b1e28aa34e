//! What all of a track's sound must have in common.

use std::fmt;

use crate::picture::{AudioTrack, Pcm, Speaker};

/// What all of a track's sound must have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SoundFormat {
    /// Samples per second in each channel.
    pub rate: u32,
    /// The number of channels.
    pub channels: u16,
    /// The speakers, as FFmpeg's channel mask, which begins as WAV's does; 0 if they are not known.
    pub speakers: u64,
    /// The kind of sample in which it is kept.
    pub pcm: Pcm,
}

impl SoundFormat {
    /// Whether the two can be one track.
    pub(super) fn agrees_with(self, other: Self) -> bool {
        let is_unstated = self.speakers == 0 || other.speakers == 0;
        self == if is_unstated { Self { speakers: self.speakers, ..other } } else { other }
    }

    /// A track in this format, with no other labels.
    pub(super) fn track(self) -> AudioTrack {
        let mut track = AudioTrack::new(self.rate, self.channels, self.pcm);
        let speakers = Speaker::from_mask(self.speakers as u32);
        if speakers.len() == usize::from(self.channels) {
            track.speakers = speakers;
        }
        track
    }

    /// The bytes of one sample of every channel.
    pub(super) fn block_align(self) -> usize {
        self.pcm.bytes() * usize::from(self.channels)
    }

    /// A time in samples. It is held within 30 years, so that sums cannot overflow.
    pub(super) fn samples(self, seconds: f64) -> i64 {
        (seconds.clamp(-1e9, 1e9) * f64::from(self.rate)).round() as i64
    }

    pub(super) fn seconds(self, samples: i64) -> f64 {
        samples as f64 / f64::from(self.rate)
    }
}

impl fmt::Display for SoundFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} channel{} ", self.channels, if self.channels == 1 { "" } else { "s" })?;
        let speakers: Vec<_> = self.track().speakers.iter().map(Speaker::to_string).collect();
        if !speakers.is_empty() {
            write!(f, "({}) ", speakers.join(" "))?;
        }
        write!(f, "of {} bits at {} Hz", 8 * self.pcm.bytes(), self.rate)
    }
}
