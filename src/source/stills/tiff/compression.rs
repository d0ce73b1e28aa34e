//! One strip or tile, from its coded bytes to the bytes that an uncompressed file would hold.

use std::io::Cursor;

use ffmpeg_next::{Packet, codec, decoder, format::Pixel, frame};
use tiff::{
    decoder::{Decoder, Limits},
    tags::Tag,
};

use super::directory::{Fields, Flavour};
use crate::source::stills::fault::{Result, damaged, unsupported};

const T4_OPTIONS: Tag = Tag::Unknown(292);
const T6_OPTIONS: Tag = Tag::Unknown(293);

const NONE: u32 = 1;
const LZW: u32 = 5;
const JPEG: u32 = 7;
/// Modified Huffman, and the fax codes of T.4 and T.6.
const FAX: [u32; 3] = [2, 3, 4];
const LZMA: u32 = 34925;
/// Deflate under both its numbers, PackBits and Zstandard.
const OTHERS: [u32; 4] = [8, 32946, 32773, 50000];

/// How a page's strips or tiles are coded.
pub(super) struct Compression {
    scheme: u32,
    predictor: u32,
    lowest_bit_first: bool,
    fax_options: [(Tag, u32); 2],
    jpeg_tables: Vec<u8>,
    big_endian: bool,
    depth: u32,
    /// The samples of a pixel that lie in one chunk.
    samples: usize,
}

impl Compression {
    pub fn read(fields: &mut Fields, depth: u32, samples: usize) -> Result<Self> {
        let scheme = fields.number(Tag::Compression, NONE)?;
        let is_known = [NONE, LZW, LZMA].contains(&scheme)
            || OTHERS.contains(&scheme)
            || FAX.contains(&scheme) && (depth, samples) == (1, 1)
            || scheme == JPEG && depth == 8;
        if !is_known {
            return Err(unsupported!("{depth}-bit TIFF with the compression {scheme}"));
        }
        // Only the schemes that work with a dictionary know a predictor.
        let has_predictor = !(matches!(scheme, NONE | JPEG | 32773) || FAX.contains(&scheme));
        let predictor = if has_predictor { fields.number(Tag::Predictor, 1)? } else { 1 };
        if !matches!((predictor, depth), (1, _) | (2 | 3, 8 | 16 | 32 | 64)) {
            return Err(unsupported!("{depth}-bit TIFF with the predictor {predictor}"));
        }
        Ok(Self {
            scheme,
            predictor,
            lowest_bit_first: fields.number(Tag::FillOrder, 1)? == 2 && scheme != JPEG,
            fax_options: [
                (T4_OPTIONS, fields.number(T4_OPTIONS, 0)?),
                (T6_OPTIONS, fields.number(T6_OPTIONS, 0)?),
            ],
            jpeg_tables: if scheme == JPEG { fields.bytes(Tag::JPEGTables)? } else { Vec::new() },
            big_endian: fields.flavour.big_endian,
            depth,
            samples,
        })
    }

    /// Whether the file holds the bytes as they are.
    pub fn is_plain(&self) -> bool {
        self.is_uncompressed() && !self.lowest_bit_first
    }

    pub fn is_uncompressed(&self) -> bool {
        self.scheme == NONE
    }

    pub fn has_predictor(&self) -> bool {
        self.predictor != 1
    }

    pub fn is_jpeg(&self) -> bool {
        self.scheme == JPEG
    }

    /// Fills `to` with rows of `row_bytes`, which hold `width` pixels.
    pub fn decode(&self, mut coded: Vec<u8>, to: &mut [u8], width: usize, row_bytes: usize) -> Result<()> {
        if self.lowest_bit_first {
            coded.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        if self.scheme == LZW && matches!(coded[..], [0, second, ..] if second & 1 == 1) {
            return Err(unsupported!("TIFF with the LZW of before TIFF 6.0"));
        }
        // The tables are a stream of their own, whose end marker goes, as does the chunk's start marker.
        if let [tables @ .., _, _] = &self.jpeg_tables[..] {
            coded = [tables, coded.get(2..).unwrap_or_default()].concat();
        }
        // The decoders know few kinds of pixel, so each chunk is shown to them as a grey image of its bytes.
        let is_fax = FAX.contains(&self.scheme);
        let (width, depth) = if is_fax { (width, 1) } else { (row_bytes, 8) };
        let fields = [
            (Tag::ImageWidth, width as u32),
            (Tag::ImageLength, (to.len() / row_bytes) as u32),
            (Tag::RowsPerStrip, (to.len() / row_bytes) as u32),
            (Tag::BitsPerSample, depth),
            (Tag::Compression, self.scheme),
            self.fax_options[usize::from(self.scheme == 4)],
        ];
        let len = coded.len().try_into().map_err(|_| unsupported!("a TIFF strip of over 4 GiB"))?;
        let mut file = Flavour { big_endian: false, big_tiff: false }.single_strip(&fields, len);
        file.append(&mut coded);
        if is_fax || self.scheme == LZMA {
            decode_with_ffmpeg(&file, to, row_bytes)?;
        } else {
            Decoder::new(Cursor::new(file))?.with_limits(Limits::unlimited()).read_chunk_bytes(0, to)?;
        }
        if self.has_predictor() {
            to.chunks_exact_mut(row_bytes).for_each(|row| self.undo_prediction(row));
        }
        Ok(())
    }

    fn undo_prediction(&self, row: &mut [u8]) {
        /// Adds to each number of the row the one that lies a pixel before it.
        macro_rules! accumulate {
            ($number:ty, $from_bytes:ident, $to_bytes:ident) => {{
                let numbers = row.as_chunks_mut().0;
                for index in self.samples..numbers.len() {
                    let before = <$number>::$from_bytes(numbers[index - self.samples]);
                    numbers[index] = <$number>::$from_bytes(numbers[index]).wrapping_add(before).$to_bytes();
                }
            }};
        }
        match (if self.predictor == 3 { 8 } else { self.depth }, self.big_endian) {
            (8, _) => accumulate!(u8, from_le_bytes, to_le_bytes),
            (16, false) => accumulate!(u16, from_le_bytes, to_le_bytes),
            (16, true) => accumulate!(u16, from_be_bytes, to_be_bytes),
            (32, false) => accumulate!(u32, from_le_bytes, to_le_bytes),
            (32, true) => accumulate!(u32, from_be_bytes, to_be_bytes),
            (_, false) => accumulate!(u64, from_le_bytes, to_le_bytes),
            (_, true) => accumulate!(u64, from_be_bytes, to_be_bytes),
        }
        if self.predictor == 3 {
            // The row holds the highest byte of every number, then the next of every number, and so on.
            let (len, sorted) = (self.depth as usize / 8, row.to_vec());
            for (index, byte) in row.iter_mut().enumerate() {
                let rank = if self.big_endian { index % len } else { len - 1 - index % len };
                *byte = sorted[rank * (sorted.len() / len) + index / len];
            }
        }
    }
}

/// For the schemes that the `tiff` crate lacks.
fn decode_with_ffmpeg(file: &[u8], to: &mut [u8], row_bytes: usize) -> Result<()> {
    let codec = decoder::find(codec::Id::TIFF).ok_or_else(|| unsupported!("this TIFF with this FFmpeg"))?;
    let mut picture = frame::Video::empty();
    let mut decoder = codec::Context::new_with_codec(codec).decoder();
    decoder.check(decoder::Check::EXPLODE);
    let decoded = decoder.open_as(codec).and_then(|mut decoder| {
        decoder.send_packet(&Packet::copy(file))?;
        decoder.receive_frame(&mut picture)
    });
    match decoded {
        Err(ffmpeg_next::Error::Other { errno: libc::ENOSYS }) => Err(unsupported!("LZMA with this FFmpeg")),
        Ok(()) if matches!(picture.format(), Pixel::GRAY8 | Pixel::MonoBlack) => {
            let rows = to.chunks_exact_mut(row_bytes).zip(picture.data(0).chunks(picture.stride(0)));
            rows.for_each(|(to, row)| to.copy_from_slice(&row[..row_bytes]));
            Ok(())
        }
        _ => Err(damaged!("a strip or tile cannot be decoded")),
    }
}
