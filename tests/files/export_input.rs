//! JPEG 2000 as the input of `mj2 encode`.

use libtest_mimic::Trial;

use crate::{
    export::{decode, master},
    folder::{CLIP, Folder},
};

pub fn trials() -> Vec<Trial> {
    trials![
        a_second_generation_has_the_first_ones_codestreams,
        frames_stay_on_the_card,
        palettes_and_channel_order_are_honoured["ffmpeg"],
        two_fields_are_woven_when_decoded["ffmpeg"],
    ]
}

fn a_second_generation_has_the_first_ones_codestreams() {
    for (pix_fmt, depth, planes, coder) in
        [("gray12le", 12, 1, "ebcot"), ("gbrp12le", 12, 3, "ht"), ("yuv444p10le", 10, 3, "ebcot")]
    {
        let folder = Folder::new();
        master(&folder, pix_fmt, "20x12", depth, 3 * planes * 20 * 12);
        let raw = format!("source.raw --raw-size 20x12 --raw-format {pix_fmt}");
        let still = if coder == "ht" { "stills/%d.jph" } else { "stills/%d.jp2" };
        folder.encode(&format!("{raw} -o first/%d.j2c"));
        for between in ["between.mj2", "between.mov", still] {
            let format = &folder.encode(&format!("{raw} --coder {coder} -o {between}"))["video"]["format"];
            assert_eq!(&folder.encode(&format!("{between} -o second/%d.j2c"))["video"]["format"], format);
            for frame in 0..3 {
                let [first, second] =
                    ["first", "second"].map(|name| folder.read(&format!("{name}/{frame}.j2c")));
                assert!(first == second, "{pix_fmt} through {between}");
            }
        }
    }
}

fn frames_stay_on_the_card() {
    let folder = Folder::new();
    master(&folder, "gray12le", "16x8", 12, 4 * 16 * 8);
    folder.encode("master.mj2 -o first/%d.j2c");
    for input in ["master.mj2", "first"] {
        let summary = folder.encode(&format!("{input} --backend emulator -o second/%d.j2c"));
        // The first frame is decoded before the device is open.
        assert_eq!(summary["frames_from_gpu_memory"], 3, "{input}");
        assert!(
            (0..4).all(|frame| folder.read(&format!("first/{frame}.j2c"))
                == folder.read(&format!("second/{frame}.j2c")))
        );
    }
}

/// A JP2 file of 4x2 pixels, with these boxes in its header.
fn jp2(codestream: &[u8], components: u8, boxes: &[(&[u8; 4], &[u8])]) -> Vec<u8> {
    let boxed = |kind: &[u8; 4], body: &[u8]| [&(body.len() as u32 + 8).to_be_bytes(), kind, body].concat();
    let mut header = boxed(b"ihdr", &[0, 0, 0, 2, 0, 0, 0, 4, 0, components, 7, 7, 0, 0]);
    header.extend(boxed(b"colr", &[1, 0, 0, 0, 0, 0, 16]));
    header.extend(boxes.iter().flat_map(|(kind, body)| boxed(kind, body)));
    let start = [boxed(b"jP  ", b"\r\n\x87\n"), boxed(b"ftyp", b"jp2 \0\0\0\0jp2 ")].concat();
    [start, boxed(b"jp2h", &header), boxed(b"jp2c", codestream)].concat()
}

fn palettes_and_channel_order_are_honoured() {
    let folder = Folder::new();
    let colours = [[10, 20, 30], [200, 100, 0], [1, 255, 77]];
    let indices = [0, 1, 2, 2, 1, 0, 0, 2];
    let expected = indices.map(|index: u8| colours[usize::from(index)]);
    let coded = |pix_fmt: &str, samples: &[u8]| {
        folder.write("source.raw", samples);
        folder.encode(&format!("source.raw --raw-size 4x2 --raw-format {pix_fmt} -o %d.j2c"));
        folder.read("0.j2c")
    };
    let palette = [&[0, 3, 3, 7, 7, 7][..], colours.as_flattened()].concat();
    let mapping = [0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1, 2];
    folder
        .write("palette.jp2", jp2(&coded("gray", &indices), 1, &[(b"pclr", &palette), (b"cmap", &mapping)]));
    let turned = expected.map(|[red, green, blue]| [blue, red, green]);
    let order = [0, 3, 0, 0, 0, 0, 0, 3, 0, 1, 0, 0, 0, 1, 0, 2, 0, 0, 0, 2];
    folder.write("turned.jp2", jp2(&coded("rgb24", turned.as_flattened()), 3, &[(b"cdef", &order)]));
    for input in ["palette.jp2", "turned.jp2"] {
        folder.encode(&format!("{input} -o out.mj2"));
        decode(&folder, &format!("{input} -o out.png"));
        for output in ["out.mj2", "out.png"] {
            assert_eq!(folder.pictures(output, "rgb24"), expected.as_flattened(), "{input} to {output}");
        }
    }
}

fn two_fields_are_woven_when_decoded() {
    let folder = Folder::with(&format!("{CLIP} -frames:v 1 -pix_fmt yuv422p frame.y4m"));
    folder.encode("frame.y4m --filter setfield=tff,separatefields -o field%d.j2k");
    folder.write("pair0.j2k", [folder.read("field0.j2k"), folder.read("field1.j2k")].concat());
    decode(&folder, "pair%d.j2k -o out.y4m");
    folder.assert_same_pictures("frame.y4m", "out.y4m", "yuv422p");
    assert_eq!(folder.stream("out.y4m", "v:0")["field_order"], "tt");
}
