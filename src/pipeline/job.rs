//! What is to be encoded, which frames a part has, and what tells one job from another.

use std::path::PathBuf;

use serde_json::json;

use super::error::Error;
use crate::{
    cancel::Cancellation,
    container::{self, OutputKind, Part},
    encode::plan::Settings,
    picture::Pcm,
    source::{self, Decoding, FrameRange, survey},
};

/// One input and its output. Build one with [`Job::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job {
    /// A file, a folder or pattern of images, or `-`.
    pub input: PathBuf,
    /// A name that picks an [`OutputKind`].
    pub output: PathBuf,
    /// How to read the input.
    pub source: source::Options,
    /// How to code it.
    pub settings: Settings,
    /// As [`Config::batch`](crate::Config::batch).
    pub batch: Option<usize>,
    /// Whether an existing output may be replaced.
    pub overwrite: bool,
    /// Whether to write only what ISO/IEC 15444-3 defines.
    pub strict: bool,
    /// Whether to leave out the checksums of a movie, or the manifest of numbered files.
    pub no_checksums: bool,
    /// The only stretch to encode, for [`join`](container::join) to put together with the others.
    pub part: Option<Part>,
    /// Whether to carry on from an unfinished run of the same job, and to leave what another would need.
    pub resume: bool,
    /// Where to decode.
    pub decoding: Decoding,
}

impl Job {
    /// A faithful, lossless copy that replaces no file.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self {
            input: input.into(),
            output: output.into(),
            source: source::Options::default(),
            settings: Settings::default(),
            batch: None,
            overwrite: false,
            strict: false,
            no_checksums: false,
            part: None,
            resume: false,
            decoding: Decoding::default(),
        }
    }

    /// A handle that stops this job, and its clones, from any thread. [`Job::open`] or the run then ends
    /// with [`Error::Cancelled`] as after any failure, even if the input is a pipe that gives nothing.
    pub fn cancellation(&self) -> Cancellation {
        self.source.cancel.clone()
    }

    /// [`Job::source`], fitted to the part, and to the sound that the output can hold.
    pub fn source_options(&self) -> Result<source::Options, Error> {
        let kind = OutputKind::of(&self.output)?;
        let mut options = self.source.clone();
        if (self.part.is_some() || self.resume) && !kind.is_resumable() {
            return Err(container::Error::NotMovie.into());
        }
        options.frames = self.part.map_or(Ok(options.frames), |part| self.frames_of(part))?;
        // Neither WAV, MXF nor the oldest readers of Motion JPEG 2000 know of a track that starts late.
        if self.strict || kind.pattern().is_some() || kind == OutputKind::Mxf {
            options.align_audio = true;
            options.lossy_audio_pcm.get_or_insert(if self.strict && kind.is_movie() {
                Pcm::S16
            } else {
                Pcm::S24
            });
        }
        Ok(options)
    }

    /// The frames of the whole job, before any filter and without decoding them.
    pub fn count_frames(&self) -> Result<u64, Error> {
        let FrameRange { start, end } = self.source.frames;
        let all = survey::count_frames(&self.input, &self.source)?;
        Ok(end.unwrap_or(u64::MAX).min(all).saturating_sub(start))
    }

    /// The last part runs to the job's end, so no frame is lost if the count is off.
    fn frames_of(&self, Part { index, count }: Part) -> Result<FrameRange, Error> {
        let (frames, whole) = (self.count_frames()?, self.source.frames);
        if frames < count.into() {
            return Err(Error::TooFewFrames { frames, parts: count });
        }
        let bound =
            |index: u32| whole.start + (u128::from(frames) * u128::from(index) / u128::from(count)) as u64;
        Ok(FrameRange {
            start: bound(index - 1),
            end: if index == count { whole.end } else { Some(bound(index)) },
        })
    }

    /// Digests of the input, and of all else that shapes the output. They are the same on any machine.
    pub fn digests(&self) -> Result<[String; 2], Error> {
        let choices =
            json!([env!("CARGO_PKG_VERSION"), self.settings, self.source, self.strict, self.no_checksums])
                .to_string();
        let mut files = survey::files(&self.input)?;
        if files != [&*self.input] {
            files.extend(container::stills::sound_files(&files[0]));
        }
        let mut input = survey::fingerprint(&files)?;
        // Samples taken evenly from all the files together could miss a small one.
        for sound in self.source.audio.chunks(1) {
            input = source::digest((input + &survey::fingerprint(sound)?).as_bytes());
        }
        Ok([input, source::digest(choices.as_bytes())])
    }
}
