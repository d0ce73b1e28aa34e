//! Where the block coders put their results.

use crate::encode::backend::{CodedBlock, Pass};

/// Some coded blocks. Their `first_pass` counts in `passes`, and their `place` in `bytes`.
#[derive(Default)]
pub(super) struct Output {
    pub blocks: Vec<CodedBlock>,
    pub passes: Vec<Pass>,
    pub bytes: Vec<u8>,
}

impl Output {
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.passes.clear();
        self.bytes.clear();
    }
}
