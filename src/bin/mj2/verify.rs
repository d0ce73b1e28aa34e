//! `mj2 verify`.

use std::{
    io::{self, Write},
    num::NonZero,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressStyle};
use mj2enc::{
    Denoise, Fit, Profile,
    check::verify::{Fault, Options, Report, verify},
};

use crate::{
    coding::{denoise_parser, profile_parser},
    input::InputArgs,
};

#[derive(clap::Args)]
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
    /// Decoding threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u16>>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: InputArgs,
}

fn parse_decibels(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&decibels| decibels >= 0.0).ok_or("expected decibels such as 40, or inf")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let input = args.input.options();
    let options = Options {
        source: args.source.as_deref().map(|source| (source, &input)),
        min_psnr: args.min_psnr,
        denoise: args.denoise,
        fit: args.fit,
        profile: args.profile,
        frame_rate: input.fps,
        threads: args.threads.map(|threads| threads.get().into()),
        ..Options::default()
    };
    let report = with_progress(&args.file, &options)?;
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
        Fault::SoundTracks { stored: 0, .. } => {
            Some("If the sound was left out on purpose, give --no-audio.\n")
        }
        _ => None,
    });
    of_faults
        .chain(report.assumes_frame_rate().then_some("For the caps of another frame rate, give --fps.\n"))
        .collect()
}

/// Verifies a file, with a progress bar if standard error is a terminal.
pub fn with_progress(file: &Path, options: &Options) -> anyhow::Result<Report> {
    let style = ProgressStyle::with_template("Verifying {wide_bar} {pos}/{len} frames, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style);
    let report = verify(file, options, |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    report.with_context(|| format!("cannot verify {}", file.display()))
}
