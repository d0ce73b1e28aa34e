//! `mj2 encode`.

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::{self, IsTerminal, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{
        Arc, Once, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Instant,
};

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mj2enc::{
    Device,
    check::verify as check,
    container::{Part, Pattern},
    pipeline::{self, Job, OpenJob, Progress},
    source::Decoding,
};

use crate::{
    coding::{CodingArgs, DeviceArgs},
    input::SourceArgs,
    overlap::{self, Turn},
    progress::Bar,
    report::{ReportArgs, Reports},
    say, signals,
    summary::{Report, describe_device},
};

/// Encode video or images to JPEG 2000, losslessly unless told otherwise
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A video file, an image, a folder or pattern of numbered images, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A .mj2, .mov or .mxf file; numbered .j2c, .jp2 or .jph files such as dir/%06d.j2c; - for codestreams
    /// on standard output; or a folder, for an .mj2 file from each input
    #[arg(short, long, help_heading = "Output")]
    output: PathBuf,
    /// Replace an existing output; for numbered files, the whole older sequence and its sound
    #[arg(short = 'y', long, help_heading = "Output")]
    overwrite: bool,
    /// Write only what ISO/IEC 15444-3 defines, for old and picky readers
    #[arg(long, help_heading = "Output")]
    strict: bool,
    /// Leave out the checksums by which `mj2 verify` notices damage, and the manifest of numbered files
    #[arg(long, help_heading = "Output")]
    no_checksums: bool,
    /// Encode only the Ith of N stretches, counted from 1, for `mj2 join`
    #[arg(long, value_name = "I/N", help_heading = "Output")]
    part: Option<Part>,
    /// Keep unfinished output if the run is stopped, and carry on from what such a run has left
    #[arg(long, help_heading = "Output")]
    resume: bool,
    /// Then decode the output and compare it with the input, as `mj2 verify` does
    #[arg(long, help_heading = "Output")]
    verify: bool,
    /// Print a line of JSON for each input, in place of the summary
    #[arg(long, help_heading = "Output")]
    json: bool,
    /// Print only errors and warnings
    #[arg(short, long, help_heading = "Output")]
    quiet: bool,
    #[command(flatten)]
    pub reports: ReportArgs,
    #[command(flatten)]
    coding: CodingArgs,
    #[command(flatten)]
    input: SourceArgs,
    #[command(flatten)]
    device: DeviceArgs,
    /// Where to decode ProRes, JPEG 2000, H.264, HEVC, VP9 and AV1; auto takes the GPU if it is faster and reports damage
    #[arg(long, default_value = "auto", value_parser = decoding_parser(), help_heading = "Hardware")]
    decoder: Decoding,
}

fn decoding_parser() -> impl TypedValueParser<Value = Decoding> {
    PossibleValuesParser::new(["auto", "gpu", "software"]).map(|name| match &*name {
        "auto" => Decoding::Auto,
        "gpu" => Decoding::Gpu,
        _ => Decoding::Software,
    })
}

const EXAMPLES: &str = "\
Examples:
  mj2 encode tape.mov -o tape.mj2 --verify             A lossless copy, proved exact
  mj2 encode scan/ --fps 24 -o reel1.mj2               A folder of numbered DPX or TIFF files
  mj2 encode master.mov --bitrate 250M -o out.mj2      At most 250 Mbit/s in every frame
  mj2 encode master.mov -o frames/%06d.j2c             Codestreams, with the sound as WAV
  mj2 encode tapes/*.mkv -o archive/                   Many files, with one GPU start-up
  mj2 encode cam.yuv --raw-size 1920x1080 --raw-format yuv420p --fps 25 -o cam.mj2";

/// What the jobs of one run share.
struct Session {
    args: Args,
    device: Arc<OnceLock<mj2enc::Result<Device>>>,
    announced: Once,
    reports: Reports,
    /// The frame in hand, for the message on a signal.
    frame: Arc<AtomicU64>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let jobs = jobs(&args)?;
    let frame = signals::clean_up_on_signal(args.resume)?;
    let reports = args.reports.begin(&jobs, args.overwrite)?;
    // Starting a GPU takes about as long as probing an input, so they overlap.
    let device = Arc::new(OnceLock::new());
    let (slot, options) = (device.clone(), args.device.options());
    let opening = thread::spawn(move || _ = slot.get_or_init(|| Device::open(&options)));
    let session = Session { args, device, announced: Once::new(), reports, frame };
    let outcomes = overlap::run_all(&jobs, |job, turn| {
        let Err(error) = session.encode(job, turn) else { return Ok(0) };
        turn.wait_to_be_first();
        let error = crate::wording::word_chain(&error);
        session.reports.add_failure(job, &error);
        let name = if jobs.len() > 1 { format!("{}: ", job.input.display()) } else { String::new() };
        say(format_args!("error: {name}{error}"));
        if session.args.json {
            let input = job.input.display().to_string();
            session.print_json(&serde_json::json!({ "input": input, "error": error }))?;
        }
        Ok(1)
    });
    let failures: usize = outcomes.into_iter().sum::<anyhow::Result<_>>()?;
    if failures > 0 && jobs.len() > 1 {
        say(format_args!("error: {failures} of {} inputs failed", jobs.len()));
    }
    // A driver must not be half started when the program exits.
    _ = opening.join();
    session.reports.finish()?;
    // Ending the process frees the GPU sooner than dropping it would.
    std::mem::forget(session);
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Session {
    fn encode(&self, job: &Job, turn: &Turn) -> anyhow::Result<()> {
        let start = Instant::now();
        let open = job.open()?;
        let device = self.device.get_or_init(|| Device::open(&self.args.device.options())).clone()?;
        device.on_wait(|| say("warning: waiting for other programs to free memory on the GPU"));
        let opening = start.elapsed();
        let device = self.device_for(&open, device, turn)?;
        let (start, expected_frames, mut bar) = (Instant::now(), open.expected_frames(), None);
        let show = |progress: Progress| {
            if bar.is_none() && turn.is_first() {
                bar = Bar::new(expected_frames, self.args.quiet).ok();
            }
            if let Some(bar) = &bar {
                self.frame.store(progress.frames, Ordering::Relaxed);
                bar.show(progress);
            }
        };
        let (summary, recording) = match self.args.verify && is_stream(&job.input) {
            true => check::Recording::of_job(job, open, &device, show)
                .map(|(it, recording)| (it, Some(recording)))?,
            false => (open.run(&device, show)?, None),
        };
        drop(bar);
        let seconds = (opening + start.elapsed()).as_secs_f64();
        turn.wait_to_be_first();
        let report = Report {
            input: job.input.display().to_string(),
            output: job.output.display().to_string(),
            backend: device.backend(),
            device: device.name(),
            fallback_reason: device.fallback_reason(),
            seconds,
            fps: summary.frames as f64 / seconds,
            summary,
        };
        report.warnings().into_iter().for_each(say);
        if !self.args.quiet && !self.args.json {
            say(&report);
        }
        let mut json = report.to_json()?;
        let check =
            self.args.verify.then(|| self.verify(job, &report.summary, &device, recording)).transpose()?;
        if let Some(check) = &check {
            json["verify"] = serde_json::to_value(check)?;
            if !check.passed() || !self.args.quiet && !self.args.json {
                say(check.to_string().trim_end());
            }
        }
        self.reports.add(job, &report, check.as_ref())?;
        if self.args.json {
            self.print_json(&json)?;
        }
        ensure!(
            check.is_none_or(|check| check.passed()),
            "{} failed verification; do not keep it",
            report.output
        );
        Ok(())
    }

    /// Waits until the job may begin, and gives it the device or its portion of that.
    fn device_for(&self, job: &OpenJob, device: Device, turn: &Turn) -> anyhow::Result<Device> {
        if !self.args.quiet && !self.args.json {
            self.announced.call_once(|| say(describe_device(&device)));
        }
        let portion = device.portion(overlap::AT_ONCE)?;
        if self.args.inputs.len() > 1 && job.suits_portion(&portion) {
            turn.overlap();
            return Ok(portion);
        }
        turn.wait_to_be_first();
        self.frame.store(0, Ordering::Relaxed);
        Ok(device)
    }

    fn verify(
        &self,
        job: &Job,
        summary: &pipeline::Summary,
        device: &Device,
        recording: Option<check::Recording>,
    ) -> anyhow::Result<check::Report> {
        let source = job.source_options()?;
        let options = check::Options {
            source: Some((&job.input, &source)),
            min_psnr: summary.lossless_coding.then_some(f64::INFINITY),
            reported_errors: Some(&summary.frame_errors),
            denoise: job.settings.denoise,
            fit: job.settings.fit,
            profile: job.settings.profile,
            threads: source.threads,
            device: Some(device),
            decoding: job.decoding,
            ..check::Options::default()
        };
        crate::verify::with_progress(&job.output, &options, recording)
    }

    fn print_json(&self, line: &serde_json::Value) -> anyhow::Result<()> {
        if is_pipe(&self.args.output) {
            say(line);
            return Ok(());
        }
        writeln!(io::stdout(), "{line}").context("cannot print the summary")
    }
}

/// Whether what is read from it or written to it cannot be read again.
fn is_stream(path: &Path) -> bool {
    is_pipe(path) || path.metadata().is_ok_and(|is| !is.is_file() && !is.is_dir())
}

fn is_pipe(path: &Path) -> bool {
    path == Path::new("-")
}

/// A job for each input. Whatever is wrong with the names alone is refused before any work.
pub fn jobs(args: &Args) -> anyhow::Result<Vec<Job>> {
    let output = &args.output;
    ensure!(
        !is_pipe(output) || !io::stdout().is_terminal(),
        "standard output is a terminal; pipe it or name a file"
    );
    ensure!(
        !args.verify || !is_stream(output),
        "--verify reads the output again, which a pipe does not allow"
    );
    let into_folder =
        !is_pipe(output) && output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
    ensure!(
        into_folder || args.inputs.len() == 1,
        "several inputs need a folder as the output, such as -o archive/; give numbered images as their folder or \
         as a pattern such as scan/%06d.dpx"
    );
    let identity = |path: &Path| path.metadata().ok().map(|about| (about.dev(), about.ino()));
    let inputs: HashSet<_> = args.inputs.iter().filter_map(|input| identity(input)).collect();
    let mut taken = HashMap::new();
    let mut jobs = Vec::new();
    for input in &args.inputs {
        let output = if into_folder { output.join(output_name(input)?) } else { output.clone() };
        if identity(&output).is_some_and(|output| inputs.contains(&output)) {
            bail!(pipeline::Error::OutputIsInput(output));
        }
        if let Some(other) = taken.insert(output.clone(), input) {
            bail!("{} and {} would both become {}", other.display(), input.display(), output.display());
        }
        let mut job = Job::new(input, output);
        job.source = args.input.options();
        job.source.threads = args.device.options().threads;
        (job.settings, job.batch) = (args.coding.settings(), args.device.batch);
        (job.overwrite, job.strict, job.no_checksums) = (args.overwrite, args.strict, args.no_checksums);
        (job.part, job.resume, job.decoding) = (args.part, args.resume, args.decoder);
        jobs.push(job);
    }
    if into_folder {
        fs::create_dir_all(output).with_context(|| format!("cannot make the folder {}", output.display()))?;
    }
    Ok(jobs)
}

/// A file's own name with `.mj2`, or for numbered images that of their folder.
fn output_name(input: &Path) -> anyhow::Result<PathBuf> {
    ensure!(!is_pipe(input), "standard input has no name; give a file as the output");
    let folder = match Pattern::parse(input).filter(|_| !input.exists()) {
        Some(_) => input.with_file_name("."),
        None if input.is_dir() => input.into(),
        None => return Ok(Path::new(input.file_name().unwrap_or_default()).with_extension("mj2")),
    };
    let mut name = folder.canonicalize().unwrap_or(folder).file_name().unwrap_or_default().to_owned();
    name.push(".mj2");
    Ok(name.into())
}
