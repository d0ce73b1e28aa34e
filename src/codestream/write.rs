//! From the kept passes of each code-block to a codestream (T.800 annexes A and B).
//!
//! The blocks' bytes never come here. A [`CodestreamLayout`] has the headers and says where each piece
//! of a block belongs; whoever holds the bytes puts the pieces there.

use std::ops::Range;

use bytemuck::NoUninit;
use bytes::BufMut;

use super::{
    coding::{Capabilities, Quantisation},
    lengths,
    marker::Marker,
    packet::write::{Cut, PacketHeaders, Selection},
    structure::{PacketRun, Structure},
};

/// SOT and SOD.
const TILE_PART_BYTES: u64 = 14;
/// A COM marker segment with one character.
const SHORTEST_COMMENT: u64 = 7;

/// The longest codestream. Its box's length must fit 32 bits, and must not start with 0xFF.
pub(crate) const MAX_BYTES: u64 = 0xFE00_0000;

/// A run of one code-block's bytes, and its place in the codestream.
#[derive(Clone, Copy, Debug, NoUninit)]
#[repr(C)]
pub(crate) struct Piece {
    pub block: u32,
    /// Where it starts in the codestream.
    pub to: u32,
    /// Where it starts within the block.
    pub from: u16,
    pub length: u16,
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
    /// `magnitude_bound` is B in CAP, which only the HT coder has.
    pub fn new(
        structure: &Structure,
        quantisation: &Quantisation,
        magnitude_bound: u32,
        selection: &Selection,
    ) -> Self {
        let Structure { size, coding, framing, .. } = structure;
        let packets = PacketHeaders::new(&structure.precincts, coding, selection);
        let tile_parts = structure.tile_parts.iter().map(|part| {
            let lengths = part.packets.iter().filter_map(|&packet| packets.length(packet));
            let plt = if framing.plt { lengths::write_plt(lengths.clone()) } else { Vec::new() };
            let length = TILE_PART_BYTES + plt.len() as u64 + lengths.sum::<u64>();
            (plt, length)
        });
        let tile_parts: Vec<_> = tile_parts.collect();

        let mut main_header = Vec::with_capacity(256);
        let out = &mut main_header;
        out.extend(Marker::SOC.bytes());
        Marker::SIZ.write(out, |out| size.write(out));
        if coding.components.is_ht() {
            Marker::CAP
                .write(out, |out| Capabilities::write_ht(out, magnitude_bound, coding.components.reversible));
        }
        Marker::COD.write(out, |out| coding.write(out));
        Marker::QCD.write(out, |out| quantisation.write(out));
        let changes = framing.division.progression_changes(coding.components.levels);
        if !changes.is_empty() {
            Marker::POC.write(out, |out| changes.iter().for_each(|change| change.write(out)));
        }
        if framing.tlm {
            let entries =
                structure.tile_parts.iter().zip(&tile_parts).map(|(part, sized)| (part.tile, sized.1 as u32));
            lengths::write_tlm(out, &entries.collect::<Vec<_>>());
        }

        let mut sized = Self { packets, tile_parts, main_header, filler: 0 };
        let length = sized.len();
        if length < framing.floor {
            sized.filler = (framing.floor - length).max(SHORTEST_COMMENT);
        }
        pad(&mut sized.main_header, sized.filler + padding(length + sized.filler));
        sized
    }

    pub fn len(&self) -> u64 {
        let tile_parts: u64 = self.tile_parts.iter().map(|part| part.1).sum();
        (self.main_header.len() + Marker::EOC.bytes().len()) as u64 + tile_parts
    }

    /// The bytes of one component's tile-parts, where tiles are divided by component.
    pub fn component_len(&self, structure: &Structure, component: usize) -> u64 {
        let parts = structure.tile_parts.iter().zip(&self.tile_parts);
        parts.filter(|(part, _)| part.component == component).map(|(_, (_, length))| length).sum()
    }

    /// `selection` is the one that this was made from, and [`SizedHeaders::len`] is within [`MAX_BYTES`].
    pub fn layout(&self, structure: &Structure, selection: &Selection) -> CodestreamLayout {
        let mut layout = CodestreamLayout::default();
        layout.add_header(&self.main_header);
        let mut sequence = 0u16;
        for (part, (plt, length)) in structure.tile_parts.iter().zip(&self.tile_parts) {
            layout.add_header(&tile_part_header(part, plt, *length as u32));
            if part.index == 0 {
                sequence = 0;
            }
            for &packet in &part.packets {
                if structure.coding.sop {
                    layout.add_header([Marker::SOP.bytes(), [0, 4], sequence.to_be_bytes()].as_flattened());
                    sequence = sequence.wrapping_add(1);
                }
                layout.add_header(self.packets.header(packet));
                let layer = packet.layer as usize;
                for block in
                    structure.precincts[packet.precinct as usize].iter().flat_map(|grid| grid.blocks())
                {
                    let from =
                        layer.checked_sub(1).map_or(0, |before| selection.layers[before][block].length);
                    let length = selection.layers[layer][block].length - from;
                    if length > 0 {
                        layout.pieces.push(Piece {
                            block: block as u32,
                            to: layout.len as u32,
                            from,
                            length,
                        });
                        layout.len += usize::from(length);
                    }
                }
            }
        }
        layout.add_header(&Marker::EOC.bytes());
        layout
    }
}

fn tile_part_header(part: &PacketRun, plt: &[u8], length: u32) -> Vec<u8> {
    let mut out = Vec::new();
    Marker::SOT.write(&mut out, |out| {
        out.put_u16(part.tile);
        out.put_u32(length);
        out.extend([part.index, part.count]);
    });
    out.extend(plt);
    out.extend(Marker::SOD.bytes());
    out
}

/// Appends a comment of spaces that takes `bytes`: none, or from [`SHORTEST_COMMENT`] to 65537.
fn pad(out: &mut Vec<u8>, bytes: u64) {
    if bytes > 0 {
        Marker::COM.write(out, |out| {
            out.put_u16(Marker::LATIN_TEXT);
            out.put_bytes(b' ', (bytes + 1 - SHORTEST_COMMENT) as usize);
        });
    }
}

/// The bytes of comment to add to a codestream of `length`.
///
/// FFmpeg takes the first FF 4F in a sample for the start of the codestream, even within the length
/// field of the box around it. So that length must not hold those bytes.
fn padding(length: u64) -> u64 {
    let misleads =
        |padding: u64| (length + padding + 8).to_be_bytes().windows(2).any(|pair| pair == [0xFF, 0x4F]);
    std::iter::once(0).chain(SHORTEST_COMMENT..).find(|&padding| !misleads(padding)).unwrap_or(0)
}

impl Structure {
    /// The unpadded size of a codestream whose first layer is empty.
    pub fn least_bytes(&self) -> u64 {
        // The values in QCD and CAP do not change their size.
        let quantisation = Quantisation::new(
            self.coding.components.reversible,
            0,
            vec![(0, 0); 3 * usize::from(self.coding.components.levels) + 1],
        );
        let selection = Selection {
            missing_planes: vec![0; self.blocks],
            layers: vec![vec![Cut::default(); self.blocks]],
        };
        let sized = SizedHeaders::new(self, &quantisation, 0, &selection);
        sized.len() - sized.filler
    }

    /// The most that a layer with no passes adds to a codestream: a bit for each block and each node of
    /// a tag tree, each packet's markers, and what [`padding`] may take.
    pub fn empty_layer_bound(&self) -> u64 {
        let [sop, eph, plt] = [self.coding.sop, self.coding.eph, self.framing.plt].map(usize::from);
        let per_packet = 2 + Marker::SOP_SEGMENT_BYTES * sop + 2 * eph + 3 * plt;
        (self.blocks / 3 + self.precincts.len() * per_packet) as u64 + SHORTEST_COMMENT
    }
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
