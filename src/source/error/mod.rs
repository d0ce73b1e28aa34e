//! Why an input could not be read.

mod demux;
mod pictures;
mod stills;

use std::{fmt, io, sync::Arc};

pub use self::demux::{DemuxError, SoundError};
pub use self::pictures::{NvdecRefusal, PictureError};
pub use self::stills::{SoundDoubt, StillError, StillNote, StillProblem};
use super::options::FrameRange;

/// Why an input could not be read.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// The input is damaged, and errors are not tolerated.
    #[error("the input is damaged at {0}")]
    Damaged(Damage),
    /// [`Options::cancel`](super::Options::cancel) stopped the reading.
    #[error("reading was cancelled")]
    Cancelled,
    /// The system refused.
    #[error("cannot read the input: {0}")]
    Unreadable(Arc<io::Error>),
    /// A picture cannot be kept as it is. The frame counts from 0.
    #[error("{}{cause}", frame.filter(|&frame| frame > 0).map(|frame| format!("at frame {frame}, ")).unwrap_or_default())]
    Picture { frame: Option<u64>, cause: PictureError },
    #[error("{0}")]
    Demux(DemuxError),
    #[error("{0}")]
    Sound(SoundError),
    #[error(transparent)]
    Still(#[from] StillError),
    #[error(transparent)]
    Package(#[from] crate::container::package::Error),
    #[error("cannot decode on the GPU: {0}")]
    Nvdec(NvdecRefusal),
    #[error("the input gives no frames")]
    NoFrames,
    #[error("no frame of the input can be decoded: {cause}")]
    NothingDecodes { cause: String },
    #[error("the range {range} starts past the input's {frames} frames")]
    RangePastEnd { range: FrameRange, frames: u64 },
    /// Opening a source does not end with this, since it then decodes from the start.
    #[error("the input does not decode from its key frames")]
    KeyFramesMislead,
    #[error("a thread that decodes the input has stopped")]
    ThreadStopped,
    /// The picture is past the encoder's limits, or the device failed.
    #[error(transparent)]
    Encoder(#[from] crate::error::Error),
}

impl Error {
    pub(super) fn unreadable(cause: io::Error) -> Self {
        if cause.raw_os_error() == Some(libc::ECANCELED) {
            Self::Cancelled
        } else {
            Self::Unreadable(cause.into())
        }
    }

    /// Names the frame, which a decoder does not know.
    pub(super) fn at_frame(self, number: u64) -> Self {
        match self {
            Self::Picture { frame: None, cause } => Self::Picture { frame: Some(number), cause },
            other => other,
        }
    }
}

impl From<DemuxError> for Error {
    fn from(cause: DemuxError) -> Self {
        Self::Demux(cause)
    }
}

impl From<SoundError> for Error {
    fn from(cause: SoundError) -> Self {
        Self::Sound(cause)
    }
}

impl From<PictureError> for Error {
    fn from(cause: PictureError) -> Self {
        Self::Picture { frame: None, cause }
    }
}

/// A fault in the input.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Damage {
    /// The input's frame at the fault, from 0, or the next one if a frame was lost.
    pub frame: u64,
    /// What the demuxer or decoder found.
    pub cause: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "frame {}: {}", self.frame, self.cause)
    }
}

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;
