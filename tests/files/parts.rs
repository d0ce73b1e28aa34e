//! Jobs that are divided, joined, stopped and resumed.

use std::{fs, io::Read, os::unix::fs::PermissionsExt, process::Stdio, thread, time::Duration};

use libtest_mimic::Trial;

use crate::{
    folder::{CLIP, Folder, MJ2},
    stored::PREDICTED,
};

pub fn trials() -> Vec<Trial> {
    trials![
        parts_of_predicted_video_join_to_a_single_run["ffmpeg", "ffprobe"],
        parts_of_other_inputs_join_to_a_single_run["ffmpeg", "ffprobe"],
        a_part_decodes_nothing_far_before_it["ffmpeg"],
        wrong_parts_are_refused["ffmpeg"],
        slurm_parts_ask_for_cores_and_fit_an_array["ffmpeg"],
        a_killed_run_resumes_to_the_same_bytes["ffmpeg"],
    ]
}

fn assert_parts_join(folder: &Folder, job: &str) {
    let whole = folder.encode(&format!("{job} -o whole.mj2"));
    for part in 1..=3 {
        let frames =
            folder.encode(&format!("{job} --part {part}/3 -o {part}.mj2"))["frames"].as_u64().unwrap();
        assert!(frames.abs_diff(whole["frames"].as_u64().unwrap() / 3) <= 1, "{job}: {frames} frames");
    }
    folder.run(MJ2, "join 2.mj2 3.mj2 1.mj2 -y -o joined.mj2");
    let [whole_file, joined] = ["whole.mj2", "joined.mj2"].map(|name| {
        let pictures = folder.ffmpeg(&format!("-i {name} -map 0:v -c copy -f framemd5 -"));
        let sound =
            (0..whole["audio"].as_array().unwrap().len()).map(|track| folder.sound(name, track, "f32le"));
        let fields =
            "stream=start_pts,duration_ts,time_base,color_range,sample_aspect_ratio:stream_tags=timecode";
        (
            String::from_utf8(pictures).unwrap(),
            folder.probe(&format!("-show_entries {fields} {name}")),
            Vec::from_iter(sound),
        )
    });
    assert_eq!((whole_file.0, whole_file.1), (joined.0, joined.1), "{job}");
    assert!(whole_file.2 == joined.2, "{job}: the sound differs");
}

fn parts_of_predicted_video_join_to_a_single_run() {
    for (codec, name) in PREDICTED.into_iter().chain([("mpeg2video -g 6 -bf 2", "in.ts")]) {
        let inputs = "-f lavfi -i testsrc2=s=64x48:r=30000/1001 -f lavfi -i sine -t 1.6";
        assert_parts_join(&Folder::with(&format!("{inputs} -c:v {codec} {name}")), name);
    }
}

fn parts_of_other_inputs_join_to_a_single_run() {
    let late = "-itsoffset 0.5 -f lavfi -i sine=d=0.7 -c:a pcm_s16le";
    for (making, job) in [
        (format!("{CLIP} {late} -c:v prores -timecode 01:00:00:00 in.mov"), "in.mov --bytes 600"),
        (format!("{CLIP} {late} -c:v ffv1 in.mkv"), "in.mkv --strict"),
        (
            format!("{CLIP} {late} -c:v ffv1 -g 4 -vf select=gt(mod(n\\,5)\\,0) -fps_mode vfr in.mkv"),
            "in.mkv --frames 2..17",
        ),
        (format!("{CLIP} -pix_fmt gbrp10le %d.dpx"), "%d.dpx"),
        // Frames large enough to be passed over by seeking.
        (
            "-f lavfi -i testsrc2=s=640x400:d=0.6 -vf noise=alls=99:allf=t -c:v ffv1 -g 1 in.mkv".into(),
            "in.mkv --bytes 2000",
        ),
    ] {
        assert_parts_join(&Folder::with(&making), job);
    }
}

fn a_part_decodes_nothing_far_before_it() {
    let folder = Folder::with(&format!("{CLIP} -c:v ffv1 -level 3 -g 4 in.nut"));
    folder.encode("in.nut --part 3/3 -o sound.mj2");
    let mut file = folder.read("in.nut");
    let at = file.len() / 3;
    file[at] ^= 0x55;
    folder.write("in.nut", file);
    folder.refuse("in.nut -o whole.mj2", &["damaged"]);
    folder.encode("in.nut --part 3/3 -o damaged.mj2");
    folder.assert_same_pictures("sound.mj2", "damaged.mj2", "yuv420p");
}

fn wrong_parts_are_refused() {
    let folder = Folder::with(&format!("{CLIP} in.y4m -vf negate other.y4m"));
    for job in [
        "in.y4m --part 1/2 -o 1.mj2",
        "in.y4m --part 2/2 -o 2.mj2",
        "in.y4m --part 2/3 -o third.mj2",
        "in.y4m --part 2/2 --levels 2 -o levels.mj2",
        "other.y4m --part 2/2 -o other.mj2",
        "in.y4m -o whole.mj2",
    ] {
        folder.encode(job);
    }
    folder.write("cut.mj2", &folder.read("2.mj2")[..3000]);
    for (others, phrase) in [
        ("", "missing: 2/2"),
        ("2.mj2 2.mj2", "2/2 is repeated"),
        ("third.mj2", "another division"),
        ("levels.mj2", "different settings"),
        ("other.mj2", "different sources"),
        ("whole.mj2", "not made with --part"),
        ("cut.mj2", "cut short"),
    ] {
        folder
            .expect_failure(&mut folder.command(MJ2, &format!("join 1.mj2 {others} -o out.mj2")), &[phrase]);
    }
    folder.expect_failure(&mut folder.command(MJ2, "join 1.mj2 2.mj2 -y -o 1.mj2"), &["one of the parts"]);
    folder.refuse("in.y4m --part 0/2 -o out.mj2", &["1/N to N/N"]);
    folder.refuse("in.y4m --part 1/26 -o out.mj2", &["25 frames"]);
    folder.refuse("- --part 1/2 -o out.mj2", &["pipe"]);
}

/// The emulator is slow enough to be stopped on the way, and writes the same bytes as the CPU.
fn a_killed_run_resumes_to_the_same_bytes() {
    let folder =
        Folder::with("-f lavfi -i testsrc2=s=96x64 -f lavfi -i sine -t 40 -c:v libx264 -g 10 in.mp4");
    let whole = folder.encode("in.mp4 -o whole.mj2");
    let lines = || {
        fs::read(folder.path("out.mj2.journal")).map_or(0, |text| text.split(|&byte| byte == b'\n').count())
    };
    for signal in ["KILL", "TERM"] {
        let mut command =
            folder.command(MJ2, "encode in.mp4 -o out.mj2 --resume --backend emulator --batch 2");
        let (before, mut child) = (lines(), command.stderr(Stdio::piped()).spawn().unwrap());
        while lines() < before + 30 {
            assert!(child.try_wait().unwrap().is_none());
            thread::sleep(Duration::from_millis(5));
        }
        folder.refuse("in.mp4 -o out.mj2 --resume", &["another run"]);
        crate::folder::succeed(folder.command("sh", "-c").arg(format!("kill -{signal} {}", child.id())));
        assert!(!child.wait().unwrap().success());
        let mut message = String::new();
        child.stderr.take().unwrap().read_to_string(&mut message).unwrap();
        assert_eq!(message.contains("carries on"), signal == "TERM");
    }
    folder.refuse("in.mp4 -o out.mj2 --resume --levels 2", &["other settings"]);
    // As a power cut may leave it.
    folder.write("out.mj2.journal", [&folder.read("out.mj2.journal")[..], b"{\"offs\0\0"].concat());
    // A frame that the journal lists has changed on the disk, so coding starts again there.
    let journal = String::from_utf8(folder.read("out.mj2.journal")).unwrap();
    let frame_50: serde_json::Value = serde_json::from_str(journal.lines().nth(51).unwrap()).unwrap();
    let mut partial = folder.read("out.mj2.partial");
    partial[frame_50["offset"].as_u64().unwrap() as usize + 200] ^= 1;
    folder.write("out.mj2.partial", partial);
    let resumed = folder.encode("in.mp4 -o out.mj2 --resume");
    assert_eq!(resumed["resumed_frames"], 49);
    assert_eq!((&resumed["frames"], &resumed["bit_rate"]), (&whole["frames"], &whole["bit_rate"]));
    assert!(folder.read("out.mj2") == folder.read("whole.mj2"));
    assert_eq!(folder.names("."), ["in.mp4", "out.mj2", "whole.mj2"]);
}

/// Scripts stand in for Slurm's commands, and nothing else is on the path.
fn slurm_parts_ask_for_cores_and_fit_an_array() {
    let folder = Folder::with(&format!("{CLIP} in.y4m"));
    for (name, body) in [
        ("sbatch", "echo \"$@\" >> bin/calls; echo 7"),
        ("scontrol", "echo 'MaxArraySize            = 11'"),
        ("sinfo", "echo 64; echo 6"),
    ] {
        let name = format!("bin/{name}");
        folder.write(&name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(folder.path(&name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let slurm = |options: &str| {
        let mut command = folder.command(MJ2, &format!("slurm in.y4m -o out.mj2 {options}"));
        command.env("PATH", folder.path("bin"));
        command
    };
    folder.expect_failure(&mut slurm("--parts 11"), &["--parts 11", "the limit is 10"]);
    assert!(!folder.path("bin/calls").exists());
    for (options, cores) in
        [("--parts 10", 6), ("-- --threads 20", 20), ("--part-sbatch=--cpus-per-task=3", 3)]
    {
        folder.write("bin/calls", "");
        crate::folder::succeed(&mut slurm(options));
        let calls = String::from_utf8(folder.read("bin/calls")).unwrap();
        let asked: Vec<_> =
            calls.split_whitespace().filter_map(|word| word.strip_prefix("--cpus-per-task=")).collect();
        assert_eq!(asked, [cores.to_string()], "{calls}");
    }
}
