//! The encoders to compare with, each at its best.

mod nvjpeg2000;
pub(super) mod openjpeg;

use std::time::Duration;

use bytes::Bytes;

use super::{Clip, Outcome, Run, Try, lanes::Race};
use crate::{Backend, ColourModel, Device, Frame};

/// Another encoder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Peer {
    /// NVIDIA's GPU library, loaded at run time.
    NvJpeg2000,
    /// The reference encoder, with every thread on a frame of its own.
    OpenJpeg,
    /// The reference encoder on one thread.
    OpenJpegOneThread,
}

/// What a peer is asked for.
#[derive(Clone, Debug)]
pub(super) enum Goal {
    Lossless,
    /// Our sizes: a target for each frame, and the mean that we reached.
    Bytes {
        each: Vec<u64>,
        mean: u64,
    },
    /// nvJPEG2000's own Q-factor, and the bytes that this gives.
    QFactor {
        quality: f64,
        bytes: u64,
    },
}

/// What a peer works on, and with.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub clip: &'a Clip,
    /// The clip's frames in GPU memory, to start from those.
    pub resident: Option<&'a [Frame]>,
    /// The user's choice of wavelet levels.
    pub levels: Option<u32>,
    pub threads: usize,
    pub gpu: Option<&'a Gpu>,
    pub duration: Duration,
}

/// A real GPU. Its device lends the peer pinned memory.
pub(super) struct Gpu {
    pub device: Device,
    pub ordinal: usize,
}

impl Peer {
    /// In the order in which they run.
    pub const ALL: [Self; 3] = [Self::NvJpeg2000, Self::OpenJpeg, Self::OpenJpegOneThread];

    /// Its name on the command line and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::NvJpeg2000 => "nvjpeg2000",
            Self::OpenJpeg => "openjpeg",
            Self::OpenJpegOneThread => "openjpeg-1",
        }
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::NvJpeg2000 => "nvJPEG2000",
            Self::OpenJpeg => "OpenJPEG",
            Self::OpenJpegOneThread => "OpenJPEG, one thread",
        }
    }

    pub(super) fn backend(self) -> Backend {
        if self == Self::NvJpeg2000 { Backend::Gpu } else { Backend::Cpu }
    }

    /// Its library's version, or why that cannot be loaded.
    pub(super) fn version(self) -> Outcome<String> {
        match self {
            Self::NvJpeg2000 => nvjpeg2000::version(),
            Self::OpenJpeg | Self::OpenJpegOneThread => Ok(crate::check::openjpeg::version()),
        }
    }

    /// Times each of its settings, lists them in `tried`, and gives the fastest run.
    pub(super) fn best(self, job: &Job, goal: &Goal, tried: &mut Vec<Try>) -> Outcome<Run> {
        let mut runs = match self {
            Self::NvJpeg2000 => nvjpeg2000::time(job, goal),
            Self::OpenJpeg => vec![openjpeg::time(job, goal, job.race(job.threads, 1))],
            // The whole clip on one thread can take a minute.
            Self::OpenJpegOneThread => {
                vec![openjpeg::time(job, goal, Race { least_frames: 1, ..job.race(1, 1) })]
            }
        };
        let fps = |run: &Outcome<Run>| run.as_ref().ok().map(|run| run.fps);
        runs.sort_by(|(_, a), (_, b)| fps(b).unwrap_or(0.0).total_cmp(&fps(a).unwrap_or(0.0)));
        tried.extend(runs.iter().map(|(setting, run)| Try {
            setting: setting.clone(),
            fps: fps(run),
            error: run.as_ref().err().map(ToString::to_string),
        }));
        runs.swap_remove(0).1
    }
}

impl Job<'_> {
    /// nvJPEG2000's codestreams of the clip with 64x64 blocks, untimed.
    pub fn at_q_factor(&self, quality: f64) -> Outcome<Vec<Bytes>> {
        nvjpeg2000::encode(self, 64, quality)
    }

    /// Five unless chosen, and no more than the peers take for a small picture.
    pub fn levels(&self) -> u32 {
        let format = self.clip.input.format;
        self.levels.unwrap_or(5).min(format.width.min(format.height).ilog2())
    }

    fn race(&self, threads: usize, depth: usize) -> Race {
        let frames = self.clip.frames.len();
        Race { threads, depth, frames, least_frames: frames, duration: self.duration }
    }
}

fn has_colour_transform(model: ColourModel) -> bool {
    matches!(model, ColourModel::Rgb | ColourModel::Xyz)
}
