//! The launches of cuda/convert/. Each step writes planes of 16-bit words.

use super::{
    arguments::{
        ConvertArgs, MedianArgs, PLANE_ROWS, PLANE_THREADS, PackedComponent, PlaneShape, UNPACK_THREADS,
        UnpackArgs,
    },
    fit::Scaler,
    places::{MODULE, Places},
    recipe::{LINE, Recipe},
};
use crate::{
    convert::{Conversion, constants::GROUP, fit::Resize},
    error::Result,
    gpu::{Buffer, Stream},
    picture::{Subsampling, Word},
};

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Unpack,
    Median,
    Colour(&'a Conversion),
    /// It includes any conversion, which then starts from unrounded samples.
    Fit(&'a Resize),
}

/// What the steps keep from one batch to the next.
#[derive(Default)]
pub(super) struct Tables {
    /// A conversion's two curves, one after the other.
    curves: Buffer<[f32; 2]>,
    scaler: Option<Scaler>,
}

impl<'a> Step<'a> {
    /// Those that a frame goes through, in order.
    pub fn all(recipe: &Recipe<'a>) -> impl Iterator<Item = Self> + use<'a> {
        let unpack = recipe.unpacks().then_some(Self::Unpack);
        let last = recipe.resize.map(Self::Fit).or(recipe.conversion.map(Self::Colour));
        [unpack, recipe.median.then_some(Self::Median), last].into_iter().flatten()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Unpack => "unpacking",
            Self::Median => "median",
            Self::Colour(_) => "conversion",
            Self::Fit(_) => "scaling",
        }
    }

    /// The strides and the sizes of the planes that it writes.
    pub fn planes(self, recipe: &Recipe) -> impl Iterator<Item = (usize, usize)> + use<> {
        let format = if let Self::Colour(_) | Self::Fit(_) = self { recipe.result } else { recipe.source };
        (0..format.components()).map(move |component| {
            let (width, height) = format.component_size(component);
            let stride = (2 * width).next_multiple_of(LINE);
            (stride, stride * height)
        })
    }

    pub fn run(
        self,
        recipe: &Recipe,
        stream: &mut Stream,
        Tables { curves, scaler }: &mut Tables,
        places: &Places,
    ) -> Result<()> {
        match self {
            Self::Unpack => unpack(recipe, stream, places),
            Self::Median => (0..recipe.source.components()).try_for_each(|component| {
                let (from, to) = (places.from.pointer(), places.to.pointer());
                let shape = places.shape(&recipe.source, component);
                let arguments = MedianArgs { from, to, shape, component: component as u64 };
                stream.launch(&MODULE, "median", plane_grid(places, shape), PLANE_THREADS, &arguments)
            }),
            Self::Colour(conversion) => {
                let arguments = convert_arguments(recipe, conversion, stream, curves, places)?;
                let kind = if conversion.light.is_some() { "light" } else { "matrix" };
                let suffix = if recipe.source.subsampling == Subsampling::NONE { "" } else { "_subsampled" };
                let grid = plane_grid(places, arguments.full);
                stream.launch(&MODULE, &format!("convert_{kind}{suffix}"), grid, PLANE_THREADS, &arguments)
            }
            Self::Fit(resize) => {
                let scaler = match scaler {
                    Some(scaler) => scaler,
                    none => none.insert(Scaler::new(recipe, resize, stream, places)?),
                };
                let convert =
                    recipe.conversion.map(|it| convert_arguments(recipe, it, stream, curves, places));
                scaler.run(recipe, convert.transpose()?, stream, places)
            }
        }
    }
}

fn plane_grid(places: &Places, PlaneShape { width, height, .. }: PlaneShape) -> [usize; 3] {
    [
        (width as usize).div_ceil(GROUP * PLANE_THREADS),
        (height as usize).div_ceil(PLANE_ROWS),
        places.from.len(),
    ]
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

fn convert_arguments(
    recipe: &Recipe,
    conversion: &Conversion,
    stream: &mut Stream,
    curves: &mut Buffer<[f32; 2]>,
    places: &Places,
) -> Result<ConvertArgs> {
    let (format, light) = (&recipe.source, conversion.light.as_ref());
    if let (Some(light), 0) = (light, curves.len()) {
        *curves = stream.buffer_with(&[&light.to_light.0[..], &light.to_codes.0].concat())?;
    }
    Ok(ConvertArgs {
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
        has_alpha: (recipe.result.alpha || conversion.opacity.is_some()).into(),
    })
}
