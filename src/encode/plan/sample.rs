//! The fixed sample of a frame's code-blocks from which rate control guesses a quantiser.

use super::geometry::{Block, Geometry};

/// A band with n strips gives about the square root of n over this: more from the small bands,
/// which hold most of the bytes at low rates.
const THINNING: f64 = 2.5;
/// Steps of the golden ratio spread evenly over a band, whatever its width.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

/// Strips of code-blocks. A round lasts as long as its longest block takes in the MQ coder, so
/// strips are lowest in the deep levels, whose blocks have the most planes.
pub(crate) struct Sample {
    pub blocks: Vec<Block>,
    /// For each band, its area over that of its strips in the sample.
    pub multiplicity: Vec<f32>,
}

impl Sample {
    pub fn new(geometry: &Geometry) -> Self {
        let mut by_band = vec![Vec::new(); geometry.bands.len()];
        for block in &geometry.blocks {
            let band = usize::from(block.band);
            let rows = if geometry.bands[band].level > 2 { 16 } else { 32 };
            by_band[band].extend((0..block.height).step_by(rows.into()).map(|y| Block {
                offset: block.offset + u32::from(y) * block.stride,
                height: (block.height - y).min(rows),
                ..*block
            }));
        }
        let area = |strips: &[Block]| strips.iter().map(Block::samples).sum::<usize>();
        let (mut blocks, mut multiplicity, mut phase) = (Vec::<Block>::new(), Vec::new(), 0.0);
        for strips in &by_band {
            let count = ((strips.len() as f64).sqrt() / THINNING).ceil() as usize;
            let (total, first) = (area(strips), blocks.len());
            // One strip from each equal share of the band's area, so that slivers at its edges are rare.
            let (mut rest, mut passed) = (strips.iter().peekable(), 0);
            for share in 0..count {
                phase = (phase + GOLDEN_RATIO) % 1.0;
                let point = ((share as f64 + phase) * total as f64 / count as f64) as usize;
                while let Some(strip) = rest.next_if(|strip| passed + strip.samples() <= point) {
                    passed += strip.samples();
                }
                let taken = blocks.last().map(|strip| strip.offset);
                blocks.extend(rest.peek().copied().filter(|strip| taken != Some(strip.offset)));
            }
            multiplicity.push(total as f32 / area(&blocks[first..]).max(1) as f32);
        }
        Self { blocks, multiplicity }
    }
}
