//! Why a codestream gave no picture.
#![allow(missing_docs, reason = "each variant's message says what its fields are")]

use crate::{codestream, error, picture::MAX_SIDE};

/// Why one codestream gave no picture. The decoder goes on with the next.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("the codestream is malformed: {0}")]
    Malformed(codestream::Error),
    #[error("OpenJPEG cannot decode the codestream: {}", .message.as_deref().unwrap_or("it gives no reason"))]
    Refused { message: Option<String> },
    /// The codestream may well be sound.
    #[error("a codestream with {0} is not supported")]
    Unsupported(#[from] Unsupported),
    #[error("the codestream has {levels} wavelet levels, so its resolution cannot be halved {reduce} times")]
    TooFewLevels { levels: u8, reduce: u8 },
    /// A fault of the GPU, of memory or of the decoder itself, and not of the codestream.
    #[error(transparent)]
    Device(#[from] error::Error),
}

/// What a [`Format`](crate::Format) cannot describe.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    #[error("{0} components (the limit is 4)")]
    Components(usize),
    #[error("{0}-bit samples (the range is 8 to 16)")]
    Depth(u32),
    #[error("components that differ in depth or sign")]
    UnlikeComponents,
    #[error("components whose sizes are those of no chroma subsampling")]
    Subsampling,
    #[error("a picture of {width}x{height} (each side may be 1 to {MAX_SIDE})")]
    Size { width: u32, height: u32 },
}

/// A picture, or why its codestream gave none.
pub type Result<T, E = Error> = std::result::Result<T, E>;
