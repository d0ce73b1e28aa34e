//! Taking stock of an input apart from decoding it, so that nothing is lost unnoticed.
//!
//! FFmpeg's demuxers and decoders pass over what they do not understand, and often say nothing. So each
//! step is held to the one before it:
//!
//! - [`framing`] follows the container's own structure, and collects what its headers state;
//! - [`packets`] compares the demuxer's packets with that;
//! - [`frames`] compares the decoder's pictures with those packets;
//! - [`omissions`] lists what is knowingly left out.

pub(super) mod frames;
pub(super) mod framing;
pub(super) mod omissions;
pub(super) mod other_pictures;
pub(super) mod packets;
mod sample_table;
