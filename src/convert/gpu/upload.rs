//! Brings the planes of a batch to the GPU, unless they are there.

use std::ops::Range;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::{
    arguments::{FrameRows, Rows},
    recipe::{LINE, Recipe},
};
use crate::{
    device::Device,
    error::{PlaneError, Result, ensure},
    gpu::{BufferPool, HostBuffer, Stream, View},
    picture::{Frame, Plane, PlaneData, PlaneSize},
};

/// The bytes that one thread copies at a time into pinned memory.
const STAGING_TASK: usize = 1 << 20;

/// The widest rows that are uploaded with their padding.
fn widest_stride(size: &PlaneSize) -> usize {
    size.row_bytes.next_multiple_of(LINE) + 2 * LINE
}

/// The most bytes that [`upload`] takes for one frame.
pub(super) fn bytes_per_frame(recipe: &Recipe) -> usize {
    recipe.planes.iter().map(|size| widest_stride(size) * size.rows).sum()
}

/// A plane that kernels read.
pub(super) enum HeldPlane {
    /// In the caller's GPU memory.
    Borrowed(Plane),
    /// In these bytes of the room for uploads.
    Uploaded { bytes: Range<usize>, stride: usize },
}

/// Copies the planes that are in host memory to `room`. Returns where each frame's components then are, and
/// all planes in order.
pub(super) fn upload(
    recipe: &Recipe,
    device: &Device,
    stream: &mut Stream,
    frames: &[Frame],
    room: View<u8>,
) -> Result<(Vec<FrameRows>, Vec<HeldPlane>)> {
    // Unpacking loads bytes; the other kernels load whole samples.
    let alignment = if recipe.unpacks() { 1 } else { recipe.source.depth.div_ceil(8) as usize };
    let buffers = &stream.gpu().host_buffers;
    let planes = || frames.iter().flat_map(|frame| frame.planes.iter().zip(recipe.planes));
    let must_stage = |(plane, size): &(&Plane, &PlaneSize)| match &plane.data {
        PlaneData::Host(bytes) => {
            !buffers.holds(bytes)
                || plane.stride > widest_stride(size)
                || !plane.stride.is_multiple_of(alignment)
        }
        PlaneData::Gpu(_) => false,
    };
    let to_stage: Vec<_> = planes().filter(must_stage).collect();
    let staged: Vec<HostBuffer> = match to_stage.is_empty() {
        true => Vec::new(),
        false => device.on_threads(|| {
            to_stage.par_iter().map(|(plane, size)| stage(buffers, plane, size)).collect::<Result<_>>()
        })?,
    };

    let (mut staged, mut copies, mut places) = (staged.iter(), Vec::new(), Vec::new());
    let (mut held, mut used) = (Vec::new(), 0);
    for (plane, size) in planes() {
        let (bytes, stride) = match &plane.data {
            PlaneData::Gpu(bytes) => {
                ensure(
                    (bytes.address() as usize | plane.stride).is_multiple_of(alignment),
                    PlaneError::Misaligned,
                )?;
                places.push((View::of_plane(bytes, stream.gpu())?, plane.stride));
                held.push(HeldPlane::Borrowed(plane.clone()));
                continue;
            }
            PlaneData::Host(bytes) => match must_stage(&(plane, size)).then(|| staged.next()).flatten() {
                Some(copy) => (&copy[..], copy.len() / size.rows),
                None => (&bytes[..size.span(plane.stride)], plane.stride),
            },
        };
        copies.push((room.slice(used..), bytes));
        places.push((room.slice(used..), stride));
        held.push(HeldPlane::Uploaded { bytes: used..used + bytes.len(), stride });
        used += bytes.len().next_multiple_of(LINE);
    }
    if !copies.is_empty() {
        stream.upload(&copies)?;
    }
    let components = |planes: &[(View<u8>, usize)]| {
        let mut frame = FrameRows::zeroed();
        for (rows, packing) in frame.components.iter_mut().zip(&recipe.layout.components) {
            let (plane, stride) = planes[packing.plane];
            *rows = Rows { first: plane.slice(packing.offset..).pointer(), stride: stride as u64 };
        }
        frame
    };
    Ok((places.chunks(recipe.planes.len()).map(components).collect(), held))
}

/// Copies a plane into pinned memory, with rows that suit the kernels' widest loads.
fn stage(buffers: &std::sync::Arc<BufferPool>, plane: &Plane, size: &PlaneSize) -> Result<HostBuffer> {
    let (bytes, stride) = (plane.host_bytes()?, size.row_bytes.next_multiple_of(16));
    let mut copy = buffers.take(stride * size.rows)?;
    copy.par_chunks_mut(stride).enumerate().with_min_len(STAGING_TASK / stride + 1).for_each(|(y, row)| {
        row[..size.row_bytes].copy_from_slice(&bytes[y * plane.stride..][..size.row_bytes]);
    });
    Ok(copy)
}
