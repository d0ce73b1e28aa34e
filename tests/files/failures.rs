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
use mj2enc::{
    Backend, Device, DeviceOptions,
    pipeline::{Error, Job},
};

use crate::folder::{CLIP, Folder, MJ2, succeed};

pub fn trials() -> Vec<Trial> {
    trials![
        a_write_that_fails_harms_nothing,
        a_full_device_is_named,
        a_closed_pipe_is_named,
        signals_leave_nothing_behind,
        a_killed_job_leaves_nothing_that_opens["ffprobe"],
        a_file_that_appears_meanwhile_is_not_replaced,
        an_input_that_changes_fails_the_job["ffmpeg"],
        a_job_on_a_silent_pipe_can_be_cancelled["mkfifo"],
        a_failed_write_ends_a_job_on_a_silent_pipe,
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

fn cpu() -> Device {
    Device::open(&DeviceOptions { backend: Backend::Cpu, ..DeviceOptions::default() }).unwrap()
}

fn an_input_that_changes_fails_the_job() {
    let folder = Folder::with(&format!("{CLIP} -t 0.2 in.y4m -t 0.2 %d.png"));
    // Neither the length nor the time of writing shows this change.
    let rewrite = |name: &str| {
        let file = File::options().write(true).open(folder.path(name)).unwrap();
        let (modified, bytes) = (file.metadata().unwrap().modified().unwrap(), folder.read(name));
        (&file).write_all(&bytes).unwrap();
        file.set_modified(modified).unwrap();
    };
    let add = |name: &str| folder.write(name, folder.read("1.png"));
    for (input, change, name) in [
        ("in.y4m", &rewrite as &dyn Fn(&str), "in.y4m"),
        ("%d.png", &rewrite, "4.png"),
        ("%d.png", &add, "6.png"),
    ] {
        // File systems keep times in steps of a few milliseconds.
        thread::sleep(Duration::from_millis(20));
        let mut job = Job::new(folder.path(input), folder.path("out.mj2"));
        job.resume = input == "in.y4m";
        let outcome = job.open().unwrap().run(&cpu(), |progress| {
            if progress.frames == 2 {
                change(name);
            }
        });
        assert!(matches!(outcome, Err(Error::InputChanged(_))), "{name}: {outcome:?}");
        assert!(!folder.names(".").iter().any(|name| name.starts_with("out")));
    }
}

fn a_job_on_a_silent_pipe_can_be_cancelled() {
    let folder = Folder::new();
    folder.run("mkfifo", "in.y4m");
    // Opening for both reading and writing does not wait for the other end.
    let mut pipe = File::options().read(true).write(true).open(folder.path("in.y4m")).unwrap();
    let frame = [&b"FRAME\n"[..], &[7; 64 * 64]].concat();
    let job = Job::new(folder.path("in.y4m"), folder.path("out.mj2"));
    thread::scope(|scope| {
        let running = scope.spawn(|| job.open()?.run(&cpu(), |_| ()));
        pipe.write_all(&[b"YUV4MPEG2 W64 H64 F25:1 Cmono\n", &frame.repeat(40)[..]].concat()).unwrap();
        while folder.names(".").len() == 1 && !running.is_finished() {
            thread::sleep(Duration::from_millis(5));
        }
        job.cancellation().cancel();
        let outcome = running.join().unwrap();
        assert!(matches!(outcome, Err(Error::Cancelled)), "{outcome:?}");
    });
    assert_eq!(folder.names("."), ["in.y4m"]);
}

fn a_failed_write_ends_a_job_on_a_silent_pipe() {
    let folder = folder();
    let mut command = folder.command(MJ2, &format!("encode - {RAW} -o - --backend cpu --threads 1"));
    command.stdout(File::options().write(true).open("/dev/full").unwrap());
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    // The job may end before it has read all of this.
    _ = pipe.write_all(&folder.read("in.raw"));
    assert!(message(&mut child).contains("No space left"));
    assert_eq!(child.wait().unwrap().code(), Some(1));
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
