//! Caps, PSNR targets and constant quality, judged on what OpenJPEG decodes.

use libtest_mimic::Trial;
use mj2enc::{
    Backend, Coder, ColourModel, Encoder, Error, Format, Frame, Packet, Profile, Rate, Settings, Subsampling,
    check::{Comparison, Pattern, openjpeg},
    error::Invalid,
};

use crate::{
    cases::{CPU, config, encode_picture, open, ycbcr},
    peers::openjpeg_encode,
};

pub fn trials() -> Vec<Trial> {
    trials![
        frames_fill_their_cap,
        pictures_are_as_good_as_openjpegs_at_equal_bytes["opj_compress"],
        a_psnr_target_is_reached,
        a_high_psnr_is_reached_with_visual_weights_and_layers,
        any_psnr_is_reached_or_refused,
        the_frame_that_misses_its_psnr_is_the_one_named,
        higher_quality_gives_a_better_picture,
        flat_frames_stay_exact,
        a_cap_holds_when_the_length_must_avoid_the_start_marker,
    ]
}

fn formats(width: u32, height: u32) -> [Format; 3] {
    [
        Format::new(width, height, ColourModel::Rgb, 8),
        ycbcr(width, height, 10, Subsampling::YUV422),
        Format::new(width, height, ColourModel::Grey, 16),
    ]
}

fn code(format: Format, rate: Rate, picture: &[Vec<u16>]) -> (Packet, Comparison) {
    let packet = encode_picture(format, Settings { rate, ..Settings::default() }, picture);
    let comparison = openjpeg::decode(&packet.data).unwrap().compare(&format, picture).unwrap();
    (packet, comparison)
}

fn caps(format: Format) -> [u64; 5] {
    [0.1, 0.3, 1.0, 2.0, 4.0].map(|bits| (bits * f64::from(format.width * format.height) / 8.0) as u64)
}

fn frames_fill_their_cap() {
    for format in [formats(200, 150), formats(640, 360)].concat() {
        for pattern in [Pattern::Natural, Pattern::Noise] {
            let picture = pattern.samples(&format, 3, 0);
            for cap in caps(format) {
                let length = code(format, Rate::Bytes(cap), &picture).0.data.len() as u64;
                assert!(
                    length <= cap && 100 * length >= 99 * cap,
                    "{format}, {pattern:?}: {length} of {cap}"
                );
            }
        }
    }
}

fn pictures_are_as_good_as_openjpegs_at_equal_bytes() {
    for format in formats(640, 360) {
        let picture = Pattern::Natural.samples(&format, 4, 0);
        for cap in caps(format) {
            let theirs = openjpeg_encode(&picture, &format, Some(cap));
            let expected = openjpeg::decode(&theirs).unwrap().compare(&format, &picture).unwrap().psnr();
            let psnr = code(format, Rate::Bytes(theirs.len() as u64), &picture).1.psnr();
            assert!(psnr >= expected - 0.05, "{format} at {cap} bytes: {psnr} dB against {expected}");
        }
    }
}

fn a_psnr_target_is_reached() {
    for format in formats(320, 200) {
        // Specks clip at both ends of the range, and 58 dB is mostly rounding at 8 bits.
        for (pattern, goal) in [
            (Pattern::Natural, 30.0),
            (Pattern::Natural, 58.0),
            (Pattern::Noise, 40.0),
            (Pattern::Specks, 45.0),
        ] {
            let (packet, comparison) = code(format, Rate::Psnr(goal), &pattern.samples(&format, 5, 0));
            let (decoded, stated) = (comparison.psnr(), format.psnr(packet.squared_error));
            assert!(
                (goal - 0.02..goal + 0.3).contains(&decoded),
                "{format}, {pattern:?}: {decoded} dB for {goal}"
            );
            assert!((decoded - stated).abs() < 0.02, "{format}, {pattern:?}: {decoded} dB, not {stated}");
        }
    }
}

/// The PSNR that OpenJPEG gives, or `None` if the encoder says that the goal is out of reach.
fn try_psnr(format: Format, settings: Settings, pattern: Pattern) -> Option<f64> {
    let picture = pattern.samples(&format, 7, 0);
    let encoder = Encoder::new(&config(format, settings), &CPU).unwrap();
    match encoder.encode_all([Frame::from_samples(&picture, &format).unwrap()]) {
        Ok(packets) => {
            Some(openjpeg::decode(&packets[0].data).unwrap().compare(&format, &picture).unwrap().psnr())
        }
        Err(Error::Frame { cause, .. }) if matches!(*cause, Error::Invalid(Invalid::PsnrOutOfReach { goal, reached }) if reached < goal) => {
            None
        }
        Err(error) => panic!("{error}"),
    }
}

fn a_high_psnr_is_reached_with_visual_weights_and_layers() {
    let variants = [(Coder::Ebcot, vec![]), (Coder::Ebcot, vec![Rate::Bytes(500)]), (Coder::Ht, vec![])];
    for format in formats(64, 48) {
        for (coder, layers) in variants.clone() {
            let settings =
                Settings { rate: Rate::Psnr(90.0), visual: true, coder, layers, ..Settings::default() };
            let psnr = try_psnr(format, settings.clone(), Pattern::Natural);
            assert!(psnr >= Some(90.0), "{format}: {psnr:?} with {settings:?}");
        }
    }
}

fn any_psnr_is_reached_or_refused() {
    let (mut rng, mut refusals) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..40 {
        let (depth, goal) = (rng.choice([8, 10, 12, 16]).unwrap(), rng.u32(55..=120).into());
        let format = match rng.bool() {
            true => Format::new(48, 32, ColourModel::Rgb, depth),
            false => ycbcr(64, 32, depth, Subsampling::YUV422),
        };
        let pattern =
            rng.choice([Pattern::Natural, Pattern::Noise, Pattern::Specks, Pattern::Checker(3)]).unwrap();
        let settings = Settings {
            rate: Rate::Psnr(goal),
            coder: if rng.bool() { Coder::Ht } else { Coder::Ebcot },
            visual: rng.bool(),
            ..Settings::default()
        };
        let has_profile = settings.coder == Coder::Ht && rng.bool();
        let settings = Settings { profile: has_profile.then_some(Profile::Imf), ..settings };
        let case = format!("{format}, {pattern:?}, {settings:?}");
        // Only the fixed steps of a profile, or the precision of decoders, may put a goal out of reach.
        let may_refuse = has_profile || depth > 10 && goal > 85.0;
        match try_psnr(format, settings, pattern) {
            Some(psnr) => assert!(psnr >= goal - 0.02, "{psnr} dB: {case}"),
            None if may_refuse => refusals += 1,
            None => panic!("refused: {case}"),
        }
    }
    assert!((1..20).contains(&refusals), "{refusals} refusals");
}

/// The kernels take all these frames in one batch.
fn the_frame_that_misses_its_psnr_is_the_one_named() {
    let format = Format::new(16, 16, ColourModel::Grey, 16);
    let settings = Settings { rate: Rate::Psnr(120.0), ..Settings::default() };
    let encoder = Encoder::new(&config(format, settings), &open(Backend::Emulator)).unwrap();
    let frames = [Pattern::Grey, Pattern::Grey, Pattern::Noise, Pattern::Grey]
        .map(|pattern| Frame::from_samples(&pattern.samples(&format, 0, 0), &format).unwrap());
    let result = encoder.encode_all(frames);
    assert!(matches!(result, Err(Error::Frame { index: 2, .. })), "{result:?}");
}

fn higher_quality_gives_a_better_picture() {
    for format in formats(200, 150) {
        let picture = Pattern::Natural.samples(&format, 6, 0);
        let results = [1, 25, 50, 75, 100].map(|quality| code(format, Rate::Quality(quality), &picture));
        assert!(
            results.is_sorted_by(|a, b| a.0.data.len() < b.0.data.len() && a.1.psnr() < b.1.psnr()),
            "{format}"
        );
    }
}

fn flat_frames_stay_exact() {
    for format in formats(300, 170) {
        for level in [0.0, 0.0627, 0.3217, 1.0] {
            let size = |component| format.component_size(component);
            let picture: Vec<_> = (0..format.components())
                .map(|c| vec![(level * format.peak()) as u16; size(c).0 * size(c).1])
                .collect();
            for rate in [Rate::Bytes(20_000), Rate::Quality(1), Rate::Psnr(20.0)] {
                assert!(code(format, rate, &picture).1.is_exact(), "{format} at {level}, {rate:?}");
            }
        }
    }
}

/// FFmpeg misreads a box whose length holds FF 4F, and these caps lead straight to one.
fn a_cap_holds_when_the_length_must_avoid_the_start_marker() {
    let format = Format::new(300, 300, ColourModel::Rgb, 8);
    for seed in 0..4 {
        let picture = Pattern::Noise.samples(&format, seed, 0);
        for cap in (0xFF4F - 8..).step_by(4).take(4) {
            let length = code(format, Rate::Bytes(cap), &picture).0.data.len() as u64;
            assert!(length <= cap && length + 8 != 0xFF4F, "{length} of {cap}");
        }
    }
}
