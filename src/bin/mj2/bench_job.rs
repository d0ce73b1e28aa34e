//! `mj2 bench --job`.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use mj2enc::{Device, bench::JobTiming, pipeline::Job};

use crate::{
    coding::{CodingArgs, DeviceArgs},
    input::InputArgs,
    say, signals,
    summary::describe_device,
};

/// Times the job of each input, with these options of `mj2 encode`.
pub fn run(
    inputs: &[PathBuf],
    output: &Path,
    (coding, reading, hardware): (&CodingArgs, &InputArgs, &DeviceArgs),
    duration: Duration,
    json: bool,
) -> Result<ExitCode> {
    signals::clean_up_on_signal(false)?;
    let device = Device::open(&hardware.options())?;
    say(describe_device(&device));
    for input in inputs {
        let (mut job, name) = (Job::new(input, output), input.display().to_string());
        job.source = reading.options();
        job.source.threads = hardware.options().threads;
        (job.settings, job.batch) = (coding.settings(), hardware.batch);
        let timing = JobTiming::measure(&job, &device, duration)
            .with_context(|| format!("{name} was not measured"))?;
        if json {
            let mut line = serde_json::to_value(&timing)?;
            (line["input"], line["device"]) = (name.into(), device.name().into());
            writeln!(io::stdout(), "{line}")?;
        } else {
            write!(io::stdout(), "{name}\n{timing}")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
