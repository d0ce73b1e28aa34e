//! Boxes and files: Motion JPEG 2000, QuickTime, MXF, numbered codestreams and WAV.

mod boxes;
mod catalogue;
mod channels;
mod error;
pub(crate) mod files;
pub mod fixity;
#[cfg_attr(not(feature = "check"), allow(dead_code))]
pub(crate) mod form;
mod further_tags;
mod join;
mod jp2;
mod movie;
#[cfg_attr(not(feature = "check"), allow(dead_code, unused_imports))]
pub(crate) mod mxf;
mod output;
pub mod package;
mod pattern;
#[cfg(feature = "ffmpeg")]
pub(crate) mod plain;
pub mod read;
pub(crate) mod resume;
pub(crate) mod stills;
mod wav;
pub(crate) mod window;
mod writer;
mod xyz_profile;

pub use crate::picture::Timecode;
pub use crate::picture::tracks::{
    AudioBlock, AudioTrack, ChromaSiting, Description, FieldOrder, LightLevel, MasteringDisplay, Pcm,
    VideoTrack, playable,
};
pub use error::{Error, Mismatch};
pub use files::{sidecar::Sidecar, staging::abandon_unfinished_files};
pub use join::join;
#[cfg(feature = "ffmpeg")]
pub(crate) use movie::text::fits_chapter_list;
pub use output::{OutputKind, WriteOptions};
pub use pattern::Pattern;
pub use resume::part::Part;
pub use writer::Writer;
