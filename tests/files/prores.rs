//! ProRes by the kernels, on the emulator and on a GPU, against FFmpeg's decoder.

use std::ops::Range;

use fastrand::Rng;
use libtest_mimic::Trial;
use mj2enc::{
    Backend, Device, DeviceOptions, Frame,
    source::{Decoding, Delivery, Item, Options, ProbedInput, Source},
};

use crate::folder::Folder;

pub fn trials() -> Vec<Trial> {
    trials![
        emulated_kernels_give_ffmpegs_samples["ffmpeg"],
        the_gpu_gives_ffmpegs_samples["ffmpeg", "gpu"],
        damage_does_the_same_on_the_emulator["ffmpeg"],
        damage_does_the_same_on_the_gpu["ffmpeg", "gpu"],
        frames_on_which_ffmpegs_versions_differ_are_left_to_it["ffmpeg"],
        jobs_on_the_emulator_write_the_same_file["ffmpeg"],
        jobs_on_the_gpu_write_the_same_file["ffmpeg", "gpu"],
        long_jobs_take_the_kernels_unasked_even_when_resumed["ffmpeg"],
        a_full_card_leaves_frames_to_ffmpeg["ffmpeg"],
        reading_ahead_keeps_within_its_share_of_the_card["ffmpeg"],
    ]
}

const FRAMES: usize = 4;

/// FFmpeg's arguments for a clip with flat parts, edges and noise, in alpha too.
fn clip(width: u32, height: u32, noise: u32, pix_fmt: &str) -> String {
    let source = format!("-f lavfi -i testsrc2=s=160x96:alpha=100,format=yuva444p,scale={width}:{height}");
    format!("{source},noise=alls={noise}:allf=t,format={pix_fmt} -frames:v {FRAMES}")
}

/// The seed's lowest digits go through both encoders and all six profiles. The rest is chosen at random.
fn random_clip(seed: u64, largest: u32) -> String {
    let mut random = Rng::with_seed(seed);
    let (has_options, profile) = (seed.is_multiple_of(2), seed / 2 % 6);
    let pix_fmt = match profile {
        0..4 => "yuv422p10le",
        _ if seed / 12 % 3 == 1 => "yuv444p10le",
        _ => "yuva444p10le",
    };
    let (width, height) = (2 * random.u32(1..largest / 2), random.u32(2..largest / 3));
    let mut arguments = clip(width, height, [0, 3, 30, 100][random.usize(..4)], pix_fmt);
    if let Some(order) = [None, Some("tff"), Some("bff")][random.usize(..3)] {
        arguments += &format!(" -vf setfield={order} -flags +ildct");
    }
    arguments += &match has_options {
        true => {
            let (slice, alpha, quantiser) = (1 << random.u32(..4), 8 << random.u32(..2), random.u32(1..40));
            format!(" -c:v prores_ks -mbs_per_slice {slice} -alpha_bits {alpha} -q:v {quantiser}")
        }
        false => " -c:v prores_aw".into(),
    };
    format!("{arguments} -profile:v {profile}")
}

fn open(backend: Backend) -> Device {
    Device::open(&DeviceOptions { backend, threads: Some(1), ..DeviceOptions::default() }).unwrap()
}

/// All that reading a file gives.
#[derive(Default, PartialEq)]
struct Outcome {
    /// As FFmpeg writes raw video.
    samples: Vec<u8>,
    damage: Vec<String>,
    error: Option<String>,
}

/// Reads in.mov, and also tells which of its frames came from the kernels.
fn read(folder: &Folder, device: &Device, decoding: Decoding, tolerate_errors: bool) -> (Outcome, Vec<bool>) {
    let options = Options { tolerate_errors, threads: Some(3), ..Options::default() };
    let delivery = Delivery { device: Some(device), on_gpu: Some(decoding), ..Delivery::default() };
    let mut source =
        Source::new(ProbedInput::open(&folder.path("in.mov"), &options).unwrap(), &delivery).unwrap();
    let (config, mut outcome, mut by_kernels) = (source.config(), Outcome::default(), Vec::new());
    let mut take = |frame: &Frame| {
        by_kernels.push(frame.planes[0].host_bytes().is_err());
        let samples = device.download(frame).unwrap().to_samples(&config.format, &config.layout).unwrap();
        outcome.samples.extend_from_slice(bytemuck::cast_slice(&samples.concat()));
    };
    for item in &mut source {
        match item {
            Ok(Item::Video(timed)) => take(&timed.frame),
            Ok(_) => {}
            Err(error) => outcome.error = Some(error.to_string()),
        }
    }
    outcome.damage = source.damage().iter().map(|damage| format!("{damage:?}")).collect();
    (outcome, by_kernels)
}

fn compare_samples(backend: Backend, seeds: Range<u64>, largest: u32) {
    let device = open(backend);
    for seed in seeds {
        let arguments = random_clip(seed, largest);
        let folder = Folder::with(&format!("{arguments} in.mov"));
        let (outcome, by_kernels) = read(&folder, &device, Decoding::Gpu, false);
        // The first frame is decoded before there is a device.
        assert_eq!(by_kernels, [false, true, true, true], "{arguments}: {:?}", outcome.error);
        assert!(outcome.samples == folder.ffmpeg("-i in.mov -f rawvideo -"), "{arguments}");
    }
}

fn emulated_kernels_give_ffmpegs_samples() {
    compare_samples(Backend::Emulator, 0..36, 300);
}

/// The larger frames are read from the file by the threads that decode them.
fn the_gpu_gives_ffmpegs_samples() {
    compare_samples(Backend::Gpu, 0..36, 300);
    compare_samples(Backend::Gpu, 36..48, 2000);
}

/// Where each frame of a file lies.
fn frames_in(file: &[u8]) -> Vec<Range<usize>> {
    let starts = memchr::memmem::find_iter(file, b"icpf").map(|name| name - 4);
    starts.map(|at| at..at + u32::from_be_bytes(file[at..at + 4].try_into().unwrap()) as usize).collect()
}

fn compare_damage(backend: Backend) {
    let device = open(backend);
    let (mut taken, mut reported) = (0, 0);
    for seed in [1, 6, 8, 11, 32] {
        let folder = Folder::with(&format!("{} in.mov", random_clip(seed, 100)));
        let (whole, mut random) = (folder.read("in.mov"), Rng::with_seed(seed));
        let frame = frames_in(&whole)[2].clone();
        for round in 0..60 {
            // Half of the damage is to the frame's headers and its table of slices.
            let (mut file, end) = (whole.clone(), if round % 2 == 0 { frame.start + 180 } else { frame.end });
            let at = random.usize(frame.start..end.min(frame.end));
            match random.u32(..4) {
                0 => file[at..frame.end.min(at + 6)].fill(0),
                1 => file[at] = random.u8(..),
                _ => file[at] ^= 1 << random.u32(..8),
            }
            // A picture that claims to be huge would only make the test slow.
            (file[frame.start + 16], file[frame.start + 18]) = (0, 0);
            folder.write("in.mov", file);
            let tolerates = random.bool();
            let (found, by_kernels) = read(&folder, &device, Decoding::Gpu, tolerates);
            let (expected, _) = read(&folder, &device, Decoding::Software, tolerates);
            assert_eq!((&found.error, &found.damage), (&expected.error, &expected.damage), "{seed}, {round}");
            assert!(found == expected, "seed {seed}, round {round}");
            taken += usize::from(by_kernels == [false, true, true, true]);
            reported += usize::from(found.error.is_some() || !found.damage.is_empty());
        }
    }
    assert!(taken >= 30 && reported >= 30, "the kernels took {taken} frames, and {reported} were reported");
}

fn damage_does_the_same_on_the_emulator() {
    compare_damage(Backend::Emulator);
}

fn damage_does_the_same_on_the_gpu() {
    compare_damage(Backend::Gpu);
}

fn frames_on_which_ffmpegs_versions_differ_are_left_to_it() {
    let folder = Folder::with(&format!("{} -c:v prores_ks -q:v 2 in.mov", clip(16, 16, 100, "yuv422p10le")));
    let mut file = folder.read("in.mov");
    let frames = frames_in(&file);
    // With the greatest weights in its matrices, frame 1 overflows the transform.
    file[frames[1].start + 28..][..128].fill(255);
    // Frame 2's one slice is cut to its header and its luma, which leaves no chroma.
    let table = frames[2].start + 8 + 148 + 8;
    let size = 6 + u16::from_be_bytes([file[table + 4], file[table + 5]]);
    file[table..][..2].copy_from_slice(&size.to_be_bytes());
    file[table + 6..][..2].fill(0);
    folder.write("in.mov", file);
    let device = open(Backend::Emulator);
    let (outcome, by_kernels) = read(&folder, &device, Decoding::Gpu, false);
    assert_eq!((by_kernels, &outcome.error), (vec![false, false, false, true], &None));
    // The program `ffmpeg` may be of another version than the library.
    assert!(outcome == read(&folder, &device, Decoding::Software, false).0);
}

/// The first is widened to 16 bits. The second has tags in its frames.
fn compare_jobs(backend: &str) {
    let tags =
        "-vf setfield=bff -flags +ildct -color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc";
    for (pix_fmt, options, name) in
        [("yuva444p10le", "-profile:v 4", "in.mov"), ("yuv422p10le", tags, "in.mkv")]
    {
        let folder = Folder::with(&format!("{} -c:v prores_ks {options} {name}", clip(40, 22, 30, pix_fmt)));
        let on_gpu = format!("--coder ht --backend {backend} --decoder gpu");
        for (range, by_kernels) in [("", 3), ("--frames 1..3", 1), ("--part 2/2", 1)] {
            folder.encode(&format!("{name} -o cpu.mj2 --coder ht --backend cpu {range}"));
            let summary = folder.encode(&format!("{name} -o gpu.mj2 {on_gpu} {range}"));
            assert_eq!(summary["decoded_on_gpu"], true);
            assert_eq!(summary["frames_from_gpu_memory"], by_kernels, "{name} {range}");
            assert!(folder.read("cpu.mj2") == folder.read("gpu.mj2"), "{name} {range}");
        }
    }
    let folder = Folder::with(&format!("{} -c:v prores in.mov", clip(40, 22, 30, "yuv422p10le")));
    let summary = folder.encode(&format!("in.mov -o out.mj2 --backend {backend} --decoder software"));
    assert_eq!((&summary["decoded_on_gpu"], &summary["frames_from_gpu_memory"]), (&false.into(), &0.into()));
    folder.refuse("in.mov -o new.mj2 --backend cpu --decoder gpu", &["runs on the CPU"]);
}

fn jobs_on_the_emulator_write_the_same_file() {
    compare_jobs("emulator");
}

fn jobs_on_the_gpu_write_the_same_file() {
    compare_jobs("gpu");
}

fn long_jobs_take_the_kernels_unasked_even_when_resumed() {
    let device = open(Backend::Emulator);
    for (size, is_long) in [("64x48", false), ("1280x720", true)] {
        let folder = Folder::with(&format!("-f lavfi -i color=s={size} -frames:v 9 -c:v prores in.mov"));
        let input = ProbedInput::open(&folder.path("in.mov"), &Options::default()).unwrap();
        let (device, on_gpu) = (Some(&device), Some(Decoding::Auto));
        let delivery = Delivery { device, on_gpu, passed_frames: 7, ..Delivery::default() };
        let frames = Source::new(input, &delivery).unwrap().frames();
        let by_kernels: Vec<_> = frames.map(|frame| frame.unwrap().planes[0].host_bytes().is_err()).collect();
        assert_eq!(by_kernels, [false, is_long]);
    }
}

/// As the cap grows, one allocation after another is the one that fails.
fn a_full_card_leaves_frames_to_ffmpeg() {
    let folder = Folder::with(&format!("{} -c:v prores in.mov", clip(40, 22, 30, "yuv422p10le")));
    let (samples, mut counts) = (folder.ffmpeg("-i in.mov -f rawvideo -"), Vec::new());
    for cap in (1_000..100_000).step_by(3_000).chain([1 << 20]) {
        let options =
            DeviceOptions { backend: Backend::Emulator, gpu_memory: Some(cap), ..DeviceOptions::default() };
        let (outcome, by_kernels) = read(&folder, &Device::open(&options).unwrap(), Decoding::Gpu, false);
        assert!(outcome.samples == samples, "with {cap} bytes: {:?}", outcome.error);
        counts.push(by_kernels.into_iter().filter(|&is_so| is_so).count());
    }
    assert_eq!((counts.first(), counts.last()), (Some(&0), Some(&(FRAMES - 1))));
}

/// The encoder plans on the rest, and would have to shrink or wait if it were taken.
fn reading_ahead_keeps_within_its_share_of_the_card() {
    const CAP: usize = 16 << 20;
    let folder = Folder::with("-f lavfi -i testsrc2=s=128x96 -frames:v 150 -c:v prores -profile:v 3 in.mov");
    let options =
        DeviceOptions { backend: Backend::Emulator, gpu_memory: Some(CAP), ..DeviceOptions::default() };
    let device = Device::open(&options).unwrap();
    let options = Options { threads: Some(9), ..Options::default() };
    let input = ProbedInput::open(&folder.path("in.mov"), &options).unwrap();
    let delivery = Delivery { device: Some(&device), on_gpu: Some(Decoding::Gpu), ..Delivery::default() };
    for frame in Source::new(input, &delivery).unwrap().frames().skip(1) {
        assert!(frame.unwrap().planes[0].host_bytes().is_err());
        assert!(device.gpu_memory() <= CAP / 4, "it holds {} bytes", device.gpu_memory());
    }
}
