//! The encoders and decoders to compare with, each at its best.

mod nvjpeg2000;
pub(super) mod openjpeg;
mod openjph;
mod timing;

use std::time::Duration;

use bytes::Bytes;

use self::{openjpeg::OpenJpegDecoder, openjph::OpenJphDecoder, timing::Timing};
use super::{
    Attempt, Clip, Run, TriedSetting,
    decoding::{CodedClip, DecodeRun},
};
use crate::{Backend, Coder, ColourModel, Device, Frame, text::counted};

/// Another encoder, or its decoder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Peer {
    /// NVIDIA's GPU library, loaded at run time.
    NvJpeg2000,
    /// The reference encoder, with every thread on a frame of its own.
    OpenJpeg,
    /// The reference encoder on one thread.
    OpenJpegOneThread,
    /// The HT encoder of NVIDIA's library.
    NvJpeg2000Ht,
    /// The open HT encoder, loaded at run time, with every thread on a frame of its own.
    OpenJph,
}

/// What a peer is asked for.
#[derive(Clone, Debug)]
pub(super) enum PeerGoal {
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
pub(super) struct Workload<'a> {
    pub clip: &'a Clip,
    /// The clip's frames in GPU memory, to start from those.
    pub resident: Option<&'a [Frame]>,
    /// The user's choice of wavelet levels.
    pub levels: Option<u32>,
    /// The block coder, for a peer that has both.
    pub coder: Coder,
    pub threads: usize,
    /// A real GPU, whose device also lends the peer pinned memory.
    pub gpu: Option<&'a Device>,
    pub duration: Duration,
}

impl Peer {
    /// In the order in which they run.
    pub const ALL: [Self; 5] =
        [Self::NvJpeg2000, Self::NvJpeg2000Ht, Self::OpenJpeg, Self::OpenJpegOneThread, Self::OpenJph];

    /// Its name on the command line and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::NvJpeg2000 => "nvjpeg2000",
            Self::OpenJpeg => "openjpeg",
            Self::OpenJpegOneThread => "openjpeg-1",
            Self::NvJpeg2000Ht => "nvjpeg2000-ht",
            Self::OpenJph => "openjph",
        }
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Self::NvJpeg2000 => "nvJPEG2000",
            Self::OpenJpeg => "OpenJPEG",
            Self::OpenJpegOneThread => "OpenJPEG, one thread",
            Self::NvJpeg2000Ht => "nvJPEG2000 HT",
            Self::OpenJph => "OpenJPH",
        }
    }

    /// Whether it is timed when the user names no peers.
    pub(super) fn is_usual(self, coder: Coder, decodes: bool) -> bool {
        match self {
            Self::OpenJpeg if decodes => true,
            Self::OpenJpegOneThread if decodes => false,
            _ => self.coder() == coder,
        }
    }

    pub(super) fn coder(self) -> Coder {
        if matches!(self, Self::NvJpeg2000Ht | Self::OpenJph) { Coder::Ht } else { Coder::Ebcot }
    }

    /// Where it runs. Only nvJPEG2000 uses the GPU.
    pub fn backend(self) -> Backend {
        if matches!(self, Self::NvJpeg2000 | Self::NvJpeg2000Ht) { Backend::Gpu } else { Backend::Cpu }
    }

    /// Its library's version, or why that cannot be loaded.
    pub(super) fn version(self) -> Attempt<String> {
        match self {
            Self::NvJpeg2000 | Self::NvJpeg2000Ht => nvjpeg2000::version(),
            Self::OpenJph => openjph::version(),
            Self::OpenJpeg | Self::OpenJpegOneThread => Ok(crate::decode::openjpeg::version()),
        }
    }

    /// Times each of its settings, lists them in `tried`, and gives the fastest run.
    pub(super) fn best(
        self,
        workload: &Workload,
        goal: &PeerGoal,
        tried: &mut Vec<TriedSetting>,
    ) -> Attempt<Run> {
        let runs = match self {
            Self::NvJpeg2000 | Self::NvJpeg2000Ht => {
                nvjpeg2000::time(&Workload { coder: self.coder(), ..*workload }, goal)
            }
            Self::OpenJph => vec![openjph::time(workload, goal)],
            Self::OpenJpeg => vec![openjpeg::time(workload, goal, workload.timing(workload.threads, 1))],
            // The whole clip on one thread can take a minute.
            Self::OpenJpegOneThread => {
                vec![openjpeg::time(workload, goal, Timing { least_frames: 1, ..workload.timing(1, 1) })]
            }
        };
        fastest(runs, |run| run.fps, tried)
    }

    /// The same for its decoder, whose frames stay on the GPU if they are `resident`.
    pub(super) fn best_decoding(
        self,
        workload: &Workload,
        coded: &CodedClip,
        resident: bool,
        tried: &mut Vec<TriedSetting>,
    ) -> Attempt<DecodeRun> {
        let threads = if self == Self::OpenJpegOneThread { 1 } else { workload.threads };
        let (setting, timing) =
            (counted(threads, "thread"), Timing { least_frames: 1, ..workload.timing(threads, 1) });
        let runs = match self {
            Self::NvJpeg2000 | Self::NvJpeg2000Ht => nvjpeg2000::time_decoding(workload, coded, resident),
            Self::OpenJph => vec![(setting, timing.run_decoders(|| OpenJphDecoder::new(coded)))],
            Self::OpenJpeg | Self::OpenJpegOneThread => {
                vec![(setting, timing.run_decoders(|| Ok(OpenJpegDecoder { coded, samples: Vec::new() })))]
            }
        };
        fastest(runs, |run| run.fps, tried)
    }
}

/// Lists each setting in `tried`, and gives the fastest one's run.
fn fastest<R>(
    mut runs: Vec<(String, Attempt<R>)>,
    fps: fn(&R) -> f64,
    tried: &mut Vec<TriedSetting>,
) -> Attempt<R> {
    let fps = |run: &Attempt<R>| run.as_ref().ok().map(fps);
    runs.sort_by(|(_, a), (_, b)| fps(b).unwrap_or(0.0).total_cmp(&fps(a).unwrap_or(0.0)));
    tried.extend(runs.iter().map(|(setting, run)| TriedSetting {
        setting: setting.clone(),
        fps: fps(run),
        error: run.as_ref().err().map(ToString::to_string),
    }));
    runs.swap_remove(0).1
}

impl Workload<'_> {
    /// nvJPEG2000's codestreams of the clip with 64x64 blocks, untimed.
    pub fn at_q_factor(&self, quality: f64) -> Attempt<Vec<Bytes>> {
        nvjpeg2000::encode(self, 64, quality)
    }

    /// Five unless chosen, and no more than the peers take for a small picture.
    pub fn levels(&self) -> u32 {
        let format = self.clip.input.format;
        self.levels.unwrap_or(5).min(format.width.min(format.height).ilog2())
    }

    fn timing(&self, threads: usize, depth: usize) -> Timing {
        let frames = self.clip.frames.len();
        Timing { threads, depth, frames, least_frames: frames, duration: self.duration }
    }
}

fn has_colour_transform(model: ColourModel) -> bool {
    matches!(model, ColourModel::Rgb | ColourModel::Xyz)
}

/// The quality, 1 to 100, whose size is within 1% of `target`, or else the largest found below it: fewer
/// bytes are less work, so a miss favours the peer.
fn quality_for(target: u64, bytes_at: impl Fn(f64) -> Attempt<u64>) -> Attempt<f64> {
    const HALVINGS: usize = 12;
    let (mut low, mut high) = (1.0, 100.0);
    for _ in 0..HALVINGS {
        let middle = f64::midpoint(low, high);
        match bytes_at(middle)? {
            bytes if bytes.abs_diff(target) <= target / 100 => return Ok(middle),
            bytes if bytes < target => low = middle,
            _ => high = middle,
        }
    }
    Ok(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_meets_the_target_or_stays_below_it() {
        let size = |quality: f64| (1e7 / (101.0 - quality)) as u64;
        let reached = |target| size(quality_for(target, |quality| Ok(size(quality))).unwrap());
        for target in [120_000, 900_000, 4_000_000] {
            assert!(reached(target).abs_diff(target) <= target / 100, "{} for {target}", reached(target));
        }
        assert_eq!(reached(1000), size(1.0));
        assert!(reached(1 << 40) > size(99.9));
    }
}
