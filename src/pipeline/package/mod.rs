//! From one input to a finished cinema package (DCP) or IMF package.
//!
//! ```no_run
//! use mj2enc::{Device, DeviceOptions, pipeline::package::PackageJob};
//!
//! let device = Device::open(&DeviceOptions::default())?;
//! let mut job = PackageJob::dcp("trailer.mov", "trailer_dcp", "The Long Way Home");
//! job.kind = Some("trailer".parse()?);
//! let summary = job.open()?.run(&device, |_| ())?;
//! println!("{}", summary.name);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assemble;
mod cinema;
mod error;
mod frames;
mod imf;
mod job;
mod labels;
mod note;
mod open;
mod picture;
mod reels;
mod run;
mod sound;
mod subtitles;
mod tracks;
mod wrap;

pub use self::{
    error::PackageError,
    job::{CinemaOptions, PackageJob},
    labels::{ContentKind, Language, Marker},
    note::PackageNote,
    open::OpenPackage,
    run::PackageSummary,
    sound::channels::ChannelMap,
    subtitles::srt::SubtitleError,
};
