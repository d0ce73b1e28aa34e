//! What a tile's packets hold for each code-block, and where those bytes lie.

use std::ops::Range;

use super::{
    error::{Error, Result},
    geometry::TileGeometry,
    marker::Marker,
    packet::{
        order::PacketId,
        read::{Addition, HeaderReader},
    },
    parameters::TileParameters,
};

/// How much of a codestream to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// How many of the highest resolutions to leave out. The lowest is always read.
    pub reduce: u8,
    /// The most quality layers to read.
    pub layers: u16,
}

impl Extent {
    /// Every resolution and layer.
    pub const ALL: Self = Self { reduce: 0, layers: u16::MAX };
}

/// What the packets that were read hold of one code-block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockContents {
    /// The leading bit-planes that are all zero.
    pub zero_planes: u8,
    /// Its coding passes, with HT's placeholders; 0 if it was never included.
    pub passes: u16,
    /// Its first and last entry in the tile's list of chunks, if it has passes.
    chunks: [u32; 2],
}

/// The bytes that one packet has of one codeword segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// Their place in the codestream.
    pub bytes: Range<usize>,
    /// The coding passes that they add.
    pub passes: u16,
    /// Whether a segment starts here. Otherwise these bytes continue the chunk before.
    pub starts_segment: bool,
    /// The block's next entry in the tile's list, or 0, which follows no other.
    next: u32,
}

/// One tile, read down to the bytes of its code-blocks.
#[derive(Clone, Debug, Default)]
pub struct TileContents {
    /// How it is coded.
    pub parameters: TileParameters,
    /// How it is divided.
    pub geometry: TileGeometry,
    /// For each of [`TileGeometry::blocks`].
    pub blocks: Vec<BlockContents>,
    /// The bytes that each packet up to the last one wanted takes in its tile-part, as PLT counts them.
    pub packet_lengths: Vec<usize>,
    /// Whether COD allows SOP, and one of those packets has none.
    pub lacks_sop: bool,
    pub(super) order: Vec<PacketId>,
    /// One list for all blocks, so that no block needs an allocation of its own.
    chunks: Vec<Chunk>,
}

/// Where one tile's packets are.
pub(super) struct TileBytes<'a> {
    pub tile: u16,
    pub codestream: &'a [u8],
    /// What follows SOD in each of its tile-parts.
    pub parts: &'a [Range<usize>],
    /// The packet headers, if PPM or PPT holds them apart from their packets.
    pub packed_headers: Option<&'a [u8]>,
}

impl TileContents {
    /// The bytes of one of [`TileContents::blocks`], in order.
    pub fn chunks(&self, block: usize) -> impl Iterator<Item = &Chunk> {
        let BlockContents { passes, chunks: [first, _], .. } = self.blocks[block];
        let chunk = |index: u32| &self.chunks[index as usize];
        std::iter::successors((passes > 0).then(|| chunk(first)), move |at| {
            (at.next > 0).then(|| chunk(at.next))
        })
    }

    /// Whether the progression reaches every layer of every precinct, which POC need not.
    pub fn has_every_packet(&self) -> bool {
        self.order.len() == self.geometry.precincts.len() * usize::from(self.parameters.layers)
    }

    /// Reads packets in order, and stops after the last one within `extent`.
    pub(super) fn read(
        &mut self,
        bytes: TileBytes,
        extent: Extent,
        headers: &mut HeaderReader,
    ) -> Result<()> {
        let Self { parameters, geometry, blocks, packet_lengths, lacks_sop, order, chunks } = self;
        let TileBytes { tile, codestream, parts, mut packed_headers } = bytes;
        headers.reset(geometry.blocks.len());
        blocks.clear();
        blocks.resize(geometry.blocks.len(), BlockContents::default());
        chunks.clear();
        packet_lengths.clear();
        *lacks_sop = false;
        let is_wanted = |packet: &PacketId| {
            let precinct = &geometry.precincts[packet.precinct as usize];
            let levels = parameters.components[precinct.component].coding.levels;
            packet.layer < extent.layers && precinct.resolution <= levels.saturating_sub(extent.reduce)
        };
        let count = order.iter().rposition(is_wanted).map_or(0, |last| last + 1);
        let (mut parts, mut rest, mut additions) = (parts.iter(), 0..0, Vec::new());
        for (index, packet) in order[..count].iter().enumerate() {
            let damaged = || Error::Packet { tile, index };
            if rest.is_empty() {
                rest = parts.find(|part| !part.is_empty()).cloned().unwrap_or(rest);
            }
            let (start, mut body) = (rest.start, codestream.get(rest.clone()).ok_or(Error::CutShort)?);
            if parameters.sop && body.starts_with(&Marker::SOP.bytes()) {
                body = body.get(Marker::SOP_SEGMENT_BYTES..).ok_or_else(damaged)?;
            } else {
                *lacks_sop |= parameters.sop;
            }
            let precinct = &geometry.precincts[packet.precinct as usize];
            let style = parameters.components[precinct.component].coding.block_style;
            let header = packed_headers.as_mut().unwrap_or(&mut body);
            additions.clear();
            let length = headers.read(header, &precinct.grids, packet.layer, style, &mut additions);
            *header = &header[length.ok_or_else(damaged)?..];
            if parameters.eph {
                *header = header.strip_prefix(&Marker::EPH.bytes()).ok_or_else(damaged)?;
            }
            rest.start = rest.end - body.len();
            let is_kept = is_wanted(packet);
            for addition in &additions {
                if addition.length as usize > rest.len() {
                    return Err(damaged());
                }
                if is_kept {
                    blocks[addition.block].add(addition, rest.start, chunks);
                }
                rest.start += addition.length as usize;
            }
            packet_lengths.push(rest.start - start);
        }
        Ok(())
    }
}

impl BlockContents {
    fn add(&mut self, addition: &Addition, start: usize, chunks: &mut Vec<Chunk>) {
        let (Addition { zero_planes, passes, length, starts_segment, .. }, index) =
            (*addition, chunks.len() as u32);
        match self.passes {
            0 => self.chunks[0] = index,
            _ => chunks[self.chunks[1] as usize].next = index,
        }
        (self.zero_planes, self.passes, self.chunks[1]) = (zero_planes, self.passes + passes, index);
        chunks.push(Chunk { bytes: start..start + length as usize, passes, starts_segment, next: 0 });
    }
}
