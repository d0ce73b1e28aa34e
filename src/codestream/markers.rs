//! Marker segments (T.800 annex A).

use byteorder::{BigEndian, ByteOrder};
use bytes::BufMut;

use crate::encode::plan::{Coder, Division, Plan, Quantiser, Size, TilePart, Wavelet};

const SOC: u16 = 0xFF4F;
const CAP: u16 = 0xFF50;
const SIZ: u16 = 0xFF51;
const COD: u16 = 0xFF52;
const TLM: u16 = 0xFF55;
const PLT: u16 = 0xFF58;
const QCD: u16 = 0xFF5C;
const POC: u16 = 0xFF5F;
const COM: u16 = 0xFF64;
const SOT: u16 = 0xFF90;
const SOD: u16 = 0xFF93;

pub(super) const END_OF_PACKET_HEADER: [u8; 2] = [0xFF, 0x92];
pub(super) const END: [u8; 2] = [0xFF, 0xD9];
/// SOT and SOD.
pub(super) const TILE_PART_BYTES: u64 = 14;
/// A COM marker segment with one character.
pub(super) const SHORTEST_COMMENT: u64 = 7;
/// Lists are cut into marker segments of about this many bytes.
const LIST_BYTES: usize = 60_000;

fn segment(out: &mut Vec<u8>, marker: u16, body: impl FnOnce(&mut Vec<u8>)) {
    out.put_u16(marker);
    let start = out.len();
    out.put_u16(0);
    body(out);
    let length = (out.len() - start) as u16;
    BigEndian::write_u16(&mut out[start..], length);
}

pub(super) fn main_header(
    plan: &Plan,
    quantiser: &Quantiser,
    tile_part_lengths: impl Iterator<Item = u64>,
) -> Vec<u8> {
    let mut out = Vec::with_capacity(256);
    out.put_u16(SOC);
    segment(&mut out, SIZ, |out| image_and_tile_size(out, plan));
    if plan.style.coder == Coder::Ht {
        segment(&mut out, CAP, |out| ht_capabilities(out, plan, quantiser));
    }
    segment(&mut out, COD, |out| coding_style(out, plan));
    segment(&mut out, QCD, |out| quantisation(out, plan, quantiser));
    if plan.style.division == Division::ComponentsTwice {
        segment(&mut out, POC, |out| highest_resolution_last(out, plan));
    }
    if plan.style.tlm {
        tile_part_index(&mut out, plan, tile_part_lengths);
    }
    out
}

fn image_and_tile_size(out: &mut Vec<u8>, Plan { format, style, .. }: &Plan) {
    const HAS_CAP: u16 = 0x4000;
    let unrestricted = if style.coder == Coder::Ht { HAS_CAP } else { 0 };
    out.put_u16(style.profile.map_or(unrestricted, |(_, grade)| grade.rsiz));
    for field in [format.width, format.height, 0, 0, style.tile.width, style.tile.height, 0, 0] {
        out.put_u32(field);
    }
    out.put_u16(format.components() as u16);
    for component in 0..format.components() {
        let subsampling = format.component_subsampling(component);
        out.extend(
            [u32::from(format.signed) << 7 | (format.depth - 1), subsampling.x, subsampling.y]
                .map(|field| field as u8),
        );
    }
}

/// T.814 A.3: every block is HT, with one set of passes and at most so many magnitude planes.
fn ht_capabilities(out: &mut Vec<u8>, plan: &Plan, quantiser: &Quantiser) {
    const PART_15: u32 = 1 << (32 - 15);
    const IRREVERSIBLE: u16 = 1 << 5;
    out.put_u32(PART_15);
    out.put_u16(
        quantiser.magnitude_bound(plan).saturating_sub(8) as u16
            | if plan.style.wavelet == Wavelet::Irreversible { IRREVERSIBLE } else { 0 },
    );
}

fn coding_style(out: &mut Vec<u8>, Plan { style, .. }: &Plan) {
    let exponents = |size: Size| [size.width, size.height].map(|side| side.ilog2() as u8);
    out.put_u8(u8::from(!style.precincts.is_empty()) | u8::from(style.sop) << 1 | u8::from(style.eph) << 2);
    out.put_u8(style.progression as u8);
    out.put_u16(style.layers as u16);
    out.extend([style.decorrelates.into(), style.levels as u8]);
    out.extend(exponents(style.block).map(|exponent| exponent - 2));
    const HT_BLOCKS: u8 = 0x40;
    out.extend([
        if style.coder == Coder::Ht { HT_BLOCKS } else { 0 },
        u8::from(style.wavelet == Wavelet::Reversible),
    ]);
    out.extend(style.precincts.iter().map(|&size| exponents(size)).map(|[x, y]| y << 4 | x));
}

fn quantisation(out: &mut Vec<u8>, Plan { style, .. }: &Plan, quantiser: &Quantiser) {
    const EXPOUNDED: u8 = 2;
    let guard_bits = (style.guard_bits as u8) << 5;
    match style.wavelet {
        Wavelet::Reversible => {
            out.put_u8(guard_bits);
            out.extend(quantiser.steps.iter().map(|step| (step.exponent as u8) << 3));
        }
        Wavelet::Irreversible => {
            out.put_u8(guard_bits | EXPOUNDED);
            for step in &quantiser.steps {
                out.put_u16((step.exponent << 11 | step.mantissa) as u16);
            }
        }
    }
}

/// Lets a 2K cinema decoder stop after the first half of a 4K frame's tile-parts.
fn highest_resolution_last(out: &mut Vec<u8>, Plan { format, style, .. }: &Plan) {
    let highest = style.levels as u8;
    for (first, end) in [(0, highest), (highest, highest + 1)] {
        out.extend([first, 0]);
        out.put_u16(style.layers as u16);
        out.extend([end, format.components() as u8, style.progression as u8]);
    }
}

fn tile_part_index(out: &mut Vec<u8>, plan: &Plan, lengths: impl Iterator<Item = u64>) {
    const WIDE_LENGTHS: u8 = 0x40;
    let entries: Vec<(u32, u64)> =
        plan.packets.tile_parts.iter().map(|part| part.tile).zip(lengths).collect();
    let tile_bytes = if entries.iter().all(|entry| entry.0 < 255) { 1 } else { 2 };
    for (index, entries) in entries.chunks(LIST_BYTES / 6).enumerate() {
        segment(out, TLM, |out| {
            out.extend([index as u8, WIDE_LENGTHS | tile_bytes << 4]);
            for &(tile, length) in entries {
                out.put_uint(tile.into(), tile_bytes.into());
                out.put_u32(length as u32);
            }
        });
    }
}

/// Appends a comment of spaces that takes `bytes`: none, or from [`SHORTEST_COMMENT`] to 65537.
pub(super) fn pad(out: &mut Vec<u8>, bytes: u64) {
    const LATIN_TEXT: u16 = 1;
    if bytes > 0 {
        segment(out, COM, |out| {
            out.put_u16(LATIN_TEXT);
            out.put_bytes(b' ', (bytes + 1 - SHORTEST_COMMENT) as usize);
        });
    }
}

/// PLT marker segments: each length in groups of seven bits, with the top bit on all but the last.
pub(super) fn packet_lengths(lengths: impl Iterator<Item = u64>) -> Vec<u8> {
    let (mut out, mut lengths, mut index) = (Vec::new(), lengths.peekable(), 0);
    while lengths.peek().is_some() {
        let full = out.len() + LIST_BYTES;
        segment(&mut out, PLT, |out| {
            out.put_u8(index);
            while let Some(length) = lengths.next_if(|_| out.len() < full) {
                let groups = (0..=length.max(1).ilog2() / 7).rev();
                out.extend(
                    groups.map(|group| (length >> (7 * group)) as u8 & 0x7F | u8::from(group > 0) << 7),
                );
            }
        });
        index += 1;
    }
    out
}

pub(super) fn tile_part_header(part: &TilePart, plt: &[u8], length: u32) -> Vec<u8> {
    let mut out = Vec::new();
    segment(&mut out, SOT, |out| {
        out.put_u16(part.tile as u16);
        out.put_u32(length);
        out.extend([part.index, part.count]);
    });
    out.extend(plt);
    out.put_u16(SOD);
    out
}

pub(super) fn start_of_packet(sequence: u16) -> [u8; 6] {
    let [high, low] = sequence.to_be_bytes();
    [0xFF, 0x91, 0, 4, high, low]
}
