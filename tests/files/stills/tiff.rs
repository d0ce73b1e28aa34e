//! TIFF: pages, kinds of sample, and the ways in which they are cut up and compressed.

use std::collections::BTreeMap;

use libtest_mimic::Trial;

use super::{Image, bytes};
use crate::folder::{Folder, difference};

pub fn trials() -> Vec<Trial> {
    trials![
        every_depth_keeps_its_samples["opj_decompress"],
        tiles_planes_and_compression_change_nothing["opj_decompress", "tiffcp"],
        fax_codes_and_jpeg_are_read["opj_decompress", "tiffcp"],
        files_from_ffmpeg_keep_their_samples["ffmpeg"],
        pages_are_frames_and_thumbnails_are_not["opj_decompress"],
        a_stack_with_one_directory_gives_all_its_planes["opj_decompress"],
        every_orientation_comes_upright["opj_decompress"],
        white_is_zero_palettes_and_signs_are_honoured["opj_decompress"],
        floating_point_and_cmyk_need_a_pixel_format["opj_decompress", "tiffcp"],
        the_profile_and_the_resolution_are_kept["ffprobe"],
        refusals_tell_damage_from_what_is_not_supported,
        a_filter_may_scale_down_what_is_too_large["opj_decompress"],
    ]
}

/// One strip, and fields of 32-bit integers unless their tags call for another type.
#[derive(Clone)]
pub struct Page {
    data: Vec<u8>,
    fields: BTreeMap<u16, Vec<u32>>,
}

impl Page {
    pub(super) fn of(image: &Image) -> Self {
        let (depth, samples) = (image.depth, image.components.len() as u32);
        let row = |row: Vec<i32>| -> Vec<u8> {
            if depth % 8 == 0 {
                return row
                    .into_iter()
                    .flat_map(|sample| bytes(sample as u64, depth as usize / 8, false))
                    .collect();
            }
            let bits: Vec<_> = row
                .iter()
                .flat_map(|sample| (0..depth).rev().map(move |bit| (sample >> bit & 1) as u8))
                .collect();
            bits.chunks(8)
                .map(|bits| bits.iter().zip((0..8).rev()).map(|(bit, place)| bit << place).sum())
                .collect()
        };
        let page = Self { data: image.rows().into_iter().flat_map(row).collect(), fields: BTreeMap::new() };
        let page = page.with(256, [image.width as u32]).with(257, [image.height() as u32]).with(258, [depth]);
        let page = page
            .with(262, [if samples < 3 { 1 } else { 2 }])
            .with(277, [samples])
            .with(339, [1 + u32::from(image.signed)]);
        if samples % 2 == 0 { page.with(338, [2]) } else { page }
    }

    fn with(mut self, tag: u16, values: impl IntoIterator<Item = u32>) -> Self {
        self.fields.insert(tag, values.into_iter().collect());
        self
    }
}

/// A little-endian file, in which each directory comes before its strip.
pub fn file(pages: &[Page]) -> Vec<u8> {
    let (mut file, mut link) = (b"II*\0\0\0\0\0".to_vec(), 4);
    for page in pages {
        let (mut fields, mut entries) = (page.fields.clone(), Vec::new());
        fields.entry(279).or_insert(vec![page.data.len() as u32]);
        for (tag, values) in fields {
            let (kind, len, count) = match tag {
                270 => (2, 1, values.len()),
                282 | 283 => (5, 4, 1),
                320 => (3, 2, values.len()),
                34675 => (7, 1, values.len()),
                _ => (4, 4, values.len()),
            };
            let mut body: Vec<_> = values.iter().flat_map(|&value| bytes(value.into(), len, false)).collect();
            if body.len() > 4 {
                let offset = bytes(file.len() as u64, 4, false);
                file.extend(std::mem::replace(&mut body, offset));
            }
            body.resize(4, 0);
            entries.push((tag, kind, count, body));
        }
        let (start, count) = (file.len(), entries.len() + 1);
        entries.push((273, 4, 1, bytes((start + 6 + 12 * count) as u64, 4, false)));
        entries.sort();
        file[link..link + 4].copy_from_slice(&(start as u32).to_le_bytes());
        file.extend((count as u16).to_le_bytes());
        for (tag, kind, count, body) in entries {
            file.extend(
                [bytes(tag.into(), 2, false), bytes(kind, 2, false), bytes(count as u64, 4, false), body]
                    .concat(),
            );
        }
        link = file.len();
        file.extend([&[0; 4][..], &page.data].concat());
    }
    file
}

/// It ends within a byte at most depths, and within a tile both ways.
const SIZE: (usize, usize) = (21, 19);

fn every_depth_keeps_its_samples() {
    let folder = Folder::new();
    for depth in 1..=16 {
        let image = Image::noise(SIZE, 1 + depth as usize % 4, depth, 0);
        let white = (1 << depth) - 1;
        let expected = if depth < 8 {
            image.map(8, |sample| (sample * 510 + white) / (2 * white))
        } else {
            image.clone()
        };
        folder.assert_gives(&format!("{depth}.tif"), &file(&[Page::of(&image)]), "", &[expected]);
    }
}

fn tiles_planes_and_compression_change_nothing() {
    let folder = Folder::new();
    let tiles = "-t -w 16 -l 16";
    let any_depth =
        ["-B -r 4", "-8 -c lzw", "-8 -B -c zip -r 5", "-c packbits", "-c zstd", "-f lsb2msb", tiles];
    let whole_bytes = ["-c lzw:2 -r 3", "-B -c zip:2", &format!("-B -c zip:2 {tiles}")];
    let planar = ["-p separate", "-p separate -r 2 -c lzw:2", &format!("-p separate {tiles}")];
    for (depth, ways) in [
        (12, any_depth.to_vec()),
        (16, [&any_depth[..], &whole_bytes].concat()),
        (8, [whole_bytes, planar].concat()),
    ] {
        let image = Image::noise(SIZE, 3, depth, 0);
        folder.write(&format!("{depth}/0.tif"), file(&[Page::of(&image)]));
        for (number, way) in (1..).zip(&ways) {
            folder.run("tiffcp", &format!("{way} {depth}/0.tif {depth}/{number}.tif"));
        }
        for (way, found) in ways.iter().zip(&folder.encoded(&depth.to_string())[1..=ways.len()]) {
            assert!(*found == image, "{depth} bits, {way}");
        }
    }
}

fn fax_codes_and_jpeg_are_read() {
    let (folder, bits) = (Folder::new(), Image::noise(SIZE, 1, 1, 0));
    folder.write("bits.tif", file(&[Page::of(&bits).with(262, [0])]));
    for (number, way) in
        ["-c g3", "-c g3:2d:fill -f lsb2msb", "-c g4 -r 7", "-c g4 -t -w 16 -l 16"].iter().enumerate()
    {
        folder.run("tiffcp", &format!("{way} bits.tif {number}.tif"));
    }
    assert_eq!(folder.encoded("%d.tif"), vec![bits.map(8, |bit| 255 - 255 * bit); 4]);

    let ramp = |start: i32| (0..32 * 32).map(|at| start + at % 32 + 2 * (at / 32)).collect();
    let image = Image { width: 32, depth: 8, signed: false, components: [10, 80, 150].map(ramp).into() };
    folder.write("ramps.tif", file(&[Page::of(&image)]));
    for way in ["-c jpeg:r:95 -r 16", "-c jpeg:95 -r 16"] {
        folder.run("tiffcp", &format!("{way} ramps.tif jpeg.tif"));
        let [expected, found] = [&image, &folder.encoded("jpeg.tif --pix-fmt rgb24")[0]].map(|image| {
            image.components.concat().into_iter().map(|sample| sample as u8).collect::<Vec<_>>()
        });
        assert!(difference(&expected, &found).0 <= 4, "{way}");
    }
}

fn files_from_ffmpeg_keep_their_samples() {
    let formats = [
        ("yuv420p", "lzw"),
        ("yuv422p", "raw"),
        ("yuv411p", "packbits"),
        ("yuv444p", "deflate"),
        ("pal8", "lzw"),
        ("monow", "raw"),
        ("ya16le", "packbits"),
    ];
    let output = |(pix_fmt, scheme)| {
        format!("-frames:v 1 -pix_fmt {pix_fmt} -compression_algo {scheme} {pix_fmt}.tif")
    };
    let folder = Folder::with(&format!("-f lavfi -i testsrc=s=36x18 {}", formats.map(output).join(" ")));
    for (pix_fmt, _) in formats {
        folder.encode(&format!("{pix_fmt}.tif -o out.mj2"));
        let shown = if matches!(pix_fmt, "pal8" | "monow") { "rgb24" } else { pix_fmt };
        folder.assert_same_pictures(&format!("{pix_fmt}.tif"), "out.mj2", shown);
    }
}

fn pages_are_frames_and_thumbnails_are_not() {
    let (folder, images) = (Folder::new(), [0, 1, 2].map(|seed| Image::noise(SIZE, 3, 16, seed)));
    let [first, second, third] = images.each_ref().map(Page::of);
    let thumbnail = Page::of(&Image::noise((4, 4), 3, 8, 0)).with(254, [1]);
    let stack = file(&[thumbnail.clone(), first.clone(), second.clone(), thumbnail, third.clone()]);
    folder.assert_gives("stack.tif", &stack, "", &images);
    assert_eq!(folder.encoded("stack.tif --frames 1..2"), images[1..2]);
    assert_eq!(folder.encoded("stack.tif --filter null"), images);
    assert_eq!(folder.encoded_from_pipe("stack.tif"), images);
    // This is what FFmpeg writes to a pipe.
    folder.assert_gives(
        "joined.tif",
        &[first, second, third].map(|page| file(&[page])).concat(),
        "",
        &images,
    );

    folder.write("cut.tif", &stack[..stack.len() - 2500]);
    folder.refuse("cut.tif -o no.mj2", &["damaged", "frame 2"]);
    assert_eq!(folder.encoded("cut.tif --tolerate-errors"), images[..2]);
}

fn a_stack_with_one_directory_gives_all_its_planes() {
    let (folder, images) = (Folder::new(), [0, 1, 2].map(|seed| Image::noise(SIZE, 1, 16, seed)));
    let first = Page::of(&images[0]).with(270, b"ImageJ=1.54f\nimages=3\nframes=3\nfps=7\n\0".map(u32::from));
    let stack = [file(&[first]), Page::of(&images[1]).data, Page::of(&images[2]).data].concat();
    folder.assert_gives("stack.tif", &stack, "", &images);
    assert!(folder.described("stack.tif").contains("3 at 7 a second"));
    folder.write("cut.tif", &stack[..stack.len() - 900]);
    folder.refuse("cut.tif -o no.mj2", &["damaged", "cut short"]);
}

fn every_orientation_comes_upright() {
    let (folder, image) = (Folder::new(), Image::noise(SIZE, 3, 8, 0));
    // TIFF 6.0, section 8.
    let directions =
        [('R', 'D'), ('L', 'D'), ('L', 'U'), ('R', 'U'), ('D', 'R'), ('D', 'L'), ('U', 'L'), ('U', 'R')];
    let pages = (1..)
        .zip(directions)
        .map(|(code, (along, then))| Page::of(&image.stored(along, then)).with(274, [code]));
    folder.assert_gives("in.tif", &file(&pages.collect::<Vec<_>>()), "", &vec![image.clone(); 8]);
}

fn white_is_zero_palettes_and_signs_are_honoured() {
    let (folder, grey) = (Folder::new(), Image::noise(SIZE, 1, 12, 0));
    folder.assert_gives(
        "negative.tif",
        &file(&[Page::of(&grey).with(262, [0])]),
        "",
        &[grey.map(12, |sample| 4095 - sample)],
    );
    let indices = Image::noise(SIZE, 1, 4, 0);
    for (depth, scale) in [(8, 257), (8, 256), (16, 1)] {
        let colours = Image::noise((16, 1), 3, depth, 1);
        let map = colours.components.concat().into_iter().map(|value| value as u32 * scale);
        let look_up =
            |colours: &Vec<i32>| indices.components[0].iter().map(|&index| colours[index as usize]).collect();
        let expected =
            Image { depth, components: colours.components.iter().map(look_up).collect(), ..indices };
        folder.assert_gives(
            "palette.tif",
            &file(&[Page::of(&indices).with(262, [3]).with(320, map)]),
            "",
            &[expected],
        );
    }
    for depth in [8, 12, 16] {
        let signed = [Image::signed_noise(SIZE, depth)];
        folder.assert_gives("signed.tif", &file(&[Page::of(&signed[0])]), "", &signed);
    }
    folder.refuse("signed.tif --filter null -o no.mj2", &["signed"]);
}

fn floating_point_and_cmyk_need_a_pixel_format() {
    let (folder, image) = (Folder::new(), [Image::noise(SIZE, 3, 16, 0)]);
    let single = image[0].map(32, |sample| (sample as f32 / 65535.0).to_bits() as i32);
    folder.assert_gives(
        "single.tif",
        &file(&[Page::of(&single).with(339, [3])]),
        "--pix-fmt rgb48le",
        &image,
    );
    folder.run("tiffcp", "-c zip:3 single.tif predicted.tif");
    assert_eq!(folder.encoded("predicted.tif --pix-fmt gbrp16le"), image);
    // These are -1, 0, 0.25, 1 and 2.
    let row =
        |samples: [i32; 5]| Image { width: 5, depth: 16, signed: false, components: vec![samples.into()] };
    let half = file(&[Page::of(&row([0xBC00, 0, 0x3400, 0x3C00, 0x4000])).with(339, [3])]);
    folder.assert_gives("half.tif", &half, "--pix-fmt gray16le", &[row([0, 0, 16384, 65535, 65535])]);
    assert_eq!(folder.encode("half.tif --pix-fmt gray16le -o out.mj2")["lossless"], false);
    folder.refuse("half.tif -o no.mj2", &["floating-point", "--pix-fmt gray16le"]);
    // A filter sees the value that is over 1. Lowering the exposure by two stops makes it a half.
    let bright = Image { components: vec![vec![0x4000; 5]; 3], ..row([0; 5]) };
    folder.write("bright.tif", file(&[Page::of(&bright).with(339, [3])]));
    let dimmed = folder.encoded("bright.tif --filter exposure=-2 --pix-fmt gbrp16le");
    assert!(dimmed[0].components.concat().iter().all(|sample| sample.abs_diff(32768) < 200), "{dimmed:?}");

    // The pixels are white, cyan, black, and magenta with a fifth of black.
    let inks = vec![vec![0, 65535, 0, 0], vec![0, 0, 0, 65535], vec![0; 4], vec![0, 0, 65535, 13107]];
    let light = vec![vec![65535, 0, 0, 52428], vec![65535, 65535, 0, 0], vec![65535, 65535, 0, 52428]];
    let [inks, light] =
        [inks, light].map(|components| Image { width: 4, depth: 16, signed: false, components });
    let mut cmyk = Page::of(&inks).with(262, [5]);
    cmyk.fields.remove(&338);
    folder.assert_gives("cmyk.tif", &file(&[cmyk]), "--pix-fmt gbrp16le", &[light]);
    folder.refuse("cmyk.tif -o no.mj2", &["CMYK", "--pix-fmt gbrp16le"]);
}

fn the_profile_and_the_resolution_are_kept() {
    let mut profile = vec![0; 132];
    profile[..40].copy_from_slice(b"\0\0\0\x84    \x02\x20\0\0scnrRGB XYZ twelve bytesacsp");
    let page = Page::of(&Image::noise(SIZE, 3, 8, 0))
        .with(34675, profile.iter().map(|&byte| u32::from(byte)))
        .with(282, [100, 1])
        .with(283, [150, 1]);
    let folder = Folder::new();
    for (orientation, options, aspect) in [(1, "", "3:2"), (1, "--pix-fmt rgb48le", "3:2"), (6, "", "2:3")] {
        folder.write("in.tif", file(&[page.clone().with(274, [orientation])]));
        folder.encode(&format!("in.tif -o out.mj2 {options}"));
        assert_eq!(folder.stream("out.mj2", "v:0")["sample_aspect_ratio"], aspect);
        assert!(folder.read("out.mj2").windows(profile.len()).any(|found| found == profile), "{options}");
    }
}

fn refusals_tell_damage_from_what_is_not_supported() {
    let (folder, page) = (Folder::new(), Page::of(&Image::noise(SIZE, 3, 8, 0)));
    for (tag, values, reason) in [
        (259, &[34712][..], "compression 34712"),
        (262, &[8], "L*a*b*"),
        (277, &[5], "2 extra samples"),
        (258, &[5, 6, 5], "differ"),
        (254, &[4], "mask"),
        (339, &[6], "complex"),
    ] {
        folder.assert_unsupported("in.tif", &file(&[page.clone().with(tag, values.to_vec())]), reason);
    }
    let whole = file(std::slice::from_ref(&page));
    let mut looped = whole.clone();
    looped[whole.len() - page.data.len() - 4] = 8;
    let noise_as_deflate = file(&[page.clone().with(259, [8])]);
    for damaged in [
        &whole[..whole.len() - 1],
        &whole[..20],
        &looped,
        &noise_as_deflate,
        &file(&[page.clone().with(279, [9])]),
    ] {
        folder.write("in.tif", damaged);
        folder.refuse("in.tif -o no.mj2", &["damaged", "in.tif"]);
    }
    folder.write("in.tif", file(&[page.with(256, [u32::MAX]).with(257, [u32::MAX])]));
    folder.refuse("in.tif -o no.mj2", &["4294967295x4294967295", "16384"]);
}

fn a_filter_may_scale_down_what_is_too_large() {
    let (folder, wide) = (Folder::new(), Image::noise((16400, 1), 3, 12, 0));
    let end = Image {
        width: 8,
        components: wide.components.iter().map(|row| row[16392..].into()).collect(),
        ..wide
    };
    folder.assert_gives("wide.tif", &file(&[Page::of(&wide)]), "--filter crop=8:1:16392:0", &[end]);
    folder.refuse("wide.tif -o no.mj2", &["16400x1", "16384"]);
}
