//! What profiles and layers promise of the picture and its bytes, through the library.

use libtest_mimic::Trial;
use mj2enc::{
    Backend, Colour, ColourModel, Config, Denoise, Device, DeviceOptions, Encoder, Format, Frame, Profile,
    Rate, Rational, Settings, Subsampling,
    check::{Pattern, header::Codestream, openjpeg},
    container::ChromaSiting,
};

pub fn trials() -> Vec<Trial> {
    trials![
        white_and_a_chart_have_the_published_codes,
        xyz_passes_through,
        kernels_on_the_host_convert_and_denoise_as_the_cpu_does,
        the_gpu_converts_and_denoises_as_the_cpu_does["gpu"],
        cinema_caps_hold_at_every_frame_rate,
        cinema_frames_reach_the_floor,
        levels_follow_size_rate_and_bit_rate,
        each_layer_alone_fills_its_cap_and_improves_the_picture,
        visual_weighting_moves_bytes_to_luma_and_coarse_bands,
    ]
}

fn config(format: Format, profile: Option<Profile>, rate: Rate) -> Config {
    let mut config = Config::new(format);
    config.settings = Settings { profile, rate, ..Settings::default() };
    config
}

fn cinema(format: Format) -> Config {
    config(format, Some(Profile::Dci), Profile::Dci.usual_rate())
}

fn encode(config: &Config, pictures: &[Vec<Vec<u16>>]) -> Vec<Vec<u8>> {
    encode_on(&open(Backend::Cpu), config, pictures)
}

fn open(backend: Backend) -> Device {
    Device::open(&DeviceOptions { backend, ..DeviceOptions::default() }).unwrap()
}

fn encode_on(device: &Device, config: &Config, pictures: &[Vec<Vec<u16>>]) -> Vec<Vec<u8>> {
    let frames = pictures.iter().map(|picture| Frame::from_samples(picture, &config.format).unwrap());
    let packets = Encoder::new(config, device).unwrap().encode_all(frames).unwrap();
    packets.iter().map(|packet| packet.data.to_vec()).collect()
}

/// The codes that OpenJPEG finds in a flat frame of each colour.
fn decoded_patches(config: &Config, colours: &[[u16; 3]]) -> Vec<[u16; 3]> {
    let flat = |colour: &[u16; 3]| {
        let sizes = [0, 1, 2].map(|component| config.format.component_size(component));
        sizes.iter().zip(colour).map(|((width, height), &sample)| vec![sample; width * height]).collect()
    };
    let middle = |codestream: &Vec<u8>| {
        let samples = openjpeg::decode(codestream).unwrap().samples;
        [0, 1, 2].map(|component| samples[component][samples[component].len() / 2])
    };
    encode(config, &colours.iter().map(flat).collect::<Vec<_>>()).iter().map(middle).collect()
}

/// The matrices are the published ones, and nothing here comes from the encoder.
fn white_and_a_chart_have_the_published_codes() {
    const REC_709: [f64; 9] =
        [0.412391, 0.357584, 0.180481, 0.212639, 0.715169, 0.072192, 0.019331, 0.119195, 0.950532];
    const P3_DCI: [f64; 9] =
        [0.445170, 0.277134, 0.172283, 0.209492, 0.721595, 0.068913, 0.0, 0.047061, 0.907355];
    const P3_D65: [f64; 9] =
        [0.486571, 0.265668, 0.198217, 0.228975, 0.691739, 0.079287, 0.0, 0.045113, 1.043944];
    const REC_2020: [f64; 9] =
        [0.636958, 0.144617, 0.168881, 0.262700, 0.677998, 0.059302, 0.0, 0.028073, 1.060985];
    const D65: [u16; 3] = [3883, 3960, 4092];
    let sources = [
        (1, 1, REC_709, Some(2.4), D65),
        (1, 13, REC_709, None, D65),
        (11, 17, P3_DCI, Some(2.6), [3794, 3960, 3890]),
        (12, 2, P3_D65, Some(2.6), D65),
        (9, 14, REC_2020, Some(2.4), D65),
    ];
    let steps = [4095, 0, 3, 700, 2500];
    let chart: Vec<[u16; 3]> =
        (0..125).map(|at| [at / 25, at / 5 % 5, at % 5].map(|step| steps[step])).collect();
    for (primaries, transfer, matrix, gamma, white) in sources {
        let mut config = cinema(Format::new(64, 64, ColourModel::Rgb, 12));
        config.colour = Colour { primaries, transfer, matrix: 0, full_range: true };
        let codes = decoded_patches(&config, &chart);
        assert_eq!(codes[0], white, "primaries {primaries}");
        for (colour, codes) in chart.iter().zip(codes) {
            let light = colour.map(|sample| match (f64::from(sample) / 4095.0, gamma) {
                (signal, Some(gamma)) => signal.powf(gamma),
                (signal @ ..=0.04045, None) => signal / 12.92,
                (signal, None) => ((signal + 0.055) / 1.055).powf(2.4),
            });
            for (row, code) in matrix.chunks(3).zip(codes) {
                let mixed: f64 = row.iter().zip(light).map(|(factor, light)| factor * light).sum();
                let exact = 4095.0 * (mixed * 48.0 / 52.37).powf(1.0 / 2.6);
                assert!(
                    (f64::from(code) - exact).abs() < 1.0,
                    "{colour:?} of {primaries}: {code}, not {exact}"
                );
            }
        }
    }
    let mut video =
        cinema(Format { subsampling: Subsampling::YUV420, ..Format::new(64, 64, ColourModel::YCbCr, 8) });
    video.colour = Colour { primaries: 1, transfer: 1, matrix: 1, full_range: false };
    assert_eq!(decoded_patches(&video, &[[235, 128, 128], [16, 128, 128]]), [D65, [0; 3]]);
}

fn xyz_passes_through() {
    let codes = [[3883, 3960, 4092], [0, 1, 4095]];
    assert_eq!(decoded_patches(&cinema(Format::new(64, 64, ColourModel::Xyz, 12)), &codes), codes);
    // A master in 16-bit files, with zeros or ones below its 12 bits.
    let mut master = cinema(Format::new(64, 64, ColourModel::Rgb, 16));
    master.colour = Colour { primaries: 10, transfer: 17, matrix: 0, full_range: true };
    for low in [0, 15] {
        assert_eq!(decoded_patches(&master, &codes.map(|codes| codes.map(|code| code << 4 | low))), codes);
    }
}

fn kernels_on_the_host_convert_and_denoise_as_the_cpu_does() {
    agrees_with_the_cpu(&open(Backend::Emulator), 60, 20);
}

fn the_gpu_converts_and_denoises_as_the_cpu_does() {
    agrees_with_the_cpu(&open(Backend::Gpu), 100, 150);
}

/// The cap is never reached, so one wrong code shows in the bytes.
fn agrees_with_the_cpu(device: &Device, jobs: u64, most_rows: u32) {
    let rng = &mut fastrand::Rng::with_seed(7);
    for seed in 0..jobs {
        let model = rng
            .choice([ColourModel::Grey, ColourModel::Rgb, ColourModel::YCbCr, ColourModel::YCbCr])
            .unwrap();
        // Kernels load whole groups only from aligned rows.
        let width = rng.u32(1..70) * rng.choice([1, 8]).unwrap();
        let mut format = Format::new(width, rng.u32(1..most_rows), model, rng.choice([8, 10, 16]).unwrap());
        format.alpha = rng.u8(..3) == 0;
        if model == ColourModel::YCbCr {
            format.subsampling = Subsampling { x: 1 << rng.u32(..3), y: 1 << rng.u32(..3) };
        }
        let mut config = if rng.u8(..4) == 0 { Config::new(format) } else { cinema(format) };
        config.settings.denoise =
            (config.settings.profile.is_none() || rng.bool()).then_some(Denoise::Median);
        config.chroma_siting = Some(ChromaSiting { x: rng.u8(..2), y: rng.u8(..3) });
        (config.colour.primaries, config.colour.transfer) = rng.choice([(1, 1), (12, 13), (10, 17)]).unwrap();
        config.batch = Some(2);
        let pictures = [Pattern::Noise, Pattern::Natural].map(|pattern| pattern.samples(&format, seed, 0));
        assert!(encode_on(device, &config, &pictures) == encode(&config, &pictures), "{config:?}");
    }
}

fn cinema_caps_hold_at_every_frame_rate() {
    let caps = [
        (24, 1_302_083, 1_041_666),
        (25, 1_250_000, 1_000_000),
        (48, 651_041, 520_833),
        (60, 520_833, 416_666),
    ];
    for (rate, frame_cap, component_cap) in caps {
        let format = Format::new(1998, 12_000 / rate, ColourModel::Xyz, 12);
        let noise = Pattern::Noise.samples(&format, 1, 0);
        let mut config = cinema(format);
        config.frame_rate = Rational::new(rate, 1);
        let [colour, grey] = &encode(&config, &[noise.clone(), vec![noise[0].clone(); 3]])[..] else {
            panic!()
        };
        assert!(
            (frame_cap - frame_cap / 200..=frame_cap).contains(&colour.len()),
            "{rate}: {}",
            colour.len()
        );
        let luma = Codestream::parse(grey).unwrap().tile_parts[0].range.len();
        assert!((component_cap - component_cap / 200..=component_cap).contains(&luma), "{rate}: {luma}");
    }
}

fn cinema_frames_reach_the_floor() {
    let format = Format::new(320, 180, ColourModel::Xyz, 12);
    let pictures = [Pattern::Black, Pattern::Noise].map(|pattern| pattern.samples(&format, 1, 0));
    for cap in [16_384, 16_387, 17_000] {
        let [black, noise] = &encode(&config(format, Some(Profile::Dci), Rate::Bytes(cap)), &pictures)[..]
        else {
            panic!()
        };
        assert_eq!(black.len(), 16_384);
        assert_eq!(openjpeg::decode(black).unwrap().samples, pictures[0]);
        assert!((16_384..=cap as usize).contains(&noise.len()));
        let data: usize =
            Codestream::parse(noise).unwrap().tile_parts.iter().map(|part| part.range.len()).sum();
        assert!(data as u64 > cap - 400, "padding took the place of picture: {data} of {cap}");
    }
}

fn levels_follow_size_rate_and_bit_rate() {
    let megabits = |count: u64| Rate::Bitrate(count * 1_000_000);
    // Each picture has 64 lines, so a frame rate of 1000 stands for 1080 lines at 59.3.
    let jobs = [
        (Profile::Imf, 1920, 400, megabits(200), 0x0412),
        (Profile::Imf, 1920, 400, megabits(201), 0x0424),
        (Profile::Imf, 1920, 1000, megabits(100), 0x0414),
        (Profile::Imf, 3840, 2000, megabits(800), 0x0536),
        (Profile::Imf, 3840, 2000, Rate::Lossless, 0x0806),
        (Profile::Imf, 7680, 100, Rate::Lossless, 0x0902),
        (Profile::Broadcast, 1920, 400, megabits(200), 0x0102),
        (Profile::Broadcast, 1920, 400, megabits(500), 0x0105),
        (Profile::Broadcast, 1920, 400, Rate::Lossless, 0x0306),
        (Profile::Broadcast, 1920, 1000, Rate::Lossless, 0x0307),
    ];
    for (profile, width, frame_rate, rate, rsiz) in jobs {
        let format =
            Format { subsampling: Subsampling::YUV422, ..Format::new(width, 64, ColourModel::YCbCr, 10) };
        let mut config = config(format, Some(profile), rate);
        config.frame_rate = Rational::new(frame_rate, 1);
        let codestream = &encode(&config, &[Pattern::Grey.samples(&format, 0, 0)])[0];
        assert_eq!(
            Codestream::parse(codestream).unwrap().size.rsiz,
            rsiz,
            "{profile:?} {width} {frame_rate} {rate:?}"
        );
    }
}

/// In LRCP the first layers are the start of the codestream, so a proxy is what a cut there leaves.
fn each_layer_alone_fills_its_cap_and_improves_the_picture() {
    let (format, caps) = (Format::new(480, 270, ColourModel::Rgb, 10), [4_000, 15_000, 60_000]);
    let picture = [Pattern::Natural.samples(&format, 1, 0)];
    let mut layered = config(format, None, Rate::Lossless);
    (layered.settings.layers, layered.settings.plt) = (caps.map(Rate::Bytes).into(), true);
    let codestream = &encode(&layered, &picture)[0];
    let part = &Codestream::parse(codestream).unwrap().tile_parts[0];
    let (packets, mut before) = (&part.header.packet_lengths, 0.0);
    for (layers, cap) in (1..).zip(caps) {
        let psnr = |decoded: openjpeg::Decoded| decoded.compare(&format, &picture[0]).unwrap().psnr();
        let proxy = psnr(openjpeg::decode_layers(codestream, Some(layers)).unwrap());
        let lossy =
            psnr(openjpeg::decode(&encode(&config(format, None, Rate::Bytes(cap)), &picture)[0]).unwrap());
        assert!(proxy > before + 1.0 && proxy > lossy - 2.0, "layer {layers}: {proxy} dB; alone {lossy}");
        let (kept, later) = packets.split_at(packets.len() / 4 * layers as usize);
        // PLT's entries for later layers are no part of the proxy.
        let entries: u64 = later.iter().map(|length| u64::from(length.ilog2() / 7 + 1)).sum();
        let bytes = part.data_start as u64 + kept.iter().sum::<u64>() + 2 - entries;
        assert!((cap - cap / 50..=cap).contains(&bytes), "layer {layers}: {bytes} bytes");
        before = proxy;
    }
    assert_eq!(openjpeg::decode(codestream).unwrap().samples, picture[0]);
}

fn visual_weighting_moves_bytes_to_luma_and_coarse_bands() {
    let format = Format::new(256, 256, ColourModel::YCbCr, 8);
    let picture = [Pattern::Noise.samples(&format, 1, 0)];
    let [plain, weighted] = [false, true].map(|visual| {
        let mut config = config(format, None, Rate::Bytes(30_000));
        (config.settings.visual, config.settings.plt) = (visual, true);
        let codestream = &encode(&config, &picture)[0];
        assert!((29_700..=30_000).contains(&codestream.len()));
        Codestream::parse(codestream).unwrap().tile_parts.remove(0).header.packet_lengths
    });
    let luma = |packets: &[u64]| packets.iter().step_by(3).sum::<u64>();
    let coarse = |packets: &[u64]| packets[..packets.len() - 3].iter().sum::<u64>();
    assert!(2 * luma(&weighted) > 3 * luma(&plain) && coarse(&weighted) > 2 * coarse(&plain));
}
