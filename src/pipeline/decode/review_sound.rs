//! The sound of a review copy: mono or stereo AAC.

use ffmpeg_next::{
    ChannelLayout, Packet, codec, encoder, filter,
    format::{Sample, sample::Type},
    frame,
};

use super::error::{Error, Result};
use crate::picture::{AudioBlock, AudioTrack, Pcm, Speaker};

pub(super) struct ReviewSound {
    pub encoder: encoder::audio::Encoder,
    /// Resamples, and cuts the sound into the encoder's frames.
    graph: filter::Graph,
    track: AudioTrack,
    layout: ChannelLayout,
    /// The share of each of the track's channels in each of the copy's.
    mixes: Vec<Vec<f32>>,
}

impl ReviewSound {
    pub const RATE: i32 = 48_000;

    pub fn new(track: &AudioTrack) -> Result<Self> {
        /// Enough for AAC to be hard to tell from its source.
        const BITS_PER_CHANNEL: usize = 96_000;
        let mixes =
            if track.channels == 1 { vec![vec![1.0]] } else { [0, 1].map(|side| mix(track, side)).into() };
        let (layout, name) = if track.channels == 1 {
            (ChannelLayout::MONO, "mono")
        } else {
            (ChannelLayout::STEREO, "stereo")
        };
        let aac = encoder::find_by_name("aac").ok_or(Error::NoEncoder("AAC"))?;
        let mut encoder = codec::Context::new_with_codec(aac).encoder().audio()?;
        encoder.set_rate(Self::RATE);
        encoder.set_time_base((1, Self::RATE));
        encoder.set_format(Sample::F32(Type::Planar));
        encoder.set_channel_layout(layout);
        encoder.set_bit_rate(BITS_PER_CHANNEL * mixes.len());
        encoder.set_flags(codec::Flags::GLOBAL_HEADER);
        let (encoder, mut graph) = (encoder.open()?, filter::Graph::new());
        let find = |name| filter::find(name).ok_or(ffmpeg_next::Error::FilterNotFound);
        let input =
            format!("time_base=1/{0}:sample_rate={0}:sample_fmt=fltp:channel_layout={name}", track.rate);
        graph.add(&find("abuffer")?, "in", &input)?;
        let mut sink = graph.add(&find("abuffersink")?, "out", "")?;
        let chain = format!("aresample={0},aformat=sample_fmts=fltp:sample_rates={0}", Self::RATE);
        graph.output("in", 0)?.input("out", 0)?.parse(&chain)?;
        graph.validate()?;
        sink.sink().set_frame_size(encoder.frame_size());
        Ok(Self { encoder, graph, track: track.clone(), layout, mixes })
    }

    /// Gives the packets that are ready after a block, or all the rest after `None`.
    pub fn encode(&mut self, block: Option<&AudioBlock>) -> Result<Vec<Packet>> {
        let mut end = |name| self.graph.get(name).ok_or(ffmpeg_next::Error::FilterNotFound);
        let (mut source, mut sink) = (end("in")?, end("out")?);
        match block {
            Some(block) => source.source().add(&self.mixed(block))?,
            None => source.source().flush()?,
        }
        let mut packets = Vec::new();
        loop {
            let mut sound = frame::Audio::empty();
            let outcome = sink.sink().frame(&mut sound);
            match outcome {
                Ok(()) => self.encoder.send_frame(&sound)?,
                Err(ffmpeg_next::Error::Eof) => self.encoder.send_eof()?,
                Err(ffmpeg_next::Error::Other { errno: libc::EAGAIN }) => {}
                Err(error) => return Err(error.into()),
            }
            packets.extend(super::ffi::ready_packets(&mut self.encoder)?);
            if outcome.is_err() {
                return Ok(packets);
            }
        }
    }

    fn mixed(&self, block: &AudioBlock) -> frame::Audio {
        let (data, pcm) = (self.track.in_wav_order(&block.data), self.track.pcm);
        let instants = data.chunks_exact(self.track.block_align());
        let mut sound = frame::Audio::new(Sample::F32(Type::Planar), instants.len(), self.layout);
        sound.set_rate(self.track.rate);
        sound.set_pts(Some(block.start));
        for (channel, mix) in self.mixes.iter().enumerate() {
            for (to, instant) in sound.plane_mut::<f32>(channel).iter_mut().zip(instants.clone()) {
                *to = instant
                    .chunks_exact(pcm.bytes())
                    .zip(mix)
                    .map(|(sample, share)| level(pcm, sample) * share)
                    .sum();
            }
        }
        sound
    }
}

/// The share of each channel, in WAV's order, in the left (0) or right (1) side of stereo.
fn mix(track: &AudioTrack, side: u32) -> Vec<f32> {
    let mut speakers = track.wav_order().1;
    if speakers.is_empty() || track.channels == 2 {
        // Cinema sound begins with the six channels of 5.1, and other sound with a stereo pair.
        speakers = Speaker::from_mask(if track.channels >= 6 { 0x3F } else { 3 });
    }
    // The centre and the surrounds are 3 dB down, and the LFE is left out (ITU-R BS.775).
    let share = |&Speaker(label): &Speaker| match label {
        1 | 2 if label == 1 + side => 1.0,
        3 | 9 | 12 | 14 | 17 => std::f32::consts::FRAC_1_SQRT_2,
        _ if [[5, 7, 10, 13, 16], [6, 8, 11, 15, 18]][side as usize].contains(&label) => {
            std::f32::consts::FRAC_1_SQRT_2
        }
        _ => 0.0,
    };
    // The mix is scaled so that it cannot clip.
    let sum = speakers.iter().map(share).sum::<f32>().max(1.0);
    speakers.iter().map(|speaker| share(speaker) / sum).collect()
}

/// A sample's value, from -1 to 1.
fn level(pcm: Pcm, sample: &[u8]) -> f32 {
    let mut bytes = [0; 8];
    bytes[8 - sample.len()..].copy_from_slice(sample);
    let word = u64::from_le_bytes(bytes);
    let level = match pcm {
        Pcm::F64 => f64::from_bits(word) as f32,
        Pcm::F32 => f32::from_bits((word >> 32) as u32),
        Pcm::U8 => (word ^ 1 << 63) as i64 as f32 / i64::MAX as f32,
        _ => word as i64 as f32 / i64::MAX as f32,
    };
    if level.is_nan() { 0.0 } else { level.clamp(-1.0, 1.0) }
}
