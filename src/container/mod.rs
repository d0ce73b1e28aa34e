//! Boxes and files: Motion JPEG 2000, QuickTime, numbered codestreams and WAV.

mod boxes;
mod error;
mod join;
#[cfg_attr(not(feature = "ffmpeg"), allow(dead_code))]
mod journal;
mod jp2;
mod movie;
mod numbered;
mod part;
mod pattern;
pub mod read;
mod staging;
mod wav;
mod write_queue;
mod writer;

pub use crate::picture::tracks::{
    AudioBlock, AudioTrack, ChromaSiting, Description, FieldOrder, LightLevel, MasteringDisplay, Pcm,
    Timecode, VideoTrack, playable,
};
pub use error::Error;
pub use join::join;
#[cfg(feature = "ffmpeg")]
pub(crate) use journal::Journal;
#[cfg(feature = "ffmpeg")]
pub(crate) use part::Label;
pub use part::Part;
pub use pattern::Pattern;
pub use staging::abandon_unfinished_files;
#[cfg(feature = "ffmpeg")]
pub(crate) use writer::Records;
pub use writer::{OutputKind, WriteOptions, Writer};

/// The greatest common divisor.
pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
