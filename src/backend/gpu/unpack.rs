//! Turns frames that the wavelet kernels cannot read into planes of 16-bit words (cuda/unpack.cu).

use bytemuck::NoUninit;

use super::{
    card::{Address, Queue},
    transform::LINE,
};
use crate::{error::Result, plan::Plan};

const UNPACK_THREADS: usize = 256;

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct UnpackArgs {
    from: Address,
    to: Address,
    /// Width, height, step, bytes in a word, whether big-endian, and shift.
    components: [[u32; 6]; 4],
    matrix: [[f32; 4]; 3],
    depth: u32,
    converts: u32,
}

pub(super) fn unpacks(plan: &Plan) -> bool {
    plan.conversion.is_some() || !plan.layout.is_planar(&plan.format)
}

/// The strides and the sizes of the planes of 16-bit words that unpacking writes.
pub(super) fn unpacked_planes(plan: &Plan) -> impl Iterator<Item = (usize, usize)> {
    (0..if unpacks(plan) { plan.format.components() } else { 0 }).map(|component| {
        let (width, height) = plan.format.component_size(component);
        let stride = (2 * width).next_multiple_of(LINE);
        (stride, stride * height)
    })
}

pub(super) fn unpack(plan: &Plan, queue: &mut Queue, from: Address, to: Address, count: usize) -> Result<()> {
    let mut components = [[0; 6]; 4];
    for (index, (fields, packing)) in components.iter_mut().zip(&plan.layout.components).enumerate() {
        let ((width, height), word) = (plan.format.component_size(index), packing.word);
        *fields =
            [width, height, packing.step, word.bytes(), word.is_big_endian().into(), packing.shift as usize]
                .map(|field| field as u32);
    }
    let matrix = plan.conversion.map(|matrix| matrix.0);
    let arguments = UnpackArgs {
        from,
        to,
        components,
        matrix: matrix.unwrap_or_default(),
        depth: plan.format.depth,
        converts: matrix.is_some().into(),
    };
    let grid = [(plan.format.width as usize).div_ceil(UNPACK_THREADS), plan.format.height as usize, count];
    queue.launch("unpack", grid, UNPACK_THREADS, &arguments)
}
