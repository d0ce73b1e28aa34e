//! Why a decoding job failed.

use std::path::PathBuf;

use super::kind::Kind;
use crate::{
    container::{self, read},
    picture::Format,
    pipeline,
    source::{self, FrameRange},
};

/// Why a decoding job failed. It leaves no output, and any file that was there before is unchanged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum Error {
    /// A failure that any job can have, such as a full disk or being cancelled.
    #[error(transparent)]
    Job(#[from] pipeline::error::Error),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: read::FrameError },
    #[error("cannot decode frame {frame}: {cause}")]
    Frame { frame: u64, cause: read::FrameError },
    #[error("at frame {frame}, the picture changes from {from} to {to}")]
    FormatChanges { frame: u64, from: Format, to: Format },
    #[error("the frame rate must not be zero, nor differ from that of a movie with sound")]
    FrameRate,
    #[error(
        "the name {} picks no kind of output; end it in .mkv, .mov, .mp4, .y4m or .raw, or give a pattern \
         such as frames/%06d.tif (or .dpx, .png), or - for standard output", .0.display()
    )]
    UnknownKind(PathBuf),
    #[error("{kind} cannot hold {format}")]
    CannotHold { kind: Kind, format: Format },
    #[error("YCbCr with the matrix {0} of ITU-T H.273 cannot be converted to RGB")]
    Matrix(u8),
    #[error("this FFmpeg has no {0} encoder")]
    NoEncoder(&'static str),
    #[error("FFmpeg cannot write the output: {0}")]
    Ffmpeg(String),
    #[error("cannot make a TIFF file: {0}")]
    Tiff(String),
}

pub(super) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(super) fn range_past_end(range: FrameRange, frames: u64) -> Self {
        let cause =
            if frames == 0 { source::Error::NoFrames } else { source::Error::RangePastEnd { range, frames } };
        Self::Job(cause.into())
    }
}

impl From<container::Error> for Error {
    fn from(error: container::Error) -> Self {
        Self::Job(error.into())
    }
}

impl From<crate::error::Error> for Error {
    fn from(error: crate::error::Error) -> Self {
        Self::Job(error.into())
    }
}

impl From<ffmpeg_next::Error> for Error {
    fn from(error: ffmpeg_next::Error) -> Self {
        Self::Ffmpeg(error.to_string())
    }
}
