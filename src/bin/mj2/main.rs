//! The program `mj2`.

mod bench;
mod bench_job;
mod coding;
mod completions;
mod conformance;
mod dcp;
mod decode;
mod encode;
mod imf;
mod info;
mod input;
mod join;
mod man;
mod overlap;
mod package;
mod progress;
mod report;
mod signals;
mod slurm;
mod summary;
mod verify;
mod wording;

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;

/// Encode video to JPEG 2000, on a CUDA GPU or on the CPU
#[derive(Parser)]
#[command(name = "mj2", version, max_term_width = 110, after_help = EXAMPLES)]
enum Command {
    Encode(encode::Args),
    Decode(decode::Args),
    Dcp(dcp::Args),
    Imf(imf::Args),
    Join(join::Args),
    Slurm(slurm::Args),
    /// Check files against their own checksums, decode every frame, and compare it with its source
    Verify(verify::Args),
    /// Describe a file's tracks and codestreams
    Info(info::Args),
    /// Test this machine's encoder against reference decoders
    Conformance(conformance::Args),
    Bench(bench::Args),
    Completions(completions::Args),
    Man(man::Args),
}

const EXAMPLES: &str = "\
Examples:
  mj2 encode tape.mov -o tape.mj2          A lossless copy, with its sound
  mj2 verify tape.mj2 --source tape.mov    Prove that it is exact
  mj2 decode tape.mj2 -o tape.mkv          Get the pictures and sound back
  mj2 info tape.mj2                        Describe it
  mj2 help encode                          All that encode can do";

fn main() -> ExitCode {
    // What FFmpeg has to say of an input reaches the user as our own errors and notes.
    ffmpeg_next::log::set_level(ffmpeg_next::log::Level::Quiet);
    let outcome = match Command::parse() {
        Command::Encode(args) => encode::run(args),
        Command::Decode(args) => decode::run(args),
        Command::Dcp(args) => dcp::run(args),
        Command::Imf(args) => imf::run(args),
        Command::Join(args) => join::run(args),
        Command::Slurm(args) => slurm::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Info(args) => info::run(args),
        Command::Conformance(args) => conformance::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Man(args) => man::run(args),
    };
    outcome.unwrap_or_else(|error| {
        say(format_args!("error: {}", wording::word_chain(&error)));
        ExitCode::FAILURE
    })
}

/// Prints a line on standard error. That nobody is listening is no reason to fail a job.
fn say(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}
