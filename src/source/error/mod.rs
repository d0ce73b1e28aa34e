//! Why an input could not be read.

use std::fmt;

/// Why an input could not be read.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is missing, or is not what the options say, or cannot be kept as it is.
    #[error("{0}")]
    Input(String),
    /// The input is damaged, and errors are not tolerated.
    #[error("the input is damaged at {0}; add --tolerate-errors to keep what can be decoded")]
    Damaged(Damage),
    /// [`Options::cancel`](super::Options::cancel) stopped the reading.
    #[error("reading was cancelled")]
    Cancelled,
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::Input(error.to_string())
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

/// An [`Error::Input`] with the formatted message.
macro_rules! refusal {
    ($($message:tt)+) => {
        $crate::source::Error::Input(format!($($message)+))
    };
}
pub(super) use refusal;
