//! Reading packet headers (T.800 B.10, and T.814 annex B for HT).

use super::{FIRST_LENGTH_BITS, bits::BitReader, tag_tree::TagTreeReader};
use crate::codestream::{coding::ComponentCoding, geometry::BlockGrid};

/// Passes that a packet adds to one codeword segment of one block.
#[derive(Clone, Copy)]
pub(in crate::codestream) struct Addition {
    pub block: usize,
    pub zero_planes: u8,
    pub passes: u16,
    pub length: u32,
    pub starts_segment: bool,
}

/// What a tile's headers carry from one packet to the next.
#[derive(Clone, Debug, Default)]
pub(in crate::codestream) struct HeaderReader {
    first_layers: TagTreeReader,
    zero_planes: TagTreeReader,
    blocks: Vec<BlockState>,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockState {
    zero_planes: u8,
    passes: u16,
    /// What Lblock has grown by.
    growth: u8,
    /// Whether an HT block has had a cleanup pass with bytes. The passes before that are placeholders.
    has_cleanup: bool,
}

impl HeaderReader {
    /// Starts a tile that has so many blocks.
    pub fn reset(&mut self, blocks: usize) {
        self.first_layers.reset(blocks);
        self.zero_planes.reset(blocks);
        self.blocks.clear();
        self.blocks.resize(blocks, BlockState::default());
    }

    /// Reads the header at the start of `bytes` into `additions`, and returns its length. `None` means
    /// that it is cut short or impossible.
    pub fn read(
        &mut self,
        bytes: &[u8],
        grids: &[BlockGrid],
        layer: u16,
        style: u8,
        additions: &mut Vec<Addition>,
    ) -> Option<usize> {
        let bits = &mut BitReader::new(bytes);
        for grid in if bits.bit() { grids } else { &[] } {
            for y in 0..grid.rows {
                let mut x = 0;
                while x < grid.columns {
                    let block = grid.first + y * grid.columns + x;
                    let state = &mut self.blocks[block];
                    if state.passes == 0 {
                        if let Err(absent) = self.first_layers.read(grid, x, y, layer + 1, bits) {
                            x += absent;
                            continue;
                        }
                        state.zero_planes = self.zero_planes.read(grid, x, y, 256, bits).ok()? as u8;
                    }
                    if state.passes == 0 || bits.bit() {
                        state.read_additions(block, style, bits, additions)?;
                    }
                    x += 1;
                }
            }
        }
        bits.finish()
    }
}

impl BlockState {
    fn read_additions(
        &mut self,
        block: usize,
        style: u8,
        bits: &mut BitReader,
        additions: &mut Vec<Addition>,
    ) -> Option<()> {
        let end = self.passes.checked_add(read_pass_count(bits))?;
        while bits.bit() {
            self.growth = self.growth.checked_add(1)?;
        }
        let length_bits = u32::from(FIRST_LENGTH_BITS) + u32::from(self.growth);
        let width = |passes: u16| Some(length_bits + passes.ilog2()).filter(|&width| width <= u32::BITS);
        while self.passes < end {
            let left = end - self.passes;
            let awaits_cleanup = style & ComponentCoding::HT != 0 && !self.has_cleanup;
            let mut passes = match awaits_cleanup {
                // Every third pass is a cleanup, and only the last of them can be the first with bytes.
                true => left.checked_sub((end - 1) % 3).filter(|&passes| passes > 0).unwrap_or(left),
                false => left.min(passes_to_segment_end(style, self.passes)),
            };
            let length = bits.take(width(passes)?);
            if awaits_cleanup {
                self.has_cleanup = length > 0;
                // Placeholders alone have one length of 0, in a field that is wide enough for them all.
                let is_sound = match self.has_cleanup {
                    true => (self.passes + passes) % 3 == 1,
                    false => bits.take(width(left)? - width(std::mem::replace(&mut passes, left))?) == 0,
                };
                is_sound.then_some(())?;
            }
            let starts_segment =
                self.passes == 0 || awaits_cleanup || passes_to_segment_end(style, self.passes - 1) == 1;
            additions.push(Addition { block, zero_planes: self.zero_planes, passes, length, starts_segment });
            self.passes += passes;
        }
        Some(())
    }
}

/// Table B.4: each field counts on from the last, and all ones lead to the next.
fn read_pass_count(bits: &mut BitReader) -> u16 {
    let mut passes = 1;
    for width in [1, 1, 2, 5, 7] {
        let field = bits.take(width);
        passes += field as u16;
        if field + 1 < 1 << width {
            break;
        }
    }
    passes
}

/// The passes from this one, counted from 0, up to the end of its codeword segment (tables D.8 and D.9).
fn passes_to_segment_end(style: u8, pass: u16) -> u16 {
    // A cleanup pass stands alone, and the two passes after it share a segment.
    let by_kind = [1, 2, 1][usize::from(pass % 3)];
    if style & ComponentCoding::HT != 0 {
        by_kind
    } else if style & ComponentCoding::TERMINATE_EACH_PASS != 0 {
        1
    } else if style & ComponentCoding::BYPASS == 0 {
        u16::MAX
    } else if pass < ComponentCoding::PASSES_BEFORE_BYPASS {
        ComponentCoding::PASSES_BEFORE_BYPASS - pass
    } else {
        by_kind
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codestream::packet::bits::BitWriter;

    /// Headers that no encoder at hand writes, spelt out from T.814 B.3.
    #[test]
    fn placeholder_passes_join_the_first_cleanup() {
        let layers: [&[(u32, u32)]; 3] = [
            // Included, two zero planes, two passes, no growth, and a length of 0 in 3 + 1 bits.
            &[(1, 1), (1, 1), (1, 3), (0b10, 2), (0, 1), (0, 4)],
            // Three passes: a placeholder with a cleanup of 9 bytes, then a SigProp of 5.
            &[(1, 1), (1, 1), (0b1100, 4), (0, 1), (9, 4), (5, 3)],
            // The MagRef that ends that segment.
            &[(1, 1), (1, 1), (0, 1), (0, 1), (7, 3)],
        ];
        let (mut reader, mut additions) = (HeaderReader::default(), Vec::new());
        reader.reset(1);
        for (layer, fields) in (0..).zip(layers) {
            let mut bits = BitWriter::default();
            fields.iter().for_each(|&(value, width)| bits.put(value, width));
            bits.finish();
            let grid = [BlockGrid { first: 0, columns: 1, rows: 1 }];
            let length = reader.read(&bits.bytes, &grid, layer, ComponentCoding::HT, &mut additions);
            assert_eq!(length, Some(bits.bytes.len()));
        }
        let found =
            additions.iter().map(|each| (each.zero_planes, each.passes, each.length, each.starts_segment));
        assert_eq!(
            found.collect::<Vec<_>>(),
            [(2, 2, 0, true), (2, 2, 9, true), (2, 1, 5, true), (2, 1, 7, false)]
        );
    }
}
