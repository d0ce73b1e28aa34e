//! The formats and layouts that cases name, and frames in those layouts.

use crate::{ColourModel, Format, Frame, Layout, Plane, Size, Subsampling, picture::Word};

/// Reads the like of `grey-8`, `rgba-16`, `ycbcr420-10` or `ycbcr444a-12`.
pub(super) fn parse_format(text: &str, size: Size) -> Result<Format, String> {
    let parse = || {
        let (kind, depth) = text.split_once('-')?;
        let (kind, alpha) = kind.strip_suffix('a').map_or((kind, false), |kind| (kind, true));
        let (model, x, y) = match kind {
            "grey" => (ColourModel::Grey, 1, 1),
            "rgb" => (ColourModel::Rgb, 1, 1),
            "xyz" => (ColourModel::Xyz, 1, 1),
            "ycbcr444" => (ColourModel::YCbCr, 1, 1),
            "ycbcr440" => (ColourModel::YCbCr, 1, 2),
            "ycbcr422" => (ColourModel::YCbCr, 2, 1),
            "ycbcr420" => (ColourModel::YCbCr, 2, 2),
            "ycbcr411" => (ColourModel::YCbCr, 4, 1),
            "ycbcr410" => (ColourModel::YCbCr, 4, 4),
            _ => return None,
        };
        let plain = Format::new(size.width, size.height, model, depth.parse().ok()?);
        Some(Format { subsampling: Subsampling { x, y }, alpha, ..plain })
    };
    parse().filter(|format| format.check().is_ok()).ok_or(format!("`{text}` at {size} is not a format"))
}

pub(super) fn parse_layout(name: &str, format: &Format) -> Result<Layout, String> {
    let mut layout = if name == "interleaved" { Layout::interleaved(format) } else { Layout::planar(format) };
    for (index, packing) in layout.components.iter_mut().enumerate() {
        match name {
            "planar" | "interleaved" => {}
            // As NV12 and P010: the second and third components share a plane, in the high bits.
            "semi-planar" => {
                let bytes = packing.word.bytes();
                packing.plane = [0, 1, 1, 2][index];
                packing.step = if packing.plane == 1 { 2 * bytes } else { bytes };
                packing.offset = if index == 2 { bytes } else { 0 };
                packing.shift = 8 * bytes as u32 - format.depth;
            }
            "big-endian" => (packing.word, packing.step) = (Word::U16Be, 2),
            // As 10-bit DPX: three components in each 32-bit word.
            "words" if format.components() * format.depth as usize <= 32 => {
                (packing.plane, packing.word, packing.step) = (0, Word::U32Be, 4);
                packing.shift = 32 - (index as u32 + 1) * format.depth;
            }
            _ => return Err(format!("`{name}` is not a layout of {format}")),
        }
    }
    Ok(layout)
}

/// A frame in `layout`. Rows are padded, and every bit that holds no sample is set.
pub(super) fn pack(samples: &[Vec<u16>], format: &Format, layout: &Layout) -> crate::Result<Frame> {
    const PADDING: usize = 12;
    let sizes = layout.plane_sizes(format)?;
    let stride = |plane: usize| sizes[plane].row_bytes.next_multiple_of(4) + PADDING;
    let mut planes: Vec<_> =
        (0..sizes.len()).map(|plane| vec![0xFF; stride(plane) * sizes[plane].rows]).collect();
    for (index, (packing, samples)) in layout.components.iter().zip(samples).enumerate() {
        let (width, len) = (format.component_size(index).0, packing.word.bytes());
        for (row, samples) in
            planes[packing.plane].chunks_mut(stride(packing.plane)).zip(samples.chunks(width))
        {
            for (word, &sample) in row[packing.offset..].chunks_mut(packing.step).zip(samples) {
                let zeros = (u32::from(sample) ^ format.peak() as u32) << packing.shift;
                for (at, byte) in zeros.to_le_bytes()[..len].iter().enumerate() {
                    word[if packing.word.is_big_endian() { len - 1 - at } else { at }] &= !byte;
                }
            }
        }
    }
    Ok(Frame { planes: (0..).zip(planes).map(|(plane, bytes)| Plane::new(bytes, stride(plane))).collect() })
}
