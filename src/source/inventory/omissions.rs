//! What an input holds that is knowingly left out.

use std::fmt;

use ffmpeg_next::{Stream, codec::Id, format::stream::Disposition, media};
use serde::Serialize;

/// Something that an input holds and its items lack. Streams count from 0, and sound tracks from 1.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "what", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Omission {
    /// All sound, as [`Options::no_audio`](crate::source::Options::no_audio) asks.
    Sound,
    /// Text, further streams and data, as [`Options::no_metadata`](crate::source::Options::no_metadata) asks.
    Metadata,
    Stream {
        index: usize,
        kind: StreamKind,
        codec: Option<&'static str>,
    },
    DolbyVision,
    /// Frames at the start of a stream that was cut out of a longer one, which refer to frames before the cut.
    LeadIn {
        frames: u64,
    },
    /// Sound whose timestamps overlap the sound before it.
    OverlappingSound {
        track: usize,
        seconds: f64,
    },
    /// Under a frame of sound at an end of the chosen frames, in another format than the rest.
    SoundAtEdge {
        track: usize,
        seconds: f64,
    },
}

/// What a stream that is left out holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum StreamKind {
    Video,
    CoverArt,
    Subtitles,
    Attachment,
    Data,
}

impl Omission {
    /// Whether it is moving pictures or sound, and not text or data.
    pub fn is_picture_or_sound(&self) -> bool {
        match self {
            Self::Stream { kind, .. } => *kind == StreamKind::Video,
            other => !matches!(other, Self::Metadata | Self::DolbyVision),
        }
    }

    /// Whether the options said to leave it out.
    pub fn was_asked_for(&self) -> bool {
        matches!(self, Self::Sound | Self::Metadata)
    }

    /// For a stream that is not read. `None` for a timecode track, which is kept another way.
    pub(in crate::source) fn of_stream(stream: &Stream) -> Option<Self> {
        let kind = match stream.parameters().medium() {
            media::Type::Audio => return Some(Self::Sound),
            media::Type::Video if is_moving_picture(stream) => StreamKind::Video,
            media::Type::Video => StreamKind::CoverArt,
            media::Type::Subtitle => StreamKind::Subtitles,
            media::Type::Attachment => StreamKind::Attachment,
            _ if stream.metadata().get("timecode").is_some() => return None,
            _ => StreamKind::Data,
        };
        let codec = Some(stream.parameters().id()).filter(|&id| id != Id::None).map(|id| id.name());
        Some(Self::Stream { index: stream.index(), kind, codec })
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sound => f.write_str("the sound"),
            Self::Stream { index, kind, codec: Some(codec) } => write!(f, "stream {index} ({kind}, {codec})"),
            Self::Stream { index, kind, codec: None } => write!(f, "stream {index} ({kind})"),
            Self::Metadata => f.write_str("the metadata and any further streams"),
            Self::DolbyVision => f.write_str("Dolby Vision metadata"),
            Self::LeadIn { frames: 1 } => f.write_str("a first frame that needs one from before the input"),
            Self::LeadIn { frames } => {
                write!(f, "{frames} first frames that need others from before the input")
            }
            Self::OverlappingSound { track, seconds } => {
                write!(f, "{seconds:.3} s of sound track {track} that overlaps other sound")
            }
            Self::SoundAtEdge { track, seconds } => {
                write!(
                    f,
                    "{seconds:.3} s of sound track {track} in another format, at an end of the chosen frames"
                )
            }
        }
    }
}

impl fmt::Display for StreamKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Video => "video",
            Self::CoverArt => "cover art",
            Self::Subtitles => "subtitles",
            Self::Attachment => "attachment",
            Self::Data => "data",
        })
    }
}

/// Whether a stream is video, and not cover art or thumbnails.
pub(crate) fn is_moving_picture(stream: &Stream) -> bool {
    stream.parameters().medium() == media::Type::Video
        && !stream.disposition().contains(Disposition::ATTACHED_PIC)
}
