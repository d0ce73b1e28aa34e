//! The checksums that outputs carry, and the damage that they show.

use std::{fs, ops::Range, os::unix::fs::FileExt};

use libtest_mimic::Trial;
use mj2enc::{
    Backend, ColourModel, Config, Denoise, Device, DeviceOptions, Encoder, Format, Frame, Subsampling,
    check::{
        fixity::check_bytes,
        verify::{Options, verify},
    },
};
use serde_json::Value;

use crate::folder::{Folder, MJ2, succeed};

/// Six small frames, with sound that fills two stretches, and timecode.
const TAPE: &str = "-f lavfi -i testsrc2=s=36x18:r=8:d=0.75,noise=alls=9:allf=t -f lavfi -i sine=r=2000:d=0.75 -timecode 01:00:00:00 \
                    -c:v v210 -c:a pcm_s16le in.mov";

pub fn trials() -> Vec<Trial> {
    trials![
        a_flipped_bit_anywhere_fails_verification["ffmpeg"],
        damage_is_named_and_stops_an_encode["ffmpeg", "ffprobe"],
        a_frame_that_decodes_to_other_samples_fails["ffmpeg"],
        the_documented_reader_and_ffmpeg_get_the_same_sums["ffmpeg", "python3"],
        the_emulated_kernel_and_the_cpu_sum_the_samples_alike,
        the_gpu_sums_the_samples_alike["gpu"],
        rhash_checks_the_manifest["ffmpeg", "rhash"],
        damage_to_numbered_files_is_noticed["ffmpeg"],
        join_refuses_a_damaged_part["ffmpeg", "ffprobe"],
        files_without_checksums_say_what_is_unproved["ffmpeg"],
        other_readers_pass_over_the_checksums["ffmpeg", "gst-launch-1.0", "mediainfo"],
    ]
}

impl Folder {
    fn flip(&self, name: &str, bit: u64) {
        let (file, mut byte) =
            (fs::File::options().read(true).write(true).open(self.path(name)).unwrap(), [0]);
        file.read_exact_at(&mut byte, bit / 8).unwrap();
        file.write_all_at(&[byte[0] ^ 1 << (bit % 8)], bit / 8).unwrap();
    }

    /// Whether `mj2 verify` passes, and what it prints.
    fn verify(&self, arguments: &str) -> (bool, String) {
        let output = self.command(MJ2, &format!("verify {arguments}")).output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{arguments}: {}", output.status);
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    fn expect_verdict(&self, arguments: &str, passes: bool, phrases: &[&str]) {
        let (passed, text) = self.verify(arguments);
        assert!(
            passed == passes && phrases.iter().all(|phrase| text.contains(phrase)),
            "{arguments}: {text}"
        );
    }

    /// Where ffprobe finds each packet of a stream.
    fn packets(&self, name: &str, stream: &str) -> Vec<Range<u64>> {
        let found = self.probe(&format!("-show_entries packet=pos,size -select_streams {stream} {name}"));
        let number = |value: &Value| value.as_str().unwrap().parse::<u64>().unwrap();
        let place = |packet: &Value| number(&packet["pos"])..number(&packet["pos"]) + number(&packet["size"]);
        found["packets"].as_array().unwrap().iter().map(place).collect()
    }
}

fn a_flipped_bit_anywhere_fails_verification() {
    let (folder, mut random) = (Folder::with(TAPE), fastrand::Rng::with_seed(1));
    for (name, options) in [("a.mj2", ""), ("b.mov", "--bytes 600"), ("c.mj2", "--strict")] {
        folder.encode(&format!("in.mov {options} -o {name}"));
        let (path, whole) = (folder.path(name), folder.read(name));
        let is_intact = || check_bytes(&path, |_, _| ()).is_ok_and(|fixity| fixity.passed());
        let options = Options { threads: Some(1), ..Options::default() };
        let passes = || verify(&path, &options, |_, _| ()).is_ok_and(|report| report.passed());
        assert!(is_intact() && passes(), "{name}");
        // The boxes at both ends get a flip in every byte, and the samples in one of 16.
        let len = whole.len() as u64;
        for byte in (0..len).filter(|&byte| byte < 128 || byte + 1800 > len || byte % 16 == 0) {
            let bit = 8 * byte + random.u64(..8);
            folder.flip(name, bit);
            assert!(!is_intact(), "{name}, bit {bit}");
            assert!(random.u8(..40) > 0 || !passes(), "{name}, bit {bit}");
            folder.flip(name, bit);
        }
        // The list's own length stands 24 bytes before the end.
        let list = u32::from_be_bytes(*whole[whole.len() - 24..].first_chunk().unwrap()) as usize;
        for changed in
            [&whole[..whole.len() - list], &whole[..whole.len() - 1], &[&whole[..], &[0; 8]].concat()]
        {
            folder.write(name, changed);
            assert!(!is_intact() && !passes(), "{name} with {} bytes", changed.len());
        }
    }
}

fn damage_is_named_and_stops_an_encode() {
    let folder = Folder::with(TAPE);
    folder.encode("in.mov -o good.mj2");
    folder.expect_verdict(
        "good.mj2",
        true,
        &["every byte is as it was written", "6 frames decoded to the very"],
    );
    let (frames, sound) = (folder.packets("good.mj2", "v"), folder.packets("good.mj2", "a"));
    let whole = folder.read("good.mj2");
    // The time of creation, which nothing else would miss.
    let in_index = whole.windows(4).rposition(|kind| kind == b"mvhd").unwrap() as u64 + 9;
    let cases = [
        (frames[4].end - 9, "frame 4 does not match its checksum"),
        (sound[0].start + 50, "sound track 1, from sample 0 to"),
        (in_index, "the index does not match its checksum"),
        (whole.len() as u64 - 40, "the list of checksums does not match"),
    ];
    for (byte, phrase) in cases {
        folder.write("bad.mj2", &whole);
        folder.flip("bad.mj2", 8 * byte);
        folder.expect_verdict("bad.mj2", false, &[phrase]);
        folder.expect_verdict("--quick good.mj2 bad.mj2", false, &[phrase, "every byte is", "1 of 2 files"]);
        folder.refuse("bad.mj2 -o out.mj2", &[phrase]);
        folder.expect_failure(
            &mut folder.command(MJ2, "decode bad.mj2 -o out.y4m"),
            &[phrase, "--ignore-checksums"],
        );
    }
    folder.run(MJ2, "decode bad.mj2 --ignore-checksums -o out.y4m");
    assert_eq!(folder.encode("bad.mj2 --tolerate-errors -o out.mj2")["lossless"], false);
    // The frames can be named even when the index is unreadable.
    folder.write("bad.mj2", &whole);
    [in_index - 17, frames[2].start + 99].iter().for_each(|byte| folder.flip("bad.mj2", 8 * byte));
    let report: Value = serde_json::from_str(&folder.verify("--json bad.mj2").1).unwrap();
    let damage = &report["fixity"]["damage"];
    assert_eq!((&damage[0]["frame"], &damage[1]["content"]), (&2.into(), &"index".into()), "{report}");
}

fn a_frame_that_decodes_to_other_samples_fails() {
    let folder = Folder::with(TAPE);
    folder.encode("in.mov -o out/%d.j2c");
    // As if the encoder had coded frame 2 wrongly: its bytes match their checksum, and are another picture.
    let sum = |name: &str| format!("{:08X}", crc32fast::hash(&folder.read(name)));
    let manifest = String::from_utf8(folder.read("out/checksums.sfv")).unwrap();
    let body =
        manifest[..manifest.rfind("; manifest").unwrap()].replace(&sum("out/2.j2c"), &sum("out/3.j2c"));
    folder.write("out/checksums.sfv", format!("{body}; manifest {:08X}\n", crc32fast::hash(body.as_bytes())));
    folder.write("out/2.j2c", folder.read("out/3.j2c"));
    folder.expect_verdict("--quick out", true, &["every byte is", "Not proved: that the frames decode"]);
    folder.expect_verdict(
        "out",
        false,
        &["frame 2: it does not decode to the samples that it was coded from"],
    );
    let device =
        Device::open(&DeviceOptions { backend: Backend::Emulator, ..DeviceOptions::default() }).unwrap();
    let options = Options { device: Some(&device), ..Options::default() };
    let report = verify(&folder.path("out"), &options, |_, _| ()).unwrap();
    assert_eq!((report.checked_on_gpu(), report.fixity().proved_frames), (6, 5));
    assert!(report.first_failure().unwrap().starts_with("frame 2: it does not decode to"));
}

fn the_documented_reader_and_ffmpeg_get_the_same_sums() {
    let folder = Folder::with(TAPE);
    let page = include_str!("../../docs/fixity.md");
    folder.write("reader.py", page.split("```python\n").nth(1).unwrap().split("```").next().unwrap());
    let hashes = folder.ffmpeg("-i in.mov -an -hash crc32 -f framehash -");
    let hashes = String::from_utf8(hashes).unwrap();
    let rows = hashes.lines().filter(|line| !line.starts_with('#'));
    let expected: Vec<_> = rows.map(|row| row.rsplit(' ').next().unwrap()).collect();
    assert_eq!(expected.len(), 6);
    for output in ["out.mj2", "out.mov", "strict.mj2 --strict", "resumed.mj2 --resume"] {
        folder.encode(&format!("in.mov -o {output}"));
        let printed = folder.run("python3", &format!("reader.py {}", output.split(' ').next().unwrap()));
        assert_eq!(Vec::from_iter(String::from_utf8(printed).unwrap().lines()), expected, "{output}");
    }
    folder.flip("out.mj2", 8000);
    assert!(!folder.command("python3", "reader.py out.mj2").output().unwrap().status.success());
}

fn the_emulated_kernel_and_the_cpu_sum_the_samples_alike() {
    check_sample_checksums(Backend::Emulator);
    check_sample_checksums(Backend::Cpu);
}

fn the_gpu_sums_the_samples_alike() {
    check_sample_checksums(Backend::Gpu);
}

fn check_sample_checksums(backend: Backend) {
    let device = Device::open(&DeviceOptions { backend, ..DeviceOptions::default() }).unwrap();
    let mut random = fastrand::Rng::with_seed(2);
    let formats = [
        Format::new(1, 1, ColourModel::Grey, 8),
        Format::new(517, 3, ColourModel::Grey, 16),
        Format { signed: true, ..Format::new(6, 65, ColourModel::Grey, 12) },
        Format { signed: true, ..Format::new(7, 5, ColourModel::Grey, 8) },
        Format { subsampling: Subsampling::YUV420, ..Format::new(9, 131, ColourModel::YCbCr, 8) },
        Format { alpha: true, ..Format::new(16, 64, ColourModel::Rgb, 10) },
    ];
    for format in formats {
        let mut plane = |component| {
            let (width, height) = format.component_size(component);
            Vec::from_iter((0..width * height).map(|_| random.u16(..) >> (16 - format.depth)))
        };
        let pictures = [(); 2].map(|()| Vec::from_iter((0..format.components()).map(&mut plane)));
        let checksums = |denoise| {
            let mut config = Config::new(format);
            (config.checksum_samples, config.settings.denoise) = (true, denoise);
            let frames = pictures.iter().map(|planes| Frame::from_samples(planes, &format).unwrap());
            Encoder::new(&config, &device).unwrap().encode_all(frames).unwrap()
        };
        let expected = |planes: &[Vec<u16>]| {
            let bytes =
                |sample: &u16| sample.to_le_bytes().into_iter().take(format.depth.div_ceil(8) as usize);
            Some(crc32fast::hash(&Vec::from_iter(planes.iter().flatten().flat_map(bytes))))
        };
        for (packet, planes) in checksums(None).iter().zip(&pictures) {
            assert_eq!(packet.sample_checksum, expected(planes), "{format}");
        }
        // After a filter, the checksum is of what the frame decodes to.
        let filtered = &checksums(Some(Denoise::Median))[1];
        let decoded = mj2enc::check::openjpeg::decode(&filtered.data).unwrap();
        assert_eq!(filtered.sample_checksum, expected(&decoded.samples), "{format}");
    }
}

fn rhash_checks_the_manifest() {
    let folder = Folder::with(TAPE);
    let rhash = |inside: &str, name: &str| {
        let mut command = folder.command("rhash", &format!("-c {name}"));
        let printed = succeed(command.current_dir(folder.path(inside))).stdout;
        String::from_utf8_lossy(&printed)
            .lines()
            .filter(|line| line.contains(" OK") && line.contains('.'))
            .count()
    };
    folder.encode("in.mov -o out/%d.jp2");
    assert_eq!(rhash("out", "checksums.sfv"), 7);
    folder.encode("in.mov --profile imf --filter fps=24 --frames ..6 --bitrate 1M -o reel/%d.j2c");
    assert_eq!((rhash(".", "reel.checksums.sfv"), folder.names("reel").len()), (7, 6));
    // Stretches add to one manifest, and replacing the sequence replaces it.
    for frames in ["3..", "0..3"] {
        folder.run(MJ2, &format!("encode in.mov --no-audio --frames {frames} -o parts/%d.j2c"));
    }
    assert_eq!(rhash("parts", "checksums.sfv"), 6);
    folder.encode("in.mov --no-audio --filter trim=end_frame=2 -o parts/%d.j2c");
    assert_eq!(rhash("parts", "checksums.sfv"), 2);
    folder.encode("in.mov --no-audio --no-checksums -o parts/%d.j2c");
    assert_eq!(folder.names("parts").len(), 6);
}

fn damage_to_numbered_files_is_noticed() {
    let (folder, mut random) = (Folder::with(TAPE), fastrand::Rng::with_seed(3));
    folder.encode("in.mov -o out/%d.j2c");
    let is_intact = || check_bytes(&folder.path("out"), |_, _| ()).is_ok_and(|fixity| fixity.passed());
    for byte in 0..folder.read("out/checksums.sfv").len() as u64 {
        let bit = 8 * byte + random.u64(..8);
        folder.flip("out/checksums.sfv", bit);
        assert!(!is_intact(), "bit {bit}");
        folder.flip("out/checksums.sfv", bit);
    }
    for (name, phrase) in [("out/3.j2c", "frame 3"), ("out/audio.wav", "sound track 1")] {
        folder.flip(name, 2400);
        folder.expect_verdict("out", false, &[phrase, "does not match its checksum"]);
        folder.refuse("out --fps 8 -o again.mj2", &[phrase, "does not match its checksum"]);
        folder.flip(name, 2400);
    }
    folder.expect_verdict("out", true, &["every byte is", "6 frames decoded to the very"]);
    fs::remove_file(folder.path("out/5.j2c")).unwrap();
    folder.expect_verdict("out", false, &["5.j2c) is missing"]);
    // Another program's file of that name is not ours to replace.
    folder.write("other/checksums.sfv", "notes.txt 00000000\n");
    folder.refuse("in.mov -o other/%d.j2c", &["checksums.sfv exists"]);
}

fn join_refuses_a_damaged_part() {
    let folder = Folder::with(TAPE);
    (1..=2).for_each(|part| _ = folder.encode(&format!("in.mov --part {part}/2 -o {part}.mj2")));
    folder.run(MJ2, "join 1.mj2 2.mj2 -o whole.mj2");
    folder.expect_verdict("whole.mj2 2.mj2", true, &["6 frames decoded to the very", "3 frames decoded to"]);
    let label = folder.read("2.mj2").windows(7).position(|text| text == b"\"start\"").unwrap() as u64;
    let places = [folder.packets("2.mj2", "v")[1].end - 9, folder.packets("2.mj2", "a")[0].start, label + 8];
    for (byte, phrase) in places.into_iter().zip(["frame 1", "sound track 1", "the index"]) {
        folder.flip("2.mj2", 8 * byte);
        let mut join = folder.command(MJ2, "join 1.mj2 2.mj2 -o out.mj2");
        folder.expect_failure(&mut join, &["2.mj2", phrase, "does not match its checksum"]);
        folder.flip("2.mj2", 8 * byte);
    }
}

fn files_without_checksums_say_what_is_unproved() {
    let folder = Folder::with(TAPE);
    folder.write("old.mj2", include_bytes!("../released/lossless.mj2"));
    folder.encode("in.mov --no-checksums -o bare.mj2");
    for arguments in ["old.mj2", "--quick old.mj2", "bare.mj2"] {
        folder.expect_verdict(arguments, true, &["Not proved: that it is as it was written"]);
    }
    let summary = folder.encode("in.mov --no-audio --fps 24 -o out.mxf");
    assert!(summary["notes"].to_string().contains("has no checksums"), "{summary}");
    folder.expect_verdict("out.mxf", true, &["Not proved: that it is as it was written"]);
    folder.encode("in.mov --bytes 600 -o lossy.mj2");
    folder.expect_verdict("lossy.mj2", true, &["every byte is", "Not proved: how near the frames come"]);
}

fn other_readers_pass_over_the_checksums() {
    let folder = Folder::with(TAPE);
    for (extension, options) in [("mj2", ""), ("mov", ""), ("mj2", "--strict")] {
        let [with, without] = ["", "--no-checksums"].map(|choice| {
            let name = format!("out.{extension}");
            folder.encode(&format!("in.mov {options} {choice} -o {name}"));
            folder.assert_same_pictures("in.mov", &name, "yuv422p10le");
            folder.gstreamer(&name, "qtdemux name=d d.video_0 ! filesink location=seen");
            let facts = folder.run("mediainfo", &format!("--Inform=Video;%Format%,%FrameCount% {name}"));
            (folder.read("seen"), String::from_utf8(facts).unwrap())
        });
        assert!(with == without && !with.0.is_empty() && with.1.trim() == "JPEG 2000,6", "{}", with.1);
    }
}
