//! `mj2 join`.

use std::{path::PathBuf, process::ExitCode, sync::atomic::Ordering};

use mj2enc::text::counted;

use crate::{say, signals, summary::with_prefix};

/// Put together the parts that `mj2 encode --part` made, with no coding
#[derive(clap::Args)]
pub struct Args {
    /// All parts of one job, in any order
    #[arg(required = true, value_name = "PART")]
    parts: Vec<PathBuf>,
    /// A .mj2 or .mov file
    #[arg(short, long)]
    output: PathBuf,
    /// Replace an existing output
    #[arg(short = 'y', long)]
    overwrite: bool,
    /// Print only errors
    #[arg(short, long)]
    quiet: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let frames = signals::clean_up_on_signal(false)?;
    let progress = |written| frames.store(written, Ordering::Relaxed);
    let bytes = mj2enc::container::join(&args.parts, &args.output, args.overwrite, progress)?;
    if !args.quiet {
        let (frames, size) = (frames.load(Ordering::Relaxed), with_prefix(bytes as f64));
        let (frames, parts) = (counted(frames, "frame"), counted(args.parts.len(), "part"));
        say(format_args!("{}: {frames} from {parts}, {size}B", args.output.display()));
    }
    Ok(ExitCode::SUCCESS)
}
