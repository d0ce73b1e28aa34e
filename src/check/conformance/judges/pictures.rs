//! The picture files that decoders write: PGX, raw planes, JasPer's MIF and plain TIFF.
//!
//! Each reader gives the components' samples, or `None` if the file is not a picture of the format.

use crate::Format;

type Picture = Vec<Vec<u16>>;

/// Splits off the next word of a text header, and the one blank after it.
fn word<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let rest = bytes.trim_ascii_start();
    let end = rest.iter().position(u8::is_ascii_whitespace)?;
    *bytes = &rest[end + 1..];
    str::from_utf8(&rest[..end]).ok()
}

/// Splits off a header that must be these words, and `count` big-endian samples.
fn plane(bytes: &mut &[u8], header: &str, count: usize, depth: u32) -> Option<Vec<u16>> {
    header.split(' ').try_for_each(|wanted| (word(bytes)? == wanted).then_some(()))?;
    let size = depth.div_ceil(8) as usize;
    Some(bytes.split_off(..count * size)?.chunks(size).map(|sample| big_endian(sample) as u16).collect())
}

fn big_endian(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |value, &byte| value << 8 | usize::from(byte))
}

fn little_endian(bytes: &[u8]) -> usize {
    bytes.iter().rfold(0, |value, &byte| value << 8 | usize::from(byte))
}

/// One file after another, each with a component under the header that `header` gives for its size.
fn planes(mut bytes: &[u8], format: &Format, header: impl Fn(usize, usize) -> String) -> Option<Picture> {
    let sizes = (0..format.components()).map(|index| format.component_size(index));
    let picture =
        sizes.map(|(width, height)| plane(&mut bytes, &header(width, height), width * height, format.depth));
    picture.collect::<Option<_>>().filter(|_| bytes.is_empty())
}

pub(super) fn pgx_header(width: usize, height: usize, depth: u32) -> String {
    format!("PG ML + {depth} {width} {height}")
}

pub(super) fn pgx(bytes: &[u8], format: &Format) -> Option<Picture> {
    planes(bytes, format, |width, height| pgx_header(width, height, format.depth))
}

pub(super) fn mif(mut bytes: &[u8], format: &Format) -> Option<Picture> {
    while word(&mut bytes)? != "end" {}
    planes(bytes, format, |width, height| format!("P5 {width} {height} {}", format.peak()))
}

/// Planes with no header, in little-endian words.
pub(super) fn yuv(mut bytes: &[u8], format: &Format) -> Option<Picture> {
    let size = format.depth.div_ceil(8) as usize;
    let sample = |bytes: &[u8]| little_endian(bytes) as u16;
    let sizes = (0..format.components()).map(|index| format.component_size(index));
    let picture =
        sizes.map(|(w, h)| Some(bytes.split_off(..w * h * size)?.chunks(size).map(sample).collect()));
    picture.collect::<Option<_>>().filter(|_| bytes.is_empty())
}

/// Uncompressed TIFF with interleaved components. Samples narrower than the file's lie in the top bits.
pub(super) fn tiff(bytes: &[u8], format: &Format) -> Option<Picture> {
    let value = if bytes.starts_with(b"II") { little_endian } else { big_endian };
    let number = |at: usize, size: usize| bytes.get(at..at + size).map(value);
    let directory = number(4, 4)?;
    let values = |tag: usize| -> Option<Vec<usize>> {
        let mut entries = (0..number(directory, 2)?).map(|index| directory + 2 + 12 * index);
        let entry = entries.find(|&entry| number(entry, 2) == Some(tag))?;
        let (size, count) = (if number(entry + 2, 2)? == 3 { 2 } else { 4 }, number(entry + 4, 4)?);
        let start = if size * count > 4 { number(entry + 8, 4)? } else { entry + 8 };
        (0..count).map(|index| number(start + index * size, size)).collect()
    };
    let [width, height, depths, offsets, lengths] = [256, 257, 258, 273, 279].map(values);
    let (width, height, bits) = (*width?.first()?, *height?.first()?, *depths?.first()?);
    let strips = offsets?.into_iter().zip(lengths?).map(|(offset, len)| bytes.get(offset..offset + len));
    let data = strips.collect::<Option<Vec<_>>>()?.concat();
    let (shift, count) = (bits.checked_sub(format.depth as usize)?, format.components());
    if (width, height) != format.component_size(0)
        || data.len() * 8 != format.samples() * bits
        || bits % 8 != 0
    {
        return None;
    }
    let samples = data.chunks(bits / 8).map(|sample| (value(sample) >> shift) as u16);
    Some((0..count).map(|index| samples.clone().skip(index).step_by(count).collect()).collect())
}
