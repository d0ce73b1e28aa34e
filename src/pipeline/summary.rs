//! What a job tells of its progress and its result.

use serde::Serialize;

use super::note::Note;
use crate::{
    picture::{Description, Format, VideoTrack},
    source::Damage,
};

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// Frames written.
    pub frames: u64,
    /// The bytes of their codestreams.
    pub bytes: u64,
    /// How long they play, in seconds.
    pub duration: f64,
}

impl Progress {
    /// The picture's mean bits per second.
    pub fn bit_rate(&self) -> f64 {
        if self.frames == 0 { 0.0 } else { 8.0 * self.bytes as f64 / self.duration }
    }
}

/// What a finished job wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The number of frames.
    pub frames: u64,
    /// How long they play, in seconds.
    pub duration: f64,
    /// The size of all that was written.
    pub bytes: u64,
    /// The picture's mean bits per second.
    pub bit_rate: f64,
    /// The bytes of the largest codestream.
    pub largest_frame: u64,
    /// Whether the output has every sample of the input's pictures: `lossless_coding`, and no `changes`.
    pub lossless: bool,
    /// Whether the coding keeps every sample that it was given.
    pub lossless_coding: bool,
    /// What was done to the pictures before they were coded.
    pub changes: Vec<Change>,
    /// Each frame's [`Packet::squared_error`](crate::Packet::squared_error).
    #[serde(skip)]
    pub frame_errors: Vec<f64>,
    /// In dB over all samples of all frames; `None` if there is no error.
    pub psnr: Option<f64>,
    /// Whether `psnr` comes from the wavelet coefficients, and not from reconstructed frames.
    pub psnr_is_estimate: bool,
    /// The format of the input's frames, after any filter.
    pub source_format: Format,
    /// The tracks as written.
    #[serde(flatten)]
    pub description: Description,
    /// The frames that an earlier run had coded.
    pub resumed_frames: u64,
    /// Whether the input was decoded on the GPU.
    pub decoded_on_gpu: bool,
    /// The frames that reached the encoder in the GPU's memory: decoded there, or read straight onto it.
    pub frames_from_gpu_memory: u64,
    /// What the user should know.
    pub notes: Vec<Note>,
    /// The faults in the input that were tolerated.
    pub damage: Vec<Damage>,
}

/// Something that made the coded pictures other than the input's, whatever the coding kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// A filter graph.
    Filter,
    /// A pixel format that does not hold every sample of the input's.
    PixelFormat,
    /// A filter against noise.
    Denoise,
    /// Scaling, padding, or cutting to the clean aperture.
    Fit,
    /// A conversion to RGB or X'Y'Z'.
    ColourModel,
    /// Damage that was tolerated.
    Damage,
}

/// The sums over the frames written so far.
#[derive(Default)]
pub(super) struct Totals {
    pub progress: Progress,
    pub largest_frame: u64,
    pub frame_errors: Vec<f64>,
    /// The first frame that begins half a period or more from where the nominal rate would put it.
    pub first_off_rate: Option<u64>,
    ticks: u64,
    timescale: f64,
    /// The nominal duration of a frame, in seconds.
    period: f64,
}

impl Totals {
    pub fn new(video: &VideoTrack) -> Self {
        Self { timescale: video.timescale.into(), period: 1.0 / video.frame_rate.as_f64(), ..Self::default() }
    }

    pub fn add(&mut self, (bytes, squared_error): (u64, f64), duration: u32) {
        let Progress { frames, bytes: sum, duration: begins } = self.progress;
        if (begins / self.period - frames as f64).abs() >= 0.5 {
            self.first_off_rate.get_or_insert(frames);
        }
        self.ticks += u64::from(duration);
        self.largest_frame = self.largest_frame.max(bytes);
        self.frame_errors.push(squared_error);
        self.progress =
            Progress { frames: frames + 1, bytes: sum + bytes, duration: self.ticks as f64 / self.timescale };
    }
}
