//! What a verification found.

use std::{
    collections::BTreeMap,
    fmt,
    mem::{discriminant, take},
};

use serde::Serialize;

use super::{
    fault::{Caveat, Fault},
    frames::{CheckedBy, Measurement},
};
use crate::{
    check::{Comparison, Mismatch, fixity::Fixity},
    container::fixity::Content,
    picture::{ColourModel, Format, Rational},
    text::counted,
};

/// Past so many, bad frames are only counted.
const MAX_FAILURES: usize = 20;
const MAX_WARNINGS: usize = 8;

/// What a verification found. `Display` gives it as text for people.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    passed: bool,
    frames: u64,
    /// The frames that were checked on the GPU, and those of them that its kernels decoded.
    checked_on_gpu: u64,
    decoded_by_kernels: u64,
    /// The frames that OpenJPEG decoded and the host checked, in place of the GPU or beside it.
    pub(super) checked_by_openjpeg: u64,
    /// Those that do not decode, break a rule of the profile, or are not like the source's.
    bad_frames: u64,
    first_bad_frame: Option<u64>,
    /// Whether every sample of every frame equals the one that it was compared with. This and the next
    /// two are `None` without a source.
    equal: Option<bool>,
    /// Whether those are also the input's own samples: not filtered, converted or damaged.
    exact: Option<bool>,
    /// Whether the file passed, is exact in picture and sound, and leaves out nothing of the input.
    exact_copy: Option<bool>,
    /// How the input differs from what the file was compared with.
    #[serde(serialize_with = "as_sentences")]
    pub(super) caveats: Vec<Caveat>,
    /// In dB, over all samples; `None` when exact.
    psnr: Option<f64>,
    /// The frame with the lowest PSNR.
    worst: Option<Worst>,
    components: Vec<ComponentResult>,
    /// The rules that the frames were held to, if any.
    profile: Option<ProfileResult>,
    pub(super) sound: Vec<SoundResult>,
    fixity: Fixity,
    /// The first ones, by frame; then those of the sound.
    failures: Vec<Failure>,
    warnings: Vec<Failure>,
    /// Whether some frame has shown that the file is a lossless one.
    #[serde(skip)]
    pub(super) is_lossless: bool,
    /// The frames that pass only as lossy ones: their number, and the first of them.
    #[serde(skip)]
    inexact: (u64, Vec<(u64, Mismatch)>),
    #[serde(skip)]
    faults: Vec<Fault>,
    #[serde(skip)]
    assumes_frame_rate: bool,
    #[serde(skip)]
    format: Option<Format>,
    #[serde(skip)]
    total: Option<Comparison>,
    /// The first frame with each warning.
    #[serde(skip)]
    warned: BTreeMap<String, Option<u64>>,
}

#[derive(Clone, Copy, Debug, Serialize)]
struct Worst {
    frame: u64,
    psnr: f64,
}

#[derive(Clone, Debug, Serialize)]
struct ComponentResult {
    name: &'static str,
    psnr: Option<f64>,
    largest_error: u16,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct ProfileResult {
    pub variant: &'static str,
    pub frame_rate: Rational,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct SoundResult {
    /// In each channel.
    pub samples: u64,
    /// As for the picture.
    pub equal: Option<bool>,
    pub exact: Option<bool>,
}

#[derive(Clone, Debug, Serialize)]
struct Failure {
    frame: Option<u64>,
    reason: String,
}

impl Report {
    /// Whether every frame decodes, and picture and sound are as near the source as they must be.
    pub fn passed(&self) -> bool {
        self.passed
    }

    /// The first failure, in one line that names its frame.
    pub fn first_failure(&self) -> Option<String> {
        self.failures.first().map(ToString::to_string)
    }

    /// Whether the file is a whole copy of the source's picture and sound with every sample equal:
    /// nothing was damaged, filtered, converted or left out.
    pub fn is_exact_copy(&self) -> bool {
        self.exact_copy == Some(true)
    }

    /// The frames that were decoded and compared on the GPU.
    pub fn checked_on_gpu(&self) -> u64 {
        self.checked_on_gpu
    }

    /// The frames that OpenJPEG decoded and the host compared, in place of the GPU or beside it.
    pub fn checked_by_openjpeg(&self) -> u64 {
        self.checked_by_openjpeg
    }

    /// What the file's own checksums showed.
    pub fn fixity(&self) -> &Fixity {
        &self.fixity
    }

    /// One fault of each kind that was found.
    pub fn faults(&self) -> &[Fault] {
        &self.faults
    }

    /// Whether a profile's caps were taken for 24 frames a second, for want of a frame rate.
    pub fn assumes_frame_rate(&self) -> bool {
        self.assumes_frame_rate
    }

    pub(super) fn format(&self) -> Option<Format> {
        self.format
    }

    pub(super) fn set_profile(&mut self, profile: Option<ProfileResult>, assumes_frame_rate: bool) {
        (self.profile, self.assumes_frame_rate) = (profile, assumes_frame_rate);
        if assumes_frame_rate {
            self.warn(None, "the file has no frame rate, so the caps are those for 24".into());
        }
    }

    pub(super) fn new(frames: u64, format: Option<Format>, fixity: Fixity) -> Self {
        Self { frames, format, fixity, ..Self::default() }
    }

    pub(super) fn add_frame(&mut self, frame: u64, mut measurement: Measurement) {
        measurement.faults.extend(measurement.checksums.damage.is_some().then_some(Fault::Checksum));
        match measurement.checked_by {
            CheckedBy::Nothing => {}
            CheckedBy::OpenJpeg => self.checked_by_openjpeg += 1,
            CheckedBy::Gpu { by_kernels } => {
                self.checked_on_gpu += 1;
                self.decoded_by_kernels += u64::from(by_kernels);
            }
        }
        self.fixity.add_frame(measurement.checksums);
        if let Some(comparison) = measurement.comparison {
            if let Some(first) = comparison.first_mismatch.filter(|_| measurement.faults.is_empty()) {
                self.inexact.0 += 1;
                self.inexact.1.extend((self.inexact.1.len() < MAX_FAILURES).then_some((frame, first)));
            }
            let psnr = comparison.psnr();
            if psnr.is_finite() && self.worst.is_none_or(|worst| (psnr, frame) < (worst.psnr, worst.frame)) {
                self.worst = Some(Worst { frame, psnr });
            }
            match &mut self.total {
                Some(total) => total.add(&comparison),
                None => self.total = Some(comparison),
            }
        }
        measurement.warnings.into_iter().for_each(|warning| self.warn(Some(frame), warning));
        if !measurement.faults.is_empty() {
            self.fail_frame(frame, measurement.faults);
        }
    }

    pub(super) fn fail_frame(&mut self, frame: u64, faults: Vec<Fault>) {
        self.bad_frames += 1;
        self.fail(Some(frame), faults);
    }

    pub(super) fn fail(&mut self, frame: Option<u64>, faults: Vec<Fault>) {
        let reason = Vec::from_iter(faults.iter().map(ToString::to_string)).join("; ");
        for fault in faults {
            if self.faults.iter().all(|known| discriminant(known) != discriminant(&fault)) {
                self.faults.push(fault);
            }
        }
        self.failures.push(Failure { frame, reason });
        self.failures.sort_by_key(|failure| failure.frame.unwrap_or(u64::MAX));
        if self.failures.get(MAX_FAILURES).is_some_and(|failure| failure.frame.is_some()) {
            self.failures.remove(MAX_FAILURES);
        }
    }

    pub(super) fn warn(&mut self, frame: Option<u64>, warning: String) {
        if self.warned.len() < MAX_WARNINGS || self.warned.contains_key(&warning) {
            self.warned.entry(warning).and_modify(|first| *first = frame.min(*first)).or_insert(frame);
        }
    }

    pub(super) fn finish(mut self) -> Self {
        let finite = |psnr: f64| psnr.is_finite().then_some(psnr);
        if self.is_lossless {
            let (count, first_ones) = take(&mut self.inexact);
            self.bad_frames += count;
            first_ones
                .into_iter()
                .for_each(|(frame, first)| self.fail(Some(frame), vec![Fault::NotExact { first }]));
        }
        if self.fixity.damage.iter().any(|damage| !matches!(damage.content, Content::Frame { .. })) {
            self.fail(None, vec![Fault::Damaged]);
        }
        if self.format.is_none() {
            self.fixity.lack_source(self.frames);
        }
        self.passed = self.failures.is_empty();
        self.first_bad_frame = self.failures.first().and_then(|failure| failure.frame);
        self.equal = self.format.map(|_| self.first_bad_frame.is_none() && self.worst.is_none());
        self.exact = self.equal.map(|equal| equal && !self.caveats.iter().any(Caveat::alters_picture));
        self.exact_copy = self.exact.map(|exact| exact && self.passed && self.caveats.is_empty());
        for (number, track) in (1..).zip(&mut self.sound) {
            let is_altered = self.caveats.iter().any(|caveat| caveat.alters_sound(number));
            track.exact = track.equal.map(|equal| equal && !is_altered);
        }
        self.warnings =
            self.warned.iter().map(|(reason, &frame)| Failure { frame, reason: reason.clone() }).collect();
        if let (Some(format), Some(total)) = (self.format, &self.total) {
            let names: &[_] = match format.model {
                ColourModel::Grey => &["Y", "A"],
                ColourModel::Rgb => &["R", "G", "B", "A"],
                ColourModel::YCbCr => &["Y", "Cb", "Cr", "A"],
                ColourModel::Xyz => &["X'", "Y'", "Z'", "A"],
            };
            let components = total.components.iter().zip(names).enumerate().map(|(index, (error, &name))| {
                ComponentResult {
                    name,
                    psnr: finite(total.component_psnr(index)),
                    largest_error: error.largest,
                }
            });
            (self.psnr, self.components) = (finite(total.psnr()), components.collect());
        }
        self
    }
}

fn as_sentences<S: serde::Serializer>(caveats: &[Caveat], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(caveats.iter().map(ToString::to_string))
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.frame.iter().try_for_each(|frame| write!(f, "frame {frame}: "))?;
        f.write_str(&self.reason)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MAX_LISTED: usize = 5;
        const EQUAL_AS_READ: &str = "equal to the source as it was read";
        write!(f, "Picture: {}", counted(self.frames, "frame"))?;
        self.format.iter().try_for_each(|format| write!(f, " of {format}"))?;
        if self.bad_frames > 0 {
            write!(f, ", {} bad", self.bad_frames)?;
        }
        match (self.exact, self.psnr.zip(self.worst)) {
            (Some(true), _) => writeln!(f, ", exact")?,
            _ if self.equal == Some(true) => writeln!(f, ", {EQUAL_AS_READ}")?,
            (None, _) if self.passed => writeln!(f, " decoded, with no source to compare")?,
            (_, None) => writeln!(f)?,
            (_, Some((psnr, worst))) => {
                writeln!(
                    f,
                    ", PSNR {psnr:.2} dB; the worst is frame {} at {:.2} dB",
                    worst.frame, worst.psnr
                )?;
                for ComponentResult { name, psnr, largest_error } in &self.components {
                    match psnr {
                        Some(psnr) => {
                            writeln!(f, "  {name:<2}  {psnr:6.2} dB, largest error {largest_error}")?
                        }
                        None => writeln!(f, "  {name:<2}  equal")?,
                    }
                }
            }
        }
        if self.checked_on_gpu > 0 {
            write!(f, "Checked: {} on the GPU", counted(self.checked_on_gpu, "frame"))?;
            if self.decoded_by_kernels < self.checked_on_gpu {
                write!(f, ", whose kernels decoded {}", self.decoded_by_kernels)?;
            }
            writeln!(f, "; {} by OpenJPEG on the CPU", self.checked_by_openjpeg)?;
        }
        if let Some(ProfileResult { variant, frame_rate }) = &self.profile {
            let state = if self.bad_frames == 0 { ", every rule kept" } else { "" };
            let rate = (frame_rate.as_f64() * 1e3).round() / 1e3;
            writeln!(f, "Profile: {variant} at {rate} frames a second{state}")?;
        }
        for (number, SoundResult { samples, equal, exact }) in (1..).zip(&self.sound) {
            let state = match (equal, exact) {
                (None, _) => "read",
                (Some(false), _) => "wrong",
                (_, Some(true)) => "exact",
                _ => EQUAL_AS_READ,
            };
            writeln!(f, "Sound track {number}: {samples} samples, {state}")?;
        }
        self.fixity.fmt(f)?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "Warning: {warning}"))?;
        if self.passed && self.format.is_some() {
            let verdict = match (self.is_exact_copy(), self.equal == Some(true), self.caveats.is_empty()) {
                (true, ..) => "an exact copy of the input's picture and sound, with their timing and tags",
                (_, false, true) => "a lossy copy of the input's picture, with its sound, timing and tags",
                (_, false, false) => "a lossy copy that does not cover the whole input as it is:",
                (_, true, _) => "right as far as it goes, but not a whole copy of the input as it is:",
            };
            writeln!(f, "Verdict: {verdict}")?;
            self.caveats.iter().try_for_each(|caveat| writeln!(f, "  {caveat}"))?;
        }
        let (picture, others): (Vec<_>, Vec<_>) =
            self.failures.iter().partition(|failure| failure.frame.is_some());
        picture
            .iter()
            .take(MAX_LISTED)
            .chain(&others)
            .try_for_each(|failure| writeln!(f, "FAILED: {failure}"))
    }
}
