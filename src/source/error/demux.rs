//! Why an input's container or sound cannot be read or kept.

use std::{io, path::PathBuf, sync::Arc};

use crate::{picture::Rational, source::sound_format::SoundFormat};

/// Why an input's container cannot be read. None of these is damage that could be passed over.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DemuxError {
    /// Here and below, `name` is the path, or "standard input".
    #[error("cannot open {name}: {cause}")]
    CannotOpen { name: String, cause: Arc<io::Error> },
    #[error("{name} is empty")]
    Empty { name: String },
    /// Its extension is one of headerless video.
    #[error("{name} has no header")]
    NoHeader { name: String },
    #[error("cannot read {name} as video: {cause}")]
    NotVideo { name: String, cause: String },
    #[error("the input has no video{}", if *has_cover_art { ", only cover art" } else { "" })]
    NoVideo { has_cover_art: bool },
    #[error("the job reads the input more than once, which a pipe does not allow")]
    PipeReadOnce,
    #[error(
        "a MOV or MP4 file with its index at the end, or its tracks far apart, is not supported through a pipe"
    )]
    PipeCannotSeek,
    #[error("the input is encrypted, which is not supported")]
    Encrypted,
    #[error("stream {stream} changes its codec tag midway, which is not supported by this FFmpeg")]
    SeveralCodecTags { stream: usize },
    /// As where two recordings with different stream numbers were joined.
    #[error("another stream of pictures comes {}, which is not supported", if *is_before { "before the one that is read" } else { "after the one that is read" })]
    PicturesInTurn { is_before: bool },
    #[error("stream {stream} holds further moving pictures, and an output has room for only one such stream")]
    FurtherPictures { stream: usize },
    #[error("stream {stream} refers to another file for its samples, which is not supported")]
    ExternalSamples { stream: usize },
    #[error("the input's codec ({codec}) is not supported: this FFmpeg has no decoder for it")]
    NoDecoder { codec: &'static str },
    /// `reason` is in the decoder's words.
    #[error("the input's {codec} is not supported by this FFmpeg: {reason}")]
    DecoderRefuses { codec: &'static str, reason: String },
}

/// Why an input's sound cannot be kept. Tracks count from 1, and streams and frames from 0.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SoundError {
    #[error("the sound in stream {stream} ({codec}) is not supported: this FFmpeg cannot decode it")]
    Undecodable { stream: usize, codec: &'static str },
    /// One of [`Options::audio`](crate::source::Options::audio).
    #[error("cannot add the sound of {}: {cause}", path.display())]
    UnreadableFile { path: PathBuf, cause: String },
    /// `frame` is the first one of the new format; `None` if no frames lie on one side of it.
    #[error("{}sound track {track} changes from {from} to {to}", at(*frame))]
    Changes { track: usize, frame: Option<u64>, from: SoundFormat, to: SoundFormat },
    /// An output's tracks are fixed before its first frame, and a pipe cannot be searched for them.
    #[error("{}a sound track begins that the start of the input does not announce", at(*frame))]
    BeginsLate { frame: Option<u64>, is_piped: bool },
    /// It cannot all be kept and stay in step with the picture.
    #[error("{}the timestamps of sound track {track} overlap the sound before them", at(*frame))]
    Overlaps { track: usize, frame: Option<u64> },
    #[error("it has no sound")]
    NoneInStem,
    #[error("it is damaged: {0}")]
    DamagedStem(String),
    #[error("the timestamps of sound track {track} jump by over an hour")]
    Jumps { track: usize },
    /// `rate` is the input's own.
    #[error(
        "another frame rate than {}/{} would change the picture's speed and leave the sound behind",
        rate.num, rate.den
    )]
    LeftBehind { rate: Rational },
}

fn at(frame: Option<u64>) -> String {
    frame.map(|frame| format!("at frame {frame}, ")).unwrap_or_default()
}
