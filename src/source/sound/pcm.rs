//! Decoded sound as interleaved little-endian PCM.

use ffmpeg_next::{
    Stream,
    ffi::{AV_CODEC_PROP_LOSSLESS, AVSampleFormat::*},
    format::{Sample, context::Input},
    frame,
};

use crate::{
    picture::{AudioTrack, Pcm},
    source::{
        Options,
        error::{Result, refusal},
        ffi::{self, StreamFacts},
        labels,
    },
};

/// The track that a sound stream becomes; `None` if probing could not decode it.
pub(crate) fn describe(input: &Input, stream: &Stream, options: &Options) -> Option<AudioTrack> {
    let facts = StreamFacts::of(input, stream);
    let kinds = [
        (AV_SAMPLE_FMT_U8, AV_SAMPLE_FMT_U8P, Pcm::U8),
        (AV_SAMPLE_FMT_S16, AV_SAMPLE_FMT_S16P, Pcm::S16),
        (
            AV_SAMPLE_FMT_S32,
            AV_SAMPLE_FMT_S32P,
            if matches!(facts.sample_bits, 1..=24) { Pcm::S24 } else { Pcm::S32 },
        ),
        (AV_SAMPLE_FMT_FLT, AV_SAMPLE_FMT_FLTP, Pcm::F32),
        (AV_SAMPLE_FMT_DBL, AV_SAMPLE_FMT_DBLP, Pcm::F64),
    ];
    let (.., own) = kinds
        .into_iter()
        .find(|&(packed, planar, _)| [packed as i32, planar as i32].contains(&facts.format))?;
    let is_lossy = ffi::codec_properties(stream.parameters().id()) & AV_CODEC_PROP_LOSSLESS == 0;
    let rate = facts.sample_rate.try_into().ok().filter(|&rate| rate > 0)?;
    let channels = facts.channels.try_into().ok().filter(|&channels| channels > 0)?;
    let pcm =
        options.audio_pcm.or(options.lossy_audio_pcm.filter(|_| is_lossy && own.is_float())).unwrap_or(own);
    Some(labels::with_labels(AudioTrack::new(rate, channels, pcm), input, stream))
}

pub(crate) fn silence(pcm: Pcm) -> u8 {
    if pcm == Pcm::U8 { 0x80 } else { 0 }
}

pub(crate) fn interleave(frame: &frame::Audio, track: &AudioTrack) -> Result<Vec<u8>> {
    let (channels, planes) = ffi::audio_planes(frame);
    if (channels, frame.rate()) != (track.channels.into(), track.rate) {
        return Err(refusal!(
            "the sound changes from {} channels at {} Hz to {channels} at {} Hz; use --no-audio, or --frames \
             for each stretch",
            track.channels,
            track.rate,
            frame.rate()
        ));
    }
    // A double holds each of these exactly, so a sample that keeps its depth keeps its value.
    let values = match frame.format() {
        Sample::U8(_) => values(&planes, |[byte]| (f64::from(byte) - 128.0) / 128.0),
        Sample::I16(_) => values(&planes, |bytes| f64::from(i16::from_ne_bytes(bytes)) / 32768.0),
        Sample::I32(_) => values(&planes, |bytes| f64::from(i32::from_ne_bytes(bytes)) / 2_147_483_648.0),
        Sample::F32(_) => values(&planes, |bytes| f32::from_ne_bytes(bytes).into()),
        Sample::F64(_) => values(&planes, f64::from_ne_bytes),
        other => return Err(refusal!("the sound changes to {} samples; use --no-audio", other.name())),
    };
    let size = track.pcm.bytes();
    let full_scale = f64::from(8 * size as u32 - 1).exp2();
    let integer =
        |value: f64| (value * full_scale).round_ties_even().clamp(-full_scale, full_scale - 1.0) as i64;
    let mut data = Vec::with_capacity(values.len() * size);
    for value in values {
        let bits = match track.pcm {
            Pcm::U8 => (integer(value) + 128) as u64,
            Pcm::S16 | Pcm::S24 | Pcm::S32 => integer(value) as u64,
            Pcm::F32 => (value as f32).to_bits().into(),
            Pcm::F64 => value.to_bits(),
        };
        data.extend_from_slice(&bits.to_le_bytes()[..size]);
    }
    Ok(data)
}

/// The planes' samples in turn, with full scale at 1.
fn values<const N: usize>(planes: &[&[u8]], value: impl Fn([u8; N]) -> f64) -> Vec<f64> {
    let planes: Vec<_> = planes.iter().map(|plane| plane.as_chunks().0).collect();
    let places = 0..planes.first().map_or(0, |plane| plane.len());
    places.flat_map(|place| planes.iter().map(move |plane| plane[place])).map(value).collect()
}
