//! Speed beside other encoders and decoders, with the timed output checked before a figure is given.
//!
//! Make a [`Bench`], [`run`](Bench::run) it on each [`Clip`], and take its [`Report`].

mod clip;
mod decoding;
mod job;
mod measurement;
mod ours;
mod output_check;
mod peer;
mod report;
mod runner;
mod study;

use std::time::Duration;

use bytes::Bytes;
pub use clip::{Clip, Input};
pub use job::{JobError, JobStage, JobTiming};
pub use measurement::{Details, Figures, Measurement, MeasurementSet, Stage, TriedSetting};
pub use peer::Peer;
pub use report::Report;
pub use runner::{Bench, Error};
pub use study::{Curve, Series};

use crate::{DeviceOptions, Settings};

/// What to measure.
#[derive(Clone, Debug)]
pub struct Options {
    /// Our codestream. The peers take its levels, and choose their own block size.
    pub settings: Settings,
    /// Our most frames in one launch.
    pub batch: Option<usize>,
    /// Where we encode. The peers get the same threads and the first of the GPUs.
    pub device: DeviceOptions,
    /// In place of the settings' rate, let nvJPEG2000 at this Q-factor set the bytes per frame.
    pub peer_quality: Option<u8>,
    /// Time the decoding of what the settings give, and not the encoding.
    pub decode: bool,
    /// Frames start in GPU memory, or when decoded stay there.
    pub resident: bool,
    /// Measure lossless and lossy, from host and from GPU memory, on both back ends.
    pub all: bool,
    /// The peers; unless set, all that take our block coder and can run here.
    pub against: Option<Vec<Peer>>,
    /// The least time that each measurement lasts.
    pub duration: Duration,
    /// Also measure the time in each stage, and the latency of one frame.
    pub stages: bool,
    /// Also measure scaling with threads and batch size, and rate against PSNR.
    pub studies: bool,
}

/// The result of one measurement, whose failure does not end the run.
type Attempt<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// What an encoder did while the clock ran.
struct Run {
    fps: f64,
    /// How many frames were timed.
    frames: u64,
    /// One timed codestream for each of the clip's frames, as far as the run reached.
    codestreams: Vec<Bytes>,
}

fn mean_bytes(codestreams: &[Bytes]) -> u64 {
    let sum: usize = codestreams.iter().map(Bytes::len).sum();
    (sum as f64 / codestreams.len() as f64).round() as u64
}
