//! The options that choose the codestream and the device, shared by several subcommands.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use mj2enc::{Backend, Coder, Denoise, DeviceOptions, Fit, Profile, Progression, Rate, Settings, Size};
use serde::de::DeserializeOwned;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Quality (choose one)")]
#[group(multiple = false)]
pub struct RateArgs {
    /// Keep every sample exactly (the default, but for --profile dci, whose is --bitrate 250M)
    #[arg(long)]
    lossless: bool,
    /// Cap each frame at its share of this many bits a second, such as 250M
    #[arg(long, value_name = "RATE", value_parser = parse_amount)]
    bitrate: Option<u64>,
    /// Cap each frame's codestream at this many bytes, headers included, such as 500k
    #[arg(long, value_name = "N", value_parser = parse_amount)]
    bytes: Option<u64>,
    /// Give each frame this PSNR in dB, over all samples
    #[arg(long, value_name = "DB")]
    psnr: Option<f64>,
    /// Constant quality, from 1 (least) to 100
    #[arg(long, value_name = "1-100")]
    quality: Option<u8>,
}

#[derive(clap::Args, Clone, Debug)]
pub struct CodingArgs {
    #[command(flatten)]
    rate: RateArgs,
    /// Keep the rules of digital cinema (in X'Y'Z'), of IMF or of broadcast contribution
    #[arg(long, value_parser = profile_parser(), help_heading = "Codestream")]
    profile: Option<Profile>,
    /// Replace each sample by the median of the 3x3 around it, against dust and hot pixels
    #[arg(long, value_name = "FILTER", value_parser = denoise_parser(), help_heading = "Codestream")]
    denoise: Option<Denoise>,
    /// Scale the picture in its own shape and centre it on black: flat (1998x1080), scope (2048x858),
    /// flat4k, scope4k, or a size such as 1920x1080
    #[arg(long, value_name = "SIZE", help_heading = "Codestream")]
    fit: Option<Fit>,
    /// Spend bytes where the eye sees most, not for the best PSNR
    #[arg(long, help_heading = "Codestream")]
    visual: bool,
    /// The block coder: Part 1's, or the faster High-Throughput one of Part 15
    #[arg(long, default_value = "ebcot", value_parser = named::<Coder>(&["ebcot", "ht"]), help_heading = "Codestream")]
    coder: Coder,
    /// Code-block size, such as 32 or 128x32 [default: 64]
    #[arg(long, value_name = "SIZE", help_heading = "Codestream")]
    block: Option<Size>,
    /// Wavelet decomposition levels, 0 to 10 [default: 5]
    #[arg(long, value_name = "N", help_heading = "Codestream")]
    levels: Option<u32>,
    /// Quality layers before the last, as rising bit rates such as 20M,80M, or bytes such as 100kB
    #[arg(long, value_name = "RATES", value_delimiter = ',', value_parser = parse_layer, help_heading = "Codestream")]
    layers: Vec<Rate>,
    /// The order of packets [default: lrcp]
    #[arg(long, value_name = "ORDER", help_heading = "Codestream")]
    #[arg(value_parser = named::<Progression>(&["lrcp", "rlcp", "rpcl", "pcrl", "cprl"]))]
    progression: Option<Progression>,
    /// Precinct sizes from the highest resolution down, such as 256,128; the last repeats
    #[arg(long, value_name = "SIZES", value_delimiter = ',', help_heading = "Codestream")]
    precincts: Vec<Size>,
    /// Tile size, such as 1024 or 1920x1088 [default: the picture]
    #[arg(long, value_name = "SIZE", help_heading = "Codestream")]
    tile: Option<Size>,
    /// List the length of every packet
    #[arg(long, help_heading = "Codestream")]
    plt: bool,
    /// List the length of every tile-part
    #[arg(long, help_heading = "Codestream")]
    tlm: bool,
    /// Mark the start of every packet
    #[arg(long, help_heading = "Codestream")]
    sop: bool,
    /// Mark the end of every packet header
    #[arg(long, help_heading = "Codestream")]
    eph: bool,
}

impl CodingArgs {
    pub fn settings(&self) -> Settings {
        let RateArgs { lossless, bitrate, bytes, psnr, quality } = self.rate;
        let rates = [
            bitrate.map(Rate::Bitrate),
            bytes.map(Rate::Bytes),
            psnr.map(Rate::Psnr),
            quality.map(Rate::Quality),
            lossless.then_some(Rate::Lossless),
            self.profile.map(Profile::usual_rate),
        ];
        Settings {
            rate: rates.into_iter().flatten().next().unwrap_or_default(),
            profile: self.profile,
            denoise: self.denoise,
            fit: self.fit,
            visual: self.visual,
            coder: self.coder,
            block: self.block,
            levels: self.levels,
            layers: self.layers.clone(),
            progression: self.progression,
            precincts: self.precincts.clone(),
            tile: self.tile,
            plt: self.plt,
            tlm: self.tlm,
            sop: self.sop,
            eph: self.eph,
            ..Settings::default()
        }
    }
}

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Hardware")]
pub struct HardwareArgs {
    /// Where to work; both give the same bytes
    #[arg(long, default_value = "auto", value_parser = backend_parser())]
    backend: Backend,
    /// CPU threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The CUDA devices to use, such as 0,1 [default: 0]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    gpu: Vec<usize>,
    /// The most memory to take of each GPU, such as 4G [default: 8G, unless more is much faster]
    #[arg(long, value_name = "BYTES", value_parser = parse_memory)]
    gpu_memory: Option<usize>,
}

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Hardware")]
pub struct DeviceArgs {
    #[command(flatten)]
    hardware: HardwareArgs,
    /// The most frames in one launch on the GPU [default: from its memory]
    #[arg(long, value_name = "N")]
    pub batch: Option<usize>,
}

impl DeviceArgs {
    pub fn options(&self) -> DeviceOptions {
        self.hardware.options()
    }
}

impl HardwareArgs {
    pub fn options(&self) -> DeviceOptions {
        DeviceOptions {
            backend: self.backend,
            threads: self.threads,
            gpus: self.gpu.clone(),
            gpu_memory: self.gpu_memory,
        }
    }
}

pub fn profile_parser() -> impl TypedValueParser<Value = Profile> {
    named(&["dci", "imf", "broadcast"])
}

pub fn denoise_parser() -> impl TypedValueParser<Value = Denoise> {
    named(&["median"])
}

fn backend_parser() -> impl TypedValueParser<Value = Backend> {
    named(if cfg!(feature = "emulator") {
        &["auto", "gpu", "cpu", "emulator"]
    } else {
        &["auto", "gpu", "cpu"]
    })
}

/// Reads one of the library's enums by the names that it is serialised with.
pub fn named<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

fn parse_layer(text: &str) -> Result<Rate, String> {
    text.strip_suffix('B')
        .map_or_else(|| parse_amount(text).map(Rate::Bitrate), |bytes| parse_amount(bytes).map(Rate::Bytes))
}

fn parse_memory(text: &str) -> Result<usize, String> {
    let bytes =
        parse_amount(text.trim_end_matches(['b', 'B'])).map_err(|_| "expected bytes such as 4G or 1500M")?;
    Ok(bytes as usize)
}

/// Reads a number with an optional decimal prefix: k, M or G.
pub fn parse_amount(text: &str) -> Result<u64, String> {
    let prefixes = [(['k', 'K'], 1e3), (['m', 'M'], 1e6), (['g', 'G'], 1e9)];
    let prefixed =
        prefixes.into_iter().find_map(|(letters, scale)| Some((text.strip_suffix(letters)?, scale)));
    let (digits, scale) = prefixed.unwrap_or((text, 1.0));
    match digits.parse::<f64>().map(|number| (number * scale).round()) {
        Ok(amount) if (1.0..1e18).contains(&amount) => Ok(amount as u64),
        _ => Err("expected a positive number such as 1302083, 500k or 250M".into()),
    }
}
