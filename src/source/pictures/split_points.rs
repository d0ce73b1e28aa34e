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

    /// The NAL units of a packet that are parameter sets, end to end.
    pub fn parameter_sets(self, data: &[u8]) -> Vec<u8> {
        let Self::Idr { is_hevc, length_bytes, .. } = self else { return Vec::new() };
        let mut units = nal_units(data, length_bytes);
        units.retain(|unit| nal_type(unit, is_hevc) & parameter_set_types(is_hevc) != 0);
        units.concat()
    }

    /// Whether the stream can be cut before this packet. It must see every packet, in order.
    pub fn is_before(&mut self, packet: &Packet) -> bool {
        if !self.are_everywhere() && (has_new_setup(packet) || packet.pts().is_none()) {
            *self = Self::Nowhere;
        }
        match self {
            Self::Everywhere => true,
            Self::Ffv1 => packet.is_key() && starts_ffv1_afresh(packet),
            Self::KeyFrames => packet.is_key(),
            Self::Idr { is_hevc, length_bytes, has_own_sets } => {
                let (idr, sets) = (if *is_hevc { 3 << 19 } else { 1 << 5 }, parameter_set_types(*is_hevc));
                let units = nal_units(packet.data().unwrap_or_default(), *length_bytes);
                let types = units.into_iter().fold(0, |types, unit| types | nal_type(unit, *is_hevc));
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

/// Whether the container gives the decoder new set-up data with this packet.
pub(crate) fn has_new_setup(packet: &Packet) -> bool {
    packet.side_data().any(|data| data.kind() == side_data::Type::NewExtraData)
}

/// A set of types with only this unit's, as bits.
fn nal_type(unit: &[u8], is_hevc: bool) -> u64 {
    unit.first().map_or(0, |header| 1 << if is_hevc { header >> 1 & 63 } else { header & 31 })
}

fn parameter_set_types(is_hevc: bool) -> u64 {
    if is_hevc { 7 << 32 } else { 3 << 7 }
}

/// Each NAL unit, without the length or start code before it.
pub(crate) fn nal_units(mut data: &[u8], length_bytes: Option<usize>) -> Vec<&[u8]> {
    let Some(length_bytes) = length_bytes else {
        let starts: Vec<_> = memchr::memmem::find_iter(data, &[0, 0, 1]).chain([data.len()]).collect();
        return starts.windows(2).map(|ends| &data[ends[0] + 3..ends[1]]).collect();
    };
    let mut units = Vec::new();
    while let Some((length, rest)) = data.split_at_checked(length_bytes) {
        let length = length.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        let (unit, rest) = rest.split_at(length.min(rest.len()));
        units.push(unit);
        data = rest;
    }
    units
}
