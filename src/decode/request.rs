//! A codestream whose headers have been read, and the format of the picture that it will give.

use bytes::Bytes;

use super::{
    error::{Error, Result, Unsupported},
    options::DecoderOptions,
};
use crate::{
    codestream::{Codestream, ComponentSize, ImageSize},
    picture::{ColourModel, Format, MAX_SIDE, Subsampling},
};

pub(super) struct Request {
    /// From SOC to EOC.
    pub bytes: Bytes,
    pub headers: Codestream,
    pub format: Format,
    /// The bytes of all frames that were sent to the decoder before it.
    pub bytes_before: usize,
}

impl Request {
    pub fn new(bytes: Bytes, options: &DecoderOptions) -> Result<Self> {
        let headers = Codestream::parse(&bytes).map_err(Error::Malformed)?;
        let (levels, reduce) = (fewest_levels(&headers), options.reduce);
        if levels < reduce {
            return Err(Error::TooFewLevels { levels, reduce });
        }
        let format = format_of(&headers.size, options)?;
        Ok(Self { bytes: bytes.slice(..headers.len), headers, format, bytes_before: 0 })
    }

    /// The bytes of one sample in the frame.
    pub fn sample_bytes(&self) -> usize {
        self.format.depth.div_ceil(8) as usize
    }

    /// The bits by which samples are shifted up to the frame's depth.
    pub fn widening(&self) -> u32 {
        self.format.depth - self.headers.size.components[0].depth
    }

    pub fn frame_bytes(&self) -> usize {
        self.format.samples() * self.sample_bytes()
    }

    /// About the GPU memory that it takes while its blocks are decoded. HT blocks take less, but are so
    /// quick that small batches overlap better.
    pub fn weight(&self) -> usize {
        let (bytes, samples) = (self.bytes.len(), self.format.samples());
        if self.headers.coding.components.is_ht() { bytes + 2 * samples } else { 3 * bytes + samples }
    }
}

fn fewest_levels(headers: &Codestream) -> u8 {
    let codings = headers.headers().flat_map(|header| {
        let own = header.component_coding.iter().map(|(_, coding)| coding);
        header.coding.iter().map(|coding| &coding.components).chain(own)
    });
    codings.map(|coding| coding.levels).min().unwrap_or(0)
}

/// Where a component starts and ends along each axis, at the resolution that is left (T.800 B-2, B-14).
pub(super) fn component_span(size: &ImageSize, component: usize, reduce: u8) -> [[u32; 2]; 2] {
    let Subsampling { x, y } = size.components[component].subsampling;
    let scale = |at: u32, step: u32| u64::from(at).div_ceil(u64::from(step) << reduce) as u32;
    [size.origin, size.end].map(|[across, down]| [scale(across, x), scale(down, y)])
}

fn format_of(size: &ImageSize, options: &DecoderOptions) -> Result<Format, Unsupported> {
    /// The values of Rsiz for the 2K and 4K cinema profiles, and their scalable forms.
    const CINEMA: std::ops::RangeInclusive<u16> = 3..=6;
    let (count, ComponentSize { depth, signed, subsampling: first }) =
        (size.components.len(), size.components[0]);
    if count > 4 {
        return Err(Unsupported::Components(count));
    }
    if size.components.iter().any(|each| (each.depth, each.signed) != (depth, signed)) {
        return Err(Unsupported::UnlikeComponents);
    }
    let depth = if options.widens { depth.max(8) } else { depth };
    if !(8..=16).contains(&depth) {
        return Err(Unsupported::Depth(depth));
    }
    let sides = |component, reduce| {
        let [start, end] = component_span(size, component, reduce);
        (end[0] - start[0], end[1] - start[1])
    };
    for (width, height) in [sides(0, 0), sides(0, options.reduce)] {
        if [width, height].iter().any(|side| !(1..=MAX_SIDE).contains(side)) {
            return Err(Unsupported::Size { width, height });
        }
    }
    let chroma = if count < 3 { first } else { size.components[1].subsampling };
    let subsampling = Subsampling { x: chroma.x / first.x, y: chroma.y / first.y };
    let model = match options.model {
        _ if count < 3 => ColourModel::Grey,
        _ if subsampling != Subsampling::NONE => ColourModel::YCbCr,
        Some(model) if model != ColourModel::Grey => model,
        _ if CINEMA.contains(&size.rsiz) => ColourModel::Xyz,
        _ => ColourModel::Rgb,
    };
    let (width, height) = sides(0, options.reduce);
    let format = Format { width, height, model, subsampling, depth, signed, alpha: count % 2 == 0 };
    let is_described = |component: usize| {
        let (Subsampling { x, y }, (width, height)) =
            (format.component_subsampling(component), sides(component, options.reduce));
        size.components[component].subsampling == Subsampling { x: x * first.x, y: y * first.y }
            && format.component_size(component) == (width as usize, height as usize)
    };
    if format.check().is_ok() && (0..count).all(is_described) {
        Ok(format)
    } else {
        Err(Unsupported::Subsampling)
    }
}
