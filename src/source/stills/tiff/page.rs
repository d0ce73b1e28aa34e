//! One page of a TIFF file: its samples, and what they mean.

use std::{str::FromStr, sync::Arc};

use ffmpeg_next::{
    Rational,
    ffi::{AVChromaLocation, AVColorRange},
};
use tiff::tags::Tag;

use super::{
    chunks::{Chunks, Grid},
    compression::Compression,
    directory::Fields,
};
use crate::{
    picture::{Colour, ColourModel, Format, Subsampling},
    source::{
        error::StillNote,
        pictures::tags::PictureTags,
        stills::{
            fault::{Result, damaged, unsupported},
            raster::{Component, Datum, Meaning, Orientation, Raster, grey_or_rgb},
            still::{Reading, Still},
            store::Store,
        },
    },
};

const INK_SET: Tag = Tag::Unknown(332);
const YCBCR_COEFFICIENTS: Tag = Tag::Unknown(529);
const REFERENCE_BLACK_WHITE: Tag = Tag::Unknown(532);
const IMAGE_DEPTH: Tag = Tag::Unknown(32997);

/// The values of `PhotometricInterpretation`.
const WHITE_IS_ZERO: u32 = 0;
const BLACK_IS_ZERO: u32 = 1;
const RGB: u32 = 2;
const PALETTE: u32 = 3;
const INKS: u32 = 5;
const YCBCR: u32 = 6;

/// Where a page is.
#[derive(Clone)]
pub struct Page {
    store: Store,
    directory: u64,
    /// How many planes of a stack lie between the directory's own and this one.
    index: u64,
    /// About the bytes of its samples.
    pub bytes: u64,
    pub is_uncompressed: bool,
}

impl Page {
    /// `fields` are those of the directory at `directory`.
    pub(super) fn find(fields: &mut Fields, directory: u64) -> Result<Self> {
        let mut bits = 1u64;
        for tag in [Tag::ImageWidth, Tag::ImageLength, Tag::SamplesPerPixel, Tag::BitsPerSample] {
            bits = bits.saturating_mul(fields.number(tag, 1)?.into());
        }
        let (bytes, is_uncompressed) = (bits.div_ceil(8).max(1), fields.number(Tag::Compression, 1)? == 1);
        Ok(Self { store: fields.store.clone(), directory, index: 0, bytes, is_uncompressed })
    }

    /// Fails if the file is too short, so that a stack cannot state more planes than it has bytes.
    pub(super) fn plane_of_stack(&self, index: u64) -> Result<Self> {
        self.store.reaches(self.bytes.saturating_mul(index + 1))?;
        Ok(Self { index, ..self.clone() })
    }

    /// Reads the fields, and decodes the samples unless they lie plainly in the file.
    pub fn read(&self, reading: &Reading) -> Result<Still> {
        let fields = &mut Fields::open(&self.store)?;
        fields.go_to(self.directory)?;
        let mut notes = Vec::new();
        let (mut raster, samples) = describe(fields, &mut notes)?;
        reading.admit(&raster)?;
        let Format { width, height, depth, subsampling, .. } = raster.format;
        let planes = if fields.number(Tag::PlanarConfiguration, 1)? == 2 { samples } else { 1 };
        let compression = Compression::read(fields, depth, samples / planes)?;
        if subsampling != Subsampling::NONE {
            if planes > 1 || depth != 8 || samples != 3 || compression.has_predictor() {
                return Err(unsupported!(
                    "TIFF of {} YCbCr that is planar, deep, predicted or has alpha",
                    subsampling
                ));
            } else if compression.is_jpeg() {
                // The JPEG decoder gives every pixel its own chroma.
                raster.format.subsampling = Subsampling::NONE;
            } else if raster.orientation != Orientation::default() {
                return Err(unsupported!("TIFF of {} YCbCr that is not upright", subsampling));
            }
        }
        let (across, down) = (raster.format.subsampling.x as usize, raster.format.subsampling.y as usize);
        let grid = Grid {
            width: (width as usize).div_ceil(across),
            height: (height as usize).div_ceil(down),
            planes,
            unit_bits: (samples / planes + across * down - 1) * depth as usize,
            unit_size: (across, down),
        };
        let chunks = Chunks::read(fields, grid)?;
        let (mut store, start) = match chunks.run().filter(|_| compression.is_plain()) {
            Some(start) => {
                (self.store.clone(), start.saturating_add(self.index * (planes * grid.plane_bytes()) as u64))
            }
            None if self.index > 0 => return Err(unsupported!("a compressed stack with only one directory")),
            None => (chunks.decode(&self.store, &compression, &reading.memory, reading.shares_cores)?, 0),
        };
        store.reaches(start.saturating_add((planes * grid.plane_bytes()) as u64))?;
        let datum = Datum::of_depth(depth, fields.flavour.big_endian);
        let plane = |plane| start + (plane * grid.plane_bytes()) as u64;
        let interleaved =
            |index| Component::interleaved(samples / planes, plane(index), grid.row_bytes(), datum);
        raster.components = (0..planes).flat_map(interleaved).collect();
        if across * down > 1 {
            (store, raster.components) =
                separate_blocks(&store.load(start..plane(1), &reading.memory)?, grid);
        }
        let tags = tags(fields, &raster, &mut notes)?;
        Ok(Still { store, raster, tags, notes })
    }
}

/// All of a raster but its components, and the number of those.
fn describe(fields: &mut Fields, notes: &mut Vec<StillNote>) -> Result<(Raster, usize)> {
    let samples = fields.number(Tag::SamplesPerPixel, 1)? as usize;
    let (depth, kind) = (fields.common(Tag::BitsPerSample, 1)?, fields.common(Tag::SampleFormat, 1)?);
    let photometric =
        fields.number(Tag::PhotometricInterpretation, if samples < 3 { BLACK_IS_ZERO } else { RGB })?;
    let (model, colours, mut meaning) = match photometric {
        BLACK_IS_ZERO if matches!(samples, 3 | 4) => {
            notes.push(StillNote::BandsAsRgb { count: samples });
            (grey_or_rgb(samples).0, 3, Meaning::Samples)
        }
        WHITE_IS_ZERO => (ColourModel::Grey, 1, Meaning::WhiteIsZero),
        BLACK_IS_ZERO => (ColourModel::Grey, 1, Meaning::Samples),
        RGB => (ColourModel::Rgb, 3, Meaning::Samples),
        PALETTE if depth <= 16 => (ColourModel::Rgb, 1, palette(fields, depth)?),
        INKS if fields.number(INK_SET, 1)? == 1 && samples >= 4 => (ColourModel::Rgb, 4, Meaning::Cmyk),
        YCBCR if samples == 1 => (ColourModel::Grey, 1, Meaning::Samples),
        YCBCR if depth >= 8 => (ColourModel::YCbCr, 3, Meaning::Samples),
        INKS => return Err(unsupported!("TIFF with inks other than CMYK")),
        8..=10 => return Err(unsupported!("TIFF in the L*a*b* colour space")),
        other => return Err(unsupported!("{depth}-bit TIFF with the photometric interpretation {other}")),
    };
    match samples.checked_sub(colours) {
        None => {
            return Err(damaged!(
                "its pixels have {samples} of the {colours} samples that their colours need"
            ));
        }
        Some(extra @ 2..) => return Err(unsupported!("TIFF with {extra} extra samples in a pixel")),
        Some(_) => {}
    }
    let is_plain = matches!(meaning, Meaning::Samples) && model != ColourModel::YCbCr;
    // The kinds of sample are 1 for unsigned, 2 for signed, 3 for floating point and 4 for undefined.
    match (kind, depth) {
        (1 | 4, 1..=16) => {}
        (1 | 4, 32 | 64) | (2, 8..=16) if is_plain => {}
        (3, 16 | 32 | 64) if is_plain => meaning = Meaning::Float,
        _ => {
            let kind = ["unsigned", "signed", "floating-point"]
                .get((kind as usize).wrapping_sub(1))
                .unwrap_or(&"complex or undefined");
            return Err(unsupported!("TIFF of this colour model with {kind} samples of {depth} bits"));
        }
    }
    if let layers @ 2.. = fields.number(IMAGE_DEPTH, 1)? {
        return Err(unsupported!("TIFF with {layers} layers in one page"));
    }
    let (width, height) = (fields.number(Tag::ImageWidth, 0)?, fields.number(Tag::ImageLength, 0)?);
    let mut format =
        Format { signed: kind == 2, alpha: samples > colours, ..Format::new(width, height, model, depth) };
    if model == ColourModel::YCbCr {
        format.subsampling = match fields.numbers(Tag::ChromaSubsampling)?[..] {
            [] => Subsampling::YUV420,
            [x @ (1 | 2 | 4), y @ (1 | 2 | 4)] => Subsampling { x: x as u32, y: y as u32 },
            ref other => return Err(damaged!("its subsampling is stated as {other:?}")),
        };
    }
    let code = fields.number(Tag::Orientation, 1)?;
    let orientation = Orientation {
        reverse_columns: matches!(code, 2 | 3 | 7 | 8),
        reverse_rows: matches!(code, 3 | 4 | 6 | 7),
        transpose: matches!(code, 5..=8),
    };
    Ok((Raster { format, components: Vec::new(), meaning, orientation }, samples))
}

fn palette(fields: &mut Fields, depth: u32) -> Result<Meaning> {
    let (map, count) = (fields.numbers(Tag::ColorMap)?, 1 << depth);
    if map.len() != 3 * count {
        return Err(damaged!("its palette has {} of {} values", map.len(), 3 * count));
    }
    // Entries have 16 bits. Programs put an 8-bit colour in the high byte, in both, or wrongly in the low one.
    let (shift, depth) = match () {
        () if map.iter().all(|&value| value < 256) => (0, 8),
        () if map.iter().all(|value| value % 256 == 0 || value % 257 == 0) => (8, 8),
        () => (0, 16),
    };
    let colour = |index| [0, 1, 2].map(|component| (map[component * count + index] >> shift) as u16);
    Ok(Meaning::Palette { colours: (0..count).map(colour).collect::<Arc<_>>(), depth })
}

/// Subsampled YCbCr lies in blocks: the luma of each row of the block, then one Cb and one Cr.
fn separate_blocks(blocks: &[u8], grid: Grid) -> (Store, Vec<Component>) {
    let ((across, down), len) = (grid.unit_size, grid.unit_bits / 8);
    let (mut planes, mut components) = (Vec::with_capacity(blocks.len()), Vec::new());
    for (first, count, rows) in [(0, across, down), (len - 2, 1, 1), (len - 1, 1, 1)] {
        let datum = Datum::of_depth(8, false);
        components.extend(Component::interleaved(1, planes.len() as u64, count * grid.width, datum));
        for row_of_blocks in blocks.chunks_exact(grid.row_bytes()) {
            for row in 0..rows {
                planes.extend(
                    row_of_blocks.chunks_exact(len).flat_map(|block| &block[first + row * count..][..count]),
                );
            }
        }
    }
    (Store::Memory(planes.into()), components)
}

fn tags(fields: &mut Fields, raster: &Raster, notes: &mut Vec<StillNote>) -> Result<PictureTags> {
    /// Resolutions are often rounded, and a pixel's shape needs no longer numbers than these.
    const MOST_ASPECT_TERM: i32 = 1 << 16;
    let mut tags = PictureTags::default();
    if let ([across], [down]) = (&fields.ratios(Tag::XResolution)?[..], &fields.ratios(Tag::YResolution)?[..])
    {
        let aspect = Some(down / across).filter(|aspect| (1e-3..1e3).contains(aspect));
        tags.pixel_aspect = aspect.map(|aspect| {
            Rational::from(aspect).reduce_with_limit(MOST_ASPECT_TERM).unwrap_or_else(|near| near)
        });
    }
    tags.premultiplied_alpha = raster.format.alpha && fields.number(Tag::ExtraSamples, 0)? == 1;
    tags.icc_profile = Some(fields.bytes(Tag::IccProfile)?).filter(|profile| !profile.is_empty());
    if matches!(raster.meaning, Meaning::Cmyk) {
        notes.extend(tags.icc_profile.take().map(|_| StillNote::CmykProfile));
    }
    let description = fields.bytes(Tag::ImageDescription)?;
    let rate = imagej_value::<f64>(&String::from_utf8_lossy(&description), "fps");
    tags.frame_rate = rate.filter(|rate| (0.001..1e5).contains(rate)).map(Rational::from);
    if raster.format.model == ColourModel::YCbCr {
        let weights = match fields.ratios(YCBCR_COEFFICIENTS)?[..] {
            [red, _, blue] => (red, blue),
            _ => (0.299, 0.114),
        };
        let has_weights = |&matrix: &u8| {
            let own = Colour { matrix, ..Colour::default() }.luma_weights();
            own.is_some_and(|own| (own.0 - weights.0).abs() + (own.1 - weights.1).abs() < 1e-3)
        };
        let matrix = [6, 1, 9, 7, 4].into_iter().find(has_weights);
        tags.colour.matrix =
            matrix.ok_or_else(|| unsupported!("YCbCr with the weights {weights:?} for red and blue"))?.into();
        let is_full = fields.ratios(REFERENCE_BLACK_WHITE)?.first().is_none_or(|&black| black == 0.0);
        tags.colour.range =
            if is_full { AVColorRange::AVCOL_RANGE_JPEG } else { AVColorRange::AVCOL_RANGE_MPEG } as i32;
        tags.colour.chroma_location = match fields.number(Tag::ChromaPositioning, 0)? {
            1 => AVChromaLocation::AVCHROMA_LOC_CENTER,
            2 => AVChromaLocation::AVCHROMA_LOC_TOPLEFT,
            _ => AVChromaLocation::AVCHROMA_LOC_UNSPECIFIED,
        } as i32;
    }
    Ok(tags)
}

/// A value from the lines of `key=value` with which ImageJ describes a stack.
pub(super) fn imagej_value<T: FromStr>(description: &str, key: &str) -> Option<T> {
    let mut lines = description.strip_prefix("ImageJ=")?.split(['\n', '\0']);
    lines.find_map(|line| line.strip_prefix(key)?.strip_prefix('=')?.trim().parse().ok())
}
