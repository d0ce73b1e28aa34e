//! Why an output could not be written.

use std::{
    io,
    path::{Path, PathBuf},
};

/// Why an output could not be written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The output is there already, and overwriting was not asked for.
    #[error("{} exists; add -y to replace it", .0.display())]
    Exists(PathBuf),
    /// The container cannot hold what it was given.
    #[error("{0}")]
    Unsupported(String),
    /// The system refused a write.
    #[error("cannot write {}{}: {cause}", path.display(), frame.map(|n| format!(" at frame {n}")).unwrap_or_default())]
    Io {
        /// The output's name.
        path: PathBuf,
        /// The frame that was being written, from 0.
        frame: Option<u64>,
        /// The system's reason.
        cause: io::Error,
    },
}

pub(super) type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// For `map_err`: names the file and the frame.
    pub(super) fn io(path: &Path, frame: Option<u64>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), frame, cause }
    }
}

/// Returns [`Error::Unsupported`] with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::container::Error::Unsupported(format!($($message)+)));
        }
    };
}
pub(super) use require;
