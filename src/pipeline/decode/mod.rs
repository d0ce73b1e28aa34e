//! From JPEG 2000 back to pictures that other programs read, with their sound, timing and tags.
//!
//! ```no_run
//! use mj2enc::{Device, DeviceOptions, pipeline::decode::Job};
//!
//! let device = Device::open(&DeviceOptions::default())?;
//! let summary = Job::new("film.mj2", "frames/%06d.tif").run(&device, |_| ())?;
//! summary.notes.iter().for_each(|note| println!("{note}"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The decoder works ahead, a thread for each core puts frames into the output's form, and the calling
//! thread writes them in order.

mod catalogue;
mod colour;
mod conversion;
mod error;
mod ffi;
mod formats;
mod items;
mod job;
mod kind;
mod muxer;
mod note;
mod review_sound;

pub use error::Error;
pub use job::{Job, Progress, Summary};
pub use kind::Kind;
pub use note::Note;
