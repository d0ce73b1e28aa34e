//! Why a file could not be read.

use std::{fmt, io, path::PathBuf};

use crate::container::mxf;

/// A four-character code. Bytes that are not printable are shown as escapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FourCc(pub [u8; 4]);

impl fmt::Display for FourCc {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Mxf(#[from] mxf::Error),
    #[error("{0}")]
    Checksum(Box<crate::container::fixity::Damage>),
    #[error(transparent)]
    Package(#[from] crate::container::package::Error),
    #[error("in `{0}`: {1}")]
    InBox(FourCc, Box<Error>),
    #[error("{}: {}", .0.display(), .1)]
    InFile(PathBuf, Box<Error>),
    #[error("it is not a Motion JPEG 2000, QuickTime, MXF or JPEG 2000 file")]
    UnknownFormat,
    #[error("it has no index (`moov` box): it is unfinished, or no movie")]
    NoIndex,
    #[error("it is cut short, and its index (`moov` box) is lost")]
    IndexLost,
    #[error("it is cut short within its `{0}` box")]
    CutInBox(FourCc),
    #[error("it is cut short within its `{0}` chunk")]
    CutInChunk(FourCc),
    #[error("it ends in the middle of a field")]
    CutInField,
    #[error("it is cut short: {} {index} of track {track} is past its end", if *is_frame { "frame" } else { "sample" })]
    SamplePastEnd { track: u32, index: u64, is_frame: bool },
    #[error("the `{kind}` box claims {len} bytes, fewer than its header")]
    BoxTooShort { kind: FourCc, len: u64 },
    #[error("the `{kind}` box claims {len} bytes, and {room} are left")]
    BoxTooLong { kind: FourCc, len: u64, room: u64 },
    #[error("there is no `{0}` box")]
    MissingBox(FourCc),
    #[error("there is no entry")]
    NoEntry,
    #[error("the timescale is 0")]
    ZeroTimescale,
    #[error("it has more than {0} tracks")]
    TooManyTracks(usize),
    #[error("the movie has no track {0}")]
    MissingTrack(u32),
    #[error("it has no picture track")]
    NoPicture,
    #[error("its index lists more samples than the file has bytes")]
    MoreSamplesThanBytes,
    #[error("`stsz` lacks the sizes of some samples")]
    MissingSizes,
    #[error("{sized} samples have a size, {placed} a place and {timed} a duration")]
    TablesDisagree { sized: u32, placed: u32, timed: u64 },
    #[error("it holds no JPEG 2000 codestream")]
    NoCodestream,
    #[error("it holds {0} codestreams, and a frame has at most two fields")]
    TooManyFields(usize),
    #[error("a frame has 4 GiB or more")]
    FrameTooLarge,
    #[error("no file has such a name")]
    NoFiles,
    #[error("its format or rate is not that of the clip before it")]
    UnlikeClips,
    #[error("it is to play up to frame or sample {end}, and has only {count}")]
    ClipPastEnd { end: u64, count: u64 },
    #[error("it is not a WAV file")]
    NotWav,
    #[error("its sound is not PCM")]
    NotPcm,
    #[error("it has over 2^32 samples")]
    WavTooLong,
    #[error("it has no format, or no samples")]
    NoWavData,
}

pub(super) type Result<T> = std::result::Result<T, Error>;

impl From<bytes::TryGetError> for Error {
    fn from(_: bytes::TryGetError) -> Self {
        Self::CutInField
    }
}
