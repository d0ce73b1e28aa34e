//! Brings a batch of source frames to the coded format, and compares them with the decoded ones.

use bytemuck::Zeroable;

use super::arguments::{COMPARE_THREADS, DifferenceArgs, PicturePairs, STRIP_ROWS, SampleKind, StripError};
use crate::{
    check::{Comparison, ComponentError, Mismatch, compare::sign_bit},
    convert::gpu::{Batch, FrameRows, Recipe},
    device::Device,
    error::Result,
    gpu::{Buffer, Module, Stream, View, WARP, module},
    picture::{Format, Frame, PlaneData},
};

pub(super) static MODULE: Module = module!("compare");

/// The memory for one batch.
#[derive(Default)]
pub(super) struct Differences {
    sources: Batch,
    decoded: Buffer<FrameRows>,
    strips: Buffer<StripError>,
}

/// Where the planes of decoded frames are.
pub(super) fn rows_of(decoded: &[&Frame], stream: &Stream) -> Result<Vec<FrameRows>> {
    let mut rows = vec![FrameRows::zeroed(); decoded.len()];
    for (rows, frame) in rows.iter_mut().zip(decoded) {
        for (rows, plane) in rows.components.iter_mut().zip(&frame.planes) {
            let PlaneData::Gpu(bytes) = &plane.data else {
                unreachable!("the decoder leaves frames on the GPU")
            };
            (rows.first, rows.stride) = (View::of_plane(bytes, stream.gpu())?.pointer(), plane.stride as u64);
        }
    }
    Ok(rows)
}

fn strips_in(format: &Format, component: usize) -> usize {
    format.component_size(component).1.div_ceil(STRIP_ROWS)
}

fn strips_per_frame(format: &Format) -> usize {
    (0..format.components()).map(|component| strips_in(format, component)).sum()
}

impl Differences {
    pub fn reserve(&mut self, recipe: &Recipe, stream: &mut Stream, frames: usize) -> Result<()> {
        self.sources.reserve(recipe, stream, frames)?;
        stream.reserve(&mut self.decoded, frames)?;
        stream.reserve(&mut self.strips, frames * strips_per_frame(&recipe.result))
    }

    /// The `decoded` frames are planar and on the GPU. The caller keeps both lists while it uses
    /// [`Differences::pairs`].
    pub fn compare(
        &mut self,
        recipe: &Recipe,
        device: &Device,
        stream: &mut Stream,
        sources: &[Frame],
        decoded: &[&Frame],
    ) -> Result<Vec<Comparison>> {
        let (format, per_frame) = (&recipe.result, strips_per_frame(&recipe.result));
        self.sources.load(recipe, device, stream, sources, |_, _| Ok(()))?;
        let rows = rows_of(decoded, stream)?;
        stream.write(self.decoded.view(), &rows)?;
        let mut arguments = DifferenceArgs {
            pairs: self.pairs(format),
            strips: self.strips.pointer(),
            strips_per_frame: per_frame as u64,
            widths: [0; 4],
            heights: [0; 4],
            first_strips: [0; 4],
        };
        for component in 0..format.components() {
            let (width, height) = format.component_size(component);
            (arguments.widths[component], arguments.heights[component]) = (width as u32, height as u32);
            arguments.first_strips[component] =
                (0..component).map(|before| strips_in(format, before) as u32).sum();
        }
        let grid =
            [strips_in(format, 0).div_ceil(COMPARE_THREADS / WARP), format.components(), decoded.len()];
        stream.launch(&MODULE, "compare_strips", grid, COMPARE_THREADS, &arguments)?;
        let mut strips =
            stream.gpu().host_buffers.take(decoded.len() * per_frame * size_of::<StripError>())?;
        stream.download(&mut [(self.strips.view().cast(), &mut strips)])?;
        self.sources.release_frames();
        Ok(bytemuck::cast_slice(&strips).chunks(per_frame).map(|strips| add_up(format, strips)).collect())
    }

    /// The frames that were compared last.
    pub fn pairs(&self, format: &Format) -> PicturePairs {
        let (sources, source_bytes) = self.sources.samples();
        let kind = SampleKind {
            source_bytes,
            decoded_bytes: format.depth.div_ceil(8),
            peak: format.peak() as u32,
            sign_bit: sign_bit(format).into(),
        };
        PicturePairs { sources: sources.pointer(), decoded: self.decoded.pointer(), kind }
    }
}

fn add_up(format: &Format, mut strips: &[StripError]) -> Comparison {
    let mut comparison = Comparison { peak: format.peak(), components: Vec::new(), first_mismatch: None };
    let value = |sample: u64| i32::from(sample as u16) - i32::from(sign_bit(format));
    for component in 0..format.components() {
        let own;
        let (width, height) = format.component_size(component);
        (own, strips) = strips.split_at(strips_in(format, component));
        comparison.components.push(ComponentError {
            samples: (width * height) as u64,
            squared_error: own.iter().map(|strip| strip.squared_error).sum::<u64>() as f64,
            largest: own.iter().map(|strip| strip.largest as u16).max().unwrap_or(0),
        });
        let first = own.iter().find(|strip| strip.largest > 0).map(|&StripError { first, .. }| {
            let place = (first >> 32) as usize;
            Mismatch {
                component,
                x: place % width,
                y: place / width,
                expected: value(first >> 16),
                actual: value(first),
            }
        });
        comparison.first_mismatch = comparison.first_mismatch.or(first);
    }
    comparison
}
