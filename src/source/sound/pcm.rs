//! Decoded sound as interleaved little-endian PCM.

use ffmpeg_next::{format::Sample, frame};

use crate::{picture::Pcm, source::ffi};

pub(super) fn silence(pcm: Pcm) -> u8 {
    if pcm == Pcm::U8 { 0x80 } else { 0 }
}

/// The frame's samples with its channels interleaved, and full scale at 1. A double holds each of these
/// kinds exactly, so a sample that keeps its depth keeps its value.
pub(crate) fn values(frame: &frame::Audio) -> Option<Vec<f64>> {
    let planes = ffi::audio_planes(frame).1;
    Some(match frame.format() {
        Sample::U8(_) => interleave(&planes, |[byte]| (f64::from(byte) - 128.0) / 128.0),
        Sample::I16(_) => interleave(&planes, |bytes| f64::from(i16::from_ne_bytes(bytes)) / 32768.0),
        Sample::I32(_) => interleave(&planes, |bytes| f64::from(i32::from_ne_bytes(bytes)) / 2_147_483_648.0),
        Sample::F32(_) => interleave(&planes, |bytes| f32::from_ne_bytes(bytes).into()),
        Sample::F64(_) => interleave(&planes, f64::from_ne_bytes),
        Sample::I64(_) | Sample::None => return None,
    })
}

fn interleave<const N: usize>(planes: &[&[u8]], value: impl Fn([u8; N]) -> f64) -> Vec<f64> {
    let planes: Vec<_> = planes.iter().map(|plane| plane.as_chunks().0).collect();
    let places = 0..planes.first().map_or(0, |plane| plane.len());
    places.flat_map(|place| planes.iter().map(move |plane| plane[place])).map(value).collect()
}

/// The bytes of values with full scale at 1.
pub(crate) fn to_bytes(values: &[f64], pcm: Pcm) -> Vec<u8> {
    let size = pcm.bytes();
    let full_scale = f64::from(8 * size as u32 - 1).exp2();
    let integer =
        |value: f64| (value * full_scale).round_ties_even().clamp(-full_scale, full_scale - 1.0) as i64;
    let mut data = Vec::with_capacity(values.len() * size);
    for &value in values {
        let bits = match pcm {
            Pcm::U8 => (integer(value) + 128) as u64,
            Pcm::S16 | Pcm::S24 | Pcm::S32 => integer(value) as u64,
            Pcm::F32 => (value as f32).to_bits().into(),
            Pcm::F64 => value.to_bits(),
        };
        data.extend_from_slice(&bits.to_le_bytes()[..size]);
    }
    data
}
