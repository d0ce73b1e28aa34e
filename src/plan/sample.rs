//! The fixed sample of a frame's code-blocks from which rate control guesses a quantiser.

use super::{Block, Geometry};

/// A band with n blocks gives about the square root of n over this: more from the small bands,
/// which hold most of the bytes at low rates.
const THINNING: f64 = 2.5;
/// Steps of the golden ratio spread evenly over a band, whatever its width.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

pub(crate) struct Sample {
    pub blocks: Vec<Block>,
    /// For each band, its area over that of its blocks in the sample.
    pub multiplicity: Vec<f32>,
}

impl Sample {
    pub fn new(geometry: &Geometry) -> Self {
        let mut by_band = vec![Vec::new(); geometry.bands.len()];
        for (index, block) in geometry.blocks.iter().enumerate() {
            by_band[usize::from(block.band)].push(index);
        }
        let area =
            |indices: &[usize]| indices.iter().map(|&index| geometry.blocks[index].samples()).sum::<usize>();
        let (mut chosen, mut multiplicity, mut phase) = (Vec::new(), Vec::new(), 0.0);
        for indices in &by_band {
            let count = ((indices.len() as f64).sqrt() / THINNING).ceil() as usize;
            let total = area(indices);
            let first = chosen.len();
            // One block from each equal share of the band's area, so that slivers at its edges are rare.
            let (mut rest, mut passed) = (indices.iter().copied().peekable(), 0);
            for share in 0..count {
                phase = (phase + GOLDEN_RATIO) % 1.0;
                let point = ((share as f64 + phase) * total as f64 / count as f64) as usize;
                while let Some(index) =
                    rest.next_if(|&index| passed + geometry.blocks[index].samples() <= point)
                {
                    passed += geometry.blocks[index].samples();
                }
                chosen.extend(rest.peek().copied().filter(|index| chosen.last() != Some(index)));
            }
            multiplicity.push(total as f32 / area(&chosen[first..]).max(1) as f32);
        }
        chosen.sort_unstable();
        Self { blocks: chosen.into_iter().map(|index| geometry.blocks[index]).collect(), multiplicity }
    }
}
