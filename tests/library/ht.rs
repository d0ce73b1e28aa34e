//! The HT block coder on the blocks that strain it, and its rate control. The random jobs cover the rest.

use fastrand::Rng;
use libtest_mimic::Trial;
use mj2enc::{
    Backend, Coder, ColourModel, Device, Format, Frame, Profile, Rate, Settings, Size, Subsampling,
    check::{Pattern, openjpeg},
};

use crate::cases::{CPU, config, encode, encode_picture, open, ycbcr};

pub fn trials() -> Vec<Trial> {
    trials![
        hard_ht_blocks_decode_exactly,
        kernels_on_the_host_write_hard_ht_blocks_as_the_cpu_does,
        the_gpu_writes_hard_ht_blocks_as_the_cpu_does["gpu"],
        ht_fills_its_cap_and_stays_near_part_1,
        ht_fills_its_cap_when_all_coefficients_are_alike,
        ht_reaches_its_psnr,
        ht_fills_its_cap_with_the_fixed_steps_of_imf,
        flat_ht_frames_stay_exact,
        kernels_on_the_host_survey_an_ht_frame_as_the_cpu_does,
    ]
}

fn ht(rate: Rate) -> Settings {
    Settings { coder: Coder::Ht, rate, ..Settings::default() }
}

/// With no wavelet levels the samples are the coefficients, so this steers the coder's streams: runs
/// of ones that need stuffing, MEL runs of every length, and the widest exponents.
fn hard_blocks(seed: u64) -> (Format, Settings, Vec<Vec<u16>>) {
    let mut rng = Rng::with_seed(seed);
    let block_width = 1 << rng.u32(2..=10);
    let block = Size { width: block_width, height: (4096 / block_width).min(128) };
    let (width, height) = (rng.u32(block.width..2 * block.width), rng.u32(block.height..2 * block.height));
    let (rarity, bits, kind) = (1 << rng.u32(..12), rng.u32(..=15), rng.u8(..5));
    let sample = |index: u32| {
        let (x, y) = (index % width, index / width);
        let coefficient = match kind {
            _ if rng.u32(..rarity) > 0 && seed.is_multiple_of(2) => 0,
            0 => -(1 << bits),
            1 => -(1 << rng.u32(..=bits)),
            2 => rng.i32(-(1 << bits)..1 << bits),
            // Only the top left of a quad, which leaves every context zero.
            3 => -i32::from((x | y) % 2 == 0 && (x / 2 + y / 2) % rarity.min(3) == 0) << bits,
            _ => rng.i32(-(1 << 15)..1 << 15) >> rng.u32(..16),
        };
        (coefficient + (1 << 15)) as u16
    };
    let samples = vec![(0..width * height).map(sample).collect()];
    let settings = Settings { block: Some(block), levels: Some(0), ..ht(Rate::Lossless) };
    (Format::new(width, height, ColourModel::Grey, 16), settings, samples)
}

fn hard_ht_blocks_decode_exactly() {
    for seed in 0..1500 {
        let (format, settings, samples) = hard_blocks(seed);
        let decoded = openjpeg::decode(&encode_picture(format, settings, &samples).data);
        assert!(
            decoded.unwrap_or_else(|error| panic!("seed {seed}: {error}")).samples == samples,
            "seed {seed}"
        );
    }
}

fn kernels_on_the_host_write_hard_ht_blocks_as_the_cpu_does() {
    agrees_on_hard_blocks(&open(Backend::Emulator), 400);
}

fn the_gpu_writes_hard_ht_blocks_as_the_cpu_does() {
    agrees_on_hard_blocks(&open(Backend::Gpu), 400);
}

fn agrees_on_hard_blocks(device: &Device, seeds: u64) {
    for seed in 0..seeds {
        let (format, settings, samples) = hard_blocks(seed);
        assert!(agrees(device, format, settings, &samples), "seed {seed}");
    }
}

fn agrees(device: &Device, format: Format, settings: Settings, samples: &[Vec<u16>]) -> bool {
    let (frames, config) = ([Frame::from_samples(samples, &format).unwrap()], config(format, settings));
    encode(&config, device, &frames)[0].data == encode(&config, &CPU, &frames)[0].data
}

/// Small blocks give this picture as many as a UHD frame has, so that its rounds leave blocks out.
fn kernels_on_the_host_survey_an_ht_frame_as_the_cpu_does() {
    let format = formats()[0];
    let samples = Pattern::Natural.samples(&format, 0, 0);
    let settings = Settings { block: Some(Size::square(8)), ..ht(Rate::Bytes(20_000)) };
    assert!(agrees(&open(Backend::Emulator), format, settings.clone(), &samples));
    let packet = encode_picture(format, settings, &samples);
    let error = openjpeg::decode(&packet.data).unwrap().compare(&format, &samples).unwrap().squared_error();
    assert!((19_600..=20_000).contains(&packet.data.len()), "{} bytes", packet.data.len());
    assert!((0.9..1.1).contains(&(packet.squared_error / error)), "{} for {error}", packet.squared_error);
}

/// The length and the decoded PSNR.
fn outcome(format: Format, settings: Settings, samples: &[Vec<u16>]) -> (u64, f64) {
    let data = encode_picture(format, settings, samples).data;
    (data.len() as u64, openjpeg::decode(&data).unwrap().compare(&format, samples).unwrap().psnr())
}

fn formats() -> [Format; 2] {
    [Format::new(384, 256, ColourModel::Rgb, 12), ycbcr(512, 288, 10, Subsampling { x: 2, y: 1 })]
}

fn ht_fills_its_cap_and_stays_near_part_1() {
    for (seed, format) in (0..).zip(formats()) {
        let samples = Pattern::Natural.samples(&format, seed, 0);
        for cap in [2_000, 9_000, 30_000, 90_000] {
            let (length, psnr) = outcome(format, ht(Rate::Bytes(cap)), &samples);
            assert!(length <= cap && length * 100 >= cap * 98, "{length} of {cap} bytes");
            let part_1 =
                outcome(format, Settings { rate: Rate::Bytes(cap), ..Settings::default() }, &samples).1;
            assert!(psnr > part_1 - 1.2, "{psnr} dB beside {part_1} at {cap} bytes");
        }
    }
}

/// No quantiser gives such a picture a length near the cap, so its blocks must take different planes.
fn ht_fills_its_cap_when_all_coefficients_are_alike() {
    let format = Format::new(256, 256, ColourModel::Grey, 12);
    let samples = Pattern::Checker(1).samples(&format, 0, 0);
    for cap in [1_500, 3_000, 9_000, 12_000] {
        let settings = Settings { block: Some(Size::square(8)), ..ht(Rate::Bytes(cap)) };
        let length = encode_picture(format, settings, &samples).data.len() as u64;
        assert!(length <= cap && length * 100 >= cap * 98, "{length} of {cap} bytes");
    }
}

fn ht_reaches_its_psnr() {
    for (seed, format) in (0..).zip(formats()) {
        let samples = Pattern::Natural.samples(&format, seed, 0);
        for goal in [28.0, 38.0, 50.0, 62.0] {
            let psnr = outcome(format, ht(Rate::Psnr(goal)), &samples).1;
            assert!((goal - 0.02..goal + 0.3).contains(&psnr), "{psnr} dB for {goal}");
        }
    }
}

fn ht_fills_its_cap_with_the_fixed_steps_of_imf() {
    for (seed, format) in (0..).zip(formats()) {
        let samples = Pattern::Natural.samples(&format, seed, 0);
        for cap in [9_000, 13_000, 30_000] {
            let settings = Settings { profile: Some(Profile::Imf), ..ht(Rate::Bytes(cap)) };
            let (length, psnr) = outcome(format, settings, &samples);
            assert!(length <= cap && length * 100 >= cap * 98, "{length} of {cap} bytes");
            let free = outcome(format, ht(Rate::Bytes(cap)), &samples).1;
            assert!(psnr > free - 1.2, "{psnr} dB beside {free} at {cap} bytes");
        }
    }
}

fn flat_ht_frames_stay_exact() {
    for format in formats() {
        for rate in [Rate::Bytes(5_000), Rate::Psnr(35.0), Rate::Quality(30)] {
            for pattern in [Pattern::Black, Pattern::Grey, Pattern::White] {
                let psnr = outcome(format, ht(rate), &pattern.samples(&format, 0, 0)).1;
                assert!(psnr.is_infinite(), "{psnr} dB for {pattern:?} at {rate:?}");
            }
        }
    }
}
