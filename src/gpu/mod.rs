//! The driver layer that all kernels and NVDEC share, and the host memory that a GPU reads.
//!
//! A [`Gpu`] gives out [`Buffer`]s and [`Stream`]s. A stream copies to and from [`View`]s of buffers,
//! and launches the kernels of a [`Module`].
//!
//! A new module is a folder in cuda/ with a `module.cu`, and a `module!("folder")` beside the Rust
//! code that launches it. build/declarations.rs says how it gets its arguments and constants.

mod buffers;
pub(crate) mod bus;
mod card;
mod cuda;
mod driver;
#[cfg(feature = "emulator")]
mod emulator;
#[cfg(any(feature = "ffmpeg", feature = "openjpeg"))]
mod frame_pool;
mod memory;
pub(crate) mod pages;
mod stream;
#[cfg(all(test, feature = "emulator"))]
mod tests;
#[cfg(feature = "ffmpeg")]
mod uploader;

pub(crate) use buffers::BufferPool;
pub use buffers::HostBuffer;
pub use bus::BusSpeed;
pub(crate) use card::{Gpu, Share};
pub(crate) use driver::{Module, module};
#[cfg(any(feature = "ffmpeg", feature = "openjpeg"))]
pub(crate) use frame_pool::FramePool;
pub(crate) use memory::{Buffer, ConstPointer, MutPointer, View};
pub(crate) use stream::{Event, Stream, WARP};
#[cfg(feature = "ffmpeg")]
pub(crate) use uploader::ChunkedUploader;
