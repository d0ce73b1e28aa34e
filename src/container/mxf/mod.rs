//! MXF (SMPTE ST 377-1) with JPEG 2000, PCM and timed text: one writer and one reader.

mod channels;
pub(crate) mod colour;
pub(crate) mod klv;
pub(crate) mod labels;
pub(crate) mod language;
pub(crate) mod partition;
mod picture;
pub(crate) mod property;
pub(crate) mod raster;
mod read;
mod recorded;
mod reg_xml;
mod set;
mod sound;
mod standard;
#[cfg(test)]
mod tests;
mod types;
mod write;

pub use self::read::error::{Error, Flaw};
pub(crate) use self::{
    channels::McaLabel,
    picture::{descriptor_mismatches, is_jpeg_2000, listed_model, picture_descriptor},
    read::{EssenceTrack, Kind, Mxf},
    recorded::{recorded, restore_equivalents},
    reg_xml::Element,
    set::{Class, Set},
    sound::{Labels, samples_before, sound_descriptor, stored_samples, stored_track},
    standard::{Identity, Standard},
    write::{
        programme::Programme,
        timed_text::{TimedText, write_timed_text},
        track_file::{Finished, Forecast, TrackFile},
    },
};
