//! Decoders of pictures, and the choice among them.

pub(crate) mod choice;
pub(crate) mod convert;
pub(crate) mod ffmpeg;
pub(crate) mod filter;
pub(crate) mod jpeg2000;
pub(crate) mod nvdec;
pub(crate) mod parallel;
pub(crate) mod pixels;
pub(crate) mod raw;
pub(crate) mod split_points;
