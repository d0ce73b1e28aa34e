//! `mj2 decode`. The tests write the samples, and FFmpeg's decoders read the outputs.

use libtest_mimic::Trial;
use mj2enc::{
    Backend, Device, DeviceOptions,
    container::{
        WriteOptions, Writer,
        read::{FrameError, Reader},
    },
    decode::DecoderOptions,
    picture::{
        AudioBlock, AudioTrack, ColourModel, Description, Format, LightLevel, MasteringDisplay, Pcm, Rational,
    },
    pipeline::{self, decode},
};

use crate::folder::{CLIP, Folder, MJ2, difference, number, succeed};

pub fn trials() -> Vec<Trial> {
    trials![
        grey_comes_back["ffmpeg"],
        rgb_comes_back["ffmpeg"],
        ycbcr_comes_back["ffmpeg"],
        widened_samples_keep_their_top_bits["ffmpeg"],
        signed_samples_come_back_or_are_refused["ffmpeg", "opj_compress"],
        sound_comes_back_with_its_frames["ffmpeg"],
        tags_and_timing_come_back["ffmpeg"],
        hdr_rotation_profile_and_delay_come_back["ffmpeg"],
        conversions_show_the_right_colours["ffmpeg"],
        reduced_and_early_layers_are_openjpegs["ffmpeg", "opj_decompress"],
        a_failure_leaves_nothing["ffmpeg"],
        the_library_reads_frames_in_any_order_and_can_be_cancelled,
    ]
}

/// Runs a decode that must succeed, and gives what it says.
pub fn decode(folder: &Folder, arguments: &str) -> String {
    String::from_utf8(succeed(&mut folder.command(MJ2, &format!("decode -y {arguments}"))).stderr).unwrap()
}

fn refuse(folder: &Folder, arguments: &str, phrases: &[&str]) {
    folder.expect_failure(&mut folder.command(MJ2, &format!("decode {arguments}")), phrases);
}

fn words(bytes: &[u8]) -> Vec<u16> {
    bytes.as_chunks().0.iter().map(|&word| u16::from_le_bytes(word)).collect()
}

/// Encodes `count` random samples as `master.mj2`, and gives their bytes.
pub fn master(folder: &Folder, pix_fmt: &str, size: &str, depth: u32, count: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    let sample =
        |_| (random.u32(..1 << depth) as u16).to_le_bytes().into_iter().take(depth.div_ceil(8) as usize);
    let bytes: Vec<u8> = (0..count).flat_map(sample).collect();
    folder.write("source.raw", &bytes);
    folder.encode(&format!("source.raw --raw-size {size} --raw-format {pix_fmt} --fps 25 -o master.mj2"));
    bytes
}

/// Each output, which FFmpeg must read in `pix_fmt` as the source's two frames.
fn assert_come_back(size: &str, cases: &[(&str, u32, usize, &str)]) {
    for &(pix_fmt, depth, samples, outputs) in cases {
        let folder = Folder::new();
        let source = master(&folder, pix_fmt, size, depth, 2 * samples);
        for output in outputs.split(' ') {
            let name = if matches!(output, "tif" | "dpx" | "png") { "%d" } else { "out" };
            let said = decode(&folder, &format!("master.mj2 -o {name}.{output}"));
            let found = match output {
                "raw" => folder.read("out.raw"),
                _ => folder.pictures(&format!("{name}.{output}"), pix_fmt),
            };
            assert!(found == source && !said.contains("warning"), "{pix_fmt} in {output}: {said}");
        }
    }
}

fn grey_comes_back() {
    let pixels = 37 * 21;
    assert_come_back(
        "37x21",
        &[
            ("gray12le", 12, pixels, "raw y4m mkv dpx"),
            ("gray10le", 10, pixels, "mkv dpx"),
            ("gray", 8, pixels, "y4m tif dpx png"),
            ("gray16le", 16, pixels, "mov tif dpx png"),
            ("ya8", 8, 2 * pixels, "mkv tif png"),
        ],
    );
}

fn rgb_comes_back() {
    let pixels = 37 * 21;
    assert_come_back(
        "37x21",
        &[
            ("rgb24", 8, 3 * pixels, "mkv mov tif dpx png"),
            ("rgba", 8, 4 * pixels, "mkv mov"),
            ("gbrp10le", 10, 3 * pixels, "mov dpx"),
            ("gbrp12le", 12, 3 * pixels, "mkv dpx"),
            ("gbrap10le", 10, 4 * pixels, "mkv dpx"),
            ("rgb48le", 16, 3 * pixels, "mov"),
            ("rgba64le", 16, 4 * pixels, "mov tif dpx png"),
        ],
    );
}

fn ycbcr_comes_back() {
    let pixels = 38 * 22;
    assert_come_back(
        "38x22",
        &[
            ("yuv422p10le", 10, 2 * pixels, "raw y4m mkv mov"),
            ("yuv422p", 8, 2 * pixels, "mov"),
            ("yuv444p", 8, 3 * pixels, "mov"),
            ("yuv444p10le", 10, 3 * pixels, "mov"),
            ("yuva444p", 8, 4 * pixels, "y4m mkv mov"),
        ],
    );
    assert_come_back("37x21", &[("yuv420p", 8, 37 * 21 + 2 * 19 * 11, "raw y4m mkv")]);
}

fn widened_samples_keep_their_top_bits() {
    let folder = Folder::new();
    let source = master(&folder, "gray12le", "37x21", 12, 37 * 21);
    let scaled: Vec<_> = words(&source).iter().map(|sample| sample << 4 | sample >> 8).collect();
    for output in ["one.tif", "one.png", "out.mov"] {
        assert!(decode(&folder, &format!("master.mj2 -o {output}")).contains("widened without loss"));
        assert_eq!(words(&folder.pictures(output, "gray16le")), scaled, "{output}");
    }
    assert_eq!(folder.run(MJ2, "decode master.mj2 --raw -o -"), source);
    folder.write("piped.y4m", folder.run(MJ2, "decode master.mj2 -o -"));
    assert_eq!(folder.pictures("piped.y4m", "gray12le"), source);
}

fn signed_samples_come_back_or_are_refused() {
    let folder = Folder::new();
    let source: Vec<u8> = (0..64 * 64).flat_map(|index: i16| (index - 2048).to_le_bytes()).collect();
    folder.write("source.rawl", &source);
    folder.run("opj_compress", "-i source.rawl -F 64,64,1,12,s -o signed.j2k");
    assert_eq!(folder.encode("signed.j2k -o master.mj2")["video"]["format"]["signed"], true);
    decode(&folder, "master.mj2 -o out.raw");
    assert_eq!(folder.read("out.raw"), source);
    decode(&folder, "master.mj2 -o out.tif");
    assert!(folder.read("out.tif").windows(source.len()).any(|bytes| bytes == source));
    for output in ["png", "dpx", "mkv", "mov", "y4m"] {
        refuse(
            &folder,
            &format!("master.mj2 -o out.{output}"),
            &["cannot hold 64x64 signed 12-bit grey", ".raw"],
        );
    }
}

fn sound_comes_back_with_its_frames() {
    let sound = "-f lavfi -i anoisesrc=d=0.4:seed=1 -f lavfi -i sine=r=44100:d=0.4 -map 0 -map 1 -map 2";
    let codecs = "-t 0.4 -c:v ffv1 -ac:a:0 2 -c:a:0 pcm_s24le -c:a:1 pcm_s16le -metadata:s:a:1 language=fra";
    let folder = Folder::with(&format!("{CLIP} {sound} {codecs} source.mkv"));
    folder.encode("source.mkv -o master.mj2");
    let tracks = [0, 1].map(|track| folder.sound("source.mkv", track, "s32le"));
    let pictures = folder.pictures("source.mkv", "yuv420p");
    for (output, wavs) in [
        ("out.mkv", None),
        ("out.mov", None),
        ("out.y4m", Some(["out.y4m.wav", "out.y4m.2.wav"])),
        ("frames/%d.dpx", Some(["frames/audio1.wav", "frames/audio2.wav"])),
    ] {
        // A frame has 1920 samples of two channels, and 1764 of one.
        for (range, frames) in [("0..", 0..10), ("3..7", 3..7)] {
            _ = std::fs::remove_dir_all(folder.path("frames"));
            decode(&folder, &format!("master.mj2 --frames {range} -o {output}"));
            for (track, bytes) in [(0, 1920 * 8), (1, 1764 * 4)] {
                let (name, index) = wavs.map_or((output, track), |wavs| (wavs[track], 0));
                let expected = &tracks[track][frames.start * bytes..frames.end * bytes];
                assert!(folder.sound(name, index, "s32le") == expected, "{name}, {range}, track {track}");
            }
        }
    }
    assert!(folder.pictures("out.mkv", "yuv420p") == pictures[3 * 4608..7 * 4608]);
    assert_eq!(folder.names("frames")[..4], ["3.dpx", "4.dpx", "5.dpx", "6.dpx"]);
    assert_eq!(folder.stream("out.mov", "a:1")["tags"]["language"], "fra");
    assert!(
        decode(&folder, "master.mj2 -q -o -").contains("warning: standard output has no place for the sound")
    );

    decode(&folder, "master.mj2 -o out.mp4");
    let level = |name| {
        let samples = words(&folder.ffmpeg(&format!("-i {name} -map 0:a:1 -t 0.35 -ar 48000 -f s16le -")));
        samples.iter().map(|&sample| f64::from(sample as i16).abs()).sum::<f64>()
    };
    assert!((level("out.mp4") / level("source.mkv") - 1.0).abs() < 0.05);
}

fn tags_and_timing_come_back() {
    let filter =
        "setsar=10/11,setfield=bff,setpts=N*N+N,setparams=color_primaries=bt2020:color_trc=smpte2084";
    let tags =
        "-fps_mode passthrough -frames:v 4 -pix_fmt yuv422p10le -colorspace bt2020nc -timecode 01:02:03:04";
    let folder = Folder::with(&format!("{CLIP} -vf {filter} {tags} -c:v v210 -field_order bt source.mov"));
    folder.encode("source.mov -o master.mj2");
    let source = folder.stream("source.mov", "v:0");
    for output in ["out.mkv", "out.mov", "out.mp4"] {
        let said = decode(&folder, &format!("master.mj2 -o {output}"));
        assert!(!said.contains("warning"), "{said}");
        let found = folder.stream(output, "v:0");
        for tag in ["sample_aspect_ratio", "color_primaries", "color_transfer", "color_space"] {
            assert!(found[tag] == source[tag] && found[tag].is_string(), "{tag} of {output}: {found}");
        }
        assert!(found["field_order"].as_str().unwrap().starts_with('b'), "{found}");
        assert!(found["tags"].to_string().contains("01:02:03:04"), "{found}");
        assert_eq!(folder.times(output, "v:0"), [0.0, 0.08, 0.24, 0.48], "{output}");
    }
    let said = decode(&folder, "master.mj2 -o out.y4m");
    assert!(said.contains("variable timing") && said.contains("colour tags, timecode"), "{said}");

    folder.ffmpeg(&format!("{CLIP} -pix_fmt rgb24 -c:v rawvideo -timecode 10:00:00:23 film.mov"));
    folder.encode("film.mov -o film.mj2");
    decode(&folder, "film.mj2 --frames 1..3 -o %d.dpx");
    assert_eq!(folder.read("2.dpx")[1920..1924], [0x10, 0x00, 0x01, 0x00]);
    folder.encode("film.mov --no-audio -o coded/%d.j2c");
    assert!(decode(&folder, "coded -o 24.mkv").contains("--fps"));
    decode(&folder, "coded --fps 50 -o 50.mov");
    assert_eq!(number(&folder.stream("50.mov", "v:0")["duration"]), 0.5);
}

fn hdr_rotation_profile_and_delay_come_back() {
    let folder = Folder::new();
    master(&folder, "rgb24", "32x16", 8, 3 * 32 * 16);
    folder.encode("master.mj2 -o %d.j2c");
    let mut description = Description::new(Format::new(32, 16, ColourModel::Rgb, 8), Rational::new(1, 1));
    let (video, profile) = (&mut description.video, b"a profile that nothing here interprets ".repeat(4));
    let chromaticities = [[8500, 39850], [6550, 2300], [35400, 14600], [15635, 16450]];
    video.mastering = Some(MasteringDisplay { chromaticities, max_luminance: 10_000_000, min_luminance: 50 });
    video.light_level = Some(LightLevel { max_content: 900, max_frame_average: 300 });
    (video.matrix, video.icc_profile) =
        ([0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30], Some(profile.clone()));
    description.audio.push(AudioTrack::new(8000, 1, Pcm::U8));
    let mut writer =
        Writer::create(&folder.path("tagged.mj2"), &description, &WriteOptions::default()).unwrap();
    writer.write_frame(folder.read("0.j2c").into(), 1).unwrap();
    writer.write_audio(&AudioBlock { track: 0, start: 2000, data: vec![200; 4000] }).unwrap();
    writer.finish().unwrap();

    for output in ["out.mkv", "out.mov", "out.mp4"] {
        let said = decode(&folder, &format!("tagged.mj2 -o {output}"));
        let found = folder.stream(output, "v:0")["side_data_list"].clone();
        let value = |key| found.as_array().unwrap().iter().find_map(|data| data.get(key));
        let ratio = |key| {
            let (num, den) = value(key).unwrap().as_str().unwrap().split_once('/').unwrap();
            num.parse::<f64>().unwrap() / den.parse::<f64>().unwrap()
        };
        assert!((ratio("red_x") - 0.708).abs() < 1e-6 && ratio("max_luminance") == 1000.0, "{found}");
        assert_eq!(value("max_content").unwrap(), 900);
        assert_eq!(
            value("rotation").is_some_and(|angle| angle == -90),
            !said.contains("rotation"),
            "{output}"
        );
    }
    assert_eq!(number(&folder.stream("out.mov", "a:0")["start_time"]), 0.25);
    assert!(decode(&folder, "tagged.mj2 -o out.tif").contains("2000 samples of silence"));
    assert_eq!(folder.sound("out.tif.wav", 0, "u8"), [vec![128; 2000], vec![200; 4000]].concat());
    for output in ["out.mov", "out.tif"] {
        assert!(folder.read(output).windows(profile.len()).any(|bytes| bytes == profile), "{output}");
    }
}

fn conversions_show_the_right_colours() {
    let colour = [200, 90, 40];
    let picture = colour.repeat(64 * 48);
    let (folder, input) = (Folder::new(), "-f rawvideo -s 64x48 -pix_fmt rgb24 -i source.rgb");
    folder.write("source.rgb", &picture);
    folder.ffmpeg(&format!(
        "{input} -vf scale=out_color_matrix=bt709 -pix_fmt yuv420p10le -colorspace bt709 -c:v ffv1 709.mkv"
    ));
    folder.encode("709.mkv -o ycbcr.mj2");
    assert!(decode(&folder, "ycbcr.mj2 -q -o out.png").contains("converted to RGB"));
    assert!(difference(&folder.pictures("out.png", "rgb24"), &picture).0 <= 1);

    // The colour on a BT.1886 display of 48 cd/m², as X'Y'Z' (SMPTE ST 428-1).
    let light = colour.map(|code| (f64::from(code) / 255.0).powf(2.4));
    let xyz = [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]].map(|row| {
        let value: f64 = row.iter().zip(light).map(|(share, light)| share * light).sum();
        ((4095.0 * (value * 48.0 / 52.37).powf(1.0 / 2.6)).round() as u16) << 4
    });
    folder.write("xyz.raw", xyz.map(u16::to_le_bytes).concat().repeat(64 * 48));
    folder.encode("xyz.raw --raw-size 64x48 --raw-format xyz12le -o xyz.mj2");
    folder.encode("source.rgb --raw-size 64x48 --raw-format rgb24 -o rgb.mj2");
    for name in ["xyz", "rgb", "ycbcr"] {
        decode(&folder, &format!("{name}.mj2 -o {name}.mp4"));
        assert_eq!(folder.stream(&format!("{name}.mp4"), "v:0")["color_space"], "bt709");
        let shown = folder.ffmpeg(&format!(
            "-i {name}.mp4 -sws_flags accurate_rnd+full_chroma_int -pix_fmt rgb24 -f rawvideo -"
        ));
        assert!(difference(&shown, &picture).0 <= 3, "{name}: {:?}", &shown[..3]);
    }
    assert!(decode(&folder, "xyz.mj2 -o xyz.tif").contains("X', Y' and Z'"));
    assert_eq!(folder.pictures("xyz.tif", "rgb48le"), folder.read("xyz.raw"));
}

fn reduced_and_early_layers_are_openjpegs() {
    let folder = Folder::with(&format!("{CLIP} -frames:v 1 -pix_fmt gray source.png"));
    folder.encode("source.png --levels 3 --layers 400B -o %d.j2k");
    for (own, theirs) in [("--reduce 2", "-r 2"), ("--layers 1", "-l 1")] {
        folder.run("opj_decompress", &format!("-i 0.j2k -o expected.raw {theirs}"));
        decode(&folder, &format!("0.j2k {own} -o out.raw"));
        assert!(folder.read("out.raw") == folder.read("expected.raw"), "{own}");
        assert!(folder.read("out.raw") != folder.pictures("source.png", "gray"));
    }
    refuse(&folder, "0.j2k --reduce 4 -o small.raw", &["3 wavelet levels", "--reduce"]);
}

fn a_failure_leaves_nothing() {
    let folder = Folder::with(&format!("{CLIP} -f lavfi -i sine -t 0.2 -c:v ffv1 -c:a pcm_s16le source.mkv"));
    folder.encode("source.mkv -o coded/%d.j2c --no-checksums");
    folder.encode("source.mkv -o master.mov");
    refuse(&folder, "master.mov -y -o ./master.mov", &["is the input"]);
    refuse(&folder, "master.mov -o source.mkv", &["exists", "-y"]);
    refuse(&folder, "master.mov -o out.tif", &["holds one frame"]);
    refuse(&folder, "master.mov -o out.avi", &["picks no kind"]);
    refuse(&folder, "master.mov --frames 5.. -o out.raw", &["past the input's 5 frames"]);
    let (whole, older) = (folder.read("coded/3.j2c"), folder.read("source.mkv"));
    folder.write("coded/3.j2c", &whole[..whole.len() / 2]);
    for output in ["source.mkv", "out.mp4", "out.y4m", "%d.png"] {
        refuse(&folder, &format!("coded -y -o {output}"), &["frame 3"]);
    }
    assert!(folder.read("source.mkv") == older);
    decode(&folder, "coded --frames 4.. -o last.raw");
    assert!(folder.read("last.raw") == folder.pictures("source.mkv", "yuv420p")[4 * 4608..]);
}

fn the_library_reads_frames_in_any_order_and_can_be_cancelled() {
    let folder = Folder::new();
    let source = master(&folder, "gray", "8x4", 8, 32 * 20);
    let device = Device::open(&DeviceOptions { backend: Backend::Cpu, ..DeviceOptions::default() }).unwrap();
    let mut reader = Reader::open(&folder.path("master.mj2"), &DecoderOptions::default(), &device).unwrap();
    for index in [7, 7, 0, 1, 2, 3, 5, 4, 19, 18, 19] {
        let picture = reader.frame(index).unwrap();
        assert_eq!(picture.frame.planes[0].host_bytes().unwrap(), &source[32 * index as usize..][..32]);
    }
    assert!(matches!(reader.frame(20), Err(FrameError::PastEnd { frames: 20 })));
    let planes =
        reader.frames(2..99).map(|picture| picture.unwrap().frame.planes[0].host_bytes().unwrap().to_vec());
    assert_eq!(planes.flatten().collect::<Vec<_>>(), source[64..]);

    let (job, before) =
        (decode::Job::new(folder.path("master.mj2"), folder.path("out.raw")), folder.names("."));
    let outcome = job.run(&device, |_| job.cancellation().cancel());
    assert!(matches!(outcome, Err(decode::Error::Job(pipeline::Error::Cancelled))));
    assert_eq!(folder.names("."), before);
}
