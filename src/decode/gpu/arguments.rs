//! The constants and records that the host shares with the kernels in cuda/decode/.
//!
//! A frame has two arrays of words. Its coefficients are its sub-bands, which [`Target`] and [`Rows`]
//! point into. Its scratch holds what the block coders' kernels hand to each other, and any other
//! `first_word` is an index into that.

use bytemuck::{Pod, Zeroable};

use crate::gpu::{ConstPointer, MutPointer};

/// The threads in a block of every kernel.
pub(super) const THREADS: usize = 128;
/// The columns of a stripe whose state in Part 1 is one 64-bit word.
pub(super) const GROUP_COLUMNS: usize = 8;
/// The bytes of a Part 1 segment that become one word for the MQ decoder.
pub(super) const WORD_BYTES: usize = 3;
/// The thread blocks among which the groups of 32 code-blocks are divided, so that few frames fill a GPU.
pub(super) const ASSEMBLY_PARTS: usize = 4;
/// The columns whose HT quads are stored at once.
pub(super) const RUN_COLUMNS: usize = 16;
/// The columns that a warp of the wavelet kernel writes: four for each lane but the two outer ones.
pub(super) const STRIP_COLUMNS: usize = 120;

/// Part 1's contexts (T.800 table D.7): 9 for significance, 5 for signs, 3 for refinement, and 2 more.
pub(super) const CONTEXTS: usize = 19;
pub(super) const SIGN_CONTEXT: usize = 9;
pub(super) const REFINEMENT_CONTEXT: usize = SIGN_CONTEXT + 5;
pub(super) const RUN_CONTEXT: usize = REFINEMENT_CONTEXT + 3;
pub(super) const UNIFORM_CONTEXT: usize = RUN_CONTEXT + 1;
/// The first of two modes of [`HtTables::residuals`] that only a block's first row has.
pub(super) const FIRST_ROW_MODE: usize = 4;

/// The code-block style bits (table A.19) that change how passes are decoded.
pub(super) const STYLE_RESET: u8 = 0x02;
pub(super) const STYLE_CAUSAL: u8 = 0x08;
pub(super) const STYLE_SEGMENTATION: u8 = 0x20;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct EbcotTables {
    /// A context's state has Qe in its high half, four times its first entry here in its low half, and
    /// the more probable symbol in bit 0. Its two entries are the states after a 0 and after a 1.
    pub next_states: [u32; 47 * 4],
    pub first_states: [u32; CONTEXTS],
    /// By orientation, and by the significance of three columns, each from the top: left, right, own.
    pub zero_contexts: [[u8; 512]; 4],
    /// Twice the context, plus 1 if the sign is flipped. A neighbour has a bit of the index for its
    /// significance and the next for its sign: left from bit 0, right from 2, above from 5, below from 7.
    pub sign_contexts: [u8; 512],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(4))]
pub(super) struct HtTables {
    /// For the first row and for the others, by context and by the next 7 bits. The low byte is that of
    /// a quad (cuda/decode/ht_block.cuh). Then come 3 bits of length, u_off, and the 4 bits of rho.
    pub quads: [[[u16; 128]; 8]; 2],
    /// By mode, which is the u_off of a pair of quads, and by the next 6 bits. Bytes 1 and 3 are what
    /// the prefixes say of each residual. Nibble 0 is the bits of both prefixes, and nibbles 1 and 4
    /// are those of each suffix.
    pub residuals: [[u32; 64]; FIRST_ROW_MODE + 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct CodeTables {
    pub ebcot: EbcotTables,
    pub ht: HtTables,
}

/// Where a code-block's coefficients go.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Target {
    pub first_word: u32,
    /// A multiple of [`GROUP_COLUMNS`].
    pub stride: u32,
    pub width: u16,
    pub height: u16,
    /// Half the quantiser's step; 0 where coefficients are integers.
    pub half_step: f32,
}

/// A codeword segment of Part 1.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Segment {
    /// Its place in [`FrameRecord::bytes`].
    pub start: u32,
    pub length: u32,
    pub first_word: u32,
    pub passes: u16,
    pub is_raw: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct EbcotBlock {
    pub target: Target,
    /// The segments from this one on have at least `passes`.
    pub first_segment: u32,
    /// At least one, and no more than `planes` have.
    pub passes: u8,
    /// The bit-planes below the leading ones that are all zero, 1 to 30.
    pub planes: u8,
    pub orientation: u8,
    pub style: u8,
}

/// The memory of 32 blocks that follow each other (cuda/decode/ebcot_state.cuh).
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct EbcotWarp {
    pub first_word: u32,
    /// The most that any of them has.
    pub groups_across: u32,
    pub stripes: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct HtBlock {
    pub target: Target,
    /// That of its quads.
    pub first_word: u32,
    /// A multiple of 4 in [`FrameRecord::bytes`], at which any refinement segment starts.
    pub cleanup_end: u32,
    /// At least 2.
    pub cleanup_length: u16,
    pub refinement_length: u16,
    /// 1 to 3.
    pub passes: u8,
    /// The bit-planes from the cleanup pass's lowest down: 1 to 30, and at least 2 with refinement.
    pub planes: u8,
    /// The largest bound that a quad may have, at most 31.
    pub most_bits: u8,
    pub style: u8,
}

/// A sub-band among the coefficients, or a plane among a frame's samples.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Rows {
    /// The index that row 0 and column 0 would have, which wraps if they lie outside.
    pub origin: u32,
    /// 0 for a band that is all zeros, and has no memory.
    pub stride: u32,
}

/// One level of one tile, for one component or for the three of a colour transform.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Synthesis {
    /// An index into [`WaveletArgs::frames`].
    pub frame: u32,
    /// Whether there is no level to undo, and the LL band is the result.
    pub is_copy: u32,
    /// The result's first column and row and those after its last. They are counted from a place just
    /// before, so that each keeps its parity.
    pub x: [u32; 2],
    pub y: [u32; 2],
    /// By component and orientation.
    pub bands: [[Rows; 4]; 3],
    pub outputs: [Rows; 3],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct FrameRecord {
    /// The codeword segments of its blocks.
    pub bytes: ConstPointer<u8>,
    pub segments: ConstPointer<Segment>,
    pub ebcot_blocks: ConstPointer<EbcotBlock>,
    pub ebcot_warps: ConstPointer<EbcotWarp>,
    pub ht_blocks: ConstPointer<HtBlock>,
    pub empty_blocks: ConstPointer<Target>,
    pub scratch: MutPointer<u32>,
    pub coefficients: MutPointer<u32>,
    pub samples: MutPointer<u8>,
    pub is_damaged: MutPointer<u8>,
    pub segment_count: u32,
    pub ebcot_count: u32,
    pub ht_count: u32,
    pub empty_count: u32,
    pub depth: u32,
    pub is_signed: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct BlockArgs {
    pub frames: ConstPointer<FrameRecord>,
    pub tables: ConstPointer<CodeTables>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct WaveletArgs {
    pub frames: ConstPointer<FrameRecord>,
    /// One for each row of the grid.
    pub levels: ConstPointer<Synthesis>,
    /// The pairs of rows that a warp writes.
    pub strip_pairs: u32,
    pub padding: u32,
}
