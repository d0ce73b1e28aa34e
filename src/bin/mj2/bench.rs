//! `mj2 bench`.

use std::{
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mj2enc::{
    Backend, Device,
    bench::{Bench, Clip, Input, MeasurementSet, Options, Peer},
    source::{self, Source},
};

use crate::{
    coding::{CodingArgs, DeviceArgs},
    input::InputArgs,
};

const EXAMPLES: &str = "\
Examples:
  mj2 bench                                  generated clips, lossless, beside every peer found
  mj2 bench film.mov --bitrate 250M          your clip at your rate; the peers match its size
  mj2 bench film.mov --against none --stages only this encoder, with the time in each stage
  mj2 bench film.mov --decode --resident     decoding, with the frames left on the GPU
  mj2 bench film.mov --job --profile imf     the whole job, and which stage limits it
  mj2 bench *.mov --all --report speed       everything, with charts in speed/bench.html";

/// Measure encoding or decoding speed, beside OpenJPEG, OpenJPH and nvJPEG2000
///
/// Times frames in memory to codestreams in memory, or the way back, and checks what it timed.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Clips whose first 8 frames are timed, or those of --frames [default: generated clips]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The encoders or decoders to compare with [default: all for the same block coder that are found]
    #[arg(long, value_name = "PEER", value_delimiter = ',', value_parser = peer_parser())]
    against: Vec<Choice>,
    /// Code each clip with the given options, and time decoding that
    #[arg(long, conflicts_with = "report")]
    decode: bool,
    /// Start from frames in GPU memory; with --decode, leave them there
    #[arg(long)]
    resident: bool,
    /// Time all of `mj2 encode` on each input, then reading, decoding, coding and writing alone
    #[arg(long, requires = "inputs", conflicts_with_all = ["against", "decode", "resident", "all", "peer_quality", "stages", "report"])]
    job: bool,
    /// With --job, the kind of output and its disk; the files go to a temporary folder there [default: out.mj2]
    #[arg(short, long, requires = "job")]
    output: Option<PathBuf>,
    /// Lossless and lossy, from host and from GPU memory, on both back ends
    #[arg(long, conflicts_with_all = ["resident", "lossless"])]
    all: bool,
    /// Lossy, capped at the size that nvJPEG2000 gives at this Q-factor
    #[arg(long, value_name = "1-100", value_parser = clap::value_parser!(u8).range(1..=100))]
    #[arg(conflicts_with = "RateArgs")]
    peer_quality: Option<u8>,
    /// The least time that each measurement lasts
    #[arg(long, value_name = "S", default_value = "1", value_parser = parse_seconds)]
    seconds: Duration,
    /// Also measure the time in each stage, and the latency of one frame
    #[arg(long)]
    stages: bool,
    /// Also measure stages, scaling and rate against PSNR; write bench.html, .json and .svg here
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// Print one JSON object a line for each measurement
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    coding: CodingArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

/// A peer, or `none`.
type Choice = Option<Peer>;

pub fn run(args: Args) -> Result<ExitCode> {
    if args.job {
        let (output, options) =
            (args.output.unwrap_or("out.mj2".into()), (&args.coding, &args.input, &args.device));
        return crate::bench_job::run(&args.inputs, &output, options, args.seconds, args.json);
    }
    let options = Options {
        settings: args.coding.settings(),
        batch: args.device.batch,
        device: args.device.options(),
        peer_quality: args.peer_quality,
        decode: args.decode,
        resident: args.resident,
        all: args.all,
        against: (!args.against.is_empty()).then(|| args.against.iter().copied().flatten().collect()),
        duration: args.seconds,
        stages: args.stages || args.report.is_some(),
        studies: args.report.is_some(),
    };
    if options.against.as_ref().is_none_or(|peers| peers.iter().any(|peer| peer.backend() == Backend::Gpu)) {
        widen_cuda_queues();
    }
    let mut bench = Bench::new(options)?;
    if let Some(folder) = &args.report {
        fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    }
    // With --json, the standard output holds nothing else.
    let mut prose: Box<dyn Write> = if args.json { Box::new(io::stderr()) } else { Box::new(io::stdout()) };
    prose.write_all(bench.report().opening_text().as_bytes())?;

    let (device, reading) = (bench.clip_device().clone(), args.input.options());
    let generated = Input::generated().into_iter().filter(|_| args.inputs.is_empty());
    let generated =
        generated.map(|input| (input.name.clone(), Clip::generate(input, &device).map_err(Into::into)));
    let files = args.inputs.iter().map(|path| (path.display().to_string(), read(path, &reading, &device)));
    let mut is_complete = true;
    for (name, clip) in generated.chain(files) {
        let mut printed = Ok(());
        let show = |set: &MeasurementSet| printed = print(set, args.json);
        if let Err(error) = clip.and_then(|clip| Ok(bench.run(&clip, show)?)) {
            eprintln!("error: {name} was not measured: {}", crate::wording::word_chain(&error));
            is_complete = false;
        }
        printed?;
    }

    let report = bench.report();
    prose.write_all(report.closing_text().as_bytes())?;
    if let Some(folder) = args.report.filter(|_| !report.sets.is_empty()) {
        report.write(&folder).with_context(|| format!("cannot write the report in {}", folder.display()))?;
        writeln!(prose, "\nWrote {}", folder.join("bench.html").display())?;
    }
    Ok(if is_complete && !report.has_failed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read(path: &Path, options: &source::Options, device: &Device) -> Result<Clip> {
    let source = Source::open(path, &source::Options { no_audio: true, ..options.clone() })?;
    let config = source.config();
    let input =
        Input { name: path.display().to_string(), format: config.format, frame_rate: config.frame_rate };
    let count = if options.frames.end.is_some() { usize::MAX } else { Clip::FRAMES };
    Ok(Clip::new(input, &config.layout, source.frames().take(count), device)?)
}

fn print(set: &MeasurementSet, json: bool) -> io::Result<()> {
    match set.measurements.last() {
        Some(newest) if json => writeln!(io::stdout(), "{}", serde_json::to_string(newest)?),
        _ => io::stdout().write_all(set.newest_text().as_bytes()),
    }
}

/// CUDA maps all streams to 8 hardware queues unless told otherwise, which would hold nvJPEG2000 back.
#[allow(unsafe_code)]
fn widen_cuda_queues() {
    const NAME: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
    if env::var_os(NAME).is_none() {
        // SAFETY: no thread that reads the environment has been started yet.
        unsafe { env::set_var(NAME, "32") };
    }
}

fn peer_parser() -> impl TypedValueParser<Value = Choice> {
    PossibleValuesParser::new(Peer::ALL.map(Peer::name).into_iter().chain(["none"]))
        .map(|name| Peer::ALL.into_iter().find(|peer| peer.name() == name))
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "expected a number from 0.001 to 3600".into())
}
