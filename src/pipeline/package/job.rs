//! What is to be packaged.

use std::path::PathBuf;

use super::{
    labels::{ContentKind, Language, Marker},
    sound::channels::ChannelMap,
};
use crate::{
    cancel::Cancellation,
    container::package::Standard,
    encode::plan::Settings,
    source::{self, Decoding},
};

/// One input and its package. Build one with [`PackageJob::dcp`] or [`PackageJob::imf`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PackageJob {
    /// A file, a folder or pattern of images, or another package.
    pub input: PathBuf,
    /// A folder that is new or empty, or that holds a package to replace.
    pub output: PathBuf,
    /// Which kind of package to write.
    pub standard: Standard,
    /// The title as people read it.
    pub title: String,
    /// Unless set, a feature from 40 minutes, and otherwise a short.
    pub kind: Option<ContentKind>,
    /// Who issues the package.
    pub issuer: String,
    /// How to read the input.
    pub source: source::Options,
    /// How to code it. The job sets the profile. In a DCP the default rate stands for 230 Mbit/s, and
    /// without [`Settings::fit`] the nearest container is taken.
    ///
    /// If these and [`PackageJob::source`] ask for no change, and the input is JPEG 2000 that keeps the
    /// profile already, its codestreams are wrapped as they are.
    pub settings: Settings,
    /// Whether to code the pictures again even where they could be wrapped.
    pub recode: bool,
    /// Files of sound that begin with the input's first frame. They replace the input's own sound.
    pub stems: Vec<PathBuf>,
    /// What each channel of the sound is for, in place of what its labels and file names say.
    pub channels: Option<ChannelMap>,
    /// The spoken language, in place of what the sound's labels say.
    pub language: Option<Language>,
    /// What only a DCP has.
    pub cinema: CinemaOptions,
    /// Whether a package in the output folder may be replaced.
    pub overwrite: bool,
    /// As [`Config::batch`](crate::Config::batch).
    pub batch: Option<usize>,
    /// Where to decode.
    pub decoding: Decoding,
}

/// What only a DCP has. Frames count from the package's first.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CinemaOptions {
    /// The frames a second at which to play the input's frames, within 5% of their own rate.
    pub frame_rate: Option<u32>,
    /// The frames at which the second and later reels begin.
    pub reel_starts: Vec<u64>,
    /// Markers besides FFOC and LFOC, which every package gets.
    pub markers: Vec<Marker>,
    /// An SRT file, whose times count from the input's first frame.
    pub subtitles: Option<PathBuf>,
    /// Unless set, it is taken from a file name such as `film.fr.srt`.
    pub subtitle_language: Option<Language>,
    /// A name such as `windows-1250`. Unless set, it is told from the file's bytes.
    pub subtitle_encoding: Option<String>,
    /// A TrueType or OpenType font for the subtitles; Noto Sans unless set.
    pub font: Option<PathBuf>,
    /// The country of release, in the two letters of ISO 3166.
    pub territory: Option<String>,
    /// The studio's code in the ISDCF name: 2 to 4 letters or digits.
    pub studio: Option<String>,
    /// The same for the facility that makes the package.
    pub facility: Option<String>,
}

impl PackageJob {
    /// A cinema package that keeps SMPTE RDD 52 (Bv2.1), and replaces no other.
    pub fn dcp(input: impl Into<PathBuf>, output: impl Into<PathBuf>, title: impl Into<String>) -> Self {
        Self {
            input: input.into(),
            output: output.into(),
            standard: Standard::Dcp,
            title: title.into(),
            kind: None,
            issuer: "mj2enc".into(),
            source: source::Options::default(),
            settings: Settings::default(),
            recode: false,
            stems: Vec::new(),
            channels: None,
            language: None,
            cinema: CinemaOptions::default(),
            overwrite: false,
            batch: None,
            decoding: Decoding::default(),
        }
    }

    /// A losslessly coded package of IMF's Application 2E, which replaces no other.
    pub fn imf(input: impl Into<PathBuf>, output: impl Into<PathBuf>, title: impl Into<String>) -> Self {
        Self { standard: Standard::Imf, ..Self::dcp(input, output, title) }
    }

    /// A handle that stops this job from any thread, as [`Job::cancellation`](crate::pipeline::Job::cancellation) does.
    pub fn cancellation(&self) -> Cancellation {
        self.source.cancel.clone()
    }
}
