//! Proof that streams are right, from decoders that share no code with the encoder.

mod compare;
pub mod conformance;
mod convert;
mod error;
mod fit;
pub mod fixity;
pub mod info;
pub(crate) mod nvjpeg2000;
mod package;
pub(crate) mod page;
mod pattern;
mod planes;
pub mod record;
pub mod verify;

/// The headers of a codestream.
pub use crate::codestream as header;
// These are public only for the tests and the fuzz targets.
#[doc(hidden)]
pub use compare::{Comparison, ComponentError, Mismatch, compare};
#[doc(hidden)]
pub use convert::coded_samples;
pub use error::{Error, Result};
#[doc(hidden)]
pub use pattern::{Band, Filter, Pattern};

use crate::container::read::{Movie, Store};
#[doc(hidden)]
pub use crate::{decode::openjpeg, profile::checker as profile};

/// Opens whatever `mj2 encode` writes: a movie, numbered files (as a pattern or a folder), or a file
/// of codestreams.
pub fn open(path: &std::path::Path) -> Result<(Movie, Store)> {
    Ok(match crate::source::find_sequence(path)? {
        Some(files) => Movie::open_numbered(&files)?,
        None => Movie::open(path)?,
    })
}
