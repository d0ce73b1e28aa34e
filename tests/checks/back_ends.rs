//! Verification on a GPU and from a pipe: the same verdicts as OpenJPEG's on the CPU, by the faster way.

use std::{fs, io::Write, process::Stdio};

use libtest_mimic::Trial;
use mj2enc::{
    Backend, Device, DeviceOptions,
    check::verify::{Fault, Options, Recording},
    pipeline::Job,
};
use serde_json::Value;

use crate::test_dir::{TestDir, expect_status};

pub fn trials() -> Vec<Trial> {
    type Test = fn(&str);
    let tests: [(&str, Test); 5] = [
        ("true_copies_get_the_cpus_report", true_copies_get_the_cpus_report),
        ("converted_copies_pass_and_others_fail", converted_copies_pass_and_others_fail),
        ("wrong_copies_get_the_cpus_report", wrong_copies_get_the_cpus_report),
        ("openjpeg_takes_the_first_last_and_largest", openjpeg_takes_the_first_last_and_largest),
        ("input_from_a_pipe_is_verified", input_from_a_pipe_is_verified),
    ];
    let on = |backend: &'static str, needs: &'static [&str]| {
        tests.map(|(name, test)| {
            crate::support::trial(module_path!(), &format!("{name}_on_{backend}"), needs, move || {
                test(backend)
            })
        })
    };
    let mut trials = trials![
        a_pipe_is_verified_on_the_cpu["ffmpeg"],
        a_full_card_changes_no_verdict["ffmpeg"],
        the_kernels_keep_every_frame_under_a_small_cap["ffmpeg"],
        the_file_must_hold_what_was_verified["ffmpeg"]
    ];
    trials.extend(on("emulator", &["ffmpeg"]).into_iter().chain(on("gpu", &["ffmpeg", "gpu"])));
    trials
}

const FRAMES: u64 = 5;

/// A folder with `name`, in which FFmpeg has written a picture with these options, and sound.
fn with_clip(name: &str, options: &str) -> TestDir {
    let dir = TestDir::new();
    dir.ffmpeg(&format!(
        "-f lavfi -i testsrc2=s=54x38:r=25:d=0.2 -f lavfi -i anoisesrc=r=8000:d=0.2:seed=1 -c:a pcm_s16le {options} {name}"
    ));
    dir
}

/// The report of `mj2 verify`, whether it passes or not.
fn report(dir: &TestDir, arguments: &str, backend: &str) -> Value {
    let output = dir.mj2_command(&format!("verify {arguments} --backend {backend} --json")).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    expect_status(output, report["passed"] == true);
    report
}

fn assert_all_on_gpu(report: &Value) {
    assert!(report["checked_on_gpu"] == FRAMES && report["decoded_by_kernels"] == FRAMES, "{report}");
    assert!(report["checked_by_openjpeg"].as_u64() >= Some(2), "{report}");
}

/// Gives the GPU's report, which must be the CPU's but for the counts of who checked the frames.
fn same_report(dir: &TestDir, arguments: &str, backend: &str) -> Value {
    let (mut cpu, gpu) = (report(dir, arguments, "cpu"), report(dir, arguments, backend));
    assert_eq!(cpu["checked_on_gpu"], 0);
    for count in ["checked_on_gpu", "decoded_by_kernels", "checked_by_openjpeg"] {
        cpu[count] = gpu[count].clone();
    }
    assert_eq!(cpu, gpu, "{arguments}");
    gpu
}

fn true_copies_get_the_cpus_report(backend: &str) {
    let cases = [
        ("in.mov", "-c:v v210", "", ""),
        ("in.mov", "-c:v prores", "--coder ht", ""),
        ("in.mkv", "-c:v ffv1 -pix_fmt yuva420p", "--bytes 1500 --tile 32x16 --levels 2", ""),
        ("in.nut", "-c:v rawvideo -pix_fmt rgb48be", "--psnr 40 --denoise median", "--denoise median"),
    ];
    for (name, format, coding, checking) in cases {
        let dir = with_clip(name, format);
        dir.mj2(&format!("encode {name} -o a.mj2 --backend cpu {coding}"));
        let report = same_report(&dir, &format!("a.mj2 --source {name} {checking}"), backend);
        assert_eq!(report["passed"], true, "{report}");
        assert_all_on_gpu(&report);
        assert_all_on_gpu(&same_report(&dir, "a.mj2", backend));
    }
}

fn converted_copies_pass_and_others_fail(backend: &str) {
    let dir = with_clip("in.nut", "-c:v rawvideo -pix_fmt yuv444p");
    dir.ffmpeg("-i in.nut -vf hflip -c:v rawvideo -c:a copy other.nut");
    for (coding, checking) in
        [("--psnr 45", ""), ("--fit 40x40", "--fit 40x40"), ("--fit 64x36 --bytes 800", "--fit 64x36")]
    {
        assert_all_on_gpu(
            &dir.json(&format!("encode in.nut -y -o a.mj2 --backend {backend} --verify {coding}"))["verify"],
        );
        for (source, passes) in [("in.nut", true), ("other.nut", false)] {
            let [cpu, gpu] =
                ["cpu", backend].map(|it| report(&dir, &format!("a.mj2 --source {source} {checking}"), it));
            assert!(
                cpu["passed"] == passes && gpu["passed"] == passes && cpu["bad_frames"] == gpu["bad_frames"],
                "{cpu} {gpu}"
            );
            assert_all_on_gpu(&gpu);
        }
    }
}

fn wrong_copies_get_the_cpus_report(backend: &str) {
    let dir = with_clip("in.mov", "-c:v v210");
    for coding in ["", "--bytes 1200"] {
        dir.mj2(&format!("encode in.mov -y -o a.mj2 --backend cpu --no-checksums {coding}"));
        let third = &dir.samples("a.mj2", 0)[2];
        let (start, end) = (third.offset as usize, third.offset as usize + third.size as usize);
        dir.alter("a.mj2", "bits.mj2", |bytes| {
            bytes[start + 200..end - 100].iter_mut().step_by(50).for_each(|byte| *byte &= 0x55)
        });
        dir.alter("a.mj2", "zeros.mj2", |bytes| bytes[end - 200..end].fill(0));
        dir.alter("a.mj2", "header.mj2", |bytes| bytes[start + 8] = 0);
        let wrong = [
            "bits.mj2 --source in.mov",
            "zeros.mj2 --source in.mov",
            "zeros.mj2",
            "header.mj2 --source in.mov",
            "a.mj2 --source in.mov --frames 1..",
            "a.mj2 --source in.mov --pix-fmt yuv422p",
        ];
        for arguments in wrong {
            let report = same_report(&dir, arguments, backend);
            assert_eq!(report["passed"], false, "{arguments}: {report}");
            assert!(
                report["checked_on_gpu"].as_u64() >= Some(FRAMES - 1) || arguments.contains("--pix-fmt"),
                "{report}"
            );
        }
    }
}

fn openjpeg_takes_the_first_last_and_largest(backend: &str) {
    for (name, codec) in [("in.mov", "v210"), ("in.mkv", "ffv1")] {
        let dir = with_clip(name, &format!("-vf noise=alls=90:enable=eq(n\\,2) -c:v {codec}"));
        let report = dir.json(&format!("encode {name} -o a.mj2 --backend {backend} --verify"));
        assert!(report["verify"]["checked_by_openjpeg"].as_u64() >= Some(3), "{report}");
        let text = dir.mj2(&format!("verify a.mj2 --source {name} --backend {backend}"));
        assert!(text.contains("Checked: 5 frames on the GPU; "), "{text}");
        assert_eq!(
            dir.json(&format!("verify a.mj2 --source {name} --backend cpu"))["checked_by_openjpeg"],
            FRAMES
        );
    }
}

/// The verification of a job that reads `in.nut` from a pipe.
fn through_pipe(dir: &TestDir, options: &str) -> Value {
    let mut command = dir.mj2_command(&format!("encode - -y --verify --json {options}"));
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&fs::read(dir.path("in.nut")).unwrap()).unwrap();
    let summary: Value =
        serde_json::from_str(&expect_status(child.wait_with_output().unwrap(), true)).unwrap();
    summary["verify"].clone()
}

fn input_from_a_pipe_is_verified(backend: &str) {
    let dir = with_clip("in.nut", "-c:v rawvideo -pix_fmt yuv422p10le");
    for (options, is_exact) in
        [("-o a.mj2", true), ("-o %d.j2c --bytes 700", false), ("-o a.mj2 --pix-fmt xyz12le", false)]
    {
        let report = through_pipe(&dir, &format!("{options} --backend {backend}"));
        assert!(report["passed"] == true && report["exact_copy"] == is_exact, "{report}");
        assert_eq!(report["sound"][0]["exact"], true);
        assert_all_on_gpu(&report);
    }
}

fn a_pipe_is_verified_on_the_cpu() {
    let report = through_pipe(&with_clip("in.nut", "-c:v rawvideo"), "-o a.mov --backend cpu");
    assert!(report["exact_copy"] == true && report["checked_by_openjpeg"] == FRAMES, "{report}");
}

fn the_file_must_hold_what_was_verified() {
    let dir = with_clip("in.nut", "-c:v rawvideo");
    let device = Device::open(&DeviceOptions { backend: Backend::Cpu, ..DeviceOptions::default() }).unwrap();
    let faults_after = |change: &dyn Fn(&mut Vec<u8>)| {
        let mut job = Job::new(dir.path("in.nut"), dir.path("a.mj2"));
        job.overwrite = true;
        let (_, recording) = Recording::of_job(&job, job.open().unwrap(), &device, |_| ()).unwrap();
        dir.alter("a.mj2", "a.mj2", change);
        recording.verify(&job.output, &Options::default(), |_, _| ()).unwrap().faults().to_vec()
    };
    assert_eq!(faults_after(&|_| ()), []);
    let [frame, sound] = [0, 1].map(|track| dir.samples("a.mj2", track)[3].offset as usize);
    assert!(faults_after(&|bytes| bytes[frame + 300] ^= 1).contains(&Fault::NotAsVerified));
    assert!(
        faults_after(&|bytes| bytes[sound] ^= 1).iter().any(|fault| matches!(fault, Fault::Sound { .. }))
    );
}

fn a_full_card_changes_no_verdict() {
    let dir = with_clip("in.mov", "-c:v v210");
    dir.mj2("encode in.mov -o a.mj2 --backend cpu --bytes 1200");
    let expected = report(&dir, "a.mj2 --source in.mov", "cpu");
    let mut on_gpu = Vec::new();
    for first_refused in [1, 12, 30, 1000] {
        let mut command = dir.mj2_command("verify a.mj2 --source in.mov --backend emulator --json");
        let output = command.env("MJ2_EMULATOR_FULL", format!("{first_refused}..100000")).output().unwrap();
        let found: Value = serde_json::from_str(&expect_status(output, true)).unwrap();
        assert_eq!(found["components"], expected["components"], "{found}");
        on_gpu.push(found["checked_on_gpu"].clone());
    }
    assert!(on_gpu[0] == 0 && on_gpu[3] == FRAMES, "{on_gpu:?}");
}

/// The frames do not all fit under the cap, so a plan that holds too many leaves some to OpenJPEG.
fn the_kernels_keep_every_frame_under_a_small_cap() {
    let dir = TestDir::new();
    dir.ffmpeg("-f lavfi -i color=gray:s=512x256:r=25:d=1.28 -pix_fmt gray16le -c:v ffv1 in.nut");
    dir.mj2("encode in.nut -o a.mj2 --backend cpu --coder ht --levels 0");
    for source in ["", "--source in.nut"] {
        let report = report(&dir, &format!("a.mj2 {source} --gpu-memory 12M"), "emulator");
        assert!(report["passed"] == true && report["decoded_by_kernels"] == 32, "{report}");
    }
}
