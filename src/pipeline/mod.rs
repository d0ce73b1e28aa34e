//! File to file: a source, an encoder and a writer, each on its own threads, joined by bounded queues.
//!
//! ```no_run
//! use mj2enc::{Device, DeviceOptions, pipeline::Job};
//!
//! let device = Device::open(&DeviceOptions::default())?;
//! let summary = Job::new("in.mov", "out.mj2").open()?.run(&device, |_| ())?;
//! println!("{} frames", summary.frames);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Another thread can stop a job through [`Job::cancellation`].

pub mod decode;
mod error;
mod flow;
mod input_state;
mod job;
mod note;
mod observer;
mod open;
pub mod package;
mod sound_spool;
mod summary;
mod tags;

pub use error::Error;
pub use job::Job;
pub use note::Note;
#[cfg(feature = "check")]
pub(crate) use observer::Observer;
pub use open::OpenJob;
#[cfg(feature = "check")]
pub(crate) use sound_spool::{HeldSound, SoundSpool};
pub use summary::{Change, Progress, Summary};
pub(crate) use tags::retag;
