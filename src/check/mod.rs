//! Proof that streams are right, from decoders that share no code with the encoder.

mod compare;
mod error;
pub mod header;
pub mod info;
pub(crate) mod nvjpeg2000;
pub mod openjpeg;
pub mod page;
mod pattern;

pub use compare::{Comparison, ComponentError, Mismatch, compare};
pub use error::{Error, Result};
pub use pattern::{Band, Filter, Pattern};
