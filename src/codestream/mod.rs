//! JPEG 2000 codestreams (ITU-T T.800 annexes A and B, and T.814 for HT): parameters, geometry,
//! markers and packets. Nothing here codes or decodes a code-block.
//!
//! [`Codestream::parse`] reads the headers of any encoder's codestream, and a [`PacketReader`] then
//! finds the passes and bytes of every code-block:
//!
//! ```
//! use mj2enc::codestream::{Codestream, Extent, PacketReader, Result};
//!
//! fn coded_bytes(reader: &mut PacketReader, bytes: &[u8]) -> Result<usize> {
//!     let mut sum = 0;
//!     for tile in reader.read(&Codestream::parse(bytes)?, bytes, Extent::ALL)? {
//!         for block in 0..tile.blocks.len() {
//!             sum += tile.chunks(block).map(|chunk| chunk.bytes.len()).sum::<usize>();
//!         }
//!     }
//!     Ok(sum)
//! }
//! ```

mod coding;
mod contents;
mod error;
mod geometry;
mod headers;
mod lengths;
mod marker;
mod packet;
mod parameters;
mod reader;
mod size;
mod structure;
mod write;

pub(crate) use self::{
    coding::Wavelet,
    packet::write::{Cut, Selection, first_inclusion_bits},
    structure::{Division, Framing, Structure},
    write::{CodestreamLayout, MAX_BYTES, Piece, SizedHeaders},
};
pub use self::{
    coding::{Capabilities, Coder, Coding, ComponentCoding, Progression, ProgressionChange, Quantisation},
    contents::{BlockContents, Chunk, Extent, TileContents},
    error::{Error, Result},
    geometry::{Area, CodeBlock, Orientation, SubBand, TileGeometry},
    headers::{Codestream, Header, TilePart},
    marker::Marker,
    parameters::{ComponentParameters, TileParameters},
    reader::PacketReader,
    size::{ComponentSize, ImageSize, Rsiz},
};
