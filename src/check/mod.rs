//! Proof that streams are right, from decoders that share no code with the encoder.

mod compare;
pub mod conformance;
mod convert;
mod error;
pub mod header;
pub mod info;
pub(crate) mod nvjpeg2000;
pub mod openjpeg;
pub mod page;
mod pattern;
pub mod profile;
pub mod verify;

pub use compare::{Comparison, ComponentError, Mismatch, compare};
pub use convert::coded_samples;
pub use error::{Error, Result};
pub use pattern::{Band, Filter, Pattern};

use crate::container::read::{Movie, Store};

/// Opens whatever `mj2 encode` writes: a movie, numbered files (as a pattern or a folder), or a file
/// of codestreams.
pub fn open(path: &std::path::Path) -> Result<(Movie, Store)> {
    Ok(match crate::source::find_sequence(path)? {
        Some(files) => Movie::open_numbered(&files)?,
        None => Movie::open(path)?,
    })
}
