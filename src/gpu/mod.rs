//! The driver layer that all kernels and NVDEC share, and the host memory that a GPU reads.

pub(crate) mod buffers;
pub(crate) mod bus;
pub(crate) mod card;
pub(crate) mod driver;
#[cfg(feature = "emulator")]
pub(crate) mod emulator;
pub(crate) mod pages;
#[cfg(feature = "ffmpeg")]
pub(crate) mod uploader;

pub(crate) use buffers::BufferPool;
pub use buffers::HostBuffer;
pub use bus::BusSpeed;
#[cfg(feature = "ffmpeg")]
pub(crate) use uploader::ChunkedUploader;
