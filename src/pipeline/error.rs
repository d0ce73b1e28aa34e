//! Why a job failed.

use std::path::PathBuf;

use crate::{container, source};

/// Why a job failed. It leaves no output, and any file that was there before is unchanged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum Error {
    /// The input could not be read.
    #[error(transparent)]
    Source(source::Error),
    /// The settings are wrong for the input, or a frame could not be coded.
    #[error(transparent)]
    Encoder(#[from] crate::error::Error),
    /// The output could not be written.
    #[error(transparent)]
    Output(#[from] container::Error),
    #[error("{} is the input; give the output another name", .0.display())]
    OutputIsInput(PathBuf),
    #[error("the job has {frames} frames, too few for {parts} parts")]
    TooFewFrames { frames: u64, parts: u32 },
    #[error("{} changed while it was being read; run the job again when nothing is writing to it", .0.display())]
    InputChanged(PathBuf),
    #[error("the input gave {read} frames, and {written} were written")]
    FrameCount { read: u64, written: u64 },
    #[error("the job was cancelled")]
    Cancelled,
}

impl From<source::Error> for Error {
    fn from(error: source::Error) -> Self {
        if matches!(error, source::Error::Cancelled) { Self::Cancelled } else { Self::Source(error) }
    }
}
