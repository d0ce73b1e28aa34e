//! Faults around the job: the disk, pipes, signals and the GPU.

use std::{
    fs::File,
    io::{Read, Write},
    os::unix::process::ExitStatusExt,
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use libtest_mimic::Trial;

use crate::folder::{Folder, MJ2, succeed};

pub fn trials() -> Vec<Trial> {
    trials![
        a_write_that_fails_harms_nothing,
        a_full_device_is_named,
        a_closed_pipe_is_named,
        signals_leave_nothing_behind,
        a_killed_job_leaves_nothing_that_opens["ffprobe"],
        a_file_that_appears_meanwhile_is_not_replaced,
        a_gpu_fault_is_named,
        a_nearly_full_gpu_gives_the_same_file,
    ]
}

const RAW: &str = "--raw-size 64x64 --raw-format gray";

/// A folder with 60 frames of noise in `in.raw`, and an older `out.mj2`.
fn folder() -> Folder {
    let folder = Folder::new();
    let mut random = fastrand::Rng::with_seed(2);
    folder.write("in.raw", Vec::from_iter((0..60 * 64 * 64).map(|_| random.u8(..))));
    folder.write("out.mj2", "older");
    folder
}

/// Starts a job on a pipe that stays open, and waits until it has begun its output in `inside`.
fn start_stalled(folder: &Folder, output: &str, inside: &str) -> Child {
    let mut command = folder.command(MJ2, &format!("encode - {RAW} -o {output}"));
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(&folder.read("in.raw")).unwrap();
    while !folder.names(inside).iter().any(|name| name.ends_with(".partial")) {
        assert!(child.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(5));
    }
    child
}

fn message(child: &mut Child) -> String {
    let mut message = String::new();
    child.stderr.take().unwrap().read_to_string(&mut message).unwrap();
    message
}

/// A limit on file size makes writes fail as a full disk does.
fn a_write_that_fails_harms_nothing() {
    let folder = folder();
    folder.write("frames/keep", "");
    for (blocks, output) in [(100, "out.mj2"), (1, "frames/%d.j2c")] {
        let script = format!("ulimit -f {blocks}; exec \"$0\" encode in.raw {RAW} -y -o {output}");
        folder.expect_failure(
            folder.command("sh", "-c").args([&script, MJ2]),
            &["cannot write", "at frame", "too large"],
        );
    }
    assert_eq!((folder.read("out.mj2"), folder.names("frames")), (b"older".into(), vec!["keep".to_owned()]));
    folder.refuse(&format!("in.raw {RAW} -o absent/out.mj2"), &["cannot write absent/out.mj2"]);
}

fn a_full_device_is_named() {
    let folder = folder();
    let mut command = folder.command(MJ2, &format!("encode in.raw {RAW} -o -"));
    command.stdout(File::options().write(true).open("/dev/full").unwrap());
    folder.expect_failure(&mut command, &["at frame 0", "No space left"]);
}

fn a_closed_pipe_is_named() {
    let folder = folder();
    let mut command = folder.command(MJ2, &format!("encode in.raw {RAW} -o -"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    let message = message(&mut child);
    assert!(message.contains("at frame") && message.contains("Broken pipe"), "{message}");
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

fn signals_leave_nothing_behind() {
    for (name, number, output, inside) in
        [("INT", 2, "out.mj2 -y", "."), ("TERM", 15, "frames/%d.jp2", "frames")]
    {
        let folder = folder();
        let before = folder.names(inside);
        let mut child = start_stalled(&folder, output, inside);
        succeed(folder.command("sh", "-c").arg(format!("kill -{name} {}", child.id())));
        assert!(message(&mut child).contains(&format!("stopped by SIG{name} at frame")));
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        assert_eq!((folder.names(inside), folder.read("out.mj2")), (before, b"older".into()));
    }
}

fn a_killed_job_leaves_nothing_that_opens() {
    let folder = folder();
    let mut child = start_stalled(&folder, "out.mj2 -y", ".");
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(folder.read("out.mj2"), b"older");
    let partial = folder.names(".").into_iter().find(|name| name.ends_with(".partial")).unwrap();
    assert!(!folder.command("ffprobe", &format!("-f mov {partial}")).output().unwrap().status.success());
    assert_eq!(folder.encode(&format!("in.raw {RAW} -o out.mj2"))["frames"], 60);
}

fn a_file_that_appears_meanwhile_is_not_replaced() {
    let folder = folder();
    let mut child = start_stalled(&folder, "new.mj2", ".");
    folder.write("new.mj2", "another job's");
    drop(child.stdin.take());
    assert!(message(&mut child).contains("new.mj2 exists"));
    assert_eq!((child.wait().unwrap().code(), folder.read("new.mj2")), (Some(1), b"another job's".into()));
    assert_eq!(folder.names("."), ["in.raw", "new.mj2", "out.mj2"]);
}

fn a_gpu_fault_is_named() {
    let folder = folder();
    let mut command =
        folder.command(MJ2, &format!("encode in.raw {RAW} -y -o out.mj2 --backend emulator --batch 2"));
    folder.expect_failure(command.env("MJ2_EMULATOR_FAIL_AT", "40"), &["frame ", "the GPU failed"]);
    assert_eq!(folder.read("out.mj2"), b"older");
}

fn a_nearly_full_gpu_gives_the_same_file() {
    let folder = folder();
    let job = format!("in.raw {RAW} --frames ..12");
    folder.encode(&format!("{job} -o cpu.mj2 --backend cpu"));
    let mut command = folder.command(MJ2, &format!("encode {job} -y -o out.mj2 --backend emulator"));
    folder.expect_failure(command.env("MJ2_EMULATOR_MEMORY", "10000"), &["out of memory"]);
    assert_eq!(folder.read("out.mj2"), b"older");
    succeed(command.env("MJ2_EMULATOR_MEMORY", "4000000"));
    assert!(folder.read("out.mj2") == folder.read("cpu.mj2"));
}
