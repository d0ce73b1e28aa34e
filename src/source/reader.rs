//! What the two kinds of input, a file and numbered images, have in common.

use std::path::PathBuf;

use ffmpeg_next::Rational;

use super::{
    clock::Clock,
    describe::Container,
    error::Result,
    inventory::omissions::Omission,
    notes::Note,
    pictures::{interface::TimedPicture, tags::known},
    sound_format::SoundFormat,
    timing::timeline::standard_rate,
};
use crate::picture::{AudioTrack, Catalogue};

/// The rate of images and headerless video that state none.
pub(super) const DEFAULT_RATE: Rational = Rational(24, 1);

// Pictures are most of the events, so boxing them would save nothing.
#[allow(clippy::large_enum_variant)]
pub(super) enum Event {
    Picture(TimedPicture),
    Sound(DecodedSound),
    /// Sound at this time, in seconds, that belongs to none of the header's tracks.
    UnlistedSound {
        time: f64,
        is_piped: bool,
    },
    /// A fault at the next picture.
    Damage(String),
}

/// A stretch of one track's sound.
pub(super) struct DecodedSound {
    pub track: usize,
    pub format: SoundFormat,
    /// In seconds.
    pub time: Option<f64>,
    /// Little-endian samples, with the channels interleaved.
    pub data: Vec<u8>,
    /// Whether they were rounded from a lossy decoder's floating point.
    pub is_rounded: bool,
}

impl DecodedSound {
    /// Whether it ends after `time`, in seconds. Sound that has no time does.
    pub fn ends_after(&self, time: f64) -> bool {
        let len = self.format.seconds((self.data.len() / self.format.block_align()) as i64);
        self.time.is_none_or(|start| start + len > time)
    }
}

/// What is known of an input before its first frame.
pub(super) struct Header {
    pub clock: Clock,
    pub container: Container,
    pub audio: Vec<AudioTrack>,
    /// The number of frames, which may be a guess.
    pub frames: Option<u64>,
    pub files: Vec<PathBuf>,
    pub notes: Vec<Note>,
}

pub(super) trait Reader: Send {
    /// The next event, or `None` at the end. Their order does not depend on the number of threads.
    fn next(&mut self) -> Result<Option<Event>>;

    /// No more pictures are wanted, but the sound that goes with those so far still is.
    fn stop_pictures(&mut self);

    /// For each track, the format of the first sound still to come that ends after `time`, in seconds, if
    /// that is near. The events do not change by asking.
    fn sound_formats(&mut self, _time: f64) -> Result<Vec<Option<SoundFormat>>> {
        Ok(Vec::new())
    }

    /// The text tags, the chapters on the clock of the events, and the name of the picture track.
    fn catalogue(&self) -> (Catalogue, Option<String>) {
        Default::default()
    }

    /// What the input has been found to hold that the events lack.
    fn omissions(&self) -> Vec<Omission> {
        Vec::new()
    }
}

/// The constant rate for an input with no timing of its own: the user's, the stated one or the default.
pub(super) fn chosen_rate(
    fps: Option<crate::Rational>,
    stated: Option<Rational>,
    notes: &mut Vec<Note>,
) -> Rational {
    let chosen = fps.map(|fps| Rational(fps.num as i32, fps.den as i32));
    chosen.and_then(known).or(stated.and_then(known).map(standard_rate)).unwrap_or_else(|| {
        notes.push(Note::RateAssumed);
        DEFAULT_RATE
    })
}
