//! The files that `mj2 encode` writes to be filed with a master: `--report` and `--framemd5`.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use mj2enc::{
    check::{
        record::{Entry, Record, files_of},
        verify,
    },
    container::{OutputKind, Sidecar},
    pipeline::Job,
    source::framemd5,
};
use parking_lot::Mutex;

use crate::summary;

#[derive(clap::Args)]
#[group(skip)]
pub struct ReportArgs {
    /// Write a record to file with the output, as .json or .html: date, version, command, SHA-256 of input
    /// and output, what was kept, and the result of verification
    #[arg(long, value_name = "FILE", conflicts_with = "part", help_heading = "Output")]
    report: Option<PathBuf>,
    /// Write the sums that `ffmpeg -f framemd5` gives for the whole input
    #[arg(long, value_name = "FILE", conflicts_with = "part", help_heading = "Output")]
    framemd5: Option<PathBuf>,
}

/// Those of the files that are wanted. They have temporary names until they are complete.
pub struct Reports {
    /// With whether it is a page.
    record: Mutex<Option<(Record, Sidecar, bool)>>,
    framemd5: Mutex<Option<Sidecar>>,
}

impl ReportArgs {
    pub fn is_empty(&self) -> bool {
        self.report.is_none() && self.framemd5.is_none()
    }

    /// Refuses whatever is wrong with the names, before any work.
    pub fn begin(&self, jobs: &[Job], overwrite: bool) -> anyhow::Result<Reports> {
        let identity = |path: &Path| path.metadata().ok().map(|about| (about.dev(), about.ino()));
        let create = |path: &Path| {
            ensure!(OutputKind::of(path).is_err(), "{} is a name for video; give another", path.display());
            let mut inputs = jobs.iter().flat_map(|job| files_of(&job.input));
            let is_input =
                identity(path).is_some_and(|own| inputs.any(|input| identity(&input) == Some(own)));
            ensure!(!is_input, "{} is an input; give another name", path.display());
            // Numbered files make their own folder, but only later.
            let home = path.parent().filter(|&home| jobs[0].output.parent() == Some(home));
            if OutputKind::of(&jobs[0].output).is_ok_and(|kind| kind.pattern().is_some()) {
                home.into_iter().try_for_each(std::fs::create_dir_all)?;
            }
            Ok(Sidecar::create(path, overwrite)?)
        };
        let record = self.report.as_deref().map(|path| {
            let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
            ensure!(
                ["json", "html", "htm"].contains(&&*extension),
                "end the name of --report in .json or .html"
            );
            ensure!(self.framemd5 != self.report, "--report and --framemd5 need a file each");
            let command = std::env::args_os().map(|word| word.to_string_lossy().into()).collect();
            Ok((Record::new(command), create(path)?, extension != "json"))
        });
        let framemd5 = self.framemd5.as_deref().map(|path| {
            ensure!(jobs.len() == 1, "--framemd5 holds the sums of one input; encode each on its own");
            let input = &jobs[0].input;
            let is_stream =
                input == Path::new("-") || input.metadata().is_ok_and(|is| !is.is_file() && !is.is_dir());
            ensure!(!is_stream, "--framemd5 reads the input again, which a pipe does not allow");
            create(path)
        });
        Ok(Reports { record: record.transpose()?.into(), framemd5: framemd5.transpose()?.into() })
    }
}

impl Reports {
    /// Takes a job that has written its output, and the result of `--verify` if there is one.
    pub fn add(
        &self,
        job: &Job,
        summary: &summary::Report,
        verified: Option<&verify::Report>,
    ) -> anyhow::Result<()> {
        let failure = |what| format!("{} is written, but not {what}", summary.output);
        if let Some(file) = self.framemd5.lock().take() {
            file.save(
                &framemd5(&job.input, &job.source).with_context(|| failure("the sums of --framemd5"))?,
            )?;
        }
        if let Some((record, ..)) = &mut *self.record.lock() {
            let losses =
                summary.warnings().iter().map(|line| line.trim_start_matches("warning: ").into()).collect();
            let notes = (losses, summary.notes(false).collect());
            let entry = Entry::of_finished(job, summary.to_json()?, notes, verified);
            let entry = entry.with_context(|| failure("its record"))?;
            let is_damaged = verified.is_none() && !entry.passed();
            record.add(entry);
            ensure!(!is_damaged, "{} does not match its own checksums; do not keep it", summary.output);
        }
        Ok(())
    }

    /// Takes a job that has failed.
    pub fn add_failure(&self, job: &Job, error: &str) {
        if let Some((record, ..)) = &mut *self.record.lock() {
            record.add_failure(job, error);
        }
    }

    /// Writes the record, unless no job wrote anything.
    pub fn finish(&self) -> anyhow::Result<()> {
        self.framemd5.lock().take();
        match self.record.lock().take().filter(|(record, ..)| record.has_output()) {
            Some((record, file, true)) => file.save(&record.to_html())?,
            Some((record, file, false)) => file.save(&(serde_json::to_string_pretty(&record)? + "\n"))?,
            None => {}
        }
        Ok(())
    }
}
