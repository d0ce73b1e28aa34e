//! `mj2 info`.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Context;
use mj2enc::check::{self, info::Info};

#[derive(clap::Args)]
pub struct Args {
    /// A movie, an MXF file, a package, numbered files (a pattern or a folder), or a file of codestreams, from any encoder
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let read = || {
        let (movie, mut store) = check::open(&args.file)?;
        Info::new(&movie, &mut store)
    };
    let info = read().with_context(|| format!("cannot read {}", args.file.display()))?;
    match args.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&info)?)?,
        false => write!(io::stdout(), "{}\n{info}", args.file.display())?,
    }
    Ok(ExitCode::SUCCESS)
}
