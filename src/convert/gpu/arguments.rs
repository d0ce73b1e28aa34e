//! What the kernels in cuda/convert/ are given. The build script declares all of it for them.

use bytemuck::{NoUninit, Pod, Zeroable};

use crate::{
    convert::constants::GROUP,
    gpu::{ConstPointer, MutPointer},
};

pub const UNPACK_THREADS: usize = 256;
/// The threads in a block of the other kernels.
pub const PLANE_THREADS: usize = 128;
/// There a thread owns a [`GROUP`] of columns in so many rows, over which its set-up is spread.
pub const PLANE_ROWS: usize = 8;

/// Where one component's samples start, and the bytes from row to row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Rows {
    pub first: MutPointer<u8>,
    pub stride: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct FrameRows {
    pub components: [Rows; 4],
}

/// A component's size, and its [`Packing`](crate::picture::Packing).
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PackedComponent {
    pub width: u32,
    pub height: u32,
    pub step: u32,
    pub word_bytes: u32,
    pub big_endian: u32,
    pub shift: u32,
    /// Whether a word has three 10-bit fields. The step then counts fields.
    pub is_triple: u32,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct UnpackArgs {
    pub from: ConstPointer<FrameRows>,
    pub to: ConstPointer<FrameRows>,
    pub components: [PackedComponent; 4],
    pub depth: u32,
    /// The top bit of a signed sample, and otherwise 0. Flipping it adds half the range, which the
    /// level shift takes off again.
    pub sign_bit: u32,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct PlaneShape {
    pub width: u32,
    pub height: u32,
    pub depth: u32,
    pub sample_bytes: u32,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct MedianArgs {
    pub from: ConstPointer<FrameRows>,
    pub to: ConstPointer<FrameRows>,
    pub shape: PlaneShape,
    pub component: u64,
}

/// [`Conversion`](crate::convert::Conversion) says what the numbers mean.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct ConvertArgs {
    pub from: ConstPointer<FrameRows>,
    pub to: ConstPointer<FrameRows>,
    pub to_light: ConstPointer<[f32; 2]>,
    pub to_codes: ConstPointer<[f32; 2]>,
    pub full: PlaneShape,
    pub chroma: PlaneShape,
    pub matrix: [[f32; 4]; 3],
    pub taps: [[f32; GROUP]; 4],
    pub to_xyz: [[f32; 3]; 3],
    /// 0 unless the picture is laid over black.
    pub opacity: f32,
    pub peak: f32,
    /// The subsampling of chroma, as powers of two.
    pub log_across: u32,
    pub log_down: u32,
    pub chroma_top: u32,
    /// The source's components, without alpha.
    pub colours: u32,
    /// Whether it has alpha that is kept or applied.
    pub has_alpha: u32,
}

/// [`Taps`](crate::convert::fit::Taps) says what the numbers mean.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct TapTable {
    pub first: ConstPointer<u32>,
    pub weights: ConstPointer<f32>,
    /// The first output that holds the picture, and how many do.
    pub start: u32,
    pub outputs: u32,
    pub count: u32,
    pub step: u32,
    pub last: u32,
    pub unused: u32,
}

/// How one component is scaled and padded.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct FitPlane {
    pub across: TapTable,
    pub down: TapTable,
    /// The picture's rows at the source's width, `stride` floats apart.
    pub columns: MutPointer<f32>,
    pub source: PlaneShape,
    pub stride: u32,
    /// The size of the result.
    pub width: u32,
    pub height: u32,
    pub padding: u32,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct FitArgs {
    pub from: ConstPointer<FrameRows>,
    pub to: ConstPointer<FrameRows>,
    pub planes: ConstPointer<FitPlane>,
    /// The first that goes into no change of colour model.
    pub first_component: u64,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub struct FitConvertArgs {
    pub convert: ConvertArgs,
    pub planes: ConstPointer<FitPlane>,
}
