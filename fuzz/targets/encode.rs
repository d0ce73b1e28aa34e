//! Any settings, then an encode: a refusal, or a stream that keeps its promises in OpenJPEG.
#![no_main]

use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use mj2enc::{
    Backend, ColourModel, Config, Device, DeviceOptions, Encoder, Error, Format, Frame, Rate, Rational, Size,
    Subsampling,
    check::{Pattern, openjpeg},
    codestream::Codestream,
};

/// Larger pictures are checked but not coded, which would be too slow.
const MAX_SAMPLES: usize = 12_000;

static DEVICE: LazyLock<Device> = LazyLock::new(|| {
    Device::open(&DeviceOptions { backend: Backend::Cpu, threads: Some(1), ..DeviceOptions::default() })
        .unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(run(&mut Unstructured::new(bytes))));

fn run(input: &mut Unstructured) -> Result<()> {
    let config = config(input)?;
    if config.check().is_err() || config.format.samples() > MAX_SAMPLES {
        return Ok(());
    }
    let source = picture(input, &config.format)?;
    let frame = Frame::from_samples(&source, &config.format).unwrap();
    let packets = match Encoder::new(&config, &DEVICE).and_then(|encoder| encoder.encode_all([frame])) {
        Err(Error::Invalid(_)) => return Ok(()),
        packets => packets.unwrap_or_else(|error| panic!("{error}: {config:?}")),
    };
    let codestream = &packets[0].data;
    let check = || {
        Codestream::parse(codestream)?.check_lengths()?;
        let decoded = openjpeg::decode(codestream)?;
        // A filtered or converted picture must only decode to the right shape.
        let is_changed = config.settings.denoise.is_some() || config.coded_format() != config.format;
        decoded.compare(&config.coded_format(), if is_changed { &decoded.samples } else { &source })
    };
    let difference = check().unwrap_or_else(|error| panic!("{error}: {config:?}"));
    assert!(config.settings.rate != Rate::Lossless || difference.is_exact(), "{difference:?}: {config:?}");
    assert!(config.byte_cap().is_none_or(|cap| codestream.len() as u64 <= cap), "over the cap: {config:?}");
    Ok(())
}

/// Mostly from `usual`, and now and then anything.
fn number(input: &mut Unstructured, usual: std::ops::RangeInclusive<u32>) -> Result<u32> {
    if input.arbitrary::<u8>()? == 0xFF { input.arbitrary() } else { input.int_in_range(usual) }
}

fn size(input: &mut Unstructured, exponents: std::ops::RangeInclusive<u32>) -> Result<Size> {
    let mut side = || number(input, exponents.clone()).map(|n| 1u32.checked_shl(n).unwrap_or(n));
    Ok(Size { width: side()?, height: side()? })
}

fn rate(input: &mut Unstructured) -> Result<Rate> {
    Ok(match input.int_in_range(0..=6)? {
        0 => Rate::Lossless,
        1 => Rate::Bytes(number(input, 0..=8000)?.into()),
        2 => Rate::Bitrate(number(input, 0..=2_000_000)?.into()),
        3 => Rate::Psnr(f64::from(number(input, 0..=1200)?) / 10.0),
        4 => Rate::Quality(input.arbitrary()?),
        5 => Rate::Psnr(input.arbitrary()?),
        _ => Rate::Bitrate(input.arbitrary()?),
    })
}

fn config(input: &mut Unstructured) -> Result<Config> {
    let model =
        *input.choose(&[ColourModel::Grey, ColourModel::Rgb, ColourModel::YCbCr, ColourModel::Xyz])?;
    let mut format =
        Format::new(number(input, 1..=150)?, number(input, 1..=150)?, model, number(input, 8..=16)?);
    if model == ColourModel::YCbCr {
        format.subsampling = Subsampling { x: number(input, 1..=4)?, y: number(input, 1..=4)? };
    }
    format.alpha = input.arbitrary()?;
    let mut config = Config::new(format);
    config.frame_rate = Rational::new(number(input, 24..=60)?, number(input, 1..=2)?);
    config.settings.rate = rate(input)?;
    let settings = &mut config.settings;
    for _ in 0..input.int_in_range(0..=12)? {
        match input.int_in_range(0..=11)? {
            0 => settings.block = Some(size(input, 2..=10)?),
            1 => settings.levels = Some(number(input, 0..=10)?),
            2 => settings.layers.push(rate(input)?),
            3 => settings.precincts.push(size(input, 3..=15)?),
            4 => settings.tile = Some(size(input, 1..=8)?),
            5 => settings.progression = named(input, &["lrcp", "rlcp", "rpcl", "pcrl", "cprl"])?,
            6 => [settings.plt, settings.tlm, settings.sop, settings.eph] = input.arbitrary()?,
            7 => settings.coder = named(input, &["ebcot", "ht"])?,
            8 => settings.profile = named(input, &["dci", "imf", "broadcast"])?,
            9 => settings.denoise = named(input, &["median"])?,
            10 => settings.visual = true,
            _ => config.convert_to_rgb = true,
        }
    }
    Ok(config)
}

fn named<T: serde::de::DeserializeOwned>(input: &mut Unstructured, names: &[&str]) -> Result<T> {
    Ok(serde_json::from_value((*input.choose(names)?).into()).unwrap())
}

/// A pattern, with the rest of the input written over its first samples.
fn picture(input: &mut Unstructured, format: &Format) -> Result<Vec<Vec<u16>>> {
    let names = ["natural", "noise", "black", "grey", "specks", "checker-1", "53-ll-2-magenta", "97-hh-2"];
    let mut samples = named::<Pattern>(input, &names)?.samples(format, input.arbitrary::<u8>()?.into(), 0);
    for sample in samples.iter_mut().flatten().take(input.len() / 2) {
        *sample = input.arbitrary::<u16>()? >> (16 - format.depth);
    }
    Ok(samples)
}
