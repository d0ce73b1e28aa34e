//! The program `mj2`.

mod bench;
mod coding;
mod conformance;
mod info;
mod input;
mod verify;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Command {
    Verify(verify::Args),
    Info(info::Args),
    Conformance(conformance::Args),
    Bench(bench::Args),
}

fn main() -> anyhow::Result<ExitCode> {
    match Command::parse() {
        Command::Verify(args) => verify::run(args),
        Command::Info(args) => info::run(args),
        Command::Conformance(args) => conformance::run(args),
        Command::Bench(args) => bench::run(args),
    }
}
