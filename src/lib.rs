//! A JPEG 2000 video encoder for CUDA GPUs and CPUs. Both back ends write the same bytes.
//!
//! Open a [`Device`], describe the frames in a [`Config`], then send frames and receive packets:
//!
//! ```
//! use mj2enc::{ColourModel, Config, Device, DeviceOptions, Encoder, Format, Frame, Rate};
//!
//! let device = Device::open(&DeviceOptions::default())?;
//! let mut config = Config::new(Format::new(64, 48, ColourModel::Grey, 8));
//! config.settings.rate = Rate::Bytes(1000);
//! let mut encoder = Encoder::new(&config, &device)?;
//!
//! let samples: Vec<u8> = (0..64 * 48).map(|index| (index % 251) as u8).collect();
//! encoder.send_frame(Frame::from_bytes(samples, &config.format, &config.layout)?)?;
//! encoder.flush();
//!
//! let packet = encoder.receive_packet()?.expect("one packet for each frame");
//! assert!(packet.data.starts_with(&[0xFF, 0x4F]) && packet.data.len() <= 1000);
//! # Ok::<(), mj2enc::Error>(())
//! ```
//!
//! Each [`Packet`] is one codestream, and [`container`] puts them in a Motion JPEG 2000 or MXF file. With
//! the `openjpeg` feature, `decode` turns codestreams back into pictures, on the same [`Device`]. With
//! `ffmpeg`, `pipeline` goes from an input file to an output file in one call, in either direction.
//!
//! # Speed
//!
//! - A GPU takes many frames at once, so keep sending and do not wait for each packet.
//!   [`Encoder::split`] gives a half for each of two threads.
//! - Make frames in memory from [`Device::allocate`]. Any other is copied once before it is uploaded.
//! - Frames that are already on the GPU go in as [`Plane::on_gpu`].
//! - A [`Layout`] describes packed and semi-planar samples, so there is no need to repack them.
//! - Opening a GPU takes a third of a second. One [`Device`] serves any number of encoders.
//! - A [`Device`] plans for 8 GB of a card, unless [`DeviceOptions::gpu_memory`] says otherwise.

// Public only for the program.
#[cfg(feature = "check")]
#[doc(hidden)]
pub mod bench;
mod cancel;
#[cfg(feature = "check")]
pub mod check;
pub mod codestream;
pub mod container;
mod convert;
#[cfg(feature = "openjpeg")]
pub mod decode;
mod device;
mod encode;
pub mod error;
mod gpu;
pub mod picture;
#[cfg(feature = "ffmpeg")]
pub mod pipeline;
mod pool;
mod profile;
#[cfg(feature = "ffmpeg")]
pub mod source;
#[doc(hidden)]
pub mod text;

pub use bytes::Bytes;
pub use cancel::Cancellation;
pub use codestream::{Coder, Progression};
pub use convert::{Denoise, fit::Fit};
pub use device::{Backend, Device, DeviceOptions};
pub use encode::{
    Encoder, FrameSender, Packet, PacketReceiver, Shortfall,
    backend::StageTime,
    plan::{Config, ConfigNote, Rate, Settings},
};
pub use error::{Error, GpuFault, NoGpu, PlaneError, Result, Shortage};
pub use gpu::{BusSpeed, HostBuffer};
pub use picture::{Colour, ColourModel, Format, Frame, Layout, Plane, Rational, Size, Subsampling};
pub use profile::Profile;
