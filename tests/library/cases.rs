//! Devices, and seeded random jobs to give them.

use std::sync::LazyLock;

use fastrand::Rng;
use mj2enc::{
    Backend, Coder, ColourModel, Config, Device, DeviceOptions, Encoder, Format, Frame, Layout, Packet,
    Progression, Rate, Settings, Size, Subsampling,
    check::Pattern,
    picture::{Packing, Word},
};

pub fn open(backend: Backend) -> Device {
    Device::open(&DeviceOptions { backend, ..DeviceOptions::default() }).unwrap()
}

pub static CPU: LazyLock<Device> = LazyLock::new(|| open(Backend::Cpu));

pub fn config(format: Format, settings: Settings) -> Config {
    let mut config = Config::new(format);
    config.settings = settings;
    config
}

pub fn encode(config: &Config, device: &Device, frames: &[Frame]) -> Vec<Packet> {
    let packets = Encoder::new(config, device).and_then(|encoder| encoder.encode_all(frames.to_vec()));
    packets.unwrap_or_else(|error| panic!("{error}: {config:?}"))
}

/// The codestream of one picture, from the CPU back end.
pub fn encode_picture(format: Format, settings: Settings, samples: &[Vec<u16>]) -> Packet {
    encode(&config(format, settings), &CPU, &[Frame::from_samples(samples, &format).unwrap()]).remove(0)
}

pub fn ycbcr(width: u32, height: u32, depth: u32, subsampling: Subsampling) -> Format {
    Format { subsampling, ..Format::new(width, height, ColourModel::YCbCr, depth) }
}

/// A job with everything drawn at random.
pub struct Case {
    pub config: Config,
    pub patterns: Vec<Pattern>,
    pub pictures: Vec<Vec<Vec<u16>>>,
    pub frames: Vec<Frame>,
}

impl Case {
    pub fn new(seed: u64, largest_side: u32) -> Self {
        let coder = if seed % 5 < 3 { Coder::Ebcot } else { Coder::Ht };
        let rng = &mut Rng::with_seed(seed);
        let config = std::iter::repeat_with(|| random_config(rng, coder, largest_side))
            .find(|config| config.check().is_ok())
            .unwrap();
        let patterns = [
            Pattern::Natural,
            Pattern::Natural,
            Pattern::Noise,
            Pattern::Specks,
            Pattern::Checker(1),
            Pattern::White,
        ];
        let patterns: Vec<_> = (0..rng.u64(1..4)).map(|_| pick(rng, &patterns)).collect();
        let pictures: Vec<_> = (0..)
            .zip(&patterns)
            .map(|(frame, pattern)| pattern.samples(&config.format, seed, frame))
            .collect();
        let frames = pictures.iter().map(|picture| pack(&config, picture, rng)).collect();
        Self { config, patterns, pictures, frames }
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn random_config(rng: &mut Rng, coder: Coder, largest_side: u32) -> Config {
    let mut side = || if rng.u8(..4) == 0 { rng.u32(1..10) } else { rng.u32(1..=largest_side) };
    let (width, height) = (side(), side());
    let model = pick(rng, &[ColourModel::Grey, ColourModel::Rgb, ColourModel::YCbCr]);
    let mut format = Format {
        signed: false,
        alpha: rng.u8(..4) == 0,
        ..Format::new(width, height, model, pick(rng, &[8, 8, 10, 12, 15, 16]))
    };
    if model == ColourModel::YCbCr {
        format.subsampling = Subsampling { x: pick(rng, &[1, 1, 2, 4]), y: pick(rng, &[1, 1, 2, 4]) };
    }
    let raw = format.samples() as u64 * u64::from(format.depth) / 8;
    let cap = 150 + (raw >> rng.u32(0..7));
    let rates = [
        Rate::Lossless,
        Rate::Lossless,
        Rate::Bytes(cap),
        Rate::Quality(rng.u8(1..=100)),
        Rate::Psnr(25.0 + 30.0 * rng.f64()),
    ];
    let size =
        |rng: &mut Rng, low, high| Size { width: 1 << rng.u32(low..=high), height: 1 << rng.u32(low..=high) };
    let mut settings = Settings { coder, rate: pick(rng, &rates), ..Settings::default() };
    if rng.bool() {
        settings.block = Some(size(rng, 2, 10));
        settings.levels = Some(rng.u32(0..=7));
    }
    if rng.u8(..3) == 0 {
        use Progression::*;
        settings.progression = Some(pick(rng, &[Lrcp, Rlcp, Rpcl, Pcrl, Cprl]));
        settings.layers = (0..rng.u64(0..3)).map(|layer| Rate::Bytes(cap * (layer + 2) / 4)).collect();
        settings.precincts = (0..rng.u32(0..3)).map(|_| size(rng, 3, 7)).collect();
        settings.levels = Some(rng.u32(0..=4));
        settings.tile = rng.bool().then(|| Size { width: 2 * rng.u32(8..64), height: 16 * rng.u32(1..8) });
        [settings.plt, settings.tlm, settings.sop, settings.eph] = [(); 4].map(|()| rng.bool());
    }
    let mut config = config(format, settings);
    config.convert_to_rgb = rng.u8(..3) == 0;
    config.batch = Some(rng.usize(1..4));
    match rng.u8(..6) {
        0 if format.subsampling == Subsampling::NONE => config.layout = Layout::interleaved(&format),
        1 => {
            let word = pick(rng, &[Word::U16Be, Word::U16Le, Word::U32Be, Word::U32Le]);
            for packing in &mut config.layout.components {
                let shift = rng.u32(..=8 * word.bytes() as u32 - format.depth);
                *packing = Packing {
                    offset: rng.usize(..3),
                    step: word.bytes() + rng.usize(..3),
                    word,
                    shift,
                    ..*packing
                };
            }
        }
        _ => {}
    }
    config
}

/// Lays a picture out as `config` says, with padded rows and noise in every unused bit.
fn pack(config: &Config, picture: &[Vec<u16>], rng: &mut Rng) -> Frame {
    let Config { format, layout, .. } = config;
    let blank = |size: &mj2enc::picture::PlaneSize| {
        let stride = size.row_bytes + rng.usize(..3) * rng.usize(..9);
        let mut bytes = vec![0; stride * (size.rows - 1) + size.row_bytes];
        rng.fill(&mut bytes);
        (bytes, stride)
    };
    let mut planes: Vec<_> = layout.plane_sizes(format).unwrap().iter().map(blank).collect();
    for (component, (samples, packing)) in picture.iter().zip(&layout.components).enumerate() {
        let (bytes, stride) = &mut planes[packing.plane];
        let width = format.component_size(component).0;
        for (index, &sample) in samples.iter().enumerate() {
            let word = &mut bytes[index / width * *stride + packing.offset + index % width * packing.step..]
                [..packing.word.bytes()];
            let (mask, value) =
                (((1u32 << format.depth) - 1) << packing.shift, u32::from(sample) << packing.shift);
            for place in 0..word.len() {
                let shift = 8 * if packing.word.is_big_endian() { word.len() - 1 - place } else { place };
                word[place] = word[place] & !(mask >> shift) as u8 | (value >> shift) as u8;
            }
        }
    }
    Frame { planes: planes.into_iter().map(|(bytes, stride)| mj2enc::Plane::new(bytes, stride)).collect() }
}
