//! The packets from which a decoder that has seen none of the stream gives exactly the stream's pictures.

use ffmpeg_next::{Packet, Stream, codec::Id, packet::side_data};

use crate::source::ffi;

#[derive(Clone, Copy)]
pub(crate) enum SplitPoints {
    /// Each packet is a picture that stands alone.
    Everywhere,
    /// Its key frames, told by their first bit too, since a container may flag every frame as one.
    Ffv1,
    /// VP9 and AV1, whose key frames reset everything.
    KeyFrames,
    /// H.264 and HEVC, at IDR pictures. An open GOP has none, and stays with one decoder.
    Idr {
        is_hevc: bool,
        /// The bytes of the length before each NAL unit; `None` for start codes.
        length_bytes: Option<usize>,
        /// Whether parameter sets have come in the stream, where other decoders have not seen them.
        has_own_sets: bool,
    },
    Nowhere,
}

impl SplitPoints {
    pub fn of(stream: &Stream) -> Self {
        let idr = |is_hevc, at: usize| {
            let record = Some(ffi::extradata(stream)).filter(|record| record.first() == Some(&1));
            let length_bytes = record.and_then(|record| record.get(at)).map(|byte| usize::from(byte & 3) + 1);
            Self::Idr { is_hevc, length_bytes, has_own_sets: false }
        };
        match stream.parameters().id() {
            Id::H264 => idr(false, 4),
            Id::HEVC => idr(true, 21),
            Id::VP9 | Id::AV1 => Self::KeyFrames,
            _ => Self::Nowhere,
        }
    }

    pub fn are_everywhere(self) -> bool {
        matches!(self, Self::Everywhere)
    }

    /// Whether a decoder may hold pictures back.
    pub fn has_delay(self) -> bool {
        !matches!(self, Self::Everywhere | Self::Ffv1)
    }

    /// Whether the stream can be cut before this packet. It must see every packet, in order.
    pub fn is_before(&mut self, packet: &Packet) -> bool {
        let has_new_setup = packet.side_data().any(|data| data.kind() == side_data::Type::NewExtraData);
        if !self.are_everywhere() && (has_new_setup || packet.pts().is_none()) {
            *self = Self::Nowhere;
        }
        match self {
            Self::Everywhere => true,
            Self::Ffv1 => packet.is_key() && starts_ffv1_afresh(packet),
            Self::KeyFrames => packet.is_key(),
            Self::Idr { is_hevc, length_bytes, has_own_sets } => {
                let (shift, mask, idr, sets): (_, _, u64, u64) =
                    if *is_hevc { (1, 63, 3 << 19, 7 << 32) } else { (0, 31, 1 << 5, 3 << 7) };
                let headers = nal_headers(packet.data().unwrap_or_default(), *length_bytes);
                let types =
                    headers.into_iter().fold(0, |types, header| types | 1u64 << (header >> shift & mask));
                *has_own_sets |= types & sets != 0;
                packet.is_key() && types & idr != 0 && (types & sets == sets || !*has_own_sets)
            }
            Self::Nowhere => false,
        }
    }
}

/// The first bit is range coded at even odds, in a range of 0xFF00 (RFC 9043, 3.8.1 and 4.4).
fn starts_ffv1_afresh(packet: &Packet) -> bool {
    packet.data().and_then(<[u8]>::first_chunk).is_some_and(|&start| u16::from_be_bytes(start) >= 0xFF00 / 2)
}

/// The first byte of each NAL unit.
fn nal_headers(mut data: &[u8], length_bytes: Option<usize>) -> Vec<u8> {
    let Some(length_bytes) = length_bytes else {
        return data.windows(4).filter(|bytes| bytes[..3] == [0, 0, 1]).map(|bytes| bytes[3]).collect();
    };
    let mut headers = Vec::new();
    while let Some((length, rest)) = data.split_at_checked(length_bytes) {
        headers.extend(rest.first());
        data =
            rest.get(length.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte))..).unwrap_or_default();
    }
    headers
}
