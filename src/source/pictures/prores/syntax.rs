//! The headers of a ProRes frame (SMPTE RDD 36), down to where its slices lie.
//!
//! Only usual frames are understood. Nothing here says what is wrong with another: FFmpeg does that.

use byteorder::{BigEndian, ByteOrder};

use super::arguments::{MACROBLOCK, SHORTEST_SLICE_HEADER};
use crate::picture::{Format, Subsampling};

/// A frame's header without its matrices. Within a stream, it settles a picture's format and tags.
pub(super) type FixedHeader = [u8; 20];

/// The frame's size and its name come before its header.
const HEADER_START: usize = 8;

pub(super) fn fixed_header(packet: &[u8]) -> Option<FixedHeader> {
    packet.get(4..)?.strip_prefix(b"icpf")?.first_chunk().copied()
}

pub(super) struct CodedFrame {
    /// For luma and for chroma.
    pub matrices: [[u8; 64]; 2],
    /// 0 if there is no alpha.
    pub alpha_bits: u32,
    /// One, or two fields from the top one down.
    pub pictures: Vec<Slices>,
}

/// The slices of a picture, which all lie within the packet and are long enough for a header.
pub(super) struct Slices {
    /// Of the macroblocks in a whole slice.
    pub log_width: u32,
    pub rows: usize,
    /// Where in the packet each starts, and then where the last one ends.
    pub starts: Vec<u32>,
}

impl CodedFrame {
    /// `None` unless it is a usual frame of this format.
    pub fn parse(packet: &[u8], format: &Format) -> Option<Self> {
        let fixed = fixed_header(packet)?;
        let field = |at: usize| u32::from(BigEndian::read_u16(&fixed[at..]));
        let (version, size, chroma, scan) =
            (field(2), (field(8), field(10)), fixed[12] >> 6, fixed[12] >> 2 & 3);
        let alpha_bits = *[0, 8, 16].get(usize::from(fixed[17] & 15))?;
        let is_usual = version <= 1
            && size == (format.width, format.height)
            && matches!(
                (chroma, format.subsampling),
                (2, Subsampling { x: 2, y: 1 }) | (3, Subsampling::NONE)
            )
            && scan <= 2
            && (alpha_bits > 0) == format.alpha;
        if !is_usual {
            return None;
        }
        let mut next = HEADER_START + field(0) as usize;
        let mut matrices = packet.get(HEADER_START + fixed.len()..next)?.as_chunks().0.iter().copied();
        let luma = if fixed[19] & 2 != 0 { matrices.next()? } else { [4; 64] };
        let chroma = if fixed[19] & 1 != 0 { matrices.next()? } else { luma };

        let count = if scan == 0 { 1 } else { 2 };
        let across = (format.width as usize).div_ceil(MACROBLOCK);
        let rows = (format.height as usize).div_ceil(count * MACROBLOCK);
        let mut pictures: Vec<_> =
            (0..count).map(|_| Slices::parse(packet, &mut next, across, rows)).collect::<Option<_>>()?;
        let is_bottom_first = scan == 2;
        if is_bottom_first {
            pictures.reverse();
        }
        Some(Self { matrices: [luma, chroma], alpha_bits, pictures })
    }
}

impl Slices {
    /// Reads the picture at `next`, of so many macroblocks, and moves that past it.
    fn parse(packet: &[u8], next: &mut usize, across: usize, rows: usize) -> Option<Self> {
        let header: &[u8; 8] = packet.get(*next..)?.first_chunk()?;
        let (header_size, size) = (usize::from(header[0] >> 3), BigEndian::read_u32(&header[1..]) as usize);
        let (log_width, log_height) = (u32::from(header[7] >> 4), header[7] & 15);
        if header_size < header.len() || size > packet.len() - *next || log_width > 3 || log_height > 0 {
            return None;
        }
        // Decoders ignore the count in the header. At the end of a row, slices halve until they fit.
        let count = rows * ((across >> log_width) + (across % (1 << log_width)).count_ones() as usize);
        let table = *next + header_size..*next + header_size + 2 * count;
        let (mut end, mut starts) = (table.end, Vec::with_capacity(count + 1));
        starts.push(end as u32);
        for &size in packet.get(table)?.as_chunks().0 {
            end +=
                Some(usize::from(u16::from_be_bytes(size))).filter(|&size| size >= SHORTEST_SLICE_HEADER)?;
            starts.push(end as u32);
        }
        *next += size;
        (end <= packet.len()).then_some(Self { log_width, rows, starts })
    }
}
