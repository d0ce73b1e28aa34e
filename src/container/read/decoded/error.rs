//! Why a stored frame gave no picture.

use crate::{container::read::error::Error, decode};

/// Why a stored frame gave no picture. Other frames of the file may still give theirs.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum FrameError {
    /// The file or the frame's boxes could not be read.
    #[error(transparent)]
    Read(#[from] Error),
    #[error(transparent)]
    Decode(#[from] decode::Error),
    #[error("the file has only {}", crate::text::counted(frames, "frame"))]
    PastEnd { frames: u64 },
    #[error("its two fields differ in size or format, which is not supported")]
    UnlikeFields,
    #[error("its palette or its list of channels does not fit its components")]
    Channels,
    #[error("JPEG 2000 in {0} is not supported")]
    ColourSpace(&'static str),
}

impl From<crate::error::Error> for FrameError {
    fn from(error: crate::error::Error) -> Self {
        Self::Decode(error.into())
    }
}

pub(super) type Result<T, E = FrameError> = std::result::Result<T, E>;
