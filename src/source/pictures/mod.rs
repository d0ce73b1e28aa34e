//! Decoders of pictures, each behind [`interface::PictureDecoder`], and the choice among them.

pub(crate) mod choice;
mod ffmpeg;
pub(crate) mod filter;
mod from_ffmpeg;
pub(crate) mod interface;
pub(crate) mod jpeg2000;
mod parallel;
pub(crate) mod pixels;
mod prores;
pub(crate) mod raw;
pub(crate) mod samples;
pub(crate) mod skipped;
pub(crate) mod split_points;
pub(crate) mod tags;
pub(crate) mod to_ffmpeg;
