//! Seeded random jobs: the CPU back end against OpenJPEG, and the kernels against the CPU back end.

use libtest_mimic::Trial;
use mj2enc::{
    Backend, Bytes, Device, Frame, Plane, Rate,
    check::{Pattern, openjpeg},
};

use crate::cases::{CPU, Case, encode, open};

pub fn trials() -> Vec<Trial> {
    trials![
        random_jobs_decode_in_openjpeg,
        kernels_on_the_host_write_what_the_cpu_does,
        the_gpu_writes_what_the_cpu_does["gpu"],
    ]
}

fn random_jobs_decode_in_openjpeg() {
    for seed in 0..400 {
        let Case { config, patterns, pictures, frames } = Case::new(seed, 200);
        let format = config.coded_format();
        for ((packet, picture), pattern) in encode(&config, &CPU, &frames).iter().zip(&pictures).zip(patterns)
        {
            let decoded = openjpeg::decode(&packet.data)
                .unwrap_or_else(|error| panic!("seed {seed}: {error}: {config:?}"));
            assert!(
                packet.data.len() as u64 <= config.byte_cap().unwrap_or(u64::MAX),
                "seed {seed}: {config:?}"
            );
            let comparison = decoded.compare(&format, picture).unwrap();
            if config.settings.rate == Rate::Lossless {
                assert!(comparison.is_exact(), "seed {seed}: {config:?}");
            } else if let (Rate::Psnr(goal), false) = (config.settings.rate, config.convert_to_rgb)
                // A board's samples can all fall on a half, which decoders round differently.
                && pattern != Pattern::Checker(1)
            {
                let (decoded, stated) = (comparison.psnr(), format.psnr(packet.squared_error));
                assert!(stated >= goal && decoded >= goal - 0.1, "seed {seed}: {decoded} dB: {config:?}");
                assert!(
                    stated > 70.0 || (decoded - stated).abs() < 0.1,
                    "seed {seed}: {decoded} dB, not {stated}: {config:?}"
                );
            } else if !config.convert_to_rgb {
                // The estimate leaves out rounding, the decoder's precision, and errors that add up across bands.
                let rms = |squared_error: f64| (squared_error / format.samples() as f64).sqrt();
                let (actual, expected) = (rms(comparison.squared_error()), rms(packet.squared_error));
                assert!(
                    actual <= 2.0 * expected + 0.5 + format.peak() / 1e4,
                    "seed {seed}: error {actual}, not {expected}: {config:?}"
                );
            }
        }
    }
}

fn kernels_on_the_host_write_what_the_cpu_does() {
    agrees_with_the_cpu(&open(Backend::Emulator), 0..200, 150);
}

fn the_gpu_writes_what_the_cpu_does() {
    agrees_with_the_cpu(&open(Backend::Gpu), 0..300, 700);
}

/// Frames come from ordinary memory, pinned memory and the card's own, in turn.
fn agrees_with_the_cpu(device: &Device, seeds: std::ops::Range<u64>, largest_side: u32) {
    for seed in seeds {
        let Case { config, frames, .. } = Case::new(1000 + seed, largest_side);
        let pin = |plane: &Plane| {
            let mut buffer = device.allocate(plane.host_bytes().unwrap().len()).unwrap();
            buffer.copy_from_slice(plane.host_bytes().unwrap());
            Plane::new(Bytes::from_owner(buffer), plane.stride)
        };
        let place = |frame: &Frame| match seed % 3 {
            1 => Frame { planes: frame.planes.iter().map(pin).collect() },
            2 if frame.planes.iter().all(|plane| plane.stride.is_multiple_of(2)) => {
                device.upload(frame).unwrap()
            }
            _ => frame.clone(),
        };
        let ours = encode(&config, device, &frames.iter().map(place).collect::<Vec<_>>());
        assert_eq!(ours.len(), frames.len());
        for (ours, expected) in ours.iter().zip(encode(&config, &CPU, &frames)) {
            assert!(ours.data == expected.data, "seed {seed}, frame {}: {config:?}", ours.index);
            assert_eq!(ours.squared_error, expected.squared_error, "seed {seed}");
        }
    }
}
