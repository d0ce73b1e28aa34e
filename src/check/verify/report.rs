//! What a verification found.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;

use super::frames::Verdict;
use crate::{ColourModel, Format, Rational, check::Comparison};

/// Past so many, bad frames are only counted.
const MAX_FAILURES: usize = 20;
const MAX_WARNINGS: usize = 8;

/// What a verification found. `Display` gives it as text for people.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    passed: bool,
    frames: u64,
    /// Those that do not decode, break a rule of the profile, or are not like the source's.
    bad_frames: u64,
    first_bad_frame: Option<u64>,
    /// Whether every sample of the picture equals the source's; `None` without a source.
    exact: Option<bool>,
    /// In dB, over all samples; `None` when exact.
    psnr: Option<f64>,
    /// The frame with the lowest PSNR.
    worst: Option<Worst>,
    components: Vec<ComponentResult>,
    /// The rules that the frames were held to, if any.
    pub(super) profile: Option<ProfileResult>,
    pub(super) sound: Vec<SoundResult>,
    /// The first ones, by frame; then those of the sound.
    failures: Vec<Failure>,
    warnings: Vec<Failure>,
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
    /// `None` without a source.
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

    pub(super) fn new(frames: u64, format: Option<Format>) -> Self {
        Self { frames, format, ..Self::default() }
    }

    pub(super) fn add_frame(&mut self, frame: u64, verdict: Verdict) {
        if let Some(comparison) = verdict.comparison {
            let psnr = comparison.psnr();
            if psnr.is_finite() && self.worst.is_none_or(|worst| (psnr, frame) < (worst.psnr, worst.frame)) {
                self.worst = Some(Worst { frame, psnr });
            }
            match &mut self.total {
                Some(total) => total.add(&comparison),
                None => self.total = Some(comparison),
            }
        }
        verdict.warnings.into_iter().for_each(|warning| self.warn(Some(frame), warning));
        if !verdict.failures.is_empty() {
            self.bad_frames += 1;
            self.fail(Some(frame), verdict.failures.join("; "));
        }
    }

    pub(super) fn fail(&mut self, frame: Option<u64>, reason: String) {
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
        self.passed = self.failures.is_empty();
        self.first_bad_frame = self.failures.first().and_then(|failure| failure.frame);
        self.exact = self.format.map(|_| self.first_bad_frame.is_none() && self.worst.is_none());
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

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.frame.iter().try_for_each(|frame| write!(f, "frame {frame}: "))?;
        f.write_str(&self.reason)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MAX_LISTED: usize = 5;
        write!(f, "Picture: {} frame{}", self.frames, if self.frames == 1 { "" } else { "s" })?;
        self.format.iter().try_for_each(|format| write!(f, " of {format}"))?;
        if self.bad_frames > 0 {
            write!(f, ", {} bad", self.bad_frames)?;
        }
        match (self.exact, self.psnr.zip(self.worst)) {
            (Some(true), _) => writeln!(f, ", exact")?,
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
                        None => writeln!(f, "  {name:<2}  exact")?,
                    }
                }
            }
        }
        if let Some(ProfileResult { variant, frame_rate }) = &self.profile {
            let state = if self.bad_frames == 0 { ", every rule kept" } else { "" };
            let rate = (frame_rate.as_f64() * 1e3).round() / 1e3;
            writeln!(f, "Profile: {variant} at {rate} frames a second{state}")?;
        }
        for (number, SoundResult { samples, exact }) in (1..).zip(&self.sound) {
            let state = exact.map_or("read", |exact| if exact { "exact" } else { "wrong" });
            writeln!(f, "Sound track {number}: {samples} samples, {state}")?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(f, "Warning: {warning}"))?;
        let (picture, sound): (Vec<_>, Vec<_>) =
            self.failures.iter().partition(|failure| failure.frame.is_some());
        picture.iter().take(MAX_LISTED).chain(&sound).try_for_each(|failure| writeln!(f, "FAILED: {failure}"))
    }
}
