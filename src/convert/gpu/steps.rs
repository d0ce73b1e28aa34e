//! The launches of cuda/convert/. Each step writes planes of 16-bit words.

use super::{
    arguments::{
        ConvertArgs, FrameRows, MedianArgs, PLANE_ROWS, PLANE_THREADS, PackedComponent, PlaneShape,
        UNPACK_THREADS, UnpackArgs,
    },
    recipe::{LINE, Recipe},
};
use crate::{
    convert::{Conversion, constants::GROUP},
    error::Result,
    gpu::{Buffer, Module, Stream, View, module},
    picture::{Format, Subsampling, Word},
};

static MODULE: Module = module!("convert");

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Unpack,
    Median,
    Colour(&'a Conversion),
}

/// Where each frame's planes are, and where one step is to put them.
pub(super) struct Places<'a> {
    pub from: View<'a, FrameRows>,
    pub to: View<'a, FrameRows>,
    /// In the planes that it reads, unless it unpacks them.
    pub sample_bytes: u32,
}

impl<'a> Step<'a> {
    /// Those that a frame goes through, in order.
    pub fn all(recipe: &Recipe<'a>) -> impl Iterator<Item = Self> + use<'a> {
        let unpack = recipe.unpacks().then_some(Self::Unpack);
        [unpack, recipe.median.then_some(Self::Median), recipe.conversion.map(Self::Colour)]
            .into_iter()
            .flatten()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Unpack => "unpacking",
            Self::Median => "median",
            Self::Colour(_) => "conversion",
        }
    }

    /// The strides and the sizes of the planes that it writes.
    pub fn planes(self, recipe: &Recipe) -> impl Iterator<Item = (usize, usize)> + use<> {
        let format = if let Self::Colour(_) = self { recipe.result } else { recipe.source };
        (0..format.components()).map(move |component| {
            let (width, height) = format.component_size(component);
            let stride = (2 * width).next_multiple_of(LINE);
            (stride, stride * height)
        })
    }

    /// `curves` keeps a conversion's two curves, one after the other, from one batch to the next.
    pub fn run(
        self,
        recipe: &Recipe,
        stream: &mut Stream,
        curves: &mut Buffer<[f32; 2]>,
        places: &Places,
    ) -> Result<()> {
        match self {
            Self::Unpack => unpack(recipe, stream, places),
            Self::Median => (0..recipe.source.components()).try_for_each(|component| {
                let (from, to) = (places.from.pointer(), places.to.pointer());
                let shape = places.shape(&recipe.source, component);
                let arguments = MedianArgs { from, to, shape, component: component as u64 };
                stream.launch(&MODULE, "median", places.grid(shape), PLANE_THREADS, &arguments)
            }),
            Self::Colour(conversion) => convert(recipe, conversion, stream, curves, places),
        }
    }
}

impl Places<'_> {
    fn shape(&self, format: &Format, component: usize) -> PlaneShape {
        let (width, height) = format.component_size(component);
        PlaneShape {
            width: width as u32,
            height: height as u32,
            depth: format.depth,
            sample_bytes: self.sample_bytes,
        }
    }

    fn grid(&self, PlaneShape { width, height, .. }: PlaneShape) -> [usize; 3] {
        [
            (width as usize).div_ceil(GROUP * PLANE_THREADS),
            (height as usize).div_ceil(PLANE_ROWS),
            self.from.len(),
        ]
    }
}

fn unpack(recipe: &Recipe, stream: &mut Stream, places: &Places) -> Result<()> {
    let (format, mut components) = (&recipe.source, [PackedComponent::default(); 4]);
    for (index, (component, packing)) in components.iter_mut().zip(&recipe.layout.components).enumerate() {
        let (PlaneShape { width, height, .. }, word) = (places.shape(format, index), packing.word);
        *component = PackedComponent {
            width,
            height,
            step: packing.step as u32,
            word_bytes: word.bytes() as u32,
            big_endian: word.is_big_endian().into(),
            shift: packing.shift,
            is_triple: (word == Word::Triple).into(),
        };
    }
    let (from, to, depth) = (places.from.pointer(), places.to.pointer(), format.depth);
    let arguments =
        UnpackArgs { from, to, components, depth, sign_bit: u32::from(format.signed) << (depth - 1) };
    let grid = [(format.width as usize).div_ceil(UNPACK_THREADS), format.height as usize, places.from.len()];
    stream.launch(&MODULE, "unpack", grid, UNPACK_THREADS, &arguments)
}

fn convert(
    recipe: &Recipe,
    conversion: &Conversion,
    stream: &mut Stream,
    curves: &mut Buffer<[f32; 2]>,
    places: &Places,
) -> Result<()> {
    let (format, light) = (&recipe.source, conversion.light.as_ref());
    if let (Some(light), 0) = (light, curves.len()) {
        *curves = stream.buffer_with(&[&light.to_light.0[..], &light.to_codes.0].concat())?;
    }
    let arguments = ConvertArgs {
        from: places.from.pointer(),
        to: places.to.pointer(),
        to_light: curves.pointer(),
        to_codes: curves.slice(light.map_or(0, |light| light.to_light.0.len())..).pointer(),
        full: places.shape(format, 0),
        chroma: places.shape(format, 1),
        matrix: conversion.matrix,
        taps: conversion.taps,
        to_xyz: light.map(|light| light.matrix).unwrap_or_default(),
        opacity: conversion.opacity.unwrap_or(0.0),
        peak: recipe.result.peak() as f32,
        log_across: format.subsampling.x.ilog2(),
        log_down: format.subsampling.y.ilog2(),
        chroma_top: conversion.chroma_top,
        colours: format.components() as u32 - u32::from(format.alpha),
        has_alpha: format.alpha.into(),
    };
    let kind = if light.is_some() { "light" } else { "matrix" };
    let suffix = if format.subsampling == Subsampling::NONE { "" } else { "_subsampled" };
    let grid = places.grid(arguments.full);
    stream.launch(&MODULE, &format!("convert_{kind}{suffix}"), grid, PLANE_THREADS, &arguments)
}
