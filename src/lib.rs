//! A JPEG 2000 video encoder for CUDA GPUs and CPUs.

mod backend;
#[cfg(feature = "check")]
pub mod bench;
#[cfg(feature = "check")]
pub mod check;
mod codestream;
pub mod container;
mod encoder;
mod error;
pub mod picture;
#[cfg(feature = "ffmpeg")]
pub mod pipeline;
mod plan;
mod rate;
#[cfg(feature = "ffmpeg")]
pub mod source;

pub use backend::{Backend, BusSpeed, Device, DeviceOptions, HostBuffer, StageTime};
pub use bytes::Bytes;
pub use encoder::{Encoder, FrameSender, Packet, PacketReceiver};
pub use error::{Error, Result};
pub use picture::{Colour, ColourModel, Format, Frame, Layout, Plane, Rational, Subsampling};
pub use plan::{Coder, Config, Denoise, Profile, Progression, Rate, Settings, Size};
