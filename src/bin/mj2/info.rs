//! `mj2 info`.

use std::{
    fs::File,
    io::{self, BufReader, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Context;
use mj2enc::check::info::Info;

#[derive(clap::Args)]
pub struct Args {
    /// A Motion JPEG 2000 or QuickTime file, from any encoder
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let read = || Info::read(&mut BufReader::new(File::open(&args.file)?));
    let info = read().with_context(|| format!("cannot read {}", args.file.display()))?;
    match args.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&info)?)?,
        false => write!(io::stdout(), "{}\n{info}", args.file.display())?,
    }
    Ok(ExitCode::SUCCESS)
}
