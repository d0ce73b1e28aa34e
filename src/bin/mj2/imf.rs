//! `mj2 imf`.

use std::process::ExitCode;

use mj2enc::{Coder, Fit, Rate, pipeline::package::PackageJob};

use crate::{
    coding::{named, parse_amount},
    package::{self, PackageArgs},
};

/// Make an IMF package (Application 2E), losslessly unless told otherwise
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    package: PackageArgs,
    /// Code with loss, and cap each frame at its share of this many bits a second, such as 400M
    #[arg(long, value_name = "RATE", value_parser = parse_amount, help_heading = "Picture")]
    bitrate: Option<u64>,
    /// The block coder: Part 1's, or the faster High-Throughput one of Part 15
    #[arg(long, default_value = "ebcot", value_parser = named::<Coder>(&["ebcot", "ht"]), help_heading = "Picture")]
    coder: Coder,
    /// Scale and pad the picture to this size, such as 1920x1080
    #[arg(long, value_name = "WxH", help_heading = "Picture")]
    fit: Option<Fit>,
}

const EXAMPLES: &str = "\
Examples:
  mj2 imf master.mov -o imf --title 'The Long Way' --verify
  mj2 imf hdr.mov -o imf --title Dog --bitrate 800M --audio 51.wav --audio stereo.wav --language en";

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut job = PackageJob::imf(&args.package.path, &args.package.output, &args.package.title);
    job.settings.rate = args.bitrate.map(Rate::Bitrate).unwrap_or_default();
    (job.settings.coder, job.settings.fit) = (args.coder, args.fit);
    package::run(args.package, job)
}
