//! The result of a run, as text, JSON and a page.

mod html;
mod text;

use std::{collections::BTreeMap, fs, path::Path, sync::atomic::Ordering::Relaxed, time::Duration};

use serde::Serialize;

use super::{
    Options,
    cases::Case,
    coded::{Coded, Damage},
    finding::Outcome,
    judges::{Judge, Role},
};
use crate::{Backend, Device, check::Result, text::counted};

/// Failed cases past so many get no pictures and keep no streams.
const MAX_ILLUSTRATED: usize = 40;

#[derive(Clone, Debug, Serialize)]
pub(super) struct CaseResult {
    name: String,
    /// Of all its codestreams; `None` if it could not be encoded.
    bytes: Option<usize>,
    /// A failure that is no one judge's.
    error: Option<String>,
    /// In the order of the judges.
    outcomes: Vec<Outcome>,
    /// For a failure: the command that runs this case alone.
    reproduce: Option<String>,
    /// For a failure: where its streams are kept, within the report's folder.
    streams: Option<String>,
}

impl CaseResult {
    pub fn new(case: &Case, coded: &Result<Coded>) -> Self {
        Self {
            name: case.name.clone(),
            bytes: coded
                .as_ref()
                .ok()
                .map(|coded| coded.frames.iter().map(|frame| frame.codestream.len()).sum()),
            error: coded.as_ref().err().map(|error| format!("it could not be encoded: {error}")),
            outcomes: Vec::new(),
            reproduce: None,
            streams: None,
        }
    }

    pub fn is_encoded(&self) -> bool {
        self.bytes.is_some()
    }

    pub fn push(&mut self, outcome: Outcome) {
        self.outcomes.push(outcome);
    }

    fn failed(&self) -> bool {
        self.error.is_some() || self.outcomes.iter().any(|outcome| matches!(outcome, Outcome::Fail { .. }))
    }
}

#[derive(Clone, Debug, Serialize)]
struct JudgeResult {
    name: &'static str,
    role: Role,
    version: Option<String>,
    /// Why it did not run.
    skipped: Option<String>,
    passed: usize,
    failed: usize,
    /// How many cases met each of its known faults.
    known_faults: BTreeMap<String, usize>,
    /// How many cases met each of its limits.
    unsupported: BTreeMap<String, usize>,
    /// The damaged streams that it was given, and those to which it objected.
    controls: usize,
    controls_caught: usize,
}

/// The result of a conformance run. `Display` gives a summary for a terminal.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    passed: bool,
    version: &'static str,
    backend: Backend,
    device: String,
    full: bool,
    damage: Option<Damage>,
    seconds: f64,
    failed_cases: usize,
    /// The frames of the cases that our decoder passed, and those of them that its kernels took.
    frames_decoded: u64,
    frames_by_kernels: u64,
    judges: Vec<JudgeResult>,
    cases: Vec<CaseResult>,
}

impl Report {
    /// Whether no case failed, and every judge noticed the damage that it was given.
    pub fn passed(&self) -> bool {
        self.passed
    }

    pub(super) fn new(device: &Device, options: &Options, judges: &[Judge]) -> Self {
        let judges = judges.iter().map(|judge| JudgeResult {
            name: judge.name,
            role: judge.role,
            version: judge.found.as_ref().ok().map(|found| found.version.clone()),
            skipped: judge.found.as_ref().err().cloned(),
            passed: 0,
            failed: 0,
            known_faults: BTreeMap::new(),
            unsupported: BTreeMap::new(),
            controls: 0,
            controls_caught: 0,
        });
        Self {
            passed: false,
            version: env!("CARGO_PKG_VERSION"),
            backend: device.backend(),
            device: device.name().into(),
            full: options.full,
            damage: options.damage,
            seconds: 0.0,
            failed_cases: 0,
            frames_decoded: 0,
            frames_by_kernels: 0,
            judges: judges.collect(),
            cases: Vec::new(),
        }
    }

    pub(super) fn add_controls(&mut self, judge: usize, outcomes: &[Outcome]) {
        self.judges[judge].controls += outcomes.len();
        self.judges[judge].controls_caught += outcomes.iter().filter(|outcome| !outcome.is_pass()).count();
    }

    pub(super) fn add_case(
        &mut self,
        mut case: CaseResult,
        coded: Option<&Coded>,
        folder: Option<&Path>,
    ) -> Result<()> {
        case.outcomes.resize(self.judges.len(), Outcome::Skipped);
        let (illustrate, mut decoded) = (self.failed_cases < MAX_ILLUSTRATED, false);
        for (judge, outcome) in self.judges.iter_mut().zip(&mut case.outcomes) {
            decoded |= judge.role == Role::Decoder && outcome.is_pass();
            match outcome {
                Outcome::Pass { .. } => judge.passed += 1,
                Outcome::Fail { difference, .. } => {
                    judge.failed += 1;
                    *difference = difference.take().filter(|_| illustrate);
                }
                Outcome::KnownFault { fault, .. } => {
                    *judge.known_faults.entry(fault.clone()).or_default() += 1
                }
                Outcome::Unsupported { reason } => *judge.unsupported.entry(reason.clone()).or_default() += 1,
                Outcome::Skipped => {}
            }
        }
        if !decoded && !case.failed() {
            case.error = Some("no decoder passed it".into());
        }
        if case.failed() {
            self.failed_cases += 1;
            let damage = self.damage.map(|damage| format!(" --damage {}", word(damage))).unwrap_or_default();
            case.reproduce = Some(format!(
                "mj2 conformance --backend {}{damage} --case {}",
                word(self.backend),
                case.name
            ));
            if let (Some(coded), Some(folder), true) = (coded, folder, illustrate) {
                case.streams = Some(keep_streams(coded, folder)?);
            }
        }
        self.cases.push(case);
        Ok(())
    }

    pub(super) fn finish(mut self, judges: &[Judge], time: Duration, folder: Option<&Path>) -> Result<Self> {
        for counts in judges.iter().filter_map(|judge| judge.found.as_ref().ok()?.counts.as_ref()) {
            self.frames_decoded += counts.passed.load(Relaxed);
            self.frames_by_kernels += counts.by_kernels.load(Relaxed);
        }
        self.seconds = time.as_secs_f64();
        self.passed = self.failed_cases == 0 && self.judges_that_missed_damage().next().is_none();
        if let Some(folder) = folder {
            fs::write(
                folder.join("conformance.json"),
                serde_json::to_vec(&self).map_err(std::io::Error::from)?,
            )?;
            fs::write(folder.join("conformance.html"), html::page(&self))?;
        }
        Ok(self)
    }

    /// The judges that passed a damaged stream.
    fn judges_that_missed_damage(&self) -> impl Iterator<Item = &JudgeResult> {
        self.judges.iter().filter(|judge| judge.controls_caught < judge.controls)
    }

    fn decoder_summary(&self) -> String {
        let frames = counted(self.frames_decoded, "frame");
        format!("OpenJPEG's samples in {frames}, of which the kernels took {}", self.frames_by_kernels)
    }

    /// One line on the whole run. It names the judges that did not run, since they might have objected.
    fn verdict(&self) -> String {
        let (cases, missed) =
            (self.cases.len(), self.judges_that_missed_damage().map(|judge| judge.name).collect::<Vec<_>>());
        let cases = counted(cases, "case");
        let skipped = Vec::from_iter(
            self.judges.iter().filter(|judge| judge.skipped.is_some()).map(|judge| judge.name),
        );
        let verdict = match self.failed_cases {
            0 if missed.is_empty() => format!("Passed: {cases}, none failed"),
            0 => format!("FAILED: a damaged stream got past {}", missed.join(" and ")),
            failed => format!("FAILED: {failed} of {cases}"),
        };
        if skipped.is_empty() {
            verdict
        } else {
            format!("{verdict}; skipped judges: {}", skipped.join(", "))
        }
    }
}

/// A value as the command line spells it.
fn word(value: impl Serialize) -> String {
    serde_json::to_value(value).unwrap_or_default().as_str().unwrap_or_default().into()
}

fn keep_streams(coded: &Coded, folder: &Path) -> Result<String> {
    let name = format!("failures/{}", coded.case.name.replace('/', "_"));
    fs::create_dir_all(folder.join(&name))?;
    for path in coded.frames.iter().map(|frame| frame.path.clone()).chain([coded.folder.join(Coded::MOVIE)]) {
        fs::copy(&path, folder.join(&name).join(path.file_name().unwrap_or_default()))?;
    }
    Ok(name)
}
