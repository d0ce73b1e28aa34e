//! What can go wrong with one image, before it is known which file and frame that is.

use std::{io, path::Path};

use crate::source::{
    demux::input_name,
    error::{Error, StillError, StillProblem},
};

pub(super) enum Fault {
    /// The image is not what its format prescribes. A job that tolerates errors goes on.
    Damaged(String),
    /// The image is valid, and cannot be kept.
    Refused(StillProblem),
    /// Something failed that is no matter of this image's.
    Other(Error),
}

pub(super) type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    pub fn cut_short(len: u64, need: u64) -> Self {
        Self::Damaged(format!("it is cut short, at {len} of at least {need} bytes"))
    }

    /// Names the file: in the cause of damage, or else in the error.
    pub fn in_file(self, path: &Path) -> Result<String, Error> {
        let name = input_name(path);
        match self {
            Self::Damaged(cause) => Ok(format!("{name}: {cause}")),
            Self::Refused(problem) => Err(StillError::Image { name, problem }.into()),
            Self::Other(error) => Err(error),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        match cause.kind() {
            _ if cause.raw_os_error() == Some(libc::ECANCELED) => Self::Other(Error::Cancelled),
            // The system is short of something, and the file may be whole.
            _ if matches!(cause.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM)) => {
                Self::Other(Error::unreadable(cause))
            }
            io::ErrorKind::UnexpectedEof => Self::Damaged("its data ends too soon".into()),
            io::ErrorKind::PermissionDenied => Self::Refused(StillProblem::Forbidden),
            _ => Self::Damaged(cause.to_string()),
        }
    }
}

impl From<StillProblem> for Fault {
    fn from(problem: StillProblem) -> Self {
        Self::Refused(problem)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<crate::error::Error> for Fault {
    fn from(error: crate::error::Error) -> Self {
        Self::Other(error.into())
    }
}

/// A [`Fault::Damaged`] with the formatted cause.
macro_rules! damaged {
    ($($cause:tt)+) => {
        $crate::source::stills::fault::Fault::Damaged(format!($($cause)+))
    };
}

/// A [`StillProblem::Unsupported`] with the formatted name of what is not supported.
macro_rules! unsupported {
    ($($what:tt)+) => {
        $crate::source::stills::fault::Fault::Refused($crate::source::error::StillProblem::Unsupported {
            what: format!($($what)+),
        })
    };
}
pub(super) use {damaged, unsupported};
