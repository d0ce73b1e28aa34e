//! The packets of one sound stream as PCM.

use ffmpeg_next::{
    Packet, Stream,
    codec::Id,
    ffi::{AV_CODEC_PROP_LOSSLESS, AVSampleFormat::*},
    format::{Sample, context::Input},
    frame,
};

use super::pcm;
use crate::{
    picture::Pcm,
    source::{
        decoder::{Decoded, Decoder, is_lack},
        error::{Result, SoundError},
        ffi::{self, Memory, StreamFacts, Threads},
        options::Options,
        reader::{DecodedSound, Event},
        sound_format::SoundFormat,
    },
};

/// A stream that gives no sound from this many packets cannot be decoded. TrueHD takes up to 128 to begin.
const MOST_SILENT_PACKETS: u64 = 256;
/// The same for a stream that has ended. A first packet may only prime the decoder, and a last one be cut.
const MOST_SILENT_AT_END: u64 = 2;

pub(super) struct SoundDecoder {
    /// The error for a stream that gives no sound, and the packets so far; `None` once it has given some.
    unproven: Option<(SoundError, u64)>,
    decoder: Decoder,
    /// Its place among the tracks, from 0.
    track: usize,
    /// Seconds per unit of a timestamp.
    time_base: f64,
    /// What the decoder's 32-bit integers and its floating point are kept as.
    wide_integers: Pcm,
    floats: Option<Pcm>,
    /// What all samples are kept as, if the options say.
    chosen: Option<Pcm>,
    /// What the container or probing says, if that is complete.
    pub probed: Option<SoundFormat>,
}

pub(super) fn undecodable(stream: &Stream) -> SoundError {
    let codec = Some(stream.parameters().id()).filter(|&id| id != Id::None);
    SoundError::Undecodable {
        stream: stream.index(),
        codec: codec.map_or("an unknown codec", |id| id.name()),
    }
}

impl SoundDecoder {
    pub fn open(
        input: &Input,
        stream: &Stream,
        track: usize,
        options: &Options,
        memory: &Memory,
    ) -> Result<Self> {
        let mut decoder =
            Decoder::open(stream, Threads::ONE, memory, None).map_err(|_| undecodable(stream))?;
        // Other containers may begin inside a frame of sound.
        if !input.format().name().split(',').any(|name| matches!(name, "mov" | "matroska" | "nut")) {
            decoder.forgive_start();
        }
        let (facts, codec) = (StreamFacts::of(input, stream), stream.parameters().id());
        let is_lossy = ffi::codec_properties(codec) & AV_CODEC_PROP_LOSSLESS == 0;
        let has_24_bits = matches!(facts.sample_bits, 1..=24) || codec == Id::S302M;
        let opened = Self {
            unproven: Some((undecodable(stream), 0)),
            decoder,
            track,
            time_base: stream.time_base().into(),
            wide_integers: if has_24_bits { Pcm::S24 } else { Pcm::S32 },
            floats: options.lossy_audio_pcm.filter(|_| is_lossy),
            chosen: options.audio_pcm,
            probed: None,
        };
        let kinds = [
            AV_SAMPLE_FMT_U8,
            AV_SAMPLE_FMT_U8P,
            AV_SAMPLE_FMT_S16,
            AV_SAMPLE_FMT_S16P,
            AV_SAMPLE_FMT_S32,
            AV_SAMPLE_FMT_S32P,
            AV_SAMPLE_FMT_FLT,
            AV_SAMPLE_FMT_FLTP,
            AV_SAMPLE_FMT_DBL,
            AV_SAMPLE_FMT_DBLP,
        ];
        let kind = kinds.into_iter().find(|&kind| kind as i32 == facts.format);
        let (rate, channels) = (facts.sample_rate.max(0) as u32, facts.channels.max(0) as usize);
        Ok(Self { probed: kind.and_then(|kind| opened.format(kind.into(), rate, channels, 0)), ..opened })
    }

    fn format(&self, kind: Sample, rate: u32, channels: usize, speakers: u64) -> Option<SoundFormat> {
        let own = match kind {
            Sample::U8(_) => Pcm::U8,
            Sample::I16(_) => Pcm::S16,
            Sample::I32(_) => self.wide_integers,
            Sample::F32(_) => self.floats.unwrap_or(Pcm::F32),
            Sample::F64(_) => self.floats.unwrap_or(Pcm::F64),
            Sample::I64(_) | Sample::None => return None,
        };
        let (channels, pcm) = (channels.try_into().ok()?, self.chosen.unwrap_or(own));
        (rate > 0 && channels > 0).then_some(SoundFormat { rate, channels, speakers, pcm })
    }

    /// The sound and the damage that a packet gives. `None` ends the stream.
    pub fn decode(&mut self, packet: Option<&Packet>) -> Result<Vec<Event>> {
        let (track, mut events) = (self.track, Vec::new());
        let damage = |cause| Event::Damage(format!("sound track {}: {cause}", track + 1));
        self.decoder.send(packet);
        if let Some((_, packets)) = &mut self.unproven {
            *packets += u64::from(packet.is_some_and(|packet| packet.size() > 0 && !ffi::is_hidden(packet)));
        }
        let most = if packet.is_some() { MOST_SILENT_PACKETS } else { MOST_SILENT_AT_END };
        loop {
            let mut frame = frame::Audio::empty();
            match self.decoder.receive(&mut frame) {
                Decoded::Frame(cause) => {
                    self.unproven = None;
                    events.extend(cause.map(damage));
                    let sound = self.convert(&frame).map(Event::Sound);
                    events.push(sound.unwrap_or_else(|| damage("it has no usable format".into())));
                }
                Decoded::Lost(cause) => match &self.unproven {
                    Some((error, _)) if is_lack(&cause) => return Err(error.clone().into()),
                    _ => events.push(damage(cause)),
                },
                Decoded::Hungry | Decoded::End => match &self.unproven {
                    Some((error, packets)) if *packets > most => return Err(error.clone().into()),
                    _ => return Ok(events),
                },
            }
        }
    }

    /// The format of the first sound from this packet that ends after `time`, in seconds.
    pub fn format_after(&mut self, packet: &Packet, time: f64) -> Option<SoundFormat> {
        self.decode(Some(packet)).ok()?.iter().find_map(|event| match event {
            Event::Sound(sound) if sound.ends_after(time) => Some(sound.format),
            _ => None,
        })
    }

    fn convert(&self, frame: &frame::Audio) -> Option<DecodedSound> {
        let (channels, speakers) = (ffi::audio_planes(frame).0, ffi::speaker_mask(frame));
        let format = self.format(frame.format(), frame.rate(), channels, speakers)?;
        let time = frame.timestamp().map(|pts| pts as f64 * self.time_base);
        Some(DecodedSound {
            track: self.track,
            format,
            time,
            data: pcm::to_bytes(&pcm::values(frame)?, format.pcm),
            is_rounded: self.floats.is_some()
                && !format.pcm.is_float()
                && matches!(frame.format(), Sample::F32(_) | Sample::F64(_)),
        })
    }
}
