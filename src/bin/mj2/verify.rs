//! `mj2 verify`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use mj2enc::{
    Denoise, Device, Fit, Profile,
    check::{
        self,
        fixity::check_bytes,
        verify::{Fault, Options, Recording, Report, verify},
    },
    container::package::Package,
};
use serde_json::json;

use crate::{
    coding::{DeviceArgs, denoise_parser, profile_parser},
    input::SourceArgs,
    say,
    wording::word_chain,
};

const BACKEND_HELP: &str =
    "Where to decode and compare; OpenJPEG checks some frames beside the GPU, and all on the CPU";

#[derive(clap::Args)]
#[command(mut_arg("batch", |batch| batch.hide(true)), mut_arg("backend", |backend| backend.help(BACKEND_HELP)))]
pub struct Args {
    /// Movies, MXF files, packages, numbered files (a pattern or a folder), or files of codestreams
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Only check the bytes against their checksums, at the speed of reading
    #[arg(long, conflicts_with_all = ["source", "profile"])]
    quick: bool,
    /// Compare picture and sound with this input; give the input options that `encode` had
    #[arg(long, value_name = "INPUT")]
    source: Option<PathBuf>,
    /// Fail any frame under this PSNR; `inf` demands exactness [default: a lossless file must be exact, and a
    /// lossy frame as close as its quantisers imply]
    #[arg(long, value_name = "DB", requires = "source", value_parser = parse_decibels)]
    min_psnr: Option<f64>,
    /// Check every rule of this profile on every frame; numbered files also need --fps
    #[arg(long, value_parser = profile_parser())]
    profile: Option<Profile>,
    /// Filter the source as `encode` did
    #[arg(long, value_name = "FILTER", requires = "source", value_parser = denoise_parser())]
    denoise: Option<Denoise>,
    /// Scale and pad the source as `encode` did [default for cinema: to the file's size]
    #[arg(long, value_name = "SIZE", requires = "source")]
    fit: Option<Fit>,
    /// Print a line of JSON for each file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: SourceArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

fn parse_decibels(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&decibels| decibels >= 0.0).ok_or("expected decibels such as 40, or inf")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    ensure!(
        args.source.is_none() || args.files.len() == 1,
        "--source is the input of one file; give one FILE"
    );
    let input = args.input.options();
    let device = (!args.quick).then(|| Device::open(&args.device.options())).transpose()?;
    let options = Options {
        source: args.source.as_deref().map(|source| (source, &input)),
        min_psnr: args.min_psnr,
        denoise: args.denoise,
        fit: args.fit,
        profile: args.profile,
        frame_rate: input.fps,
        threads: device.as_ref().map(Device::threads),
        device: device.as_ref(),
        ..Options::default()
    };
    let (mut failures, several) = (0, args.files.len() > 1);
    for file in &args.files {
        let (text, mut json) = match verify_one(file, &options, args.quick) {
            Err(error) if several => {
                let error = word_chain(&error);
                (format!("FAILED: {error}\n"), json!({ "passed": false, "error": error }))
            }
            outcome => outcome?,
        };
        failures += usize::from(json["passed"] != true);
        json["file"] = file.to_string_lossy().into();
        match (args.json, several) {
            (true, _) => writeln!(io::stdout(), "{json}")?,
            (false, true) => writeln!(io::stdout(), "{}\n{text}", file.display())?,
            (false, false) => write!(io::stdout(), "{text}")?,
        }
    }
    if several && failures > 0 {
        say(format_args!("error: {failures} of {} files failed", args.files.len()));
    }
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The result for one file, as text and as JSON.
fn verify_one(file: &Path, options: &Options, quick: bool) -> anyhow::Result<(String, serde_json::Value)> {
    if quick {
        ensure!(
            !Package::is_named_by(file),
            "--quick does not check a package's hashes; verify the package without it"
        );
        let fixity = show_progress(file, |progress| check_bytes(file, progress))?;
        return Ok((fixity.to_string(), json!({ "passed": fixity.passed(), "fixity": fixity })));
    }
    let report = with_progress(file, options, None)?;
    Ok((format!("{report}{}", hints(&report)), serde_json::to_value(report)?))
}

/// A line for each option that the user may have left out.
fn hints(report: &Report) -> String {
    let of_faults = report.faults().iter().filter_map(|fault| match fault {
        Fault::ReversibleNotExact { .. } => {
            Some("If the file is meant to be lossy with the 5/3 wavelet, give --min-psnr.\n")
        }
        Fault::NoBound { .. } => Some("To hold the frames to a bound of your own, give --min-psnr.\n"),
        Fault::ChecksDisagree => Some("To have OpenJPEG decode every frame, give --backend cpu.\n"),
        Fault::SoundTracks { stored: 0, .. } => {
            Some("If the sound was left out on purpose, give --no-audio.\n")
        }
        _ => None,
    });
    of_faults
        .chain(report.assumes_frame_rate().then_some("For the caps of another frame rate, give --fps.\n"))
        .collect()
}

/// Verifies a file, with a progress bar if standard error is a terminal. A `recording` of the job that wrote
/// the file takes the place of its source.
pub fn with_progress(file: &Path, options: &Options, recording: Option<Recording>) -> anyhow::Result<Report> {
    show_progress(file, |show| match recording {
        Some(recording) => recording.verify(file, options, show),
        None => verify(file, options, show),
    })
}

fn show_progress<T>(
    file: &Path,
    check: impl FnOnce(&(dyn Fn(u64, u64) + Sync)) -> check::Result<T>,
) -> anyhow::Result<T> {
    let style = ProgressStyle::with_template("Verifying {wide_bar} {pos}/{len} frames, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style);
    let report = check(&|done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    report.with_context(|| format!("cannot verify {}", file.display()))
}
