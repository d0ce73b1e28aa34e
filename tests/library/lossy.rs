//! Caps, PSNR targets and constant quality, judged on what OpenJPEG decodes.

use libtest_mimic::Trial;
use mj2enc::{
    ColourModel, Format, Packet, Rate, Settings, Subsampling,
    check::{Comparison, Pattern, openjpeg},
};

use crate::{
    cases::{encode_picture, ycbcr},
    peers::openjpeg_encode,
};

pub fn trials() -> Vec<Trial> {
    trials![
        frames_fill_their_cap,
        pictures_are_as_good_as_openjpegs_at_equal_bytes["opj_compress"],
        a_psnr_target_is_reached,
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
