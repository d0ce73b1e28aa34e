//! Brings a batch to the card and turns it into wavelet coefficients (cuda/wavelet.cu).

use bytemuck::{NoUninit, Pod, Zeroable};
use rayon::prelude::*;

use super::{
    Shared,
    unpack::{Curves, Pass, Stage},
};
use crate::{
    encode::{
        backend::StageTimer,
        constants::STRIP_COLUMNS,
        plan::{Decomposition, Plan, Wavelet},
    },
    error::{Result, ensure},
    gpu::{
        HostBuffer,
        card::{Address, Buffer, Queue},
    },
    picture::{Frame, Plane, PlaneData, PlaneSize},
};

const WAVELET_WARPS: usize = 4;
/// Enough warps to fill a large card. A level with fewer is cut into shorter segments.
const BUSY_WARPS: usize = 4096;
/// Planes start on such lines, and rows that are repacked do too.
pub(super) const LINE: usize = 128;
/// The bytes that one thread copies at a time into pinned memory.
const STAGING_TASK: usize = 1 << 20;

/// Where one component's samples start, and the bytes from row to row.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Rows {
    first: Address,
    stride: u64,
}

type FrameRows = [Rows; 4];

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct WaveletArgs {
    frames: Address,
    coefficients: Address,
    frame_words: u64,
    components: Address,
    first_component: u32,
    segment_rows: u32,
    depth: u32,
    sample_bytes: u32,
}

#[derive(Default)]
pub(super) struct Transform {
    pub coefficients: Buffer,
    uploaded: Buffer,
    /// What each [`Stage`] writes.
    unpacked: Buffer,
    curves: Curves,
    /// Where the frames' components are; from `first_planar` on, as the wavelet kernels read them.
    rows: Buffer,
    first_planar: usize,
    /// Planes in the caller's GPU memory, which queued kernels still read.
    borrowed: Vec<Plane>,
}

/// The widest rows that are uploaded with their padding.
fn widest_stride(size: &PlaneSize) -> usize {
    size.row_bytes.next_multiple_of(LINE) + 2 * LINE
}

impl Transform {
    /// The bytes that a frame takes of `coefficients`, `uploaded` and `unpacked`.
    fn shares(plan: &Plan) -> [usize; 3] {
        let uploaded = plan.planes.iter().map(|size| widest_stride(size) * size.rows).sum();
        let unpacked = Stage::all(plan).flat_map(|stage| stage.planes(plan)).map(|plane| plane.1).sum();
        [4 * plan.geometry.words, uploaded, unpacked]
    }

    pub fn bytes_per_frame(plan: &Plan) -> usize {
        Self::shares(plan).iter().sum()
    }

    pub fn reserve(&mut self, shared: &Shared, queue: &mut Queue, frames: usize) -> Result<()> {
        let buffers = [&mut self.coefficients, &mut self.uploaded, &mut self.unpacked];
        buffers
            .into_iter()
            .zip(Self::shares(&shared.plan))
            .try_for_each(|(buffer, share)| queue.reserve(buffer, frames * share))?;
        let records = 1 + Stage::all(&shared.plan).count();
        queue.reserve_table(&mut self.rows, records * frames * size_of::<FrameRows>())
    }

    /// Only once the queue has run everything so far.
    pub fn release_frames(&mut self) {
        self.borrowed.clear();
    }

    pub fn run(
        &mut self,
        shared: &Shared,
        queue: &mut Queue,
        frames: &[Frame],
        timer: &mut StageTimer,
    ) -> Result<()> {
        let plan = &*shared.plan;
        self.release_frames();
        let mut rows = self.upload(shared, queue, frames)?;
        timer.lap("upload");
        let mut next = self.unpacked.address;
        for stage in Stage::all(plan) {
            for _ in frames {
                let mut frame = FrameRows::default();
                for (rows, (stride, size)) in frame.iter_mut().zip(stage.planes(plan)) {
                    *rows = Rows { first: next, stride: stride as u64 };
                    next += size as u64;
                }
                rows.push(frame);
            }
        }
        queue.write(self.rows.address, &rows)?;
        self.first_planar = 0;
        for stage in Stage::all(plan) {
            let (from, sample_bytes) = self.samples(plan, 0);
            self.first_planar += frames.len();
            let pass = Pass { from, to: self.samples(plan, 0).0, count: frames.len(), sample_bytes };
            stage.run(plan, queue, &mut self.curves, &pass)?;
            queue.lap(timer, stage.name())?;
        }
        let (planar, sample_bytes) = self.samples(plan, 0);
        self.decompose(shared, queue, planar, sample_bytes, frames.len())?;
        queue.lap(timer, "colour and wavelet")
    }

    /// The record of where a frame's planar samples are, and the bytes in each sample.
    pub fn samples(&self, plan: &Plan, frame: usize) -> (Address, u32) {
        let record = self.rows.address + ((self.first_planar + frame) * size_of::<FrameRows>()) as u64;
        (record, if self.first_planar > 0 { 2 } else { plan.source.depth.div_ceil(8) })
    }

    /// Returns where each frame's components then are.
    fn upload(&mut self, shared: &Shared, queue: &mut Queue, frames: &[Frame]) -> Result<Vec<FrameRows>> {
        let plan = &*shared.plan;
        // Unpacking loads bytes; the other kernels load whole samples.
        let alignment =
            if plan.layout.is_planar(&plan.source) { plan.source.depth.div_ceil(8) as usize } else { 1 };
        let planes = || frames.iter().flat_map(|frame| frame.planes.iter().zip(&plan.planes));
        let must_stage = |(plane, size): &(&Plane, &PlaneSize)| match &plane.data {
            PlaneData::Host(bytes) => {
                !shared.buffers.holds(bytes)
                    || plane.stride > widest_stride(size)
                    || !plane.stride.is_multiple_of(alignment)
            }
            PlaneData::Gpu { .. } => false,
        };
        let to_stage: Vec<_> = planes().filter(must_stage).collect();
        let staged: Vec<HostBuffer> = match to_stage.is_empty() {
            true => Vec::new(),
            false => shared.device.on_threads(|| {
                to_stage.par_iter().map(|(plane, size)| stage(shared, plane, size)).collect::<Result<_>>()
            })?,
        };

        let (mut staged, mut next, mut copies, mut places) =
            (staged.iter(), self.uploaded.address, Vec::new(), Vec::new());
        for (plane, size) in planes() {
            let (bytes, stride) = match &plane.data {
                PlaneData::Gpu(bytes) => {
                    let address = bytes.address();
                    let aligned = (address as usize | plane.stride).is_multiple_of(alignment);
                    ensure!(aligned, "a plane of 16-bit samples in GPU memory has an odd address or stride");
                    self.borrowed.push(plane.clone());
                    places.push(Rows { first: address, stride: plane.stride as u64 });
                    continue;
                }
                PlaneData::Host(bytes) => match must_stage(&(plane, size)).then(|| staged.next()).flatten() {
                    Some(copy) => (&copy[..], copy.len() / size.rows),
                    None => (&bytes[..plane.stride * (size.rows - 1) + size.row_bytes], plane.stride),
                },
            };
            copies.push((next, bytes));
            places.push(Rows { first: next, stride: stride as u64 });
            next += bytes.len().next_multiple_of(LINE) as u64;
        }
        if !copies.is_empty() {
            queue.upload(&copies)?;
        }
        let components = |planes: &[Rows]| {
            let mut frame = FrameRows::default();
            for (rows, packing) in frame.iter_mut().zip(&plan.layout.components) {
                *rows = Rows {
                    first: planes[packing.plane].first + packing.offset as u64,
                    ..planes[packing.plane]
                };
            }
            frame
        };
        Ok(places.chunks(plan.planes.len()).map(components).collect())
    }

    fn decompose(
        &self,
        shared: &Shared,
        queue: &mut Queue,
        frames: Address,
        sample_bytes: u32,
        count: usize,
    ) -> Result<()> {
        let plan = &*shared.plan;
        let filter = if plan.style.wavelet == Wavelet::Reversible { "wavelet53" } else { "wavelet97" };
        let suffix = if plan.style.levels == 0 { "_only" } else { "" };
        for (index, level) in plan.geometry.decompositions.iter().enumerate() {
            // One row of the grid takes the three components under a colour transform.
            let launches = match (index, plan.style.decorrelates) {
                (0, true) => [("colour", 0..1), ("single", 3..level.len())],
                (0, false) => [("single", 0..level.len()), ("", 0..0)],
                _ => [("band", 0..level.len()), ("", 0..0)],
            };
            for (reader, components) in launches.into_iter().filter(|launch| !launch.1.is_empty()) {
                let (grid, segment_rows) = wavelet_grid(&level[components.clone()], count);
                let arguments = WaveletArgs {
                    frames,
                    coefficients: self.coefficients.address,
                    frame_words: plan.geometry.words as u64,
                    components: shared.tables.decompositions.address
                        + (index * size_of_val(&level[..])) as u64,
                    first_component: components.start as u32,
                    segment_rows,
                    depth: plan.format.depth,
                    sample_bytes,
                };
                queue.launch(&format!("{filter}_{reader}{suffix}"), grid, 32 * WAVELET_WARPS, &arguments)?;
            }
        }
        Ok(())
    }
}

/// The grid for one level of these components in some frames, and the output rows of each warp.
pub(super) fn wavelet_grid(components: &[Decomposition], frames: usize) -> ([usize; 3], u32) {
    let warps = |rows| components.iter().map(|shape| warps(shape, rows)).max().unwrap_or(0);
    let segment_rows = if warps(16) * components.len() * frames >= BUSY_WARPS { 16 } else { 8 };
    ([warps(segment_rows).div_ceil(WAVELET_WARPS), components.len(), frames], segment_rows)
}

/// The warps that `Strip` in cuda/lifting.cuh divides a level among.
fn warps(shape: &Decomposition, segment_rows: u32) -> usize {
    let across = shape.width.div_ceil(shape.tile_width)
        * (shape.tile_width + shape.tile_width % 4).div_ceil(STRIP_COLUMNS);
    let down = shape.height.div_ceil(shape.tile_height) * shape.tile_height.div_ceil(2 * segment_rows);
    across as usize * down as usize
}

/// Copies a plane into pinned memory.
fn stage(shared: &Shared, plane: &Plane, size: &PlaneSize) -> Result<HostBuffer> {
    let (bytes, stride) = (plane.host_bytes()?, size.row_bytes.next_multiple_of(16));
    let mut copy = shared.buffers.take(stride * size.rows)?;
    copy.par_chunks_mut(stride).enumerate().with_min_len(STAGING_TASK / stride + 1).for_each(|(y, row)| {
        row[..size.row_bytes].copy_from_slice(&bytes[y * plane.stride..][..size.row_bytes]);
    });
    Ok(copy)
}
