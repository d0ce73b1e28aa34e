//! The places at which a code-block can end, and the steps between them.

use crate::encode::backend::CodedBlock;

/// A place at which a code-block can end.
#[derive(Clone, Copy, Default)]
pub(super) struct Truncation {
    /// How far the block is coded, in the passes of T.800: one for its top plane and three for each
    /// further one. An HT cleanup pass goes as far as all those passes down to the end of its plane.
    pub passes: u16,
    pub length: u16,
}

impl Truncation {
    pub fn whole(block: &CodedBlock) -> Self {
        Self { passes: block.pass_count() as u16, length: block.length as u16 }
    }

    /// The bit-planes that are kept, if this is the end of one.
    pub fn planes(self) -> u16 {
        self.passes.div_ceil(3)
    }
}

/// A step from one hull point of a block to the next.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    /// The weighted squared error removed per bit.
    pub slope: f32,
    /// The bits added, packet header included.
    pub bits: u32,
    pub block: u32,
    pub component: u8,
    /// Where the block ends once this is taken.
    pub end: Truncation,
}

/// Puts the steepest first, and keeps each block's segments in order.
pub(super) fn sort_by_slope(segments: &mut [Segment]) {
    // Positive floats order as their bits do.
    radsort::sort_by_key(segments, |segment| !segment.slope.to_bits());
}
