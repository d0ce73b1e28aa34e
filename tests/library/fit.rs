//! Scaling and padding: against double precision, against sums worked out by hand, and on both back ends.

use fastrand::Rng;
use libtest_mimic::Trial;
use mj2enc::{
    Backend, ColourModel, Config, ConfigNote, Denoise, Device, Fit, Format, Frame, Profile, Rate, Rational,
    Settings, Size, Subsampling,
    check::{Pattern, coded_samples, openjpeg},
    picture::{ChromaSiting, CleanAperture, FieldOrder},
};

use crate::cases::{CPU, Case, encode, open, ycbcr};

pub fn trials() -> Vec<Trial> {
    trials![
        random_fits_are_within_a_code_of_double_precision,
        kernels_on_the_host_fit_as_the_cpu_does,
        the_gpu_fits_as_the_cpu_does["gpu"],
        a_ramp_keeps_its_place_in_luma_and_in_chroma,
        an_impulse_gives_the_lanczos_filter,
        a_picture_that_needs_no_scaling_keeps_its_samples,
        pixel_aspect_and_aperture_give_the_shape,
        fields_do_not_mix,
        cinema_does_not_multiply_by_alpha_twice,
    ]
}

fn fitting(format: Format, width: u32, height: u32) -> Config {
    let mut config = Config::new(format);
    config.settings.fit = Some(Fit::Size(Size { width, height }));
    config
}

/// The samples that OpenJPEG finds in the codestream of one picture.
fn decoded(config: &Config, picture: &[Vec<u16>]) -> Vec<Vec<u16>> {
    let frame = Frame::from_samples(picture, &config.format).unwrap();
    openjpeg::decode(&encode(config, &CPU, &[frame])[0].data).unwrap().samples
}

fn largest_difference(found: &[Vec<u16>], expected: &[Vec<u16>]) -> u16 {
    assert!(found.iter().map(Vec::len).eq(expected.iter().map(Vec::len)));
    found.iter().flatten().zip(expected.iter().flatten()).map(|(a, b)| a.abs_diff(*b)).max().unwrap()
}

/// Lossless coding of any format and layout, with everything that bears on a fit drawn at random.
fn random_fit(seed: u64, largest_side: u32) -> Case {
    let (mut case, mut rng) = (Case::new(seed, largest_side), Rng::with_seed(!seed));
    let config = &mut case.config;
    let frame = [config.format.width, config.format.height];
    let mut size = [(); 2].map(|()| rng.u32(1..=largest_side));
    if rng.u8(..3) == 0 {
        let shown = frame.map(|side| rng.u32(1..=side));
        let corner = [0, 1].map(|axis| rng.u32(..=frame[axis] - shown[axis]));
        config.clean_aperture = Some(CleanAperture::rectangle(frame, corner, shown));
        size = if rng.bool() { size } else { [shown[0], shown[1] + rng.u32(..9)] };
    } else if rng.u8(..4) == 0 {
        size = [frame[0] + rng.u32(..9), frame[1]];
    } else if rng.bool() {
        config.pixel_aspect = Rational::new(rng.u32(8..20), 11);
    }
    config.field_order = if rng.u8(..3) == 0 { FieldOrder::TopFirst } else { FieldOrder::Progressive };
    config.chroma_siting = rng.bool().then(|| ChromaSiting { x: rng.u8(..2), y: rng.u8(..3) });
    (config.colour.full_range, config.convert_to_rgb) = (rng.bool(), false);
    config.settings = Settings {
        denoise: (rng.u8(..6) == 0).then_some(Denoise::Median),
        fit: Some(Fit::Size(Size { width: size[0], height: size[1] })),
        ..Settings::default()
    };
    case
}

fn for_cinema(config: &mut Config) {
    (config.settings.profile, config.settings.rate) = (Some(Profile::Dci), Rate::Bytes(500_000));
}

fn random_fits_are_within_a_code_of_double_precision() {
    for seed in 0..200 {
        let Case { config, pictures, frames, .. } = random_fit(seed, 48);
        let found = openjpeg::decode(&encode(&config, &CPU, &frames[..1])[0].data).unwrap().samples;
        let expected = coded_samples(&config, pictures[0].clone()).unwrap();
        assert!(largest_difference(&found, &expected) <= 1, "seed {seed}: {config:?}");
    }
}

fn kernels_on_the_host_fit_as_the_cpu_does() {
    agrees_with_the_cpu(&open(Backend::Emulator), 60, 48);
}

fn the_gpu_fits_as_the_cpu_does() {
    agrees_with_the_cpu(&open(Backend::Gpu), 200, 700);
}

fn agrees_with_the_cpu(device: &Device, seeds: u64, largest_side: u32) {
    for seed in 0..seeds {
        let Case { mut config, frames, .. } = random_fit(500 + seed, largest_side);
        let is_full =
            config.format.model == ColourModel::YCbCr && config.format.subsampling == Subsampling::NONE;
        if is_full {
            (config.convert_to_rgb, config.settings.rate) = (true, Rate::Psnr(50.0));
        } else if seed % 3 == 0 {
            for_cinema(&mut config);
        }
        let place = |frame: &Frame| match frame.planes.iter().all(|plane| plane.stride.is_multiple_of(2)) {
            true => device.upload(frame).unwrap(),
            false => frame.clone(),
        };
        let ours = encode(&config, device, &frames.iter().map(place).collect::<Vec<_>>());
        let expected = encode(&config, &CPU, &frames);
        assert!(
            ours.iter().map(|it| &it.data).eq(expected.iter().map(|it| &it.data)),
            "seed {seed}: {config:?}"
        );
    }
}

/// Each sample holds 100 times its distance in pixels from the frame's left edge.
fn a_ramp_keeps_its_place_in_luma_and_in_chroma() {
    for (siting, offset) in [(0, 0.5), (1, 1.0)] {
        let mut config = fitting(ycbcr(96, 8, 16, Subsampling::YUV422), 54, 4);
        config.chroma_siting = Some(ChromaSiting { x: siting, y: 0 });
        let luma = (0..96 * 8).map(|at| 100 * (at % 96) + 50).collect();
        let chroma: Vec<u16> = (0..48 * 8).map(|at| 200 * (at % 48) + (100.0 * offset) as u16).collect();
        let found = decoded(&config, &[luma, chroma.clone(), chroma]);
        // The picture is halved, and starts 3 pixels in.
        for x in 12..40 {
            assert_eq!(f64::from(found[0][x]), 200.0 * (x as f64 + 0.5 - 3.0));
            let expected = 200.0 * ((x / 2 * 2) as f64 + offset - 3.0);
            assert!((f64::from(found[1][x / 2]) - expected).abs() < 8.0, "{x}: {:?}", found[1]);
        }
    }
}

fn an_impulse_gives_the_lanczos_filter() {
    let mut row = vec![20_000; 16];
    row[8] += 10_000;
    let found = decoded(&fitting(Format::new(16, 1, ColourModel::Grey, 16), 32, 2), &[row]);
    // The weights at a quarter, three quarters and so on up to 2.75 samples, in ten-thousandths.
    let weights = [8928, 2710, -1333, -680, 301, 74];
    let [before, after] = [[16, 15, 14, 13, 12, 11], [17, 18, 19, 20, 21, 22]]
        .map(|places| places.map(|x| i32::from(found[0][x]) - 20_000));
    assert_eq!((before, after), (weights, weights));
}

fn a_picture_that_needs_no_scaling_keeps_its_samples() {
    let rgba = Format { alpha: true, ..Format::new(20, 6, ColourModel::Rgb, 12) };
    let cases = [
        (rgba, 3, vec![0, 0, 0, 4095]),
        (Format::new(20, 6, ColourModel::Xyz, 12), 3, vec![0; 3]),
        (Format { signed: true, ..Format::new(20, 6, ColourModel::Grey, 16) }, 3, vec![0]),
        (ycbcr(20, 6, 10, Subsampling::NONE), 3, vec![64, 512, 512]),
        (ycbcr(20, 6, 8, Subsampling::YUV420), 2, vec![16, 128, 128]),
    ];
    for (format, left, black) in cases {
        let (config, picture) = (fitting(format, 26, 6), Pattern::Noise.samples(&format, 1, 0));
        let padded = |(index, black): (usize, u16)| {
            let [width, wider] = [format, config.coded_format()].map(|format| format.component_size(index).0);
            let left = left * width / 20;
            let pad = |row: &[u16]| [&vec![black; left], row, &vec![black; wider - width - left]].concat();
            picture[index].chunks(width).flat_map(pad).collect::<Vec<_>>()
        };
        let expected: Vec<_> = black.into_iter().enumerate().map(padded).collect();
        assert_eq!(decoded(&config, &picture), expected, "{format}");
        assert_eq!(coded_samples(&config, picture.clone()).unwrap(), expected, "{format}");
        assert_eq!(config.notes() == [ConfigNote::OffCentre { margins: [2, 4, 0, 0] }], left == 2);
    }
}

fn pixel_aspect_and_aperture_give_the_shape() {
    let mut config = fitting(Format::new(40, 20, ColourModel::Grey, 8), 60, 50);
    config.pixel_aspect = Rational::new(2, 1);
    config.clean_aperture = Some(CleanAperture::rectangle([40, 20], [5, 2], [15, 10]));
    let is_within = |at: usize| (5..20).contains(&(at % 40)) && (2..12).contains(&(at / 40));
    let picture = (0..800).map(|at| if is_within(at) { 100 } else { 255 }).collect();
    // The shape is 3:1, and nothing of what lies outside the aperture shows.
    let expected: Vec<_> = (0..3000).map(|at| if (15..35).contains(&(at / 60)) { 100 } else { 0 }).collect();
    assert_eq!(decoded(&config, &[picture]), [expected]);
}

fn fields_do_not_mix() {
    let mut config = fitting(ycbcr(8, 24, 8, Subsampling::YUV420), 12, 36);
    config.field_order = FieldOrder::BottomFirst;
    let fields = |format: Format| -> Vec<Vec<u16>> {
        let sizes = (0..3).map(|index| format.component_size(index));
        sizes.map(|(width, rows)| (0..width * rows).map(|at| [50, 200][at / width % 2]).collect()).collect()
    };
    assert_eq!(decoded(&config, &fields(config.format)), fields(config.coded_format()));
}

fn cinema_does_not_multiply_by_alpha_twice() {
    let opaque = Format::new(20, 12, ColourModel::Rgb, 10);
    let picture = Pattern::Noise.samples(&Format { alpha: true, ..opaque }, 1, 0);
    for device in [&*CPU, &open(Backend::Emulator)] {
        for (width, height) in [(20, 12), (30, 20)] {
            let [with, without] = [true, false].map(|alpha| {
                let mut config = fitting(Format { alpha, ..opaque }, width, height);
                for_cinema(&mut config);
                config.premultiplied_alpha = true;
                let samples = &picture[..config.format.components()];
                let frame = Frame::from_samples(samples, &config.format).unwrap();
                (
                    encode(&config, device, &[frame]).remove(0).data,
                    coded_samples(&config, samples.into()).unwrap(),
                )
            });
            assert!(with == without, "{width}x{height}");
        }
    }
}
