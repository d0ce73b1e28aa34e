//! A record of a run, to be filed with its masters: as JSON, or as one HTML page.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use maud::{Markup, html};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    error::Result,
    fixity::check_bytes,
    info::Info,
    page::{facts, now, page},
    verify::Report,
};
use crate::{
    container::stills::{manifest_files, sound_files},
    pipeline::Job,
    source::survey,
};

/// What one run of a program did.
#[derive(Serialize)]
pub struct Record {
    /// When it began, in UTC.
    date: String,
    version: &'static str,
    /// The program and each of its arguments.
    command: Vec<String>,
    jobs: Vec<Entry>,
}

/// What became of one input.
#[derive(Default, Serialize)]
pub struct Entry {
    input: String,
    output: String,
    /// Why the job failed, if it did.
    error: Option<String>,
    /// A pipe has no files.
    input_files: Vec<FileSum>,
    output_files: Vec<FileSum>,
    /// The tracks and tags that the output was found to hold.
    kept: Option<Info>,
    /// The job's notes of loss.
    not_kept: Vec<String>,
    notes: Vec<String>,
    verification: Option<Verification>,
    /// The caller's own account of the job.
    summary: Value,
}

#[derive(Serialize)]
struct FileSum {
    path: String,
    bytes: u64,
    sha256: String,
}

#[derive(Serialize)]
struct Verification {
    passed: bool,
    /// Whether the output was decoded and compared with the input, and not only held to its own checksums.
    compared_with_input: bool,
    result: Value,
    #[serde(skip)]
    text: String,
}

impl Entry {
    /// Reads the whole input and output of a finished job. Without a `verified` report, the output's bytes are
    /// held to its checksums.
    pub fn of_finished(
        job: &Job,
        summary: Value,
        (not_kept, notes): (Vec<String>, Vec<String>),
        verified: Option<&Report>,
    ) -> Result<Self> {
        let (input_files, output_files) = rayon::join(|| sum_files(&job.input), || sum_files(&job.output));
        let (input_files, output_files) = (input_files?, output_files?);
        let mut entry = Self { input_files, output_files, not_kept, notes, summary, ..Self::named(job) };
        if entry.output_files.is_empty() {
            return Ok(entry);
        }
        let (movie, mut store) = super::open(&job.output)?;
        entry.kept = Some(Info::new(&movie, &mut store)?);
        let (passed, result, text) = match verified {
            Some(report) => (report.passed(), json!(report), report.to_string()),
            None => {
                let fixity = check_bytes(&job.output, |_, _| ())?;
                (fixity.passed(), json!({ "fixity": fixity }), fixity.to_string())
            }
        };
        entry.verification =
            Some(Verification { passed, compared_with_input: verified.is_some(), result, text });
        Ok(entry)
    }

    fn named(job: &Job) -> Self {
        Self {
            input: job.input.display().to_string(),
            output: job.output.display().to_string(),
            ..Self::default()
        }
    }

    /// Whether the job finished and no check of its output failed.
    pub fn passed(&self) -> bool {
        self.error.is_none() && self.verification.as_ref().is_none_or(|verification| verification.passed)
    }

    fn to_html(&self) -> Markup {
        let verdict = match (&self.error, &self.verification) {
            (Some(error), _) => format!("Failed: {error}"),
            (_, Some(Verification { passed: false, .. })) => "Failed verification".into(),
            (_, Some(Verification { compared_with_input: true, .. })) => {
                "Passed verification against the input".into()
            }
            _ => "Finished, and not compared with the input".into(),
        };
        let list = |title, lines: &[String]| {
            html! { @if !lines.is_empty() { h3 { (title) } ul { @for line in lines { li { (line) } } } } }
        };
        html! {
            h2 { (self.output) }
            p class=(if self.passed() { "good" } else { "bad" }) { (verdict) }
            (facts([("Made from", self.input.clone())]))
            @if let Some(verification) = &self.verification { h3 { "Verification" } pre { (verification.text) } }
            @if let Some(kept) = &self.kept { h3 { "Kept" } pre { (kept.to_string()) } }
            (list("Not kept", &self.not_kept))
            (list("Notes", &self.notes))
            @for (title, files) in [("Input", &self.input_files), ("Output", &self.output_files)] {
                @if !files.is_empty() {
                    h3 { (title) }
                    div.scroll { table {
                        tr { th { "File" } th.number { "Bytes" } th { "SHA-256" } }
                        @for FileSum { path, bytes, sha256 } in files {
                            tr { td { (path) } td.number { (bytes) } td { code { (sha256) } } }
                        }
                    } }
                }
            }
        }
    }
}

impl Record {
    /// Begins the record of this command, now.
    pub fn new(command: Vec<String>) -> Self {
        Self { date: now(), version: env!("CARGO_PKG_VERSION"), command, jobs: Vec::new() }
    }

    /// Adds the next job.
    pub fn add(&mut self, entry: Entry) {
        self.jobs.push(entry);
    }

    /// Notes why a job failed. It may be the one that was added last.
    pub fn add_failure(&mut self, job: &Job, error: &str) {
        let named = Entry::named(job);
        let entry = self.jobs.pop_if(|last| last.output == named.output).unwrap_or(named);
        self.jobs.push(Entry { error: Some(error.into()), ..entry });
    }

    /// Whether any job wrote an output.
    pub fn has_output(&self) -> bool {
        self.jobs.iter().any(|job| !job.summary.is_null())
    }

    /// One page with no script, which fetches nothing.
    pub fn to_html(&self) -> String {
        let command = Vec::from_iter(self.command.iter().map(|word| quoted(word))).join(" ");
        let body = html! {
            (facts([("Date", self.date.clone()), ("Version", format!("mj2 {}", self.version)), ("Command", command)]))
            @for job in &self.jobs { (job.to_html()) }
        };
        page("Record of encoding", "h2 { overflow-wrap: anywhere; }", body)
    }
}

/// A word as a POSIX shell would take it back.
fn quoted(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "%+,-./:=@_".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Every file of a movie or a sequence, with the sound and manifest of the latter. A pipe has none.
pub fn files_of(path: &Path) -> Vec<PathBuf> {
    match survey::files(path).unwrap_or_default() {
        files if files.is_empty() || files == [path] => files,
        files => [&files[..], &sound_files(&files[0]), &manifest_files(&files[0])].concat(),
    }
}

fn sum_files(path: &Path) -> io::Result<Vec<FileSum>> {
    let sum = |path: PathBuf| {
        let (mut file, mut hasher, mut buffer, mut bytes) =
            (File::open(&path)?, Sha256::new(), vec![0; 1 << 18], 0);
        while let count @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..count]);
            bytes += count as u64;
        }
        let sha256 = hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(FileSum { path: path.display().to_string(), bytes, sha256 })
    };
    files_of(path).into_par_iter().map(sum).collect()
}
