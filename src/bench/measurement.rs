//! What was measured.

use serde::Serialize;

use super::{Attempt, Clip, Peer};
use crate::{Backend, Format, Rate, encode::backend::StageTime, text::counted};

/// Every encoder, or every decoder, on one clip at one rate.
#[derive(Clone, Debug, Serialize)]
pub struct MeasurementSet {
    /// The clip's short name.
    pub label: String,
    /// The size and kind of its frames.
    pub format: Format,
    /// How many distinct frames the encoders went round.
    pub frames: usize,
    /// Our rate.
    pub rate: Rate,
    /// The Q-factor at which nvJPEG2000 set that rate, if it did.
    pub peer_quality: Option<u8>,
    /// Whether decoding was timed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub decode: bool,
    /// Ours, and then the peers'.
    pub measurements: Vec<Measurement>,
}

/// One encoder or decoder on one clip.
#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    /// The clip's path or name.
    pub input: String,
    /// `mj2`, or a [`Peer::name`].
    pub encoder: &'static str,
    /// Where it ran.
    pub backend: Backend,
    /// Whether the frames started in GPU memory, or when decoded stayed there.
    pub resident: bool,
    /// Whether every sample had to be kept.
    pub lossless: bool,
    /// Absent if the encoder failed, or its output was wrong.
    #[serde(flatten)]
    pub figures: Option<Figures>,
    /// What went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// A peer's settings, fastest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tried: Vec<TriedSetting>,
    /// What only our encoder tells.
    #[serde(flatten)]
    pub details: Option<Details>,
    /// `None` for our encoder.
    #[serde(skip)]
    pub peer: Option<Peer>,
}

/// The speed of output that was found right. An encoder's is decoded and compared with the source, and a
/// decoder's is compared with OpenJPEG's.
#[derive(Clone, Debug, Serialize)]
pub struct Figures {
    /// Frames per second.
    pub fps: f64,
    /// The mean over the frames decoded.
    pub bytes_per_frame: u64,
    /// In dB over all samples of the clip, unless exact or only part of the clip was reached.
    pub psnr: Option<f64>,
    /// Whether every decoded sample was equal.
    pub exact: bool,
    /// How many frames the speed comes from.
    pub frames_timed: u64,
    /// How many of the clip's frames were reached and decoded.
    pub frames_decoded: usize,
}

/// One setting of a peer.
#[derive(Clone, Debug, Serialize)]
pub struct TriedSetting {
    /// In words.
    pub setting: String,
    /// Its speed, if it ran. Only the fastest setting's output is decoded.
    pub fps: Option<f64>,
    /// Why it did not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// More about one measurement of our encoder or decoder.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Details {
    /// CPU threads.
    pub threads: usize,
    /// The most frames in one launch of the encoder; 0 for the decoder.
    #[serde(skip_serializing_if = "is_zero")]
    pub batch: usize,
    /// Of the frames that our decoder was timed on, those that the kernels took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frames_by_kernels: Option<u64>,
    /// The speed as a share, 0 to 1, of what the measured bus could carry.
    pub bus_share: Option<f64>,
    /// The encoder's peak of GPU memory.
    pub gpu_memory_bytes: usize,
    /// The whole process's resident memory at the end of the measurement.
    pub host_memory_bytes: Option<usize>,
    /// The time for one frame alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<f64>,
    /// The time in each stage, with nothing overlapped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<Stage>,
}

/// The time that a frame spends in one stage.
#[derive(Clone, Debug, Serialize)]
pub struct Stage {
    /// Its name.
    pub stage: &'static str,
    /// Milliseconds per frame.
    pub ms: f64,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Stage {
    pub(super) fn all(times: Vec<StageTime>) -> Vec<Self> {
        times.into_iter().map(|it| Self { stage: it.stage, ms: it.time.as_secs_f64() * 1e3 }).collect()
    }
}

impl MeasurementSet {
    pub(super) fn new(clip: &Clip, rate: Rate, peer_quality: Option<u8>) -> Self {
        let (label, format, frames) = (clip.input.label(), clip.input.format, clip.frames.len());
        Self { label, format, frames, rate, peer_quality, decode: false, measurements: Vec::new() }
    }

    /// "Lossless" or "Lossy".
    pub(super) fn kind(&self) -> &'static str {
        if self.rate == Rate::Lossless { "Lossless" } else { "Lossy" }
    }

    pub(super) fn title(&self) -> String {
        let rate = match self.rate {
            Rate::Lossless => "lossless".into(),
            Rate::Bytes(bytes) => format!("at most {bytes} bytes"),
            Rate::Bitrate(bits) => format!("at most {bits} bits a second"),
            Rate::Psnr(decibels) => format!("{decibels} dB"),
            Rate::Quality(quality) => format!("quality {quality}"),
        };
        let origin = self.peer_quality.map(|quality| format!(" (nvJPEG2000's size at Q-factor {quality})"));
        let frames = counted(self.frames, "frame");
        format!("{}: {}, {frames}, {rate}{}", self.label, self.format, origin.unwrap_or_default())
    }
}

impl Measurement {
    /// A measurement with no result yet.
    pub(super) fn new(clip: &Clip, rate: Rate, peer: Option<Peer>, backend: Backend, resident: bool) -> Self {
        Self {
            input: clip.input.name.clone(),
            encoder: peer.map_or("mj2", Peer::name),
            backend,
            resident,
            lossless: rate == Rate::Lossless,
            figures: None,
            error: None,
            tried: Vec::new(),
            details: None,
            peer,
        }
    }

    /// Lets `measure` fill in the result, and notes its error.
    pub(super) fn fill(mut self, measure: impl FnOnce(&mut Self) -> Attempt<()>) -> Self {
        self.error = measure(&mut self).err().map(|error| error.to_string());
        self
    }

    pub(super) fn fps(&self) -> Option<f64> {
        self.figures.as_ref().map(|figures| figures.fps)
    }

    /// Tells it from the others of its set.
    pub(super) fn title(&self) -> String {
        let name = match (self.peer, self.backend) {
            (Some(peer), _) => peer.title(),
            (None, Backend::Gpu) => "mj2 GPU",
            (None, Backend::Cpu) => "mj2 CPU",
            (None, _) => "mj2 emulator",
        };
        format!("{name}{}", if self.resident { ", resident" } else { "" })
    }
}
