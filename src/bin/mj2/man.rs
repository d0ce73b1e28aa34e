//! `mj2 man`.

use std::{fs, io, path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::CommandFactory;

/// Print the manual page, or write a page for each command into a folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mj2 man ~/.local/share/man/man1")]
pub struct Args {
    /// Where to write mj2.1, mj2-encode.1 and the rest
    folder: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let command = crate::Command::command();
    match args.folder {
        None => clap_mangen::Man::new(command).render(&mut io::stdout())?,
        Some(folder) => fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder))
            .with_context(|| format!("cannot write into {}", folder.display()))?,
    }
    Ok(ExitCode::SUCCESS)
}
