//! What the kernels in cuda/encode/ are given. The build script declares all of it for them.

use bytemuck::{NoUninit, Pod, Zeroable};

use crate::{
    codestream::Piece,
    convert::gpu::FrameRows,
    encode::{
        backend::{CodedBlock, Pass},
        constants::{CONTEXTS, MQ_ROWS},
        ht_tables::HtTables,
        plan::{Block, Decomposition},
        rounding::Rounding,
    },
    gpu::{ConstPointer, MutPointer},
};

/// The threads in a block of each kernel. Where warps share nothing, four make a block, which is few
/// enough for a multiprocessor to be filled evenly.
pub const WAVELET_THREADS: usize = 128;
pub const RECONSTRUCT_THREADS: usize = 128;
pub const GATHER_THREADS: usize = 128;
/// With so many, one context's states for a block take 256 bytes, and one byte permutation addresses them.
pub const MQ_THREADS: usize = 64;

/// Symbols move so many at a time, which is the widest access that a thread can make.
pub const CHUNK: usize = 16;

/// The unit of the pool, which holds symbols and then the bytes that they become.
#[repr(C, align(16))]
pub struct Chunk {
    _bytes: [u8; CHUNK],
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct WaveletArgs {
    pub frames: ConstPointer<FrameRows>,
    pub coefficients: MutPointer<u32>,
    /// The words from one frame's coefficients to the next's.
    pub frame_words: u64,
    /// This level of each component.
    pub components: ConstPointer<Decomposition>,
    pub first_component: u32,
    /// The rows of each band that one warp writes.
    pub segment_rows: u32,
    pub depth: u32,
    pub sample_bytes: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct MqTables {
    /// For context modelling: by the symbols that a column has, the byte permutation that lines them up.
    pub selectors: [u32; 256],
    /// By row of the state table, the state after a more probable symbol and after a less probable one.
    pub next_states: [u32; 2 * MQ_ROWS as usize],
    /// By context.
    pub first_states: [u32; CONTEXTS as usize],
}

/// An amount of each of the two pools.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PoolUse {
    pub chunks: u64,
    pub passes: u64,
}

/// For context modelling and the MQ coder. A job is one frame with one quantiser.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct CodingArgs {
    pub coefficients: ConstPointer<u32>,
    pub frame_words: u64,
    pub blocks: ConstPointer<Block>,
    /// By job, the frame's place in the batch.
    pub frames: ConstPointer<u32>,
    /// By job and band.
    pub multipliers: ConstPointer<f32>,
    pub tables: ConstPointer<MqTables>,
    /// By job and block.
    pub coded: MutPointer<CodedBlock>,
    pub passes: MutPointer<Pass>,
    pub pool: MutPointer<Chunk>,
    /// What the blocks have asked for, which may pass the capacity.
    pub used: MutPointer<PoolUse>,
    pub capacity: PoolUse,
    pub block_count: u32,
    pub job_count: u32,
    pub band_count: u32,
    /// The lanes that lie side by side in a block, and all of its lanes, as powers of two.
    pub log_strips: u32,
    pub log_lanes: u32,
    pub notes_passes: u32,
    /// The gain for each symbol under which a block's last cleanup pass is not coded.
    pub least_gain: u32,
    pub padding: u32,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct HtArgs {
    pub coefficients: ConstPointer<u32>,
    pub frame_words: u64,
    pub blocks: ConstPointer<Block>,
    /// By block, the chunk at which its slot starts within a job's `frame_chunks` of the pool.
    pub slots: ConstPointer<u32>,
    /// `job_words` for each job.
    pub jobs: ConstPointer<u32>,
    pub tables: ConstPointer<HtTables>,
    pub coded: MutPointer<CodedBlock>,
    pub passes: MutPointer<Pass>,
    pub pool: MutPointer<Chunk>,
    pub block_count: u32,
    pub band_count: u32,
    pub job_words: u32,
    pub frame_chunks: u32,
    pub rounding: Rounding,
}

/// For one frame.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct ReconstructArgs {
    pub coefficients: ConstPointer<f32>,
    /// Laid out as the coefficients are, and then the picture's components.
    pub decoded: MutPointer<f32>,
    pub blocks: ConstPointer<Block>,
    /// By block.
    pub dropped_planes: ConstPointer<u8>,
    /// By band.
    pub multipliers: ConstPointer<f32>,
    pub components: ConstPointer<Decomposition>,
    pub source: ConstPointer<FrameRows>,
    pub squared_error: MutPointer<u64>,
    /// Where in `decoded` each of the picture's components starts, and the words from row to row.
    pub picture: [u32; 4],
    pub picture_strides: [u32; 4],
    /// Whether this level's output is the picture, and not the next level's low band.
    pub writes_picture: u32,
    pub depth: u32,
    pub sample_bytes: u32,
    pub component_count: u32,
    pub decorrelated: u32,
    pub segment_rows: u32,
}

/// One codestream, and the pieces that go into it.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct Destination {
    pub coded: ConstPointer<CodedBlock>,
    pub pieces: ConstPointer<Piece>,
    pub codestream: MutPointer<u8>,
    pub piece_count: u64,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct GatherArgs {
    pub frames: ConstPointer<Destination>,
    pub pool: ConstPointer<Chunk>,
}
