//! What `mj2 dcp` and `mj2 imf` share: their common options, running the job, and its summary.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    sync::atomic::Ordering,
    thread,
    time::Instant,
};

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mj2enc::{
    Device,
    check::verify as check,
    pipeline::package::{ChannelMap, ContentKind, Language, PackageJob, PackageNote, PackageSummary},
    text::counted,
};

use crate::{
    coding::DeviceArgs,
    input::InputArgs,
    progress::Bar,
    say, signals,
    summary::{describe_device, with_prefix},
    wording::word,
};

#[derive(clap::Args)]
pub struct PackageArgs {
    /// A video file, a folder or pattern of numbered images, or another package
    #[arg(value_name = "INPUT")]
    pub path: PathBuf,
    /// The package's folder, which must be new or empty
    #[arg(short, long, value_name = "FOLDER", help_heading = "Package")]
    pub output: PathBuf,
    /// The title, as people read it
    #[arg(long, value_name = "TEXT", help_heading = "Package")]
    pub title: String,
    /// What it is [default: a feature from 40 minutes, or else a short]
    #[arg(long, help_heading = "Package")]
    #[arg(value_parser = PossibleValuesParser::new(ContentKind::names()).try_map(|name| name.parse::<ContentKind>()))]
    kind: Option<ContentKind>,
    /// Who issues the package [default: mj2enc]
    #[arg(long, value_name = "TEXT", help_heading = "Package")]
    issuer: Option<String>,
    /// Replace a package that is in the folder
    #[arg(short = 'y', long, help_heading = "Package")]
    overwrite: bool,
    /// Then check the package as `mj2 verify` does, and compare its pictures with the input
    #[arg(long, help_heading = "Package")]
    verify: bool,
    /// Print a line of JSON in place of the summary
    #[arg(long, help_heading = "Package")]
    json: bool,
    /// Print only errors and warnings
    #[arg(short, long, help_heading = "Package")]
    quiet: bool,
    /// Take the sound from this file, and not from the input; repeat it for stems such as mix.L.wav
    #[arg(long, value_name = "FILE", conflicts_with = "no_audio", help_heading = "Sound")]
    audio: Vec<PathBuf>,
    /// What each channel is for, in order, such as L,C,R,Ls,Rs,LFE; also Lrs, Rrs, HI, VI, or - to leave it out
    #[arg(long, value_name = "LIST", allow_hyphen_values = true, help_heading = "Sound")]
    channels: Option<ChannelMap>,
    /// The spoken language, such as en or pt-BR [default: the sound's label]
    #[arg(long, value_name = "TAG", help_heading = "Sound")]
    language: Option<Language>,
    /// Code the pictures again, even if they are JPEG 2000 that keeps the profile
    #[arg(long, help_heading = "Picture")]
    recode: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

/// Adds the common options to `job`, and runs it.
pub fn run(args: PackageArgs, mut job: PackageJob) -> anyhow::Result<ExitCode> {
    let is_stream =
        args.path.as_os_str() == "-" || args.path.metadata().is_ok_and(|is| !is.is_file() && !is.is_dir());
    ensure!(!is_stream, "a package's input is read more than once, which a pipe does not allow");
    let (device_options, is_talking) = (args.device.options(), !args.quiet && !args.json);
    job.source = mj2enc::source::Options { threads: device_options.threads, ..args.input.options() };
    (job.kind, job.issuer) = (args.kind, args.issuer.unwrap_or(job.issuer));
    (job.stems, job.channels, job.language) = (args.audio, args.channels, args.language);
    (job.overwrite, job.recode, job.batch) = (args.overwrite, args.recode, args.device.batch);

    let (start, frame) = (Instant::now(), signals::clean_up_on_signal(false)?);
    // Starting a GPU takes about as long as probing an input, so they overlap.
    let (open, device) = thread::scope(|scope| {
        let device = scope.spawn(|| Device::open(&device_options));
        (job.open(), device.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload)))
    });
    let (open, device) = (open?, device?);
    let tell = |note: &PackageNote| match note.is_warning() {
        true => say(format_args!("warning: {}", word(note))),
        false if is_talking => say(format_args!("note: {}", word(note))),
        false => {}
    };
    if is_talking {
        say(describe_device(&device));
    }
    open.notes().iter().for_each(tell);
    let (told, bar) = (open.notes().len(), Bar::new(open.expected_frames(), args.quiet)?);
    let summary = open.run(&device, |progress| {
        frame.store(progress.frames, Ordering::Relaxed);
        bar.show(progress);
    })?;
    drop(bar);
    let seconds = start.elapsed().as_secs_f64();
    summary.notes[told..].iter().for_each(tell);
    summary.damage.iter().for_each(|fault| say(format_args!("warning: damage at {fault}")));
    if is_talking {
        say(describe(&job, &summary, seconds));
    }

    let report = args.verify.then(|| verify(&job, &summary, &device)).transpose()?;
    if let Some(report) = report.as_ref().filter(|report| is_talking || !report.passed()) {
        say(report.to_string().trim_end());
    }
    if args.json {
        let mut json = serde_json::to_value(&summary)?;
        json["notes"] = summary.notes.iter().map(|note| word(note)).collect();
        json["warnings"] =
            summary.notes.iter().filter(|note| note.is_warning()).map(|note| word(note)).collect();
        (json["seconds"], json["verify"]) = (seconds.into(), serde_json::to_value(&report)?);
        writeln!(io::stdout(), "{json}").context("cannot print the summary")?;
    }
    ensure!(
        report.is_none_or(|report| report.passed()),
        "{} failed verification; do not keep it",
        job.output.display()
    );
    // Ending the process frees the GPU sooner than dropping it would.
    std::mem::forget(device);
    Ok(ExitCode::SUCCESS)
}

fn verify(job: &PackageJob, summary: &PackageSummary, device: &Device) -> anyhow::Result<check::Report> {
    let options = check::Options {
        source: Some((&job.input, &summary.reading)),
        reported_errors: (!summary.wrapped).then_some(&summary.frame_errors),
        fit: summary.fit,
        device: Some(device),
        threads: job.source.threads,
        ..check::Options::default()
    };
    crate::verify::with_progress(&job.output, &options, None)
}

fn describe(job: &PackageJob, summary: &PackageSummary, seconds: f64) -> String {
    let PackageSummary { name, kind, frames, format, frame_rate, .. } = summary;
    let coding = match (summary.wrapped, summary.lossless_coding) {
        (true, _) => "wrapped",
        (_, true) => "coded without loss",
        _ => "lossy",
    };
    format!(
        "{}: {name}\n  {}, {kind}, {} of {format} at {frame_rate} fps in {}\n  {coding}, {}B, {}bit/s; took {seconds:.2} s, {:.1} fps",
        job.output.display(),
        job.standard,
        counted(frames, "frame"),
        counted(summary.reels, "reel"),
        with_prefix(summary.bytes as f64),
        with_prefix(summary.bit_rate),
        *frames as f64 / seconds
    )
}
