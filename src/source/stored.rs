//! Samples that the encoder unpacks itself, with no decoder between it and the file.

use ffmpeg_next::{Packet, codec::Id, format::Pixel, frame};

use super::ffi;
use crate::picture::{Frame, Layout, Packing, Plane, Word};

/// A picture's samples, where FFmpeg's frame for it has only its size, format and tags.
#[derive(Clone)]
pub(super) struct Stored {
    pub layout: Layout,
    pub frame: Frame,
}

impl Stored {
    /// The samples in a packet, if they lie in the usual way for a picture of the same size and
    /// format as `like`. Anything unusual is left for the decoder.
    pub fn find(codec: Id, packet: &Packet, like: &frame::Video) -> Option<Self> {
        let (data, width, height) = (packet.data()?, like.width() as usize, like.height() as usize);
        let (layout, start, stride) = match codec {
            Id::V210 if width % 2 == 0 => (Layout::v210(), 0, width.div_ceil(48) * 128),
            Id::DPX if like.format() == Pixel::GBRP10LE => {
                let (layout, start) = dpx(data, like.width(), like.height())?;
                (layout, start, 4 * width)
            }
            _ => return None,
        };
        let end = start + stride * height;
        // Other sizes of v210 have other strides, while a DPX file may be padded.
        let fits = if codec == Id::DPX { end <= data.len() } else { end == data.len() };
        let bytes = fits.then(|| ffi::share(packet))??.slice(start..end);
        Some(Self { layout, frame: Frame { planes: vec![Plane::new(bytes, stride)] } })
    }
}

/// The layout and the offset of 10-bit RGB with a word for each pixel (SMPTE ST 268).
fn dpx(file: &[u8], width: u32, height: u32) -> Option<(Layout, usize)> {
    const HEADER: usize = 1664;
    const RGB: u8 = 50;
    let header = file.get(..HEADER)?;
    let word = match &header[..4] {
        b"SDPX" => Word::U32Be,
        b"XPDS" => Word::U32Le,
        _ => return None,
    };
    let field = |at: usize, len: usize| {
        let (bytes, push) = (header[at..at + len].iter(), |value, &byte| value << 8 | u32::from(byte));
        if word.is_big_endian() { bytes.fold(0, push) } else { bytes.rev().fold(0, push) }
    };
    let (orientation, size, encoding) = (field(768, 2), (field(772, 4), field(776, 4)), field(806, 2));
    let is_plain =
        (orientation, size, encoding) == (0, (width, height), 0) && (header[800], header[803]) == (RGB, 10);
    // Method A leaves the lowest two bits unused, and method B the highest.
    let unused = match field(804, 2) {
        1 => 2,
        2 => 0,
        _ => return None,
    };
    let packing = |shift: u32| Packing { plane: 0, offset: 0, step: 4, word, shift: shift + unused };
    is_plain.then(|| (Layout { components: [20, 10, 0].map(packing).into() }, field(4, 4) as usize))
}
