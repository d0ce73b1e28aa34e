//! Cinema (DCP) and IMF packages: a folder of MXF track files, with the XML files that list and play them.

mod error;
mod folder;
mod playlist;
#[cfg(feature = "ffmpeg")]
pub(crate) mod write;
mod xml;

pub(crate) use self::folder::Clip;
pub use self::{
    error::Error,
    folder::{Package, PackedAsset},
    playlist::{Playlist, Resource, Standard, Track, TrackKind},
};
