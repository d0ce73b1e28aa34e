//! Boxes and files: Motion JPEG 2000, QuickTime, numbered codestreams and WAV.

mod boxes;
mod description;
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

pub use description::{
    AudioBlock, AudioTrack, ChromaSiting, Description, FieldOrder, LightLevel, MasteringDisplay, Pcm,
    Timecode, VideoTrack, playable,
};
pub use error::Error;
pub use join::join;
pub use part::Part;
pub use pattern::Pattern;
pub use staging::abandon_unfinished_files;
pub use writer::{OutputKind, WriteOptions, Writer};
#[cfg(feature = "ffmpeg")]
pub(crate) use {journal::Journal, part::Label, writer::Records};

/// The greatest common divisor.
pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
