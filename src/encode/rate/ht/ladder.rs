//! The real length and error of each block's HT cleanup pass, at each of its lowest bit-planes.

use crate::encode::{
    backend::{CodedBlock, CodedFrame, Pass},
    constants::LEFT_OUT,
};

/// A rung is a round that codes each block with one more plane dropped than the round before.
#[derive(Clone, Default)]
pub(in crate::encode::rate) struct Ladder {
    rungs: Vec<Vec<(CodedBlock, Pass)>>,
}

impl Ladder {
    pub fn rungs(&self) -> u32 {
        self.rungs.len() as u32
    }

    /// The planes to drop from each block.
    pub fn next_rung(&self) -> Vec<u8> {
        let dropped =
            |(block, _): &(CodedBlock, _)| if block.planes > self.rungs() { self.rungs() } else { LEFT_OUT };
        self.rungs.first().into_iter().flatten().map(|block| dropped(block) as u8).collect()
    }

    pub fn add(&mut self, coded: CodedFrame) {
        self.rungs.push(
            coded.blocks.iter().map(|block| (*block, coded.passes[block.first_pass as usize])).collect(),
        );
    }

    /// The frame as one with a pass for each plane of each block that has a rung, highest first.
    pub fn merged(&self) -> (Vec<CodedBlock>, Vec<Pass>) {
        let (mut blocks, mut passes) = (Vec::new(), Vec::new());
        for (index, &(mut block, _)) in self.rungs[0].iter().enumerate() {
            block.first_pass = passes.len() as u32;
            let mut error_before = None;
            for (dropped, rung) in self.rungs.iter().enumerate().take(block.planes as usize).rev() {
                let ((coded, pass), unit) = (rung[index], (1u64 << (2 * dropped)) as f32);
                let error = coded.residual as f32 * unit;
                let gain = error_before.replace(error).map_or(pass.gain * unit, |before| before - error);
                passes.push(Pass { gain, ..pass });
            }
            blocks.push(block);
        }
        (blocks, passes)
    }

    /// Whether no block has a plane above the top rung.
    pub fn is_complete(&self) -> bool {
        self.rungs[0].iter().all(|(block, _)| block.planes <= self.rungs())
    }
}
