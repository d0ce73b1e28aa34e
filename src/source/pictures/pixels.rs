//! What each of FFmpeg's pixel formats is to the encoder.

use std::sync::Arc;

use ffmpeg_next::{ffi::*, frame};

use crate::{
    picture::{ColourModel, Format, Layout, Packing, PlaneSize, Subsampling, Word},
    source::{
        error::{PictureError, Result},
        ffi::{Descriptor, PlaneRows, StreamFacts},
    },
};

/// How a decoder's pictures hold their samples.
#[derive(Clone)]
pub(crate) enum Storage {
    /// In a way that the encoder reads.
    Direct(Layout),
    /// As indices into 256 colours.
    Palette,
    /// As U Y Y V Y Y, whose luma has no constant step.
    Uyyvyy,
    /// With under 8 bits in a component, or across byte boundaries.
    Bits,
}

#[derive(Clone)]
pub(crate) struct Pixels {
    pub descriptor: Descriptor,
    /// The narrowest format that holds every sample.
    pub format: Format,
    pub storage: Storage,
}

impl Pixels {
    pub fn of(picture: &Arc<frame::Video>) -> Result<Self> {
        let descriptor = Descriptor::of(picture).filter(|descriptor| !descriptor.components().is_empty());
        let descriptor = descriptor.ok_or(PictureError::NoSamples)?;
        let mut pixels = Self::new(descriptor, picture.width(), picture.height())?;
        if let Storage::Palette = pixels.storage {
            pixels.format.alpha = palette_has_alpha(picture)?;
        }
        pixels.format.check()?;
        Ok(pixels)
    }

    /// The descriptor must have components. A palette counts as opaque.
    pub fn new(descriptor: Descriptor, width: u32, height: u32) -> Result<Self> {
        let (name, components) = (descriptor.name(), descriptor.components());
        let depth = components.iter().map(|component| component.depth as u32).max().unwrap_or(0);
        refuse_undecided(descriptor, depth)?;
        let storage = match name {
            "pal8" => Storage::Palette,
            "uyyvyy411" => Storage::Uyyvyy,
            _ if descriptor.has(AV_PIX_FMT_FLAG_BITSTREAM) => Storage::Bits,
            _ if components.iter().any(|component| (component.depth as u32) < depth.max(8)) => Storage::Bits,
            _ => Storage::Direct(layout(descriptor)),
        };
        let (x, y) = descriptor.subsampling();
        let format = Format {
            subsampling: Subsampling { x, y },
            alpha: components.len() % 2 == 0,
            ..Format::new(width, height, model(descriptor), depth.max(8))
        };
        Ok(Self { descriptor, format, storage })
    }
}

pub(crate) fn model(descriptor: Descriptor) -> ColourModel {
    match descriptor.components().len() {
        _ if descriptor.has(AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL) => ColourModel::Rgb,
        _ if descriptor.name().starts_with("xyz") => ColourModel::Xyz,
        ..3 => ColourModel::Grey,
        _ => ColourModel::YCbCr,
    }
}

/// Refuses the formats that cannot be kept without a choice that is the user's to make.
fn refuse_undecided(descriptor: Descriptor, depth: u32) -> Result<(), PictureError> {
    let name = descriptor.name();
    let nearest = ["gray16le", "ya16le", "gbrp16le", "gbrap16le"][descriptor.components().len() - 1];
    match depth {
        _ if descriptor.has(AV_PIX_FMT_FLAG_FLOAT) => Err(PictureError::Float { name, nearest }),
        _ if descriptor.has(AV_PIX_FMT_FLAG_BAYER) => Err(PictureError::Bayer { name }),
        17.. => Err(PictureError::TooDeep { depth, name, nearest }),
        _ => Ok(()),
    }
}

fn layout(descriptor: Descriptor) -> Layout {
    let big_endian = descriptor.has(AV_PIX_FMT_FLAG_BE);
    let packing = |component: &AVComponentDescriptor| Packing {
        plane: component.plane as usize,
        offset: component.offset as usize,
        step: component.step as usize,
        word: match (component.shift + component.depth, big_endian) {
            (..=8, _) => Word::U8,
            (..=16, false) => Word::U16Le,
            (..=16, true) => Word::U16Be,
            (_, false) => Word::U32Le,
            (_, true) => Word::U32Be,
        },
        shift: component.shift as u32,
    };
    Layout { components: descriptor.components().iter().map(packing).collect() }
}

pub(crate) fn plane_rows(picture: &Arc<frame::Video>, plane: usize, size: PlaneSize) -> Result<PlaneRows> {
    PlaneRows::new(picture, plane, size).ok_or(PictureError::NoSamples.into())
}

/// A palette picture's indices, and its colours as red, green, blue and alpha.
pub(crate) fn palette(picture: &Arc<frame::Video>) -> Result<(PlaneRows, Vec<[u8; 4]>)> {
    let size = PlaneSize { row_bytes: picture.width() as usize, rows: picture.height() as usize };
    let table = plane_rows(picture, 1, PlaneSize { row_bytes: 1024, rows: 1 })?;
    let colours =
        table.row(0).as_chunks().0.iter().map(|&argb| u32::from_ne_bytes(argb).rotate_left(8).to_be_bytes());
    Ok((plane_rows(picture, 0, size)?, colours.collect()))
}

/// Decoders leave the entries that they do not use at zero, so those count only if a pixel has them.
fn palette_has_alpha(picture: &Arc<frame::Video>) -> Result<bool> {
    let (indices, colours) = palette(picture)?;
    let mut used =
        (0..picture.height() as usize).flat_map(|y| indices.row(y)).map(|&index| colours[index as usize]);
    Ok(colours.iter().any(|colour| colour[3] < 255 && *colour != [0; 4])
        || used.any(|colour| colour[3] < 255))
}

/// About how much memory one of the stream's pictures takes.
pub(crate) fn frame_bytes(facts: &StreamFacts) -> usize {
    // Of 16 pixels, which hold whole chroma samples.
    let bytes = Descriptor::new(facts.format).map_or(8 * 16, |descriptor| {
        let (across, down) = descriptor.subsampling();
        let samples = |index| if matches!(index, 1 | 2) { 16 / (across * down) as usize } else { 16 };
        let components = descriptor.components().iter().enumerate();
        components.map(|(index, component)| samples(index) * (component.depth as usize).div_ceil(8)).sum()
    });
    (facts.size.0 as usize).saturating_mul(facts.size.1 as usize).saturating_mul(bytes) / 16
}
