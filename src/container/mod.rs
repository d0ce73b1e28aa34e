//! Boxes and files: Motion JPEG 2000, QuickTime, numbered codestreams and WAV.

mod boxes;
mod error;
mod files;
mod join;
mod jp2;
mod movie;
pub mod read;
pub(crate) mod resume;
pub(crate) mod stills;
mod wav;
mod writer;

pub use crate::picture::tracks::{
    AudioBlock, AudioTrack, ChromaSiting, Description, FieldOrder, LightLevel, MasteringDisplay, Pcm,
    Timecode, VideoTrack, playable,
};
pub use error::{Error, Mismatch};
pub use files::staging::abandon_unfinished_files;
pub use join::join;
pub use resume::part::Part;
pub use stills::pattern::Pattern;
pub use writer::{OutputKind, WriteOptions, Writer};

/// The greatest common divisor.
pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
