//! Samples that the encoder unpacks itself, with no decoder between it and the file.

use std::{io, os::unix::fs::FileExt, sync::Arc};

use ffmpeg_next::{Packet, codec::Id, format::Pixel, frame};

use super::pixels::{Pixels, Storage};
use crate::{
    gpu::ChunkedUploader,
    picture::{Frame, Layout, Packing, Plane, PlaneData, PlaneSize, Word},
    source::ffi::{self, DeferredPacket},
};

const DPX_HEADER: usize = 1664;

/// A picture's samples, where FFmpeg's frame for it has only its size, format and tags.
#[derive(Clone)]
pub(crate) struct RawSamples {
    pub layout: Layout,
    pub frame: Frame,
}

/// The way onto the encoder's card, for samples in the layout that it expects.
pub(crate) struct UploadTarget {
    pub uploader: Arc<ChunkedUploader>,
    pub layout: Layout,
}

impl RawSamples {
    /// The samples in a packet, if they lie in the usual way for a picture of the same size and
    /// format as `like`. Anything unusual is left for the decoder.
    pub fn find(codec: Id, packet: &Packet, like: &frame::Video) -> Option<Self> {
        let placement = Placement::find(codec, packet.data()?, packet.size(), like)?;
        let data = PlaneData::Host(ffi::share(packet)?.slice(placement.start..));
        Some(placement.divide(&data))
    }

    /// The same for a packet that is still in its file, and whose samples can go straight to the card.
    pub fn load(
        codec: Id,
        unread: &DeferredPacket,
        like: &frame::Video,
        upload_target: &UploadTarget,
    ) -> io::Result<Option<Self>> {
        let read = |at: usize, to: &mut [u8]| unread.file.read_exact_at(to, unread.offset + at as u64);
        let head = &mut [0; DPX_HEADER][..unread.len.min(DPX_HEADER)];
        read(0, head)?;
        let placement = Placement::find(codec, head, unread.len, like);
        let Some(placement) = placement.filter(|found| found.layout == upload_target.layout) else {
            return Ok(None);
        };
        let data = upload_target.uploader.carry(placement.len(), |at, to| read(placement.start + at, to))?;
        Ok(data.map(|data| placement.divide(&data)))
    }
}

/// Where in a packet the planes lie, end to end.
struct Placement {
    layout: Layout,
    start: usize,
    /// With the padding of their rows.
    planes: Vec<PlaneSize>,
}

impl Placement {
    fn find(codec: Id, head: &[u8], len: usize, like: &frame::Video) -> Option<Self> {
        let (width, rows) = (like.width() as usize, like.height() as usize);
        let packed =
            |layout, start, row_bytes| Self { layout, start, planes: vec![PlaneSize { row_bytes, rows }] };
        let placement = match codec {
            Id::V210 if width % 2 == 0 => packed(Layout::v210(), 0, width.div_ceil(48) * 128),
            Id::DPX if like.format() == Pixel::GBRP10LE => {
                let (layout, start) = dpx(head, like.width(), like.height())?;
                packed(layout, start, 4 * width)
            }
            Id::RAWVIDEO => {
                let pixels = Pixels::of(&ffi::header_of(like, None).into()).ok()?;
                let Pixels { format, storage: Storage::Direct(layout), .. } = pixels else {
                    return None;
                };
                Self { planes: layout.unpadded(&format).ok()?, layout, start: 0 }
            }
            _ => return None,
        };
        // Packets of other sizes have other strides, while a DPX file may be padded.
        let end = placement.start + placement.len();
        (end == len || codec == Id::DPX && end < len).then_some(placement)
    }

    fn len(&self) -> usize {
        self.planes.iter().map(|plane| plane.row_bytes * plane.rows).sum()
    }

    /// `data` starts with the first plane.
    fn divide(self, data: &PlaneData) -> RawSamples {
        let mut end = 0;
        let plane = |&PlaneSize { row_bytes, rows }: &PlaneSize| {
            end += row_bytes * rows;
            Plane { data: data.slice(end - row_bytes * rows..end), stride: row_bytes }
        };
        RawSamples { frame: Frame { planes: self.planes.iter().map(plane).collect() }, layout: self.layout }
    }
}

/// The layout and the offset of 10-bit RGB with a word for each pixel (SMPTE ST 268).
fn dpx(file: &[u8], width: u32, height: u32) -> Option<(Layout, usize)> {
    const RGB: u8 = 50;
    let header = file.get(..DPX_HEADER)?;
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
