//! `mj2 info`, the box reader and the header parser, on files from other encoders.

use std::{fs, io::Cursor};

use libtest_mimic::Trial;
use mj2enc::{
    ColourModel, Format,
    check::{
        Pattern,
        header::{Codestream, Marker, Progression},
        info::Info,
    },
    container::read::{Movie, TimecodeEntry},
};
use serde_json::json;

use crate::{pictures::opj_compress, test_dir::TestDir};

pub fn trials() -> Vec<Trial> {
    trials![
        info_describes_ffmpegs_movie["ffmpeg"],
        samples_are_where_ffprobe_finds_them["ffmpeg", "ffprobe"],
        info_describes_numbered_and_joined_codestreams["opj_compress"],
        headers_give_what_openjpeg_was_asked_for["opj_compress"],
        false_lengths_are_found["opj_compress"],
        what_is_no_whole_movie_is_named["ffmpeg"],
        no_damage_makes_the_readers_panic["ffmpeg"],
        drop_frame_timecodes_skip_numbers,
    ]
}

const CLIP: &str = "-f lavfi -i testsrc2=s=64x48:r=30000/1001:d=0.2,format=yuv422p,setsar=4/3 \
                    -f lavfi -i sine=r=96000:d=0.2 -ac 2 -c:v jpeg2000 -c:a pcm_s24le";

fn info_describes_ffmpegs_movie() {
    let shop = TestDir::new();
    let tags =
        "-vf setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc -movflags write_colr";
    shop.ffmpeg(&format!("{CLIP} {tags} -timecode 01:09:59;29 a.mov"));
    let info = shop.json("info a.mov");
    let [video, sound, timecode] = [0, 1, 2].map(|index| &info["tracks"][index]);
    assert_eq!(video["frames"], 6);
    assert_eq!(video["frame_rate"], json!({ "num": 30000, "den": 1001 }));
    assert_eq!(video["pixel_aspect"], json!({ "num": 4, "den": 3 }));
    assert_eq!(video["codestream"]["components"][1]["subsampling"], json!({ "x": 2, "y": 1 }));
    let sizes: Vec<_> = shop.samples("a.mov", 0).iter().map(|sample| f64::from(sample.size)).collect();
    let (mean, largest) = (sizes.iter().sum::<f64>() / 6.0, sizes.iter().copied().fold(0.0, f64::max));
    for (field, bytes) in [("mean_bit_rate", mean), ("peak_bit_rate", largest)] {
        assert!((video[field].as_f64().unwrap() - bytes * 8.0 * 30000.0 / 1001.0).abs() < 1.0, "{field}");
    }
    assert_eq!(
        [&sound["rate"], &sound["channels"], &sound["pcm"]["bits"]],
        [&json!(96000.0), &json!(2), &json!(24)]
    );
    assert_eq!(timecode["timecode"], "01:09:59;29");
    let text = shop.mj2("info a.mov");
    assert!(text.contains("3 x 8 bits, 4:2:2") && text.contains("BT.2020 primaries, PQ transfer"), "{text}");
}

fn samples_are_where_ffprobe_finds_them() {
    let shop = TestDir::new();
    let fragments = [
        "frag_keyframe",
        "frag_keyframe+empty_moov",
        "frag_keyframe+default_base_moof",
        "frag_keyframe+omit_tfhd_offset",
    ];
    for flags in ["0", "faststart"].into_iter().chain(fragments) {
        shop.ffmpeg(&format!("{CLIP} -movflags {flags} a.mov"));
        let probe = "-v error -select_streams v -show_entries packet=size,pos -of csv=p=0 a.mov";
        let listed = String::from_utf8(shop.command("ffprobe", probe).output().unwrap().stdout).unwrap();
        let found: Vec<_> =
            shop.samples("a.mov", 0).iter().map(|at| format!("{},{}", at.size, at.offset)).collect();
        assert_eq!(found, listed.lines().collect::<Vec<_>>(), "{flags}");
        assert_eq!((found.len(), shop.samples("a.mov", 1).len()), (6, 19200), "{flags}");
    }
}

fn codestream(options: &str) -> Vec<u8> {
    let format = Format::new(100, 70, ColourModel::Rgb, 12);
    opj_compress(&format, &Pattern::Natural.samples(&format, 1, 0), &options.split(' ').collect::<Vec<_>>())
}

fn info_describes_numbered_and_joined_codestreams() {
    let shop = TestDir::new();
    let frames = ["-r 20", "-r 5 -t 64,64", "-r 10"].map(codestream);
    (8..)
        .zip(&frames)
        .for_each(|(number, frame)| fs::write(shop.path(&format!("f{number}.j2c")), frame).unwrap());
    fs::write(shop.path("all.bin"), frames.concat()).unwrap();
    for name in ["f%d.j2c", "all.bin", "."] {
        let video = &shop.json(&format!("info {name}"))["tracks"][0];
        assert_eq!(
            [&video["frames"], &video["width"], &video["largest_frame_bytes"]],
            [3, 100, frames[1].len()]
        );
        assert!(video["mean_bit_rate"].is_null());
    }
    fs::remove_file(shop.path("f9.j2c")).unwrap();
    shop.fails("info f%d.j2c", &["number 9"]);
}

fn headers_give_what_openjpeg_was_asked_for() {
    let options = "-I -n 3 -b 32,16 -c [64,64] -p RPCL -r 20,10 -t 64,64 -TP R -TLM -PLT -SOP -EPH -C Hello";
    let bytes = codestream(options);
    let parsed = Codestream::parse(&bytes).unwrap();
    parsed.check_lengths().unwrap();
    let (coding, blocks) = (&parsed.coding, &parsed.coding.components);
    assert_eq!(
        (coding.progression, coding.layers, coding.sop, coding.eph),
        (Progression::Rpcl, 2, true, true)
    );
    assert_eq!((blocks.levels, blocks.block.to_string(), parsed.is_reversible()), (2, "32x16".into(), false));
    assert_eq!(blocks.precincts.iter().map(|size| size.width).collect::<Vec<_>>(), [16, 32, 64]);
    assert_eq!(
        (parsed.size.tiles(), parsed.tile_parts.len(), parsed.main.tile_part_lengths.len()),
        (4, 12, 12)
    );
    assert_eq!((parsed.quantisation.steps.len(), parsed.len), (7, bytes.len()));
    assert_eq!(parsed.main.comments, ["Hello"]);

    let cinema = Codestream::parse(&codestream("-cinema4K")).unwrap();
    assert_eq!(cinema.size.profile(), "cinema 4K");
    let changes = cinema.headers().flat_map(|header| &header.progression_changes);
    let top = cinema.coding.components.levels;
    assert_eq!(changes.map(|change| change.resolutions.clone()).collect::<Vec<_>>(), [0..top, top..top + 1]);

    // CAP as T.814 has it, after SIZ: Part 15, irreversible, 12 bit-planes.
    let after_size = parsed.main.segments[0].1.start - 4;
    let ht = [&bytes[..after_size], &[0xFF, 0x50, 0, 8, 0, 2, 0, 0, 0, 0x24], &bytes[after_size..]].concat();
    let capabilities = Codestream::parse(&ht).unwrap().main.capabilities.unwrap();
    assert_eq!((capabilities.ht(), capabilities.ht_magnitude_bound()), (Some(0x24), Some(12)));
}

fn false_lengths_are_found() {
    let bytes = codestream("-n 3 -t 64,64 -TLM -PLT");
    let parsed = Codestream::parse(&bytes).unwrap();
    for marker in [Marker::TLM, Marker::PLT] {
        let mut segments = parsed.headers().flat_map(|header| &header.segments);
        let mut damaged = bytes.clone();
        damaged[segments.find(|(found, _)| *found == marker).unwrap().1.end - 1] ^= 1;
        let error = Codestream::parse(&damaged).unwrap().check_lengths().unwrap_err();
        assert!(error.to_string().contains(&marker.to_string()), "{error}");
    }
    let no_last_tile = [&bytes[..parsed.tile_parts[3].range.start], &[0xFF, 0xD9]].concat();
    let error = Codestream::parse(&no_last_tile).unwrap().check_lengths().unwrap_err();
    assert!(error.to_string().contains("3 of its 4 tiles"), "{error}");
    assert!((0..bytes.len()).all(|len| Codestream::parse(&bytes[..len]).is_err()));
}

fn what_is_no_whole_movie_is_named() {
    let shop = TestDir::new();
    shop.ffmpeg(&format!("{CLIP} last.mov -c:v jpeg2000 -an -movflags faststart first.mov"));
    let cut = shop.samples("first.mov", 0)[4].offset as usize + 10;
    shop.alter("first.mov", "cut.mov", |bytes| bytes.truncate(cut));
    shop.fails("info cut.mov", &["cut short", "frame 4"]);
    shop.alter("last.mov", "cut.mov", |bytes| bytes.truncate(cut));
    shop.fails("verify cut.mov", &["cut short", "index"]);
    for text in ["", "Not a movie, but long enough to be taken for a box."] {
        fs::write(shop.path("text.mj2"), text).unwrap();
        shop.fails("info text.mj2", &["text.mj2", "not a Motion JPEG 2000"]);
    }
    shop.fails("info missing.mj2", &["missing.mj2"]);
}

fn no_damage_makes_the_readers_panic() {
    let shop = TestDir::new();
    shop.ffmpeg(&format!("{CLIP} -t 0.07 -timecode 00:00:01:00 -movflags frag_keyframe a.mov"));
    let whole = fs::read(shop.path("a.mov")).unwrap();
    let headers = shop.samples("a.mov", 0)[0].offset as usize + 300;
    let mut random = fastrand::Rng::with_seed(4);
    let mut survives = |_: &u32| {
        let mut bytes = whole.clone();
        for _ in 0..random.usize(1..6) {
            bytes[random.usize(..headers)] = [0, 1, 0x7F, 0xFF, random.u8(..)][random.usize(..5)];
        }
        let mut file = Cursor::new(bytes);
        Movie::read(&mut file)
            .is_ok_and(|movie| Info::new(&movie, &mut file).is_ok_and(|info| !info.to_string().is_empty()))
    };
    assert!((300..2700).contains(&(0..3000).filter(&mut survives).count()), "both outcomes must be common");
}

fn drop_frame_timecodes_skip_numbers() {
    let entry =
        TimecodeEntry { drop_frame: true, frames_per_second: 30, rate: mj2enc::Rational::new(30000, 1001) };
    let texts = [1799, 1800, 17981, 17982, 107_892].map(|frame| entry.text(frame));
    assert_eq!(texts, ["00:00:59;29", "00:01:00;02", "00:09:59;29", "00:10:00;00", "01:00:00;00"]);
}
