//! Conformance runs: generated cases, encoded here and judged by every reference decoder found.

mod bounds;
mod cases;
mod coded;
mod difference;
mod faults;
mod finding;
mod judges;
mod pictures;
mod report;

use std::{ffi::OsString, fs, path::PathBuf, time::Instant};

pub use coded::Damage;
pub use judges::nvjpeg2000::serve as serve_nvjpeg2000;
use rayon::prelude::*;
pub use report::Report;

use self::{cases::Case, coded::Coded, faults::Faults, finding::Outcome, judges::Judge, report::CaseResult};
use super::Result;
use crate::Device;

/// What to run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Every case, and not a sample of each group.
    pub full: bool,
    /// Only the cases with one of these names, or whose names start with one and a `/`. Each group
    /// is named by the first part.
    pub only: Vec<String>,
    /// Harm to do to every stream, to see the run fail.
    pub damage: Option<Damage>,
    /// The most frames in one launch on a GPU. Unless set it is 2, so that many encoders can share the
    /// card and a short clip spans several launches.
    pub batch: Option<usize>,
    /// A program and its arguments, which calls [`serve_nvjpeg2000`] with those that follow. A crash
    /// of that decoder then costs one case and not the run. Without it, the decoder is skipped.
    pub nvjpeg2000_helper: Vec<OsString>,
    /// Where to put `conformance.html`, `conformance.json` and the streams of failed cases.
    pub report_folder: Option<PathBuf>,
}

/// The names of the cases that [`run`] would take.
pub fn case_names(options: &Options) -> Result<Vec<String>> {
    Ok(cases::select(options)?.into_iter().map(|case| case.name).collect())
}

/// Encodes the cases on `device` and judges them. `progress` gets the steps done and their total.
pub fn run(device: &Device, options: &Options, mut progress: impl FnMut(u64, u64)) -> Result<Report> {
    let started = Instant::now();
    let (cases, faults) = (cases::select(options)?, Faults::load()?);
    options.report_folder.iter().try_for_each(fs::create_dir_all)?;
    // Its own pool, since its threads wait for encoders and for other programs.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(device.threads()).build();
    let pool = pool.map_err(std::io::Error::other)?;
    let judges = pool.install(|| judges::find(device, &options.nvjpeg2000_helper));
    let mut report = Report::new(device, options, &judges);
    let (mut done, total) = (0, (cases.len() * judges.len()) as u64);
    for round in rounds(&cases) {
        let scratch = tempfile::Builder::new().prefix("mj2-conformance-").tempdir()?;
        let encode = |name: String, case, damage| Coded::new(case, device, damage, scratch.path().join(name));
        let coded: Vec<_> = pool.install(|| {
            let numbered = round.par_iter().with_max_len(1).enumerate();
            numbered.map(|(index, case)| encode(index.to_string(), case, options.damage)).collect()
        });
        let mut rows: Vec<_> =
            round.iter().zip(&coded).map(|(case, coded)| CaseResult::new(case, coded)).collect();
        let streams: Vec<_> = coded.iter().flatten().collect();
        for (column, judge) in judges.iter().enumerate() {
            let outcomes = pool.install(|| judge.outcomes(&streams, &faults));
            let passed = streams.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_pass());
            let controls = passed.map(|(coded, _)| coded.case).filter(|case| case.control);
            let damaged = controls.enumerate().map(|(index, case)| {
                encode(format!("control-{column}-{index}"), case, Some(judge.role.damage()))
            });
            let damaged = damaged.collect::<Result<Vec<_>>>()?;
            report.add_controls(column, &pool.install(|| control(judge, &damaged)));
            let encoded = rows.iter_mut().filter(|row| row.is_encoded());
            encoded.zip(outcomes).for_each(|(row, outcome)| row.push(outcome));
            done += round.len() as u64;
            progress(done, total);
        }
        for (row, coded) in rows.into_iter().zip(&coded) {
            report.add_case(row, coded.as_ref().ok(), options.report_folder.as_deref())?;
        }
    }
    report.finish(&judges, started.elapsed(), options.report_folder.as_deref())
}

/// What a judge makes of streams that it must not pass, with no known fault to excuse it.
fn control(judge: &Judge, damaged: &[Coded]) -> Vec<Outcome> {
    judge.outcomes(&damaged.iter().collect::<Vec<_>>(), &Faults::default())
}

/// Splits the cases into groups whose pictures fit in memory together.
fn rounds(mut cases: &[Case]) -> impl Iterator<Item = &[Case]> {
    const MAX_SAMPLES: usize = 48 << 20;
    const MAX_CASES: usize = 1024;
    std::iter::from_fn(move || {
        let totals = cases.iter().take(MAX_CASES).scan(0, |total, case| {
            *total += case.config.format.samples() * case.frames as usize;
            Some(*total)
        });
        let count = totals.take_while(|&total| total <= MAX_SAMPLES).count();
        cases.split_off(..count.max(1))
    })
}
