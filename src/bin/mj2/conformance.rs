//! `mj2 conformance`.

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressStyle};
use mj2enc::{
    Device,
    check::conformance::{self, Damage, Options},
};

use crate::coding::DeviceArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Run every case (thousands), and not a sample of each group
    #[arg(long)]
    full: bool,
    /// Run only this case or group; may be repeated
    #[arg(long, value_name = "NAME")]
    case: Vec<String>,
    /// Print the names of the cases, and run none
    #[arg(long)]
    list: bool,
    /// Damage every stream on purpose, to see the run fail
    #[arg(long, value_name = "WHAT", value_parser = damage_parser())]
    damage: Option<Damage>,
    /// Write conformance.html, conformance.json and the streams of failed cases to this folder
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// Print the whole result as one JSON object, in place of the summary
    #[arg(long)]
    json: bool,
    #[arg(long, hide = true, num_args = 1..)]
    serve_nvjpeg2000: Vec<OsString>,
    #[command(flatten)]
    device: DeviceArgs,
}

fn damage_parser() -> impl TypedValueParser<Value = Damage> {
    PossibleValuesParser::new(["samples", "syntax", "container"])
        .try_map(|name| serde_json::from_value(name.into()))
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if !args.serve_nvjpeg2000.is_empty() {
        let served = conformance::serve_nvjpeg2000(&args.serve_nvjpeg2000);
        let status = if served.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        writeln!(io::stdout(), "{}", served.unwrap_or_else(|reason| reason.to_string()))?;
        return Ok(status);
    }
    let options = Options {
        full: args.full,
        only: args.case,
        damage: args.damage,
        batch: args.device.batch,
        nvjpeg2000_helper: vec![
            env::current_exe()?.into(),
            "conformance".into(),
            "--serve-nvjpeg2000".into(),
        ],
        report_folder: args.report,
    };
    if args.list {
        writeln!(io::stdout(), "{}", conformance::case_names(&options)?.join("\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let device = Device::open(&args.device.options())?;
    if let Some(reason) = device.fallback_reason() {
        eprintln!("Testing the CPU back end: {reason}");
    }
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("{wide_bar} {percent}%")?);
    let report = conformance::run(&device, &options, |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    let report = report?;
    match args.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&report)?)?,
        false => write!(io::stdout(), "{report}")?,
    }
    Ok(if report.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
