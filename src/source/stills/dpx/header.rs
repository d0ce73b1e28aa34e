//! The fields of a DPX header (SMPTE ST 268), by their offsets.

use crate::source::stills::{
    fault::{Fault, Result},
    unpack::unsigned,
};

/// The generic header, which every file has, and the film and television headers after it.
pub const GENERIC_LEN: usize = 1664;
const FULL_LEN: usize = 2048;

pub(super) const IMAGE_OFFSET: usize = 4;
pub(super) const VERSION: usize = 8;
pub(super) const FILE_SIZE: usize = 16;
pub(super) const CREATOR: usize = 160;
pub(super) const ENCRYPTION_KEY: usize = 660;
pub(super) const ORIENTATION: usize = 768;
pub(super) const ELEMENT_COUNT: usize = 770;
pub(super) const WIDTH: usize = 772;
pub(super) const HEIGHT: usize = 776;
pub(super) const INPUT_DEVICE: usize = 1556;
pub(super) const PIXEL_ASPECT: usize = 1628;
pub(super) const FILM_RATE: usize = 1724;
pub(super) const TIMECODE: usize = 1920;
pub(super) const INTERLACE: usize = 1928;
pub(super) const VIDEO_RATE: usize = 1940;
pub(super) const BLACK_LEVEL: usize = 1952;
pub(super) const WHITE_LEVEL: usize = 1964;

pub struct Header<'a> {
    bytes: &'a [u8],
    pub(super) big_endian: bool,
}

/// One of the up to eight arrays of samples in a file. `None` stands for a field that is undefined.
pub(super) struct Element {
    pub signed: bool,
    /// The codes of reference black and reference white.
    pub reference_codes: Option<(u32, u32)>,
    pub descriptor: u8,
    pub transfer: u8,
    pub colorimetric: u8,
    pub depth: u32,
    pub packing: Option<u32>,
    pub encoding: Option<u32>,
    pub offset: Option<u32>,
    pub line_padding: u32,
    pub image_padding: u32,
}

impl<'a> Header<'a> {
    /// `head` is the start of the file: the generic header, and no more than [`Header::len`] bytes.
    pub fn new(head: &'a [u8]) -> Result<Self> {
        if head.len() < GENERIC_LEN {
            return Err(Fault::cut_short(head.len() as u64, GENERIC_LEN as u64));
        }
        Ok(Self { bytes: head, big_endian: head.starts_with(b"SDPX") })
    }

    /// The bytes of all headers. A file whose samples begin early has no film or television header.
    pub fn len(&self) -> usize {
        self.long(IMAGE_OFFSET).map_or(FULL_LEN, |offset| offset as usize).clamp(GENERIC_LEN, FULL_LEN)
    }

    /// The size that the header states for the whole file.
    pub fn file_size(&self) -> Option<u64> {
        self.long(FILE_SIZE).map(u64::from).filter(|&size| size > GENERIC_LEN as u64)
    }

    /// A field of `len` bytes, unless it is missing or is all ones, which means undefined.
    pub(super) fn field(&self, at: usize, len: usize) -> Option<u32> {
        let bytes = self.bytes.get(at..at + len).filter(|bytes| bytes.iter().any(|&byte| byte != 0xFF))?;
        Some(unsigned(bytes, self.big_endian) as u32)
    }

    pub(super) fn long(&self, at: usize) -> Option<u32> {
        self.field(at, 4)
    }

    pub(super) fn real(&self, at: usize) -> Option<f32> {
        self.long(at).map(f32::from_bits).filter(|value| value.is_finite())
    }

    pub(super) fn text_begins(&self, at: usize, text: &str) -> bool {
        self.bytes[at..].starts_with(text.as_bytes())
    }

    /// Element 0 to 7.
    pub(super) fn element(&self, index: usize) -> Element {
        let at = 780 + 72 * index;
        Element {
            signed: self.long(at) == Some(1),
            reference_codes: self.long(at + 4).zip(self.long(at + 12)),
            descriptor: self.bytes[at + 20],
            transfer: self.bytes[at + 21],
            colorimetric: self.bytes[at + 22],
            depth: self.bytes[at + 23].into(),
            packing: self.field(at + 24, 2),
            encoding: self.field(at + 26, 2),
            offset: self.long(at + 28).filter(|&offset| offset > 0),
            line_padding: self.long(at + 32).unwrap_or(0),
            image_padding: self.long(at + 36).unwrap_or(0),
        }
    }
}
