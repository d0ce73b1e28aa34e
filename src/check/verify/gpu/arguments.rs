//! What the kernels in cuda/compare/ are given. The build script declares all of it for them.

use bytemuck::{NoUninit, Pod, Zeroable};

use crate::{
    check::verify::block_sums::{BlockLimits, BlockSums},
    convert::gpu::FrameRows,
    gpu::{ConstPointer, MutPointer},
};

/// The threads in a block of each kernel.
pub(super) const COMPARE_THREADS: usize = 128;
/// The rows that one warp compares. So few keep a large GPU busy with a single UHD frame.
pub(super) const STRIP_ROWS: usize = 4;
/// The rows of a column that one thread filters. It reads eight more than it writes.
pub(super) const WAVELET_ROWS: usize = 32;

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct SampleKind {
    pub source_bytes: u32,
    pub decoded_bytes: u32,
    pub peak: u32,
    /// Flipping it makes decoded samples unsigned, as the source's already are.
    pub sign_bit: u32,
}

/// The planar samples of a batch of frames, as they should be and as they were decoded.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct PicturePairs {
    pub sources: ConstPointer<FrameRows>,
    pub decoded: ConstPointer<FrameRows>,
    pub kind: SampleKind,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct StripError {
    pub squared_error: u64,
    /// The first sample that differs, if any does. Its place in the component is in the high half, above
    /// the source's value and the decoded one.
    pub first: u64,
    pub largest: u64,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct DifferenceArgs {
    pub pairs: PicturePairs,
    pub strips: MutPointer<StripError>,
    pub strips_per_frame: u64,
    pub widths: [u32; 4],
    pub heights: [u32; 4],
    /// Where each component's strips begin among a frame's.
    pub first_strips: [u32; 4],
}

/// A sample or a coefficient of the source, and the decoded one's difference from it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8))]
pub(super) struct ErrorPair {
    pub source: f32,
    pub error: f32,
}

/// One component of a tile, or one of its lower resolutions.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct TilePlane {
    /// Where its pairs begin, and the pairs from one row to the next.
    pub offset: u64,
    pub stride: u64,
    /// Its corner: in the picture when it is loaded, and on its own grid when it is decomposed.
    pub left: u32,
    pub top: u32,
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct LoadTileArgs {
    pub pairs: PicturePairs,
    pub to: MutPointer<ErrorPair>,
    /// For each component, the count to which decoded samples at the ends of their range are added.
    pub clipped: MutPointer<u64>,
    pub planes: [TilePlane; 4],
    pub frame: u64,
    pub colour_transform: [[f32; 3]; 3],
    /// The components that go through it: three, or none.
    pub mixed: u32,
}

/// Each plane's sub-bands take its place in `to`, with the low-pass ones at the top and at the left.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct DecomposeArgs {
    pub from: ConstPointer<ErrorPair>,
    pub to: MutPointer<ErrorPair>,
    pub planes: [TilePlane; 4],
}

/// Where a code-block's coefficients are.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct BlockPlace {
    pub offset: u64,
    pub stride: u32,
    pub width: u32,
    pub height: u32,
    pub limits: BlockLimits,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct SumBlocksArgs {
    pub coefficients: ConstPointer<ErrorPair>,
    pub blocks: ConstPointer<BlockPlace>,
    pub sums: MutPointer<BlockSums>,
    pub count: u64,
}
