//! Why a package could not be made.

use std::{io, path::PathBuf};

use super::subtitles::srt::SubtitleError;
use crate::{container, convert::fit::Fit, picture::Rational, pipeline, source};

/// Why a package could not be made. Nothing is left of it, and any older one is unchanged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum PackageError {
    /// What any job can meet, cancelling among it.
    #[error(transparent)]
    Job(#[from] pipeline::Error),
    #[error("the {0} is empty, or has a line break or another control character in it")]
    Unprintable(&'static str),
    #[error("`{text}` is not {wanted}")]
    NotA { text: String, wanted: &'static str },
    #[error("reels, markers, subtitles and the fields of an ISDCF name are only for a DCP")]
    OnlyForCinema,
    #[error("a DCP (SMPTE RDD 52) plays at 24, 25 or 48 frames a second, and the input has {0}")]
    CinemaRate(Rational),
    #[error("the input has {input} frames a second, which is more than 5% from {played}")]
    SpeedChange { input: Rational, played: u32 },
    #[error("a 4K DCP (SMPTE RDD 52) plays only at 24 frames a second, not at {0}")]
    RateOf4k(u32),
    #[error("a DCP (SMPTE RDD 52) is flat or scope, in 2K or 4K, not {0}")]
    Container(Fit),
    #[error("the input is interlaced, and packages are written with progressive frames only")]
    Interlaced,
    #[error("the input is meant to be shown turned or mirrored, which a package cannot say")]
    Rotated,
    #[error(
        "a package has a constant frame rate, and from frame {frame} on the input's frames are off its {rate}"
    )]
    UnevenTiming { frame: u64, rate: Rational },
    /// `filter` is an FFmpeg filter that may help.
    #[error("{rule}")]
    OutsideApp2e { rule: String, filter: Option<String> },
    #[error("frame {frame} cannot be wrapped as the first ones were: {rule}")]
    NotWrappable { frame: u64, rule: String },
    /// Reels count from 1.
    #[error("every reel must last a second or more, and reel {reel} would have {frames} frames")]
    ShortReel { reel: usize, frames: u64 },
    #[error("the marker {label} is at frame {frame}, and there are only {frames}")]
    MarkerPastEnd { label: &'static str, frame: u64, frames: u64 },
    #[error("the marker {0} is given twice")]
    RepeatedMarker(&'static str),
    /// `example` is a [`ChannelMap`](super::ChannelMap) with a place for each channel.
    #[error("it is not clear what each channel of the sound is for; the labels are {found}")]
    AmbiguousSound { found: String, example: String },
    #[error("the list names {stated} channels, and the sound has {found}")]
    ChannelCount { stated: usize, found: usize },
    #[error("a DCP has one mix of sound, and the list has {0}")]
    SeveralMixes(usize),
    #[error(
        "the sound of an IMF package is written as mono, stereo, 5.1 or 7.1, with no channel for HI or VI"
    )]
    AccessChannel,
    #[error("{}: {cause}", path.display())]
    Stem { path: PathBuf, cause: source::Error },
    #[error("sound at {0} Hz cannot be resampled; the range is 4000 to 768000")]
    SampleRate(u32),
    #[error("{}: {cause}", path.display())]
    Subtitles { path: PathBuf, cause: SubtitleError },
}

pub(super) type Result<T, E = PackageError> = std::result::Result<T, E>;

impl PackageError {
    /// Whether the job ended because it was cancelled.
    pub fn is_cancelled(&self) -> bool {
        matches!(self, Self::Job(pipeline::Error::Cancelled))
    }

    pub(super) fn not_a(text: &str, wanted: &'static str) -> Self {
        Self::NotA { text: text.into(), wanted }
    }

    /// For `map_err`: a failure to write in `folder`.
    pub(super) fn writing(folder: &std::path::Path) -> impl Fn(io::Error) -> Self {
        move |cause| container::Error::Io { path: folder.into(), frame: None, cause }.into()
    }

    /// For `map_err`: names the stem.
    pub(super) fn in_stem(path: &std::path::Path) -> impl Fn(source::Error) -> Self {
        move |cause| match cause {
            source::Error::Cancelled => cause.into(),
            _ => Self::Stem { path: path.into(), cause },
        }
    }
}

impl From<source::Error> for PackageError {
    fn from(error: source::Error) -> Self {
        Self::Job(error.into())
    }
}

impl From<container::Error> for PackageError {
    fn from(error: container::Error) -> Self {
        Self::Job(error.into())
    }
}

impl From<crate::error::Error> for PackageError {
    fn from(error: crate::error::Error) -> Self {
        Self::Job(error.into())
    }
}
