//! Wrong files that verification must fail, true lossy ones that it must pass, and what its verdict covers.

use std::{fs, sync::LazyLock};

use libtest_mimic::Trial;
use mj2enc::{
    Backend, Coder, ColourModel, Config, Device, DeviceOptions, Encoder, Format, Frame, Rate, Rational, Size,
    check::{
        Pattern,
        verify::{Fault, Options, Report, verify},
    },
    container::{Description, WriteOptions, Writer},
    source::{self, RawVideo},
};

use crate::{pictures::opj_compress, test_dir::TestDir};

pub fn trials() -> Vec<Trial> {
    trials![
        one_lossy_frame_fails_a_lossless_file,
        a_lossless_frame_whose_header_claims_the_97_fails,
        wrong_lossy_frames_fail_at_every_rate,
        our_lossy_frames_pass_at_any_rate,
        openjpegs_lossy_frames_pass_at_any_rate["opj_compress"],
        a_frame_is_held_to_the_encoders_figure,
        changed_tags_and_sample_entries_fail["ffmpeg"],
        the_verdict_says_what_it_covers["ffmpeg"],
        nothing_is_exact_after_tolerated_damage["ffmpeg"],
        rounded_sound_is_not_exact["ffmpeg"],
        a_tag_that_the_first_version_left_out_is_a_caveat["ffmpeg"],
        signed_samples_are_compared_by_their_values,
    ]
}

type Picture = Vec<Vec<u16>>;

fn rgb() -> Format {
    Format::new(96, 64, ColourModel::Rgb, 8)
}

fn natural(frame: u64) -> Picture {
    Pattern::Natural.samples(&rgb(), 1, frame)
}

fn config(rate: Rate, coder: Coder) -> Config {
    let mut config = Config::new(rgb());
    (config.settings.rate, config.settings.coder) = (rate, coder);
    config
}

/// The codestream, and the squared error that the encoder reports.
fn encode(config: &Config, picture: &Picture) -> mj2enc::Result<(Vec<u8>, f64)> {
    let device =
        Device::open(&DeviceOptions { backend: Backend::Cpu, threads: Some(1), ..Default::default() })?;
    let frame = Frame::from_samples(picture, &config.format)?;
    let packet = Encoder::new(config, &device)?.encode_all([frame])?.remove(0);
    Ok((packet.data.to_vec(), packet.squared_error))
}

/// Verifies a movie of `codestreams` against raw `sources`, which are grey or RGB of 8 or 16 bits.
///
/// The emulator, and the GPU if there is one, must find the very faults that the CPU does.
fn check(format: Format, codestreams: &[Vec<u8>], sources: &[Picture], reported: Option<&[f64]>) -> Report {
    let folder = TestDir::new();
    let (movie, raw) = (folder.path("a.mj2"), folder.path("in.raw"));
    let description = Description::new(format, Rational::new(24, 1));
    let mut writer = Writer::create(&movie, &description, &WriteOptions::default()).unwrap();
    codestreams.iter().for_each(|codestream| writer.write_frame(codestream.clone().into(), 1).unwrap());
    writer.finish().unwrap();
    let samples = sources.iter().flat_map(|picture| {
        (0..picture[0].len()).flat_map(move |at| picture.iter().map(move |component| component[at]))
    });
    let bytes = samples.flat_map(|sample| sample.to_le_bytes().into_iter().take(format.depth as usize / 8));
    fs::write(&raw, Vec::from_iter(bytes)).unwrap();
    let pix_fmt =
        [["gray", "gray16le"], ["rgb24", "rgb48le"]][format.components() / 3][format.depth as usize / 16];
    let size = Size { width: format.width, height: format.height };
    let reading = source::Options {
        raw: Some(RawVideo { size, pix_fmt: pix_fmt.into() }),
        fps: Some(Rational::new(24, 1)),
        ..Default::default()
    };
    let options = Options { source: Some((&raw, &reading)), reported_errors: reported, ..Default::default() };
    let report = verify(&movie, &options, |_, _| ()).unwrap();
    for device in &*KERNEL_DEVICES {
        let other = verify(&movie, &Options { device: Some(device), ..options.clone() }, |_, _| ()).unwrap();
        assert_eq!(other.checked_on_gpu(), codestreams.len() as u64, "{other}");
        assert_eq!(other.faults(), report.faults(), "on {device:?}");
    }
    report
}

static KERNEL_DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let open = |backend| Device::open(&DeviceOptions { backend, ..DeviceOptions::default() });
    [open(Backend::Emulator).unwrap()].into_iter().chain(open(Backend::Gpu)).collect()
});

fn one_lossy_frame_fails_a_lossless_file() {
    let sources: Vec<_> = (0..3).map(natural).collect();
    let code = |rate, frame: usize| encode(&config(rate, Coder::Ebcot), &sources[frame]).unwrap().0;
    let lossless: Vec<_> = (0..3).map(|frame| code(Rate::Lossless, frame)).collect();
    assert!(check(rgb(), &lossless, &sources, None).is_exact_copy());
    for frame in 0..3 {
        let mut mixed = lossless.clone();
        mixed[frame] = code(Rate::Psnr(50.0), frame);
        let report = check(rgb(), &mixed, &sources, None);
        assert!(matches!(report.faults(), [Fault::NotExact { .. }]), "{report}");
        assert!(report.first_failure().unwrap().starts_with(&format!("frame {frame}:")), "{report}");
    }
}

fn a_lossless_frame_whose_header_claims_the_97_fails() {
    let mut codestream = encode(&config(Rate::Lossless, Coder::Ebcot), &natural(0)).unwrap().0;
    let cod = codestream.windows(2).position(|marker| marker == [0xFF, 0x52]).unwrap();
    codestream[cod + 13] ^= 1;
    let report = check(rgb(), &[codestream], &[natural(0)], None);
    assert!(matches!(report.faults(), [Fault::ReversibleNotExact { .. }]), "{report}");
}

fn wrong_lossy_frames_fail_at_every_rate() {
    let source = natural(0);
    let each = |change: &dyn Fn(&[u16]) -> Vec<u16>| source.iter().map(|plane| change(plane)).collect();
    let wrong: [(&str, Picture); 7] = [
        ("upside down", each(&|plane| plane.chunks(96).rev().flatten().copied().collect())),
        ("mirrored", each(&|plane| plane.chunks(96).flat_map(|row| row.iter().rev()).copied().collect())),
        ("shifted", each(&|plane| [&plane[3..], &plane[..3]].concat())),
        ("red for blue", source.iter().rev().cloned().collect()),
        ("the next frame", natural(1)),
        ("limited range", each(&|plane| plane.iter().map(|sample| 16 + sample * 219 / 255).collect())),
        (
            "flat",
            each(&|plane| {
                vec![
                    (plane.iter().map(|&it| usize::from(it)).sum::<usize>() / plane.len()) as u16;
                    plane.len()
                ]
            }),
        ),
    ];
    let mut passed = Vec::new();
    for (rate, coder) in
        [(Rate::Bytes(700), Coder::Ebcot), (Rate::Bytes(1500), Coder::Ht), (Rate::Quality(90), Coder::Ebcot)]
    {
        for (name, picture) in &wrong {
            let codestream = encode(&config(rate, coder), picture).unwrap().0;
            let report = check(rgb(), &[codestream], std::slice::from_ref(&source), None);
            if !matches!(report.faults(), [Fault::BeyondQuantisers { .. }]) {
                passed.push(format!("{name} at {rate:?}: {report}"));
            }
        }
    }
    assert!(passed.is_empty(), "{}", passed.concat());
}

/// A seeded picture of any size, from a photograph's statistics to the worst cases of clipping.
fn random_picture(random: &mut fastrand::Rng, least_side: u32) -> (Format, Picture) {
    let [width, height] = [(); 2].map(|()| random.u32(least_side..80));
    let model = [ColourModel::Grey, ColourModel::Rgb][random.usize(..2)];
    let format = Format::new(width, height, model, [8, 16][random.usize(..2)]);
    let names =
        ["natural", "natural", "noise", "black", "white", "specks", "checker-1", "checker-5", "97-ll-2"];
    let pattern: Pattern = serde_json::from_value(names[random.usize(..names.len())].into()).unwrap();
    let mut picture = pattern.samples(&format, random.u64(..), 0);
    if random.bool() {
        // Eight times the contrast, so that large areas lie at black and at white.
        let peak = format.peak();
        let stretch =
            |sample: &mut u16| *sample = (8.0 * f64::from(*sample) - 3.5 * peak).clamp(0.0, peak) as u16;
        picture.iter_mut().flatten().for_each(stretch);
    }
    (format, picture)
}

/// More are tried if `MJ2_TEST_CASES` says so.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("MJ2_TEST_CASES").map_or(usual, |count| count.parse().unwrap())
}

fn our_lossy_frames_pass_at_any_rate() {
    let (mut coded, mut failed) = (0, Vec::new());
    // With the last seed, a flat picture has an error too fine for the encoder's figure to show.
    for seed in seeds(40).chain([507]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (format, picture) = random_picture(&mut random, 1);
        let mut config = Config::new(format);
        let settings = &mut config.settings;
        settings.rate = match random.u8(..4) {
            0 => Rate::Quality(random.u8(1..=100)),
            1 => Rate::Psnr(random.u8(10..60).into()),
            _ => Rate::Bytes(130 + random.u64(..100) * [1, 10, 100][random.usize(..3)]),
        };
        settings.coder = [Coder::Ebcot, Coder::Ht][random.usize(..2)];
        (settings.levels, settings.visual) = (Some(random.u32(..6)), random.u8(..4) == 0);
        settings.tile = (random.u8(..4) == 0).then_some(Size { width: 32, height: 32 });
        // Some caps leave no room for the headers.
        let Ok((codestream, reported)) = encode(&config, &picture) else { continue };
        coded += 1;
        for reported in [None, Some(&[reported][..])] {
            let report =
                check(format, std::slice::from_ref(&codestream), std::slice::from_ref(&picture), reported);
            failed
                .extend((!report.passed()).then(|| format!("seed {seed}, {:?}: {report}", config.settings)));
        }
    }
    assert!(coded >= 25 && failed.is_empty(), "{coded} coded\n{}", failed.concat());
}

fn openjpegs_lossy_frames_pass_at_any_rate() {
    let mut failed = Vec::new();
    // With the last three seeds, some blocks decode to wrong values in their last pass.
    for seed in seeds(16).chain([164, 175, 279]) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (format, picture) = random_picture(&mut random, 24);
        let rate =
            ["-r 2", "-r 10", "-r 60,30", "-r 100", "-r 2000", "-q 20", "-q 45", ""][random.usize(..8)];
        let shape =
            ["-n 4", "-n 1", "-n 3 -d 5,3", "-n 2 -t 33,24", "-n 4 -b 16,16 -M 1 -p CPRL"][random.usize(..5)];
        let options = format!("-I {rate} {shape}");
        let codestream = opj_compress(&format, &picture, &Vec::from_iter(options.split_whitespace()));
        let report = check(format, &[codestream], &[picture], None);
        failed.extend((!report.passed()).then(|| format!("seed {seed}, {options}: {report}")));
    }
    assert!(failed.is_empty(), "{}", failed.concat());
}

fn a_frame_is_held_to_the_encoders_figure() {
    let code = |bytes| encode(&config(Rate::Bytes(bytes), Coder::Ebcot), &natural(0)).unwrap();
    let ((coarse, own_figure), (_, finer_figure)) = (code(400), code(6000));
    let against = |figure| check(rgb(), std::slice::from_ref(&coarse), &[natural(0)], Some(&[figure]));
    assert!(against(own_figure).passed());
    assert!(matches!(against(finer_figure).faults(), [Fault::UnderReported { .. }]));
}

/// A folder with `in.mov`, which has colour tags, wide pixels, a timecode and 5.1 sound.
fn with_tagged_clip() -> TestDir {
    let folder = TestDir::new();
    folder.ffmpeg(
        "-f lavfi -i testsrc2=s=48x32:r=25:d=0.12,format=yuv422p10le,setsar=4/3,\
         setparams=color_primaries=bt709:color_trc=bt709:colorspace=bt709 -f lavfi -i anullsrc=r=48000:cl=5.1:d=0.12 \
         -color_primaries bt709 -color_trc bt709 -colorspace bt709 -timecode 01:00:00:00 -c:v v210 -c:a pcm_s16le in.mov",
    );
    folder
}

fn changed_tags_and_sample_entries_fail() {
    let folder = with_tagged_clip();
    folder.mj2("encode in.mov -o a.mj2 --verify");
    let changes: [(&[u8], usize, &str); 8] = [
        (b"nclx", 5, "colour tags"),
        (b"pasp", 7, "pixel aspect"),
        (b"fiel", 4, "field order"),
        (b"chan", 11, "channel labels"),
        (b"ihdr", 11, "wide, and its track"),
        (b"ihdr", 14, "bits deep, and its track"),
        (b"colr\x01", 10, "colour model"),
        (b"mjp2\0\0\0\0\0\0\0\x01", 3, "not JPEG 2000"),
    ];
    for (name, offset, complaint) in changes {
        folder.alter("a.mj2", "b.mj2", |bytes| {
            let at = bytes.windows(name.len()).rposition(|found| found == name).unwrap();
            match name {
                b"fiel" => bytes[at + offset..][..2].copy_from_slice(&[2, 9]),
                _ => bytes[at + offset] ^= 2,
            }
        });
        folder.fails("verify b.mj2 --source in.mov", &[complaint]);
    }
    let at = folder.samples("a.mj2", 2)[0].offset as usize;
    folder.alter("a.mj2", "b.mj2", |bytes| bytes[at + 3] ^= 1);
    folder.fails("verify b.mj2 --source in.mov", &["timecode"]);
}

fn the_verdict_says_what_it_covers() {
    let folder = with_tagged_clip();
    let verdict = |output: &str, options: &str| {
        folder.mj2(&format!("encode in.mov -y -o {output} {options}"));
        let command = format!("verify {output} --source in.mov {}", options.replace("--strict", ""));
        (folder.mj2(&command), folder.json(&command))
    };
    let (text, json) = verdict("a.mj2", "");
    assert!(text.contains("Verdict: an exact copy") && json["exact_copy"] == true, "{text}");
    let partial = [
        ("a.mj2", "--filter hflip", "filtered", false),
        ("a.mj2", "--pix-fmt yuv420p", "filtered", false),
        ("a.mj2", "--denoise median", "filtered", false),
        ("a.mj2", "--frames 1..", "only frames 1..", true),
        ("a.mj2", "--no-audio", "left out: the sound", true),
        ("a.mj2", "--strict", "no place for the timecode", true),
        ("%d.j2c", "", "no place for the colour tags", true),
    ];
    for (output, options, caveat, is_picture_exact) in partial {
        let (text, json) = verdict(output, options);
        assert!(
            text.contains(caveat) && !text.contains("exact copy") && json["exact_copy"] == false,
            "{text}"
        );
        assert_eq!(text.lines().next().unwrap().contains("exact"), is_picture_exact, "{text}");
        assert_eq!((&json["equal"], &json["exact"]), (&true.into(), &is_picture_exact.into()));
    }
}

fn nothing_is_exact_after_tolerated_damage() {
    let folder = TestDir::new();
    folder.ffmpeg("-f lavfi -i testsrc2=s=48x32:r=25:d=0.2 -start_number 0 %d.png");
    folder.alter("2.png", "2.png", |bytes| bytes.truncate(100));
    folder.mj2("encode %d.png -o a.mj2 --fps 25 --tolerate-errors");
    folder.fails("verify a.mj2 --source %d.png --fps 25", &["damaged"]);
    let command = "verify a.mj2 --source %d.png --fps 25 --tolerate-errors";
    let text = folder.mj2(command);
    assert!(text.contains("the input is damaged") && !text.contains("exact"), "{text}");
    assert_eq!(folder.json(command)["exact"], false);
}

fn signed_samples_are_compared_by_their_values() {
    let tiff = |offset: i16| {
        let tags = [
            (256, 32),
            (257, 32),
            (258, 16),
            (259, 1),
            (262, 1),
            (273, 122),
            (278, 32),
            (279, 2048),
            (339, 2),
        ];
        let entries = tags.into_iter().flat_map(|(tag, value): (u16, u16)| [tag, 3, 1, 0, value, 0]);
        let samples = (0..1024).map(|at| (at % 32 * 300 + at / 32 * 70 - 5000 + offset) as u16);
        let words = [0x4949, 42, 8, 0, 9].into_iter().chain(entries).chain([0, 0]).chain(samples);
        Vec::from_iter(words.flat_map(u16::to_le_bytes))
    };
    let folder = TestDir::new();
    fs::write(folder.path("in.tif"), tiff(0)).unwrap();
    fs::write(folder.path("other.tif"), tiff(5000)).unwrap();
    folder.mj2("encode in.tif -o a.mj2 --fps 1");
    assert!(folder.mj2("verify a.mj2 --source in.tif --fps 1").contains("signed 16-bit grey, exact"));
    folder.fails("verify a.mj2 --source other.tif --fps 1", &["at (0, 0) is -5000, not 0"]);
    folder.mj2("encode in.tif -o lossy.mj2 --fps 1 --psnr 60 --denoise median --verify");
    let report = folder.json("verify lossy.mj2 --source in.tif --fps 1 --denoise median");
    assert!(report["psnr"].as_f64().unwrap() > 59.0, "{report}");
    folder.fails("verify lossy.mj2 --source other.tif --fps 1", &["does not resemble"]);
}

fn rounded_sound_is_not_exact() {
    let folder = TestDir::new();
    folder.ffmpeg(
        "-f lavfi -i testsrc2=s=48x32:d=0.12 -f lavfi -i sine=d=0.12 -c:v ffv1 -c:a pcm_s16le pcm.nut",
    );
    folder.ffmpeg("-i pcm.nut -c:v copy -c:a ac3 lossy.nut");
    let cases = [
        ("lossy", "a.mj2", false),
        ("lossy", "a.mj2 --strict", true),
        ("lossy", "%d.j2c", true),
        ("pcm", "a.mj2 --strict", false),
    ];
    for (input, output, is_rounded) in cases {
        let during = folder.json(&format!("encode {input}.nut -y --verify -o {output}"))["verify"].clone();
        let later = folder.json(&format!("verify {} --source {input}.nut", output.replace("--strict", "")));
        for report in [during, later] {
            assert_eq!(report["caveats"].to_string().contains("were rounded"), is_rounded, "{report}");
            assert!(
                report["sound"][0]["equal"] == true && report["sound"][0]["exact"] != is_rounded,
                "{report}"
            );
        }
    }
}

fn a_tag_that_the_first_version_left_out_is_a_caveat() {
    let folder = TestDir::new();
    let released = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/lossless.mj2");
    fs::copy(released, folder.path("old.mj2")).unwrap();
    folder.ffmpeg("-i old.mj2 -c:v rawvideo -c:a pcm_s16le plain.nut");
    folder.mj2("encode plain.nut -o new.mj2");
    folder.ffmpeg("-i plain.nut -c:v ffv1 -c:a copy -vf setparams=color_primaries=bt709:color_trc=bt709:colorspace=bt709 -timecode 01:00:00:00 tagged.mov");
    let report = folder.json("verify old.mj2 --source tagged.mov");
    let caveats = report["caveats"].to_string();
    assert!(caveats.contains("source's timecode") && caveats.contains("source's colour tags"), "{report}");
    assert!(report["exact"] == true && report["exact_copy"] == false, "{report}");
    folder.fails("verify new.mj2 --source tagged.mov", &["timecode", "colour tags"]);
    folder.alter("old.mj2", "untrue.mj2", |bytes| {
        let at = bytes.windows(4).rposition(|name| name == b"nclx").unwrap();
        bytes[at + 5] = 9;
    });
    folder.fails("verify untrue.mj2 --source tagged.mov", &["FAILED: colour tags"]);
}
