//! Numbers that the Rust and the CUDA code share. The build script gives each to the kernels under the
//! same name, so this file holds only constants of plain arithmetic.

/// The most magnitude bit-planes in a code-block. With the fraction and a sign they fill a word.
pub const MAX_PLANES: u32 = 23;
/// Bits kept below the quantiser's step, from which the error of a whole block is summed.
pub const FRACTION_BITS: u32 = 8;
/// The leading bits of that fraction, from which each pass's distortion gain is summed.
pub const GAIN_PLANES: u32 = 3;

/// A symbol is a byte: its context times two, plus its decision. Context 0 codes nothing, and
/// pads each pass to a whole chunk on the GPU.
pub const CONTEXTS: u32 = 32;
/// The context of the two bits that say where a run ends.
pub const UNIFORM_CONTEXT: u32 = 1;
/// The first of 8 contexts for signs.
pub const SIGN_CONTEXT: u32 = 8;
/// The first of 16 contexts for magnitude bits: 0 to 8 are zero coding, as numbered in T.800
/// table D.1, and 12 to 14 are refinement.
pub const MAGNITUDE_CONTEXT: u32 = 16;
/// The run-length context, which stands in for the top sample of a column in run mode.
pub const RUN_CONTEXT: u32 = 31;
/// Rows in the MQ coder's state table: each state with each more probable symbol, then padding's.
pub const MQ_ROWS: u32 = 95;
/// Bytes beyond its symbols that a block may need for its codeword; `mq_table` proves it.
pub const CODEWORD_SLACK: u32 = 48;

/// The patterns of a quad in the HT coder's tables: three states for each of four samples.
pub const HT_PATTERNS: u32 = 81;
/// The zeros that take the MEL coder from its first state to its last.
pub const MEL_TOP: u32 = 53;
/// An HT block's gain counts no magnitude as larger, fraction included, so that it fits 63 bits.
pub const HT_LARGEST_FINE: u32 = 33_554_432;
/// In place of the planes to drop from an HT block: it is not read, and its record is empty.
pub const LEFT_OUT: u32 = 255;

/// Columns that one warp of the wavelet kernels produces; two more lanes hold the halo.
pub const STRIP_COLUMNS: u32 = 120;
/// The 9/7 lifting steps of T.800 table F.4.
pub const LIFT_ALPHA: f32 = -1.586_134_3;
/// The first update.
pub const LIFT_BETA: f32 = -0.052_980_12;
/// The second prediction.
pub const LIFT_GAMMA: f32 = 0.882_911_1;
/// The second update.
pub const LIFT_DELTA: f32 = 0.443_506_87;

/// The share of red in the ICT's luma (T.800 G.3). With the shares of blue and one half, these
/// factors apply to differences from green, which then needs none of its own.
pub const ICT_Y_RED: f32 = 0.299;
/// The share of blue in luma.
pub const ICT_Y_BLUE: f32 = 0.114;
/// The share of red in Cb.
pub const ICT_CB_RED: f32 = -0.168_736;
/// The share of blue in Cr.
pub const ICT_CR_BLUE: f32 = -0.081_312;
/// What the inverse ICT adds to red for each unit of Cr.
pub const ICT_RED_CR: f32 = 1.402;
/// What it adds to green for each unit of Cb.
pub const ICT_GREEN_CB: f32 = -0.344_136;
/// What it adds to green for each unit of Cr.
pub const ICT_GREEN_CR: f32 = -0.714_136;
/// What it adds to blue for each unit of Cb.
pub const ICT_BLUE_CB: f32 = 1.772;
