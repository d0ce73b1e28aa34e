//! `mj2 dcp`.

use std::{path::PathBuf, process::ExitCode};

use mj2enc::{
    Fit, Rate,
    pipeline::package::{Language, Marker, PackageJob},
};

use crate::{
    coding::parse_amount,
    package::{self, PackageArgs},
};

/// Make a cinema package (SMPTE DCP, Bv2.1) that needs nothing more
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    package: PackageArgs,
    /// The container: flat, scope, flat4k or scope4k [default: the nearest to the picture]
    #[arg(long, value_name = "CONTAINER", help_heading = "Picture")]
    fit: Option<Fit>,
    /// Play the frames at 24, 25 or 48 a second, within 5% of their own rate; the sound's pitch follows
    #[arg(long, value_name = "RATE", help_heading = "Picture")]
    play_at: Option<u32>,
    /// Cap each frame at its share of this many bits a second, up to 250M [default: 230M]
    #[arg(long, value_name = "RATE", value_parser = parse_amount, help_heading = "Picture")]
    bitrate: Option<u64>,
    /// The frames at which the second and later reels begin, counted from 0
    #[arg(long, value_name = "FRAMES", value_delimiter = ',', help_heading = "Package")]
    reels: Vec<u64>,
    /// A marker and its frame, such as FFEC=1234 for the start of the end credits; may be repeated
    #[arg(long, value_name = "LABEL=FRAME", help_heading = "Package")]
    marker: Vec<Marker>,
    /// The country of release, such as US
    #[arg(long, value_name = "CODE", help_heading = "Package")]
    territory: Option<String>,
    /// The studio's code in the package's name
    #[arg(long, value_name = "CODE", help_heading = "Package")]
    studio: Option<String>,
    /// The facility's code in the package's name
    #[arg(long, value_name = "CODE", help_heading = "Package")]
    facility: Option<String>,
    /// An SRT file
    #[arg(long, value_name = "FILE", help_heading = "Subtitles")]
    subtitles: Option<PathBuf>,
    /// Its language [default: from a name such as film.fr.srt]
    #[arg(long, value_name = "TAG", requires = "subtitles", help_heading = "Subtitles")]
    subtitle_language: Option<Language>,
    /// Its encoding, such as windows-1250 [default: told from its bytes]
    #[arg(long, value_name = "NAME", requires = "subtitles", help_heading = "Subtitles")]
    subtitle_encoding: Option<String>,
    /// A TrueType or OpenType font [default: Noto Sans, for Latin, Greek and Cyrillic]
    #[arg(long, value_name = "FILE", requires = "subtitles", help_heading = "Subtitles")]
    font: Option<PathBuf>,
}

const EXAMPLES: &str = "\
Examples:
  mj2 dcp trailer.mov -o dcp --title 'The Long Way' --kind trailer --verify
  mj2 dcp film.mov -o dcp --title Dog --audio mix.L.wav --audio mix.R.wav --subtitles film.fr.srt
  mj2 dcp frames/ --fps 24 -o dcp --title Dog      Wraps the output of encode --profile dci";

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut job = PackageJob::dcp(&args.package.path, &args.package.output, &args.package.title);
    (job.settings.fit, job.settings.rate) = (args.fit, args.bitrate.map(Rate::Bitrate).unwrap_or_default());
    let cinema = &mut job.cinema;
    (cinema.frame_rate, cinema.reel_starts, cinema.markers) = (args.play_at, args.reels, args.marker);
    (cinema.territory, cinema.studio, cinema.facility) = (args.territory, args.studio, args.facility);
    (cinema.subtitles, cinema.font) = (args.subtitles, args.font);
    (cinema.subtitle_language, cinema.subtitle_encoding) = (args.subtitle_language, args.subtitle_encoding);
    package::run(args.package, job)
}
