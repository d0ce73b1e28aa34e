//! `mj2 verify`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use mj2enc::{
    Denoise, Device, Fit, Profile,
    check::verify::{Fault, Options, Recording, Report, verify},
};

use crate::{
    coding::{DeviceArgs, denoise_parser, profile_parser},
    input::InputArgs,
};

const BACKEND_HELP: &str =
    "Where to decode and compare; OpenJPEG checks some frames beside the GPU, and all on the CPU";

#[derive(clap::Args)]
#[command(mut_arg("batch", |batch| batch.hide(true)), mut_arg("backend", |backend| backend.help(BACKEND_HELP)))]
pub struct Args {
    /// A movie, numbered files (a pattern or a folder), or a file of codestreams
    file: PathBuf,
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
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

fn parse_decibels(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&decibels| decibels >= 0.0).ok_or("expected decibels such as 40, or inf")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let input = args.input.options();
    let device = Device::open(&args.device.options())?;
    let options = Options {
        source: args.source.as_deref().map(|source| (source, &input)),
        min_psnr: args.min_psnr,
        denoise: args.denoise,
        fit: args.fit,
        profile: args.profile,
        frame_rate: input.fps,
        threads: Some(device.threads()),
        device: Some(&device),
        ..Options::default()
    };
    let report = with_progress(&args.file, &options, None)?;
    match args.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&report)?)?,
        false => write!(io::stdout(), "{report}{}", hints(&report))?,
    }
    Ok(if report.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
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
    let style = ProgressStyle::with_template("Verifying {wide_bar} {pos}/{len} frames, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style);
    let show = |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    };
    let report = match recording {
        Some(recording) => recording.verify(file, options, show),
        None => verify(file, options, show),
    };
    bar.finish_and_clear();
    report.with_context(|| format!("cannot verify {}", file.display()))
}
