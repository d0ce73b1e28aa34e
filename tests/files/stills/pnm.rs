//! PBM, PGM, PPM and PAM.

use libtest_mimic::Trial;

use super::{Image, bytes};
use crate::folder::Folder;

pub fn trials() -> Vec<Trial> {
    trials![
        the_stated_depth_and_the_numbers_are_kept["opj_decompress"],
        bitmaps_and_shallow_images_reach_white["opj_decompress"],
        several_images_in_a_file_or_pipe_are_frames["opj_decompress"],
        a_sample_beyond_the_stated_largest_is_named,
    ]
}

const SIZE: (usize, usize) = (11, 3);

/// `kind` is the digit after the `P`.
pub(super) fn file(kind: u8, image: &Image, most: i32) -> Vec<u8> {
    let (width, height, samples) = (image.width, image.height(), image.rows().concat());
    let header = match kind {
        7 => format!(
            "P7\nWIDTH {width}\nHEIGHT {height}\nDEPTH {}\nMAXVAL {most}\nENDHDR\n",
            image.components.len()
        ),
        _ => format!("P{kind}\n# A comment, 1 2 3.\n{width} {height}\n{most}\n"),
    };
    let sample = |sample: i32| match kind {
        2 | 3 => format!("{sample} ").into_bytes(),
        _ => bytes(sample as u64, if most < 256 { 1 } else { 2 }, true),
    };
    header.bytes().chain(samples.into_iter().flat_map(sample)).collect()
}

fn the_stated_depth_and_the_numbers_are_kept() {
    let folder = Folder::new();
    for (kind, components, depth) in
        [(5, 1, 12), (5, 1, 8), (6, 3, 10), (6, 3, 16), (2, 1, 9), (3, 3, 8), (7, 2, 14), (7, 4, 8)]
    {
        let image = [Image::noise(SIZE, components, depth, 0)];
        folder.assert_gives("in.pnm", &file(kind, &image[0], (1 << depth) - 1), "", &image);
    }
    let image = [Image::noise(SIZE, 1, 10, 0).map(10, |sample| sample.min(1000))];
    folder.assert_gives("in.pgm", &file(5, &image[0], 1000), "", &image);
    assert_eq!(folder.encoded("in.pgm --filter null"), image);
}

fn bitmaps_and_shallow_images_reach_white() {
    let folder = Folder::new();
    let bits = [Image { width: 3, depth: 8, signed: false, components: vec![vec![0, 255, 0, 255, 255, 0]] }];
    folder.assert_gives("text.pbm", b"P1 3 2\n101\n0 0 1", "", &bits);
    folder.assert_gives("binary.pbm", b"P4 3 2\n\xBF\x20", "", &bits);
    let pam = b"P7\nWIDTH 3\nHEIGHT 2\nDEPTH 1\nMAXVAL 1\nTUPLTYPE BLACKANDWHITE\nENDHDR\n\0\x01\0\x01\x01\0";
    folder.assert_gives("bits.pam", pam, "", &bits);
    let shallow = Image::noise(SIZE, 1, 4, 0);
    folder.assert_gives("shallow.pgm", &file(5, &shallow, 15), "", &[shallow.map(8, |sample| 17 * sample)]);
    folder.assert_unsupported(
        "inks.pam",
        b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 4\nMAXVAL 255\nTUPLTYPE CMYK\nENDHDR\nabcd",
        "CMYK",
    );
}

fn several_images_in_a_file_or_pipe_are_frames() {
    let (folder, images) = (Folder::new(), [0, 1, 2].map(|seed| Image::noise(SIZE, 3, 12, seed)));
    let all = [file(6, &images[0], 4095), file(3, &images[1], 4095), file(7, &images[2], 4095)].concat();
    folder.assert_gives("all.ppm", &all, "", &images);
    folder.assert_gives("filled.ppm", &[&all[..], b"\n\0\0\0"].concat(), "", &images);
    assert_eq!(folder.encoded("all.ppm --frames 2.."), images[2..]);
    assert_eq!(folder.encoded_from_pipe("all.ppm"), images);
    folder.write("cut.ppm", &all[..all.len() - 1]);
    folder.refuse("cut.ppm -o no.mj2", &["damaged", "frame 2"]);
}

fn a_sample_beyond_the_stated_largest_is_named() {
    let (folder, mut image) = (Folder::new(), Image::noise(SIZE, 1, 9, 0));
    for (kind, value, most) in [(5, 5000, 4095), (2, 5000, 4095), (5, 1001, 1000)] {
        image.components[0][SIZE.0 + 4] = value;
        folder.write("in.pgm", file(kind, &image, most));
        folder.refuse("in.pgm -o no.mj2", &[&format!("column 4 of row 1 is {value}"), &most.to_string()]);
    }
    folder.write("huge.pgm", "P5 100000 100000 255\n");
    folder.refuse("huge.pgm -o no.mj2", &["100000x100000", "16384"]);
}
