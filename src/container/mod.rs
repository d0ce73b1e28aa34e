//! Boxes and files: Motion JPEG 2000, QuickTime, numbered codestreams and WAV.

mod boxes;
mod description;
mod error;
mod jp2;
mod movie;
mod numbered;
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
pub use pattern::Pattern;
pub use staging::abandon_unfinished_files;
pub use writer::{OutputKind, WriteOptions, Writer};

/// The greatest common divisor.
pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
