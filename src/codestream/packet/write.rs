//! Writing packet headers (T.800 B.10).

use std::ops::Range;

use super::{FIRST_LENGTH_BITS, bits::BitWriter, order::PacketId, tag_tree::TagTreeWriter};
use crate::codestream::{coding::Coding, geometry::BlockGrid, marker::Marker};

/// How much of a code-block is kept up to some layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cut {
    /// Coding passes, as packet headers count them.
    pub passes: u16,
    /// In bytes.
    pub length: u16,
}

/// What a frame's packets hold.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    /// For each block, the bit-planes above that of its first pass.
    pub missing_planes: Vec<u8>,
    /// For each layer so far, the cut of each block.
    pub layers: Vec<Vec<Cut>>,
}

/// The header of every packet of a frame, and the size of its body.
pub(in crate::codestream) struct PacketHeaders {
    bytes: Vec<u8>,
    /// By precinct, then by layer.
    packets: Vec<(Range<usize>, u64)>,
    layers: usize,
    prefix: u64,
}

impl PacketHeaders {
    pub fn new(precincts: &[Vec<BlockGrid>], coding: &Coding, selection: &Selection) -> Self {
        let layers = selection.layers.len();
        let mut bits = BitWriter::default();
        let mut packets = Vec::with_capacity(precincts.len() * layers);
        let mut coders: [GridCoder; 3] = Default::default();
        for precinct in precincts {
            for (coder, grid) in coders.iter_mut().zip(precinct) {
                coder.reset(grid, selection);
            }
            for layer in 0..layers {
                let start = bits.bytes.len();
                // Never the lone zero bit for an empty packet, which cinema hardware has misread.
                bits.put(1, 1);
                let grids = coders.iter_mut().zip(precinct);
                let body = grids.map(|(coder, grid)| coder.code(grid, selection, layer, &mut bits)).sum();
                bits.finish();
                if coding.eph {
                    bits.bytes.extend(Marker::EPH.bytes());
                }
                packets.push((start..bits.bytes.len(), body));
            }
        }
        let prefix = if coding.sop { Marker::SOP_SEGMENT_BYTES as u64 } else { 0 };
        Self { bytes: bits.bytes, packets, layers, prefix }
    }

    pub fn header(&self, packet: PacketId) -> &[u8] {
        &self.bytes[self.packets[self.index(packet)].0.clone()]
    }

    /// The packet's whole length, unless its layer is still to be chosen.
    pub fn length(&self, packet: PacketId) -> Option<u64> {
        ((packet.layer as usize) < self.layers).then(|| {
            let (header, body) = &self.packets[self.index(packet)];
            self.prefix + header.len() as u64 + body
        })
    }

    fn index(&self, packet: PacketId) -> usize {
        packet.precinct as usize * self.layers + packet.layer as usize
    }
}

/// The state that one band of a precinct carries from layer to layer.
#[derive(Default)]
struct GridCoder {
    first_layers: TagTreeWriter,
    missing_planes: TagTreeWriter,
    /// Lblock of each block.
    length_bits: Vec<u8>,
}

impl GridCoder {
    fn reset(&mut self, grid: &BlockGrid, selection: &Selection) {
        let layers = &selection.layers;
        let first_layer = |block: usize| layers.iter().take_while(|cuts| cuts[block].passes == 0).count();
        self.first_layers.reset(grid.columns, grid.rows, grid.blocks().map(|block| first_layer(block) as u8));
        // A block that is never included must not lower its ancestors.
        let missing =
            |block| if first_layer(block) < layers.len() { selection.missing_planes[block] } else { u8::MAX };
        self.missing_planes.reset(grid.columns, grid.rows, grid.blocks().map(missing));
        self.length_bits.clear();
        self.length_bits.resize(grid.blocks().len(), FIRST_LENGTH_BITS);
    }

    /// Codes what `layer` adds to each block, and returns the sum of those bytes.
    fn code(&mut self, grid: &BlockGrid, selection: &Selection, layer: usize, bits: &mut BitWriter) -> u64 {
        let cuts = &selection.layers[layer][grid.blocks()];
        let earlier = layer.checked_sub(1).map(|layer| &selection.layers[layer][grid.blocks()]);
        let mut body = 0;
        for y in 0..grid.rows {
            let mut x = 0;
            while x < grid.columns {
                let index = y * grid.columns + x;
                let (before, cut) = (earlier.map_or(Cut::default(), |cuts| cuts[index]), cuts[index]);
                if before.passes > 0 {
                    bits.put((cut.passes > before.passes).into(), 1);
                } else if let absent @ 1.. = self.first_layers.tell(x, y, layer as u8 + 1, bits) {
                    x += absent;
                    continue;
                } else {
                    self.missing_planes.tell(x, y, u8::MAX, bits);
                }
                if cut.passes > before.passes {
                    let added =
                        Cut { passes: cut.passes - before.passes, length: cut.length - before.length };
                    code_addition(added, &mut self.length_bits[index], bits);
                    body += u64::from(added.length);
                }
                x += 1;
            }
        }
        body
    }
}

/// The codeword for a number of passes, and its length (table B.4).
#[inline(always)]
fn pass_count_code(passes: u32) -> (u32, u32) {
    // Each range's first count, its codeword and their length.
    const RANGES: [(u32, u32, u32); 4] = [(2, 0b10, 2), (3, 0b1100, 4), (6, 0x1E0, 9), (37, 0xFF80, 16)];
    RANGES.into_iter().fold((0, 1), |found, (first, code, length)| {
        std::hint::select_unpredictable(passes >= first, (code + passes - first, length), found)
    })
}

/// By how much Lblock must grow for these passes of this length, and the width of its field then.
#[inline(always)]
fn length_field(passes: u32, length: u32, length_bits: u8) -> (u32, u32) {
    let width = u32::from(length_bits) + (passes | 1).ilog2();
    let growth = (u32::BITS - length.leading_zeros()).saturating_sub(width);
    (growth, width + growth)
}

fn code_addition(added: Cut, length_bits: &mut u8, bits: &mut BitWriter) {
    let (code, count) = pass_count_code(added.passes.into());
    let (growth, width) = length_field(added.passes.into(), added.length.into(), *length_bits);
    *length_bits += growth as u8;
    bits.put(code, count);
    bits.put((2 << growth) - 2, growth + 1);
    bits.put(added.length.into(), width);
}

/// About how many header bits it costs to include a block with these passes of this length.
#[inline(always)]
pub(crate) fn first_inclusion_bits(passes: u32, length: u32) -> u32 {
    const TAG_TREE_BITS: u32 = 4;
    let (growth, width) = length_field(passes, length, FIRST_LENGTH_BITS);
    TAG_TREE_BITS + pass_count_code(passes).1 + growth + 1 + width
}
