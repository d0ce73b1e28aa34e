//! What the user chooses about the input.

use std::{fmt, path::PathBuf, str::FromStr};

use crate::{Rational, Size, picture::Pcm};

/// How to read an input. Build one with `..Options::default()`.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Options {
    /// The frames to keep, counted after the filter.
    pub frames: FrameRange,
    /// A constant frame rate, in place of the input's own timing.
    pub fps: Option<Rational>,
    /// FFmpeg's name of a pixel format to convert to, after the filter.
    pub pix_fmt: Option<String>,
    /// An FFmpeg filter graph with one input and one output.
    pub filter: Option<String>,
    /// The size and format of headerless video.
    pub raw: Option<RawVideo>,
    /// Whether to leave out the input's own sound.
    pub no_audio: bool,
    /// Files whose sound is added after the input's own tracks. Each begins with the input's first frame.
    #[serde(skip)]
    pub audio: Vec<PathBuf>,
    /// Whether to leave out text tags, chapters, and all streams but the main picture and the sound. A
    /// further stream of moving pictures is otherwise an error.
    pub no_metadata: bool,
    /// The kind of sample for all sound, in place of each track's own.
    pub audio_pcm: Option<Pcm>,
    /// The kind of sample for lossy-coded sound, in place of the decoder's floating point.
    pub lossy_audio_pcm: Option<Pcm>,
    /// Whether sound is cut or padded to begin with the first frame.
    pub align_audio: bool,
    /// Whether to go on past damage, and list it in [`Source::damage`](super::Source::damage).
    pub tolerate_errors: bool,
    /// Decoding threads; all cores unless set.
    #[serde(skip)]
    pub threads: Option<usize>,
    /// Whether to reach the first chosen frame of a predicted stream from a key frame near it. Frames
    /// before that are then counted by their packets, and damage among them goes unseen.
    pub seek: bool,
    /// Stops the reading, even while it waits for a pipe.
    #[serde(skip)]
    pub cancel: crate::cancel::Cancellation,
}

/// Where to decode JPEG 2000, ProRes, H.264, HEVC, VP9 and AV1. The samples are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decoding {
    /// On the GPU where that is faster and reports damage, and otherwise in software.
    #[default]
    Auto,
    /// On the GPU: ProRes by kernels, and the others by its NVDEC engines, which do not report damage inside a VP9 frame.
    Gpu,
    /// On the CPU.
    Software,
}

impl Options {
    /// Whether pictures go through FFmpeg's filters.
    pub(super) fn is_filtered(&self) -> bool {
        self.filter.is_some() || self.pix_fmt.is_some()
    }

    /// The threads for decoding pictures of this many bytes. Each holds a few, so large ones get fewer.
    pub(super) fn decoding_threads(&self, frame_bytes: usize) -> usize {
        const MOST: usize = 32;
        // One more than the cores, since a thread idles while its frame waits for its turn.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.unwrap_or(cores + 1).min(frames_in_budget(frame_bytes)).clamp(1, MOST)
    }
}

/// How many decoded pictures of this many bytes may wait in host memory.
pub(super) fn frames_in_budget(frame_bytes: usize) -> usize {
    const BUDGET: usize = 1 << 30;
    (BUDGET / frame_bytes.max(1)).max(1)
}

/// Headerless video: frames of one size and format, one after another.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct RawVideo {
    /// In pixels.
    pub size: Size,
    /// FFmpeg's name of the pixel format, or `v210`.
    pub pix_fmt: String,
}

/// Frames from `start` up to but not including `end`, counted from 0: `A..B`, `A..` or `..B`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct FrameRange {
    /// The first frame.
    pub start: u64,
    /// The frame after the last; `None` for all the rest.
    pub end: Option<u64>,
}

impl FromStr for FrameRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bound =
            |text: &str| if text.is_empty() { Some(None) } else { text.parse::<u64>().ok().map(Some) };
        let bounds =
            text.split_once("..").and_then(|(start, end)| Some((bound(start)?.unwrap_or(0), bound(end)?)));
        match bounds {
            Some((start, Some(end))) if end <= start => {
                Err(format!("{text} holds no frames: the end is not included, so one frame is 7..8"))
            }
            Some((start, end)) => Ok(Self { start, end }),
            None => Err("expected a range such as 100..200, 100.. or ..200".into()),
        }
    }
}

impl fmt::Display for FrameRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}..{}", self.start, self.end.map(|end| end.to_string()).unwrap_or_default())
    }
}
