//! Tier-2: from the kept passes of each code-block to a codestream (T.800 annexes A and B).
//!
//! The blocks' bytes never come here. A `CodestreamLayout` has the headers and says where each piece of a
//! block belongs; the back end puts the pieces there.

mod coding;
mod contents;
mod error;
mod geometry;
mod headers;
mod lengths;
mod marker;
mod markers;
mod packet;
mod parameters;
mod reader;
mod size;

use std::ops::Range;

use bytemuck::NoUninit;

use self::packet::write::PacketHeaders;
pub(crate) use self::packet::write::first_inclusion_bits;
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
use crate::encode::plan::{Plan, Quantiser, Wavelet};

/// The longest codestream. Its box's length must fit 32 bits, and must not start with 0xFF.
pub(crate) const MAX_BYTES: u64 = 0xFE00_0000;

/// How much of a code-block is kept up to some layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cut {
    /// With the HT coder this counts bit-planes, which are all coded in one pass.
    pub passes: u16,
    pub length: u16,
}

/// What a frame's packets hold.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    /// For each block, the leading bit-planes that are all zero.
    pub missing_planes: Vec<u8>,
    /// For each layer so far, the cut of each block.
    pub layers: Vec<Vec<Cut>>,
}

/// A run of one code-block's bytes, and its place in the codestream.
#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub(crate) struct Piece {
    pub block: u32,
    pub to: u32,
    pub from: u16,
    pub length: u16,
    /// Those of the block's [`Cut`].
    pub passes: u32,
}

/// A codestream without its blocks' bytes.
#[derive(Default)]
pub(crate) struct CodestreamLayout {
    pub len: usize,
    pub pieces: Vec<Piece>,
    /// All markers and packet headers, and where each run of them belongs.
    headers: Vec<u8>,
    runs: Vec<(usize, Range<usize>)>,
}

impl CodestreamLayout {
    pub fn write_headers(&self, codestream: &mut [u8]) {
        for (to, run) in &self.runs {
            codestream[*to..][..run.len()].copy_from_slice(&self.headers[run.clone()]);
        }
    }

    fn add_header(&mut self, bytes: &[u8]) {
        let start = self.headers.len();
        self.headers.extend_from_slice(bytes);
        match self.runs.last_mut() {
            Some((to, run)) if *to + run.len() == self.len => run.end += bytes.len(),
            _ => self.runs.push((self.len, start..self.headers.len())),
        }
        self.len += bytes.len();
    }
}

/// A codestream whose packet headers are coded, so that its size is known.
pub(crate) struct SizedHeaders {
    packets: PacketHeaders,
    /// The PLT marker segments and the whole length of each tile-part.
    tile_parts: Vec<(Vec<u8>, u64)>,
    main_header: Vec<u8>,
    /// The bytes of comment that bring it up to the profile's floor.
    pub filler: u64,
}

impl SizedHeaders {
    pub fn new(plan: &Plan, quantiser: &Quantiser, selection: &Selection) -> Self {
        let packets = PacketHeaders::new(plan, selection);
        let tile_parts = plan.packets.tile_parts.iter().map(|part| {
            let lengths = part.packets.iter().filter_map(|&packet| packets.length(packet));
            let plt = if plan.style.plt { markers::packet_lengths(lengths.clone()) } else { Vec::new() };
            let length = markers::TILE_PART_BYTES + plt.len() as u64 + lengths.sum::<u64>();
            (plt, length)
        });
        let tile_parts: Vec<_> = tile_parts.collect();
        let main_header = markers::main_header(plan, quantiser, tile_parts.iter().map(|part| part.1));
        let mut draft = Self { packets, tile_parts, main_header, filler: 0 };
        let length = draft.len();
        if length < plan.target.floor {
            draft.filler = (plan.target.floor - length).max(markers::SHORTEST_COMMENT);
        }
        markers::pad(&mut draft.main_header, draft.filler + padding(length + draft.filler));
        draft
    }

    pub fn len(&self) -> u64 {
        let tile_parts: u64 = self.tile_parts.iter().map(|part| part.1).sum();
        (self.main_header.len() + markers::END.len()) as u64 + tile_parts
    }

    /// The bytes of one component's tile-parts, where tiles are divided by component.
    pub fn component_len(&self, plan: &Plan, component: usize) -> u64 {
        let parts = plan.packets.tile_parts.iter().zip(&self.tile_parts);
        parts.filter(|(part, _)| part.component == component).map(|(_, (_, length))| length).sum()
    }

    /// `selection` is the one that this was made from, and [`SizedHeaders::len`] is within [`MAX_BYTES`].
    pub fn outline(&self, plan: &Plan, selection: &Selection) -> CodestreamLayout {
        let mut outline = CodestreamLayout::default();
        outline.add_header(&self.main_header);
        let mut sequence = 0u16;
        for (part, (plt, length)) in plan.packets.tile_parts.iter().zip(&self.tile_parts) {
            outline.add_header(&markers::tile_part_header(part, plt, *length as u32));
            if part.index == 0 {
                sequence = 0;
            }
            for &packet in &part.packets {
                if plan.style.sop {
                    outline.add_header(&markers::start_of_packet(sequence));
                    sequence = sequence.wrapping_add(1);
                }
                outline.add_header(self.packets.header(packet));
                let layer = packet.layer as usize;
                for block in plan.packets.precincts[packet.precinct as usize]
                    .grids
                    .iter()
                    .flat_map(|grid| grid.blocks())
                {
                    let from =
                        layer.checked_sub(1).map_or(0, |before| selection.layers[before][block].length);
                    let cut = selection.layers[layer][block];
                    let (length, passes) = (cut.length - from, cut.passes.into());
                    if length > 0 {
                        outline.pieces.push(Piece {
                            block: block as u32,
                            to: outline.len as u32,
                            from,
                            length,
                            passes,
                        });
                        outline.len += usize::from(length);
                    }
                }
            }
        }
        outline.add_header(&markers::END);
        outline
    }
}

/// The bytes of comment to add to a codestream of `length`.
///
/// FFmpeg takes the first FF 4F in a sample for the start of the codestream, even within the length
/// field of the box around it. So that length must not hold those bytes.
fn padding(length: u64) -> u64 {
    let misleads =
        |padding: u64| (length + padding + 8).to_be_bytes().windows(2).any(|pair| pair == [0xFF, 0x4F]);
    std::iter::once(0).chain(markers::SHORTEST_COMMENT..).find(|&padding| !misleads(padding)).unwrap_or(0)
}

/// The unpadded size of a codestream whose first layer is empty.
pub(crate) fn least_bytes(plan: &Plan) -> u64 {
    let quantiser = match plan.style.wavelet {
        Wavelet::Reversible => Quantiser::reversible(plan),
        Wavelet::Irreversible => Quantiser::irreversible(plan, 1.0),
    };
    let blocks = plan.geometry.blocks.len();
    let selection = Selection { missing_planes: vec![0; blocks], layers: vec![vec![Cut::default(); blocks]] };
    let draft = SizedHeaders::new(plan, &quantiser, &selection);
    draft.len() - draft.filler
}

/// The most that a layer with no passes adds to a codestream: a bit for each block and each node of
/// a tag tree, each packet's markers, and what [`padding`] may take.
pub(crate) fn empty_layer_bound(plan: &Plan) -> u64 {
    let style = &plan.style;
    let per_packet = 2 + 6 * usize::from(style.sop) + 2 * usize::from(style.eph) + 3 * usize::from(style.plt);
    (plan.geometry.blocks.len() / 3 + plan.packets.precincts.len() * per_packet) as u64
        + markers::SHORTEST_COMMENT
}

#[cfg(test)]
mod tests {
    use super::padding;

    #[test]
    fn only_lengths_that_hold_the_start_marker_are_padded() {
        let padded_box = |length: u64| length + padding(length - 8);
        assert_eq!(
            [0xFF4E, 0xFF50, 0xFF_4EFF, 0xFF_5000].map(padded_box),
            [0xFF4E, 0xFF50, 0xFF_4EFF, 0xFF_5000]
        );
        assert_eq!(
            [0xFF4F, 0x1_FF4F, 0xFF_4F00, 0xFF_4FFF].map(padded_box),
            [0xFF56, 0x1_FF56, 0xFF_5000, 0xFF_5006]
        );
    }
}
