//! Seeded random jobs: the CPU back end against OpenJPEG, and the kernels against the CPU back end.

use libtest_mimic::Trial;
use mj2enc::{
    Backend, Bytes, Coder, ColourModel, Config, Denoise, Device, Encoder, Format, Frame, Layout, Plane, Rate,
    check::{Pattern, openjpeg},
};

use crate::cases::{CPU, Case, encode, open};

pub fn trials() -> Vec<Trial> {
    trials![
        random_jobs_decode_in_openjpeg,
        kernels_on_the_host_write_what_the_cpu_does,
        the_gpu_writes_what_the_cpu_does["gpu"],
        signed_samples_are_coded_as_such_on_the_cpu["opj_decompress"],
        signed_samples_are_coded_alike_by_the_kernels,
        signed_samples_are_coded_alike_on_the_gpu["gpu"],
        a_frame_on_another_gpu_is_refused["gpu"],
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

/// Random signed values with both extremes, and a frame of their two's complement.
fn signed_picture(model: ColourModel, depth: u32) -> (Format, Vec<Vec<i32>>, Frame) {
    let format = Format { signed: true, ..Format::new(37, 11, model, depth) };
    let (mut rng, half) = (fastrand::Rng::with_seed(depth.into()), 1 << (depth - 1));
    let mut component = |_| {
        let random = std::iter::repeat_with(|| rng.i32(-half..half));
        [-half, half - 1, -1, 0].into_iter().chain(random).take(37 * 11).collect()
    };
    let values: Vec<Vec<i32>> = (0..format.components()).map(&mut component).collect();
    let bits = |values: &Vec<i32>| values.iter().map(|value| (value & (2 * half - 1)) as u16).collect();
    let bits: Vec<Vec<u16>> = values.iter().map(bits).collect();
    let frame = Frame::from_samples(&bits, &format).unwrap();
    assert_eq!(frame.to_samples(&format, &Layout::planar(&format)).unwrap(), bits);
    (format, values, frame)
}

const SIGNED: [(ColourModel, u32); 3] =
    [(ColourModel::Grey, 8), (ColourModel::Rgb, 12), (ColourModel::Grey, 16)];

/// OpenJPEG writes each component to a PGX file: a line of text, then big-endian signed integers.
fn signed_samples_are_coded_as_such_on_the_cpu() {
    for (model, depth) in SIGNED {
        let ((format, values, frame), folder) = (signed_picture(model, depth), tempfile::tempdir().unwrap());
        std::fs::write(folder.path().join("in.j2c"), &encode(&Config::new(format), &CPU, &[frame])[0].data)
            .unwrap();
        let mut decoder = std::process::Command::new("opj_decompress");
        decoder.args(["-i", "in.j2c", "-o", "out.pgx"]).current_dir(folder.path());
        assert!(decoder.output().unwrap().status.success());
        for (index, values) in values.iter().enumerate() {
            let file = std::fs::read(folder.path().join(format!("out_{index}.pgx"))).unwrap();
            let samples =
                file.strip_prefix(format!("PG ML - {depth} 37 11\n").as_bytes()).expect("it is signed");
            let found = samples.chunks(depth.div_ceil(8) as usize).map(|bytes| {
                bytes[1..].iter().fold(i32::from(bytes[0] as i8), |high, &low| high << 8 | i32::from(low))
            });
            assert_eq!(&found.collect::<Vec<_>>(), values, "{format}");
        }
    }
}

fn signed_samples_are_coded_alike_by_the_kernels() {
    signed_samples_agree_with_the_cpu(&open(Backend::Emulator));
}

fn signed_samples_are_coded_alike_on_the_gpu() {
    signed_samples_agree_with_the_cpu(&open(Backend::Gpu));
}

fn signed_samples_agree_with_the_cpu(device: &Device) {
    for (model, depth) in SIGNED {
        let (format, _, frame) = signed_picture(model, depth);
        for (coder, rate, denoise) in [
            (Coder::default(), Rate::Lossless, None),
            (Coder::default(), Rate::Psnr(40.0), None),
            (Coder::Ht, Rate::Lossless, Some(Denoise::Median)),
        ] {
            let mut config = Config::new(format);
            (config.settings.coder, config.settings.rate, config.settings.denoise) = (coder, rate, denoise);
            let [ours, expected] =
                [device, &*CPU].map(|device| encode(&config, device, std::slice::from_ref(&frame)));
            assert!(ours[0].data == expected[0].data, "{config:?}");
        }
    }
}

fn a_frame_on_another_gpu_is_refused() {
    let format = Format::new(8, 8, ColourModel::Grey, 8);
    let frame = open(Backend::Gpu).upload(&Pattern::Noise.frame(&format, 0, 0).unwrap()).unwrap();
    let encoder = Encoder::new(&Config::new(format), &open(Backend::Emulator)).unwrap();
    let error = encoder.encode_all([frame]).unwrap_err();
    assert!(error.to_string().contains("another GPU"), "{error}");
}
