//! The kernels that come before the wavelet (cuda/unpack.cu). Each writes planes of 16-bit words.

use bytemuck::NoUninit;

use super::transform::LINE;
use crate::{
    encode::plan::{Conversion, Denoise, GROUP, Plan},
    error::Result,
    gpu::card::{Address, Buffer, Queue},
    picture::{Format, Subsampling, Word},
};

const UNPACK_THREADS: usize = 256;
/// In the other kernels a thread owns a [`GROUP`] of columns in so many rows.
const PLANE_ROWS: usize = 8;
const PLANE_THREADS: usize = 128;

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct UnpackArgs {
    from: Address,
    to: Address,
    /// Width, height, step, bytes in a word, whether big-endian, shift, and whether it is a triple.
    components: [[u32; 7]; 4],
    depth: u64,
}

/// Width, height, depth, and bytes in a sample.
type PlaneShape = [u32; 4];

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct MedianArgs {
    from: Address,
    to: Address,
    shape: PlaneShape,
    component: u64,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct ConvertArgs {
    from: Address,
    to: Address,
    to_light: Address,
    to_codes: Address,
    full: PlaneShape,
    chroma: PlaneShape,
    matrix: [[f32; 4]; 3],
    taps: [[f32; GROUP]; 4],
    to_xyz: [[f32; 3]; 3],
    /// 0 if any alpha is kept.
    opacity: f32,
    peak: f32,
    log_across: u32,
    log_down: u32,
    chroma_top: u32,
    colours: u32,
    has_alpha: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Stage<'a> {
    Unpack,
    Median,
    Convert(&'a Conversion),
}

/// The work of one stage: records of where `count` frames' planes are, and are to go.
pub(super) struct Pass {
    pub from: Address,
    pub to: Address,
    pub count: usize,
    /// In the planes that it reads, unless it unpacks them.
    pub sample_bytes: u32,
}

/// A conversion's two curves, one after the other, in the card's memory.
#[derive(Default)]
pub(super) struct Curves(Option<Buffer>);

impl<'a> Stage<'a> {
    /// Those that a frame goes through, in order.
    pub fn all(plan: &'a Plan) -> impl Iterator<Item = Self> {
        let unpack = (!plan.layout.is_planar(&plan.source)).then_some(Self::Unpack);
        let median = plan.denoise.map(|Denoise::Median| Self::Median);
        [unpack, median, plan.conversion.as_ref().map(Self::Convert)].into_iter().flatten()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Unpack => "unpacking",
            Self::Median => "median",
            Self::Convert(_) => "conversion",
        }
    }

    /// The strides and the sizes of the planes that it writes.
    pub fn planes(self, plan: &Plan) -> impl Iterator<Item = (usize, usize)> + use<> {
        let format = if let Self::Convert(_) = self { plan.format } else { plan.source };
        (0..format.components()).map(move |component| {
            let (width, height) = format.component_size(component);
            let stride = (2 * width).next_multiple_of(LINE);
            (stride, stride * height)
        })
    }

    pub fn run(self, plan: &Plan, queue: &mut Queue, curves: &mut Curves, pass: &Pass) -> Result<()> {
        match self {
            Self::Unpack => unpack(plan, queue, pass),
            Self::Median => (0..plan.source.components()).try_for_each(|component| {
                let shape = pass.shape(&plan.source, component);
                let arguments =
                    MedianArgs { from: pass.from, to: pass.to, shape, component: component as u64 };
                queue.launch("median", pass.grid(shape), PLANE_THREADS, &arguments)
            }),
            Self::Convert(conversion) => convert(plan, conversion, queue, curves, pass),
        }
    }
}

impl Pass {
    fn shape(&self, format: &Format, component: usize) -> PlaneShape {
        let (width, height) = format.component_size(component);
        [width as u32, height as u32, format.depth, self.sample_bytes]
    }

    fn grid(&self, [width, height, ..]: PlaneShape) -> [usize; 3] {
        [(width as usize).div_ceil(GROUP * PLANE_THREADS), (height as usize).div_ceil(PLANE_ROWS), self.count]
    }
}

fn unpack(plan: &Plan, queue: &mut Queue, &Pass { from, to, count, .. }: &Pass) -> Result<()> {
    let (format, mut components) = (&plan.source, [[0; 7]; 4]);
    for (index, (fields, packing)) in components.iter_mut().zip(&plan.layout.components).enumerate() {
        let ((width, height), word) = (format.component_size(index), packing.word);
        *fields = [
            width,
            height,
            packing.step,
            word.bytes(),
            word.is_big_endian().into(),
            packing.shift as usize,
            (word == Word::Triple).into(),
        ]
        .map(|field| field as u32);
    }
    let grid = [(format.width as usize).div_ceil(UNPACK_THREADS), format.height as usize, count];
    queue.launch(
        "unpack",
        grid,
        UNPACK_THREADS,
        &UnpackArgs { from, to, components, depth: format.depth.into() },
    )
}

fn convert(
    plan: &Plan,
    conversion: &Conversion,
    queue: &mut Queue,
    curves: &mut Curves,
    pass: &Pass,
) -> Result<()> {
    let (format, light) = (&plan.source, conversion.light.as_ref());
    if let (Some(light), None) = (light, &curves.0) {
        curves.0 = Some(queue.buffer_with(&[&light.to_light.0[..], &light.to_codes.0].concat())?);
    }
    let to_light = curves.0.as_ref().map_or(0, |buffer| buffer.address);
    let arguments = ConvertArgs {
        from: pass.from,
        to: pass.to,
        to_light,
        to_codes: to_light + light.map_or(0, |light| size_of_val(&light.to_light.0[..])) as u64,
        full: pass.shape(format, 0),
        chroma: pass.shape(format, 1),
        matrix: conversion.matrix,
        taps: conversion.taps,
        to_xyz: light.map(|light| light.matrix).unwrap_or_default(),
        opacity: conversion.opacity.unwrap_or(0.0),
        peak: plan.format.peak() as f32,
        log_across: format.subsampling.x.ilog2(),
        log_down: format.subsampling.y.ilog2(),
        chroma_top: conversion.chroma_top,
        colours: format.components() as u32 - u32::from(format.alpha),
        has_alpha: format.alpha.into(),
    };
    let kind = if light.is_some() { "light" } else { "matrix" };
    let suffix = if format.subsampling == Subsampling::NONE { "" } else { "_subsampled" };
    queue.launch(&format!("convert_{kind}{suffix}"), pass.grid(arguments.full), PLANE_THREADS, &arguments)
}
