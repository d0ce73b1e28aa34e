//! Every pixel format that FFmpeg has.

use libtest_mimic::Trial;
use mj2enc::{
    ColourModel, Device, DeviceOptions, Format, Layout, Size,
    pipeline::Job,
    source::{Error, Options, PictureError, RawVideo, Source},
};

use crate::folder::{Folder, difference};

pub fn trials() -> Vec<Trial> {
    trials![
        every_format_is_kept_and_looks_the_same["ffmpeg"],
        formats_that_ffmpeg_cannot_convert_are_read,
        float_and_bayer_name_the_option["ffmpeg"],
        palettes_keep_their_transparency["ffmpeg"],
        bottom_up_pictures_come_out_upright["ffmpeg"],
        large_uncompressed_frames_are_exact["ffmpeg"],
        prores_4444_is_widened_unless_strict["ffmpeg"],
        webm_keeps_its_alpha["ffmpeg"],
        filter_and_pix_fmt_match_ffmpeg["ffmpeg"],
    ]
}

const SIZE: Size = Size { width: 24, height: 12 };

fn raw(pix_fmt: &str) -> Options {
    Options { raw: Some(RawVideo { size: SIZE, pix_fmt: pix_fmt.into() }), ..Options::default() }
}

/// FFmpeg's name for the planar form of a format, if it has one.
fn planar_name(format: Format, source: &str) -> Option<String> {
    let depth = if format.depth > 8 { format!("{}le", format.depth) } else { String::new() };
    let alpha = if format.alpha { "a" } else { "" };
    match format.model {
        ColourModel::Grey if !format.alpha => Some(format!("gray{depth}")),
        ColourModel::Rgb => Some(format!("gbr{alpha}p{depth}")),
        ColourModel::YCbCr if source.starts_with("yuvj") => Some(source.into()),
        ColourModel::YCbCr => {
            Some(format!("yuv{alpha}{}p{depth}", format.subsampling.to_string().replace(':', "")))
        }
        _ => None,
    }
}

/// The first frame as the encoder gets it, in the order of FFmpeg's planes.
fn planar_bytes(source: Source) -> Vec<u8> {
    let config = source.config();
    let mut samples =
        source.frames().next().unwrap().unwrap().to_samples(&config.format, &config.layout).unwrap();
    if config.format.model == ColourModel::Rgb {
        samples[..3].rotate_left(1);
    }
    let size = Layout::planar(&config.format).components[0].step;
    samples.concat().into_iter().flat_map(|sample| sample.to_le_bytes().into_iter().take(size)).collect()
}

/// One FFmpeg process converts every `(input with its options, pixel format, output)`.
fn convert_all(folder: &Folder, jobs: &[(String, String, String)]) {
    let inputs: String = jobs.iter().map(|(input, ..)| format!("-threads 1 {input} ")).collect();
    let output = |(index, (_, pix_fmt, name)): (usize, &(_, String, String))| {
        let flags = "-sws_flags neighbor+full_chroma_int+full_chroma_inp+accurate_rnd -sws_dither none";
        format!("-map {index} {flags} -pix_fmt {pix_fmt} -threads 1 -f rawvideo {name} ")
    };
    folder.ffmpeg(&format!(
        "-filter_threads 1 {inputs} {}",
        jobs.iter().enumerate().map(output).collect::<String>()
    ));
}

fn every_format_is_kept_and_looks_the_same() {
    let folder = Folder::new();
    let listing = String::from_utf8(folder.ffmpeg("-pix_fmts")).unwrap();
    let convertible = listing.lines().filter(|line| line.starts_with("IO") && !line.contains('='));
    let names: Vec<_> = convertible.filter_map(|line| line.split_whitespace().nth(1)).collect();
    assert!(names.len() > 150);
    // Flat over each 4x4 block, so that no two renderings differ by how they resample chroma.
    let mut random = fastrand::Rng::with_seed(1);
    let blocks: Vec<[u8; 8]> = (0..18).map(|_| random.u64(..).to_le_bytes()).collect();
    folder.write("seed", Vec::from_iter((0..24 * 12).flat_map(|at| blocks[at / 96 * 6 + at % 24 / 4])));
    let input = |name: &str, pix_fmt: &str| format!("-f rawvideo -s {SIZE} -pix_fmt {pix_fmt} -i {name}");
    convert_all(
        &folder,
        &Vec::from_iter(names.iter().map(|&name| (input("seed", "rgba64le"), name.into(), name.into()))),
    );

    let device = Device::open(&DeviceOptions::default()).unwrap();
    let (mut conversions, mut kept, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    for &name in &names {
        let source = match Source::open(&folder.path(name), &raw(name)) {
            Ok(source) => source,
            Err(error) => {
                let is_deep =
                    ["f16", "f32", "32le", "32be", "96", "128"].iter().any(|part| name.contains(part));
                assert!(
                    is_deep
                        && matches!(
                            error,
                            Error::Picture {
                                cause: PictureError::Float { .. } | PictureError::TooDeep { .. },
                                ..
                            }
                        ),
                    "{name}: {error}"
                );
                continue;
            }
        };
        let mut job = Job::new(folder.path(name), folder.path(&format!("{name}.mj2")));
        job.source = raw(name);
        job.open().unwrap().run(&device, |_| ()).unwrap();
        conversions.push((input(name, name), "rgba".into(), format!("{name}.before")));
        conversions.push((format!("-i {name}.mj2"), "rgba".into(), format!("{name}.after")));
        // FFmpeg stretches components of under 8 bits in ways of its own.
        let is_shallow =
            ["444le", "444be", "555", "565", "rgb8", "bgr8", "4_byte"].iter().any(|part| name.contains(part));
        // FFmpeg rounds these and the msb formats on the way to planar, but keeps these as packed RGBA.
        let is_rgba = ["rgba", "bgra", "argb", "abgr"].contains(&name);
        let planar = planar_name(source.config().format, name)
            .filter(|planar| !is_shallow && !is_rgba && !name.contains("msb") && names.contains(&&**planar));
        conversions
            .extend(planar.clone().map(|planar| (input(name, name), planar, format!("{name}.planar"))));
        let tolerance = if is_shallow { 16 } else { 2 * u8::from(!is_rgba) };
        kept.push((name, tolerance, planar.map(|_| planar_bytes(source))));
    }
    convert_all(&folder, &conversions);
    for (name, tolerance, planar) in kept {
        if planar.is_some_and(|planar| planar != folder.read(&format!("{name}.planar"))) {
            faults.push(format!("{name} has other samples"));
        }
        let (largest, _) =
            difference(&folder.read(&format!("{name}.before")), &folder.read(&format!("{name}.after")));
        if largest > tolerance {
            faults.push(format!("{name} looks different by {largest}"));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

fn formats_that_ffmpeg_cannot_convert_are_read() {
    let folder = Folder::new();
    let read = |pix_fmt, pattern: &[u8], len: usize| {
        folder.write("raw", pattern.repeat(len / pattern.len()));
        let source = Source::open(&folder.path("raw"), &raw(pix_fmt)).unwrap();
        let config = source.config();
        let samples =
            source.frames().next().unwrap().unwrap().to_samples(&config.format, &config.layout).unwrap();
        Vec::from_iter(samples.into_iter().map(|component| component[..4].to_vec()))
    };
    assert_eq!(read("uyyvyy411", &[1, 2, 3, 4, 5, 6], 36 * 12), [[2, 3, 5, 6], [1; 4], [4; 4]]);
    assert_eq!(
        read("rgb4", &[0b1010_0101], 12 * 12),
        [[255, 0, 255, 0], [85, 170, 85, 170], [0, 255, 0, 255]]
    );
    assert_eq!(
        read("bgr4", &[0b1010_0101], 12 * 12),
        [[0, 255, 0, 255], [85, 170, 85, 170], [255, 0, 255, 0]]
    );
    assert_eq!(read("nv20be", &[3, 1], 24 * 12 * 4), [[0x301; 4]; 3]);
}

fn float_and_bayer_name_the_option() {
    let folder = Folder::with("-f lavfi -i testsrc2=s=64x48 -frames:v 1 -pix_fmt gbrpf32le in.exr");
    folder.refuse("in.exr -o out.mj2", &["floating-point", "--pix-fmt gbrp16le"]);
    folder.encode("in.exr --pix-fmt gbrp16le -o out.mj2");
    assert!(difference(&folder.pictures("in.exr", "rgb24"), &folder.pictures("out.mj2", "rgb24")).1 < 2.0);
    folder.write("mosaic", [200, 90].repeat(32 * 48));
    let mosaic = "mosaic --raw-size 64x48 --raw-format bayer_rggb8 -o bayer.mj2";
    folder.refuse(mosaic, &["Bayer", "--pix-fmt rgb48le"]);
    assert_eq!(folder.encode(&format!("{mosaic} --pix-fmt rgb48le"))["video"]["format"]["depth"], 16);
}

fn palettes_keep_their_transparency() {
    for (transparent, alpha) in [(0, false), (1, true)] {
        let graph = format!(
            "testsrc2=s=64x48:d=0.04,format=rgba,geq=r='r(X,Y)':g='g(X,Y)':b='b(X,Y)':a='255*gte(X,9*{transparent})',\
             split[a][b];[a]palettegen=reserve_transparent={transparent}[p];[b][p]paletteuse"
        );
        let folder = Folder::with(&format!("-filter_complex {graph} in.png"));
        assert_eq!(folder.stream("in.png", "v:0")["pix_fmt"], "pal8");
        assert_eq!(folder.encode("in.png -o out.mj2")["video"]["format"]["alpha"], alpha);
        folder.assert_same_pictures("in.png", "out.mj2", "rgba");
    }
}

fn bottom_up_pictures_come_out_upright() {
    let folder = Folder::with("-f lavfi -i testsrc=s=33x17 -frames:v 1 in.bmp");
    folder.encode("in.bmp --filter vflip -o out.mj2");
    assert!(
        folder.pictures("out.mj2", "rgb24")
            == folder.ffmpeg("-i in.bmp -vf vflip -pix_fmt rgb24 -f rawvideo -")
    );
}

/// Frames of this size are read in parallel, past the demuxer.
fn large_uncompressed_frames_are_exact() {
    let folder = Folder::new();
    let cases = [
        ("in.y4m", "", "yuv420p", ""),
        ("in.nut", "-c:v rawvideo", "rgb24", ""),
        ("in.avi", "-c:v rawvideo", "yuv420p", ""),
        ("in.mov", "-c:v v210", "yuv422p10le", ""),
        ("in.yuv", "", "yuv420p", "--raw-size 960x400 --raw-format yuv420p"),
    ];
    for (name, codec, pix_fmt, raw) in cases {
        let clip = format!("-f lavfi -i testsrc2=s=960x400:d=0.16 -pix_fmt {pix_fmt}");
        folder.ffmpeg(&format!("{clip} {codec} {name}"));
        let expected = if raw.is_empty() { folder.pictures(name, pix_fmt) } else { folder.read(name) };
        folder.encode(&format!("{name} {raw} --frames 1.. -o out.mj2"));
        assert!(folder.pictures("out.mj2", pix_fmt) == expected[expected.len() / 4..], "{name}");
    }
}

fn prores_4444_is_widened_unless_strict() {
    let folder = Folder::with(
        "-f lavfi -i testsrc2=s=64x48:d=0.08,format=yuva444p10le -c:v prores_ks -profile:v 4444 in.mov",
    );
    assert_eq!(folder.encode("in.mov -o out.mj2 --verify")["video"]["format"]["depth"], 16);
    folder.assert_same_pictures("in.mov", "out.mj2", "yuva444p16le");
    assert_eq!(folder.encode("in.mov -o out.mj2 --verify --strict")["video"]["format"]["depth"], 12);
}

fn webm_keeps_its_alpha() {
    let folder =
        Folder::with("-f lavfi -i testsrc2=s=64x48:d=0.12:alpha=100,format=yuva420p -c:v libvpx-vp9 in.webm");
    folder.encode("in.webm -o out.mj2");
    folder.assert_same_pictures("-c:v libvpx-vp9 in.webm", "out.mj2", "yuva420p");
}

fn filter_and_pix_fmt_match_ffmpeg() {
    let folder = Folder::with(&format!("{} -c:v ffv1 in.mkv", crate::folder::CLIP));
    let summary = folder.encode("in.mkv --filter crop=32:24,fps=50 --pix-fmt yuv420p10le -o out.mj2");
    assert_eq!((&summary["frames"], &summary["duration"]), (&50.into(), &1.0.into()));
    folder.ffmpeg("-i in.mkv -vf crop=32:24,fps=50 -pix_fmt yuv420p10le -c:v ffv1 expected.mkv");
    folder.assert_same_pictures("expected.mkv", "out.mj2", "yuv420p10le");
    folder.refuse("in.mkv --filter blurr -o new.mj2", &["blurr", "No such filter"]);
    folder.refuse("in.mkv --pix-fmt yuv -o new.mj2", &["not a pixel format"]);
}
