//! Lossless frames come back exactly from decoders that we did not write.

use libtest_mimic::Trial;
use mj2enc::{
    ColourModel, Format, Settings, Size, Subsampling,
    check::{Band, Filter, Pattern, openjpeg},
};

use crate::{
    cases::{encode_picture, ycbcr},
    peers::{ffmpeg_decode, openjpeg_encode},
};

pub fn trials() -> Vec<Trial> {
    trials![
        every_format_is_exact_in_ffmpeg_and_openjpeg["ffmpeg"],
        the_longest_sides_are_exact["ffmpeg"],
        patterns_matched_to_the_filters_fit_the_guard_bits,
        frames_are_no_larger_than_openjpegs["opj_compress"],
    ]
}

fn formats(width: u32, height: u32) -> [Format; 10] {
    let plain = |model, depth| Format::new(width, height, model, depth);
    let with_alpha = |format| Format { alpha: true, ..format };
    [
        plain(ColourModel::Grey, 8),
        plain(ColourModel::Grey, 16),
        with_alpha(plain(ColourModel::Grey, 16)),
        plain(ColourModel::Rgb, 8),
        plain(ColourModel::Rgb, 12),
        with_alpha(plain(ColourModel::Rgb, 16)),
        ycbcr(width, height, 10, Subsampling::YUV422),
        ycbcr(width, height, 16, Subsampling::YUV420),
        ycbcr(width, height, 8, Subsampling::YUV411),
        with_alpha(ycbcr(width, height, 8, Subsampling::YUV420)),
    ]
}

fn assert_exact_in_both(format: Format, pattern: Pattern) {
    let picture = pattern.samples(&format, 1, 0);
    let packet = encode_picture(format, Settings::default(), &picture);
    assert!(openjpeg::decode(&packet.data).unwrap().samples == picture, "OpenJPEG: {format}");
    assert!(ffmpeg_decode(&packet.data, &format) == picture, "FFmpeg: {format}");
}

fn every_format_is_exact_in_ffmpeg_and_openjpeg() {
    for (width, height, pattern) in [
        (1, 1, Pattern::Noise),
        (5, 3, Pattern::Noise),
        (131, 67, Pattern::Noise),
        (257, 129, Pattern::Natural),
    ] {
        for format in formats(width, height) {
            assert_exact_in_both(format, pattern);
        }
    }
}

fn the_longest_sides_are_exact() {
    for (width, height) in [(16384, 3), (3, 16384)] {
        assert_exact_in_both(Format::new(width, height, ColourModel::Rgb, 8), Pattern::Noise);
    }
}

/// Magenta and green in the signs of a filter drive the RCT's chroma past two guard bits.
fn patterns_matched_to_the_filters_fit_the_guard_bits() {
    for (depth, band, block) in [(8, Band::LL, 64), (16, Band::LL, 32), (8, Band::HL, 32), (16, Band::HH, 64)]
    {
        let format = Format::new(256, 256, ColourModel::Rgb, depth);
        let picture = Pattern::Matched { filter: Filter::Reversible, band, level: 5, magenta: true }
            .samples(&format, 0, 0);
        let packet = encode_picture(
            format,
            Settings { block: Some(Size::square(block)), ..Settings::default() },
            &picture,
        );
        assert!(openjpeg::decode(&packet.data).unwrap().samples == picture, "{format}, {band:?}");
    }
}

fn frames_are_no_larger_than_openjpegs() {
    for format in formats(256, 192) {
        for pattern in [Pattern::Natural, Pattern::Noise, Pattern::Specks] {
            let picture = pattern.samples(&format, 2, 0);
            let ours = encode_picture(format, Settings::default(), &picture).data.len();
            let theirs = openjpeg_encode(&picture, &format, None).len();
            assert!(ours <= theirs, "{format}, {pattern:?}: {ours} bytes against {theirs}");
        }
    }
}
