//! The options that say how to read an input, shared by several subcommands.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mj2enc::{
    Rational, Size,
    container::Pcm,
    source::{FrameRange, Options, RawVideo},
};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// Only frames A up to but not including B, counted from 0, with their sound
    #[arg(long, value_name = "A..B")]
    frames: Option<FrameRange>,
    /// Frames a second, such as 25, 23.976 or 30000/1001, in place of the input's timing [images: 24]
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    fps: Option<Rational>,
    /// Convert to this FFmpeg pixel format, such as yuv422p10le
    #[arg(long, value_name = "FORMAT")]
    pix_fmt: Option<String>,
    /// Pass the picture through an FFmpeg filter graph, such as scale=1920:1080
    #[arg(long, value_name = "GRAPH")]
    filter: Option<String>,
    /// The picture size of headerless video
    #[arg(long, value_name = "WxH", requires = "raw_format")]
    raw_size: Option<Size>,
    /// The FFmpeg pixel format of headerless video, or v210
    #[arg(long, value_name = "FORMAT", requires = "raw_size")]
    raw_format: Option<String>,
    /// Leave out the sound
    #[arg(long)]
    no_audio: bool,
    /// Leave out text tags, chapters, and all streams but the main picture and the sound
    #[arg(long)]
    no_metadata: bool,
    /// Round all sound to integers of this many bits [default: each track's own]
    #[arg(long, value_name = "BITS", value_parser = pcm_parser(), conflicts_with = "no_audio")]
    audio_bits: Option<Pcm>,
    /// Go on past damage in the input, and list the frames affected
    #[arg(long)]
    tolerate_errors: bool,
}

impl InputArgs {
    pub fn options(&self) -> Options {
        Options {
            frames: self.frames.unwrap_or_default(),
            fps: self.fps,
            pix_fmt: self.pix_fmt.clone(),
            filter: self.filter.clone(),
            raw: self.raw_size.zip(self.raw_format.clone()).map(|(size, pix_fmt)| RawVideo { size, pix_fmt }),
            no_audio: self.no_audio,
            no_metadata: self.no_metadata,
            audio_pcm: self.audio_bits,
            tolerate_errors: self.tolerate_errors,
            ..Options::default()
        }
    }
}

/// The options for an input that may be given separate sound.
#[derive(clap::Args, Clone, Debug)]
pub struct SourceArgs {
    #[command(flatten)]
    input: InputArgs,
    /// Add this file's sound, from the input's first frame on; may be repeated. With --no-audio it replaces
    /// the input's own
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    audio: Vec<PathBuf>,
}

impl SourceArgs {
    pub fn options(&self) -> Options {
        Options { audio: self.audio.clone(), ..self.input.options() }
    }
}

fn pcm_parser() -> impl TypedValueParser<Value = Pcm> {
    PossibleValuesParser::new(["16", "24"]).map(|bits| if bits == "16" { Pcm::S16 } else { Pcm::S24 })
}

/// Reads a ratio or a decimal number. The customary roundings of NTSC rates stand for the exact ones.
pub fn parse_rate(text: &str) -> Result<Rational, String> {
    let ntsc = |whole: u32| Some((whole * 1000, 1001));
    let terms = match (text, text.split_once('/')) {
        ("23.976" | "23.98", _) => ntsc(24),
        ("29.97", _) => ntsc(30),
        ("47.952" | "47.95", _) => ntsc(48),
        ("59.94", _) => ntsc(60),
        ("119.88", _) => ntsc(120),
        (_, Some((num, den))) => num.parse().ok().zip(den.parse().ok()),
        (_, None) => {
            let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
            format!("{whole}{fraction}").parse().ok().zip(10u32.checked_pow(fraction.len() as u32))
        }
    };
    let rate = terms.map(|(num, den)| Rational::new(num, den));
    rate.filter(|rate| (0.001..=100_000.0).contains(&rate.as_f64()) && rate.num.max(rate.den) <= 1_000_000)
        .ok_or_else(|| "expected a rate from 0.001 to 100000, such as 25, 23.976 or 30000/1001".into())
}
