//! What the kernel in cuda/checksum/ is given. The build script declares all of it for the kernel.

use bytemuck::NoUninit;

use crate::{
    convert::gpu::arguments::{FrameRows, PlaneShape},
    gpu::{ConstPointer, MutPointer},
};

pub const CHECKSUM_THREADS: usize = 128;
/// The rows of a block: enough that copying its tables takes an eighth of its reading.
pub const CHECKSUM_ROWS: usize = 64;
/// A table of 256 entries for each of the 8 bytes that four samples can take.
pub const STEP_ENTRIES: usize = 2048;
/// That of CRC-32, with the coefficient of x^0 in the top bit, as in every polynomial here.
pub const POLYNOMIAL: u32 = 0xEDB8_8320;

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct ChecksumArgs {
    pub frames: ConstPointer<FrameRows>,
    /// One for each frame, to which each warp adds its share.
    pub checksums: MutPointer<u32>,
    /// What each value of each of a thread's bytes has become at the same place in the next row.
    pub steps: ConstPointer<u32>,
    /// For each thread across, the factor that moves its register back to the start of the row.
    pub to_row_start: ConstPointer<u32>,
    /// For each block down, the factor that moves a register from below its last row to the frame's end.
    pub to_frame_end: ConstPointer<u32>,
    pub shape: PlaneShape,
    pub component: u32,
    /// The bits to flip in every sample.
    pub flip: u32,
}
