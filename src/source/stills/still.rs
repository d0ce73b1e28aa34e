//! An image whose header has been read, and the picture that comes of it.

use std::sync::Arc;

use bytes::Bytes;
use ffmpeg_next::{ffi::AVPixelFormat::*, frame};

use super::{
    fault::Result,
    raster::{Meaning, Raster},
    store::Store,
    unpack::Unpacker,
};
use crate::{
    container::fixity::Checksums,
    picture::{ColourModel, Format, Frame, Layout, MAX_SIDE, Plane},
    source::{
        error::{Error, PictureError, StillNote, StillProblem},
        ffi::{self, Descriptor, Memory},
        options::Options,
        pictures::{
            interface::{Content, Picture},
            samples::Samples,
            tags::PictureTags,
            to_ffmpeg,
        },
    },
};

/// What the job wants of its images.
#[derive(Clone)]
pub(super) struct Reading {
    pub memory: Memory,
    pub has_filter: bool,
    has_pix_fmt: bool,
    /// Whether one image may take all cores, because there are too few images to give each its own.
    pub shares_cores: bool,
    pub is_pipe: bool,
    /// Those in the manifest of a sequence that this program wrote.
    pub checksums: Option<Arc<Checksums>>,
}

impl Reading {
    pub fn new(options: &Options, memory: &Memory) -> Self {
        let (has_filter, has_pix_fmt) = (options.filter.is_some(), options.pix_fmt.is_some());
        Self {
            memory: memory.clone(),
            has_filter,
            has_pix_fmt,
            shares_cores: false,
            is_pipe: false,
            checksums: None,
        }
    }

    /// Refuses a size past the limits. A filter may scale down what FFmpeg's pictures can hold.
    pub fn admit_size(&self, width: u32, height: u32) -> Result<()> {
        let fits_ffmpeg = (u64::from(width) + 128).saturating_mul(u64::from(height) + 128) < 1 << 28;
        if width.min(height) > 0 && (width.max(height) <= MAX_SIDE || self.has_filter && fits_ffmpeg) {
            return Ok(());
        }
        Err(StillProblem::Size { width, height, limit: MAX_SIDE }.into())
    }

    /// Refuses an image that is too large, or that needs a conversion which the job has not asked for.
    pub fn admit(&self, raster: &Raster) -> Result<()> {
        let Format { width, height, depth, alpha, .. } = raster.format;
        self.admit_size(width, height)?;
        let nearest = ["gray16le", "ya16le", "gbrp16le", "gbrap16le"][raster.format.components() - 1];
        let problem = match (&raster.meaning, depth) {
            _ if self.has_pix_fmt => return Ok(()),
            (Meaning::Cmyk, 9..) => return Err(StillProblem::Cmyk { nearest }.into()),
            (Meaning::Cmyk, _) => {
                return Err(StillProblem::Cmyk { nearest: if alpha { "rgba" } else { "rgb24" } }.into());
            }
            _ if self.has_filter || !raster.is_deep() => return Ok(()),
            (Meaning::Float, 16) => PictureError::Float { name: "half precision", nearest },
            (Meaning::Float, 32) => PictureError::Float { name: "single precision", nearest },
            (Meaning::Float, _) => PictureError::Float { name: "double precision", nearest },
            _ => PictureError::TooDeep { depth, name: "integers", nearest },
        };
        Err(Error::from(problem).into())
    }
}

pub(super) struct Still {
    pub store: Store,
    pub raster: Raster,
    pub tags: PictureTags,
    pub notes: Vec<StillNote>,
}

impl Still {
    pub fn picture(self, reading: &Reading) -> Result<(Picture, Vec<StillNote>)> {
        let Self { store, raster, mut tags, notes } = self;
        reading.admit(&raster)?;
        store.reaches(raster.extent().end)?;
        tags.was_converted = raster.is_deep() || matches!(raster.meaning, Meaning::Cmyk);
        if raster.orientation.transpose {
            tags.pixel_aspect = tags.pixel_aspect.map(|aspect| aspect.invert());
        }
        let (format, memory) = (raster.upright_format(), &reading.memory);
        let content = if raster.is_deep() && reading.has_filter {
            Content::ForFilter(float_picture(&Unpacker::load(&raster, &store, memory)?, format)?)
        } else if format.width.max(format.height) > MAX_SIDE {
            Content::ForFilter(oversize_picture(&Unpacker::load(&raster, &store, memory)?, format)?)
        } else if let Some(mut placement) = raster.placement(store.len()) {
            let uploaded = match &store {
                Store::File { file, start, .. } if !(reading.has_filter || reading.has_pix_fmt) => {
                    placement.upload(file, *start, memory, false)?
                }
                _ => None,
            };
            Content::Samples(match uploaded {
                Some(samples) => samples,
                None => {
                    let start = std::mem::take(&mut placement.start);
                    placement.in_bytes(store.load(start as u64..(start + placement.len()) as u64, memory)?)
                }
            })
        } else {
            Content::Samples(planar_samples(&Unpacker::load(&raster, &store, memory)?, format, memory)?)
        };
        Ok((Picture { content, tags }, notes))
    }
}

/// A plane of 16-bit words for each component, whatever the depth.
fn planar_samples(unpacker: &Unpacker, format: Format, memory: &Memory) -> Result<Samples> {
    let plane = |component| {
        let (width, height) = format.component_size(component);
        let mut buffer = memory.pool.take(2 * width * height)?;
        unpacker.integers(component, bytemuck::cast_slice_mut(&mut buffer), width)?;
        Ok(Plane::new(Bytes::from_owner(buffer), 2 * width))
    };
    let planes = (0..format.components()).map(plane).collect::<Result<_>>()?;
    Ok(Samples { format, layout: Layout::planar(&Format { depth: 16, ..format }), frame: Frame { planes } })
}

/// Floating point, so that a filter can apply a curve before anything is rounded or clipped.
fn float_picture(unpacker: &Unpacker, format: Format) -> Result<frame::Video> {
    // The component for each plane. FFmpeg's order is green, blue, red, and it has no grey with alpha.
    let (pixel, components): (_, &[usize]) = match (format.model, format.alpha) {
        (ColourModel::Grey, false) => (AV_PIX_FMT_GRAYF32LE, &[0]),
        (ColourModel::Grey, true) => (AV_PIX_FMT_GBRAPF32LE, &[0, 0, 0, 1]),
        (ColourModel::Rgb, false) => (AV_PIX_FMT_GBRPF32LE, &[1, 2, 0]),
        _ => (AV_PIX_FMT_GBRAPF32LE, &[1, 2, 0, 3]),
    };
    let mut picture = new_picture(Descriptor::new(pixel as i32), format)?;
    for (plane, &component) in components.iter().enumerate() {
        let stride = picture.stride(plane) / 4;
        unpacker.fractions(component, bytemuck::cast_slice_mut(picture.data_mut(plane)), stride)?;
    }
    Ok(picture)
}

/// A picture that is too large to be a [`Frame`], for a filter that scales it down.
fn oversize_picture(unpacker: &Unpacker, format: Format) -> Result<frame::Video> {
    let small = Format { width: 4, height: 4, ..format };
    let nearest = to_ffmpeg::nearest(small, &Layout::planar(&small)).filter(|(_, own, _)| *own == small);
    let (descriptor, _, layout) = nearest.ok_or(Error::from(PictureError::CannotFilter { format }))?;
    let mut picture = new_picture(Some(descriptor), format)?;
    for (component, packing) in layout.components.iter().enumerate() {
        let ((width, height), stride) = (format.component_size(component), picture.stride(packing.plane));
        let mut samples = vec![0; width * height];
        unpacker.integers(component, &mut samples, width)?;
        let rows = picture.data_mut(packing.plane).chunks_mut(stride).zip(samples.chunks(width));
        rows.for_each(|(row, samples)| packing.write_row(samples, row));
    }
    Ok(picture)
}

fn new_picture(descriptor: Option<Descriptor>, format: Format) -> Result<frame::Video, Error> {
    let picture = descriptor.and_then(|descriptor| ffi::new_picture(descriptor, format.width, format.height));
    Ok(picture.ok_or(PictureError::CannotFilter { format })?)
}
