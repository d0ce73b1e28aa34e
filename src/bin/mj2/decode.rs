//! `mj2 decode`.

use std::{num::NonZero, path::PathBuf, process::ExitCode, sync::atomic::Ordering, time::Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mj2enc::{
    Device, Rational,
    pipeline::decode::{Job, Kind},
    source::FrameRange,
    text::counted,
};

use crate::{coding::HardwareArgs, input::parse_rate, say, signals, summary::with_prefix, wording};

/// Give back a file's pictures and sound, in a form that other programs read
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A movie, an MXF file, a package, numbered files (a pattern or a folder), or a file of codestreams
    file: PathBuf,
    /// A pattern such as frames/%06d.tif (or .dpx, .png); a .mkv (FFV1), .mov (uncompressed), .mp4 (review
    /// copy), .y4m or .raw file; or - for Y4M on standard output
    #[arg(short, long)]
    output: PathBuf,
    /// Replace an existing output
    #[arg(short = 'y', long)]
    overwrite: bool,
    /// Write raw planes, whatever the output's name
    #[arg(long)]
    raw: bool,
    /// Only frames A up to but not including B, counted from 0, with their sound
    #[arg(long, value_name = "A..B")]
    frames: Option<FrameRange>,
    /// Halve the width and the height this many times, which skips most of the work
    #[arg(long, value_name = "N", default_value_t = 0)]
    reduce: u8,
    /// Decode only the first N quality layers [default: all]
    #[arg(long, value_name = "N")]
    layers: Option<NonZero<u16>>,
    /// Frames a second, in place of the input's timing [numbered files: what their sound implies, or 24]
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    fps: Option<Rational>,
    /// Leave out the sound
    #[arg(long)]
    no_audio: bool,
    /// Decode a file that does not match its checksums, though its frames or sound may then be wrong
    #[arg(long)]
    ignore_checksums: bool,
    /// Print only errors and warnings
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    hardware: HardwareArgs,
}

const EXAMPLES: &str = "\
Examples:
  mj2 decode scan.mj2 -o scan/%06d.dpx           Numbered files, with the sound as WAV
  mj2 decode tape.mj2 -o tape.mkv                The same samples in FFV1
  mj2 decode film.mj2 -o film.mp4 --reduce 1     A review copy of half the size";

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (started, frames) = (Instant::now(), signals::clean_up_on_signal(false)?);
    let mut job = Job::new(&args.file, &args.output);
    (job.kind, job.overwrite, job.no_audio) = (args.raw.then_some(Kind::Raw), args.overwrite, args.no_audio);
    (job.frames, job.reduce, job.layers, job.fps) =
        (args.frames.unwrap_or_default(), args.reduce, args.layers, args.fps);
    job.ignore_checksums = args.ignore_checksums;
    let device = Device::open(&args.hardware.options())?;
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} frames, {eta} left")?;
    let bar = if args.quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    let summary = job.run(&device, move |progress| {
        frames.store(progress.frames, Ordering::Relaxed);
        bar.set_length(progress.total);
        bar.set_position(progress.frames);
    })?;
    if !args.quiet {
        let (frames, size) = (counted(summary.frames, "frame"), with_prefix(summary.bytes as f64));
        let sound = (summary.sound_tracks > 0)
            .then(|| format!(" and {}", counted(summary.sound_tracks, "sound track")));
        say(format_args!(
            "{}: {frames} of {}{}, {size}B",
            args.output.display(),
            summary.decoded,
            sound.unwrap_or_default()
        ));
        let fps = summary.frames as f64 / started.elapsed().as_secs_f64();
        let decoder = match summary.frames_by_kernels {
            0 => "by OpenJPEG on the CPU".into(),
            all if all == summary.frames => format!("on {}", device.name()),
            some => format!("on {}, but for {} by OpenJPEG", device.name(), summary.frames - some),
        };
        say(format_args!("decoded {decoder}, at {fps:.1} fps"));
    }
    for note in summary.notes.iter().filter(|note| note.is_loss() || !args.quiet) {
        say(format_args!("{}: {}", if note.is_loss() { "warning" } else { "note" }, wording::word(note)));
    }
    Ok(ExitCode::SUCCESS)
}
