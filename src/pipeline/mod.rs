//! File to file: a source, an encoder and a writer, each on its own threads, joined by bounded queues.
//!
//! ```no_run
//! use mj2enc::{Device, DeviceOptions, pipeline::Job};
//!
//! let device = Device::open(&DeviceOptions::default())?;
//! let summary = Job::new("in.mov", "out.mj2").open()?.run(&device, |_| ())?;
//! println!("{} frames", summary.frames);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod division;
mod flow;
mod job;

use serde::Serialize;

pub use job::{Job, OpenJob};

use crate::{Format, container, source};

/// Why a job failed. It leaves no output, and any file that was there before is unchanged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input could not be read.
    #[error(transparent)]
    Source(#[from] source::Error),
    /// The settings are wrong for the input, or a frame could not be coded.
    #[error(transparent)]
    Encoder(#[from] crate::Error),
    /// The output could not be written.
    #[error(transparent)]
    Output(#[from] container::Error),
    /// The output would replace the input.
    #[error("{} is the input; give the output another name", .0.display())]
    OutputIsInput(std::path::PathBuf),
    /// Some part would have no frame.
    #[error("the job has {frames} frames, too few for {parts} parts")]
    TooFewFrames {
        /// Of the whole job.
        frames: u64,
        /// Those asked for.
        parts: u32,
    },
}

/// How far a job has come.
#[derive(Clone, Copy, Debug, Default)]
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
    /// Whether the coding keeps every sample.
    pub lossless: bool,
    /// In dB over all samples of all frames; `None` if there is no error.
    pub psnr: Option<f64>,
    /// Whether `psnr` comes from the wavelet coefficients, and not from reconstructed frames.
    pub psnr_is_estimate: bool,
    /// The format of the input's frames, after any filter.
    pub source_format: Format,
    /// The tracks as written.
    #[serde(flatten)]
    pub description: container::Description,
    /// The frames that an earlier run had coded.
    pub resumed_frames: u64,
    /// Whether the input was decoded on the GPU.
    pub decoded_on_gpu: bool,
    /// What the user should know, a line each.
    pub notes: Vec<String>,
    /// The faults in the input that were tolerated.
    pub damage: Vec<source::Damage>,
}
