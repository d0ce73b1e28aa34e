//! What the kernels in cuda/prores/ are given. The build script declares all of it for them.

use bytemuck::{NoUninit, Pod, Zeroable};

use crate::gpu::{ConstPointer, MutPointer};

/// The side of a macroblock, in samples of luma.
pub const MACROBLOCK: usize = 16;
/// In bytes. The host makes sure that every slice has so many.
pub const SHORTEST_SLICE_HEADER: usize = 6;
pub const TRANSFORM_THREADS: usize = 128;

/// Where one component of a picture goes. It has room for whole macroblocks, and its rows start on 16 bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ProresPlane {
    pub first: MutPointer<u16>,
    /// In samples, from one row of the picture to the next.
    pub stride: u32,
    /// A sample is delivered as `sample << up | sample >> down`.
    pub up: u16,
    pub down: u16,
}

/// A progressive frame, or one field.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ProresPicture {
    pub packet: ConstPointer<u8>,
    /// Where in the packet each slice starts, and then where the last one ends.
    pub slice_starts: ConstPointer<u32>,
    pub planes: [ProresPlane; 4],
    /// The quantiser's weights for luma and for chroma, in raster order.
    pub matrices: [[u8; 64]; 2],
    pub slices: u32,
    /// Of the macroblocks in a whole slice.
    pub log_slice_width: u32,
    pub macroblocks_down: u32,
    pub is_field: u32,
    pub alpha_bits: u32,
    /// Its frame's place in [`ProresArgs::refused`].
    pub frame: u32,
}

/// The numbers in FFmpeg's inverse DCT for one depth.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct ProresArithmetic {
    /// Entry k is cos(kπ/16) in fixed point. The first is not used.
    pub cosines: [u32; 8],
    pub row_shift: u32,
    /// Added to the top row between the passes. It moves the samples to mid-grey, and rounds them.
    pub bias: i32,
    pub column_shift: u32,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct ProresArgs {
    pub pictures: ConstPointer<ProresPicture>,
    /// For each frame, a zero that the kernels change if FFmpeg might give other samples, or an error.
    pub refused: MutPointer<u32>,
    pub arithmetic: ProresArithmetic,
    pub macroblocks_across: u32,
    /// Of the blocks that a macroblock has of each chroma component.
    pub log_chroma_blocks: u32,
    pub depth: u32,
}
