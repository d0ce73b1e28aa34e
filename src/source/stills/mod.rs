//! Still images and sequences of them. TIFF, DPX and PNM have readers here, and FFmpeg decodes the rest.

mod decoding;
mod dpx;
mod fault;
mod images;
mod jpeg2000;
mod listing;
pub(crate) mod numbering;
mod pnm;
mod raster;
pub(crate) mod sequence;
mod several;
pub(super) mod sound;
mod still;
mod store;
mod tiff;
mod unpack;
