//! A JPEG 2000 video encoder for CUDA GPUs and CPUs.

mod api_draft;
#[cfg(feature = "check")]
pub mod bench;
#[cfg(feature = "check")]
pub mod check;
pub mod container;
mod error;
pub mod picture;
#[cfg(feature = "ffmpeg")]
pub mod pipeline;
mod plan;
#[cfg(feature = "ffmpeg")]
pub mod source;

pub use api_draft::*;
pub use bytes::Bytes;
pub use error::{Error, Result};
pub use picture::{Colour, ColourModel, Format, Frame, Layout, Plane, Rational, Subsampling};
pub use plan::{Config, Rate, Settings, Size};
