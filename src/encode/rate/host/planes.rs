//! The real length and error of each block's HT cleanup pass, at each of its lowest bit-planes.

use crate::encode::backend::{BlockTask, CodedBlock, CodedFrame, Pass};

/// The records of rounds that dropped no plane, one plane, two planes and so on.
#[derive(Clone, Default)]
pub(super) struct PlaneRounds {
    rounds: Vec<Vec<(CodedBlock, Pass)>>,
}

impl PlaneRounds {
    pub fn len(&self) -> u16 {
        self.rounds.len() as u16
    }

    /// The records of the round that dropped nothing.
    pub fn blocks(&self) -> impl Iterator<Item = &CodedBlock> {
        self.rounds.first().into_iter().flatten().map(|(block, _)| block)
    }

    /// Codes the blocks that have a plane left once `dropped` are gone.
    pub fn tasks(&self, dropped: u16) -> Vec<BlockTask> {
        let task = |block: &CodedBlock| {
            if block.planes > dropped { BlockTask::dropping(dropped as u8) } else { BlockTask::LEAVE_OUT }
        };
        self.blocks().map(task).collect()
    }

    /// Takes a round that dropped this many planes. One that dropped none starts afresh.
    pub fn add(&mut self, dropped: u16, coded: CodedFrame) {
        let record = |block: &CodedBlock| (*block, coded.passes[block.first_pass as usize]);
        self.rounds.truncate(dropped.into());
        self.rounds.push(coded.blocks.iter().map(record).collect());
    }

    /// The rounds as one frame, in which a block has a pass for each plane that was tried, highest first.
    pub fn merged(&self) -> (Vec<CodedBlock>, Vec<Pass>) {
        let (mut blocks, mut passes) = (Vec::new(), Vec::new());
        for (index, block) in self.blocks().enumerate() {
            blocks.push(CodedBlock { first_pass: passes.len() as u32, ..*block });
            let mut error_before = None;
            for (dropped, round) in self.rounds.iter().enumerate().take(block.planes.into()).rev() {
                // Each dropped plane doubles the step in which that round's errors are counted.
                let ((coded, pass), unit) = (round[index], (1u64 << (2 * dropped)) as f32);
                let error = coded.residual as f32 * unit;
                let gain = error_before.replace(error).map_or(pass.gain * unit, |before| before - error);
                passes.push(Pass { gain, ..pass });
            }
        }
        (blocks, passes)
    }
}
