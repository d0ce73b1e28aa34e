//! Several inputs at once, and the timing of a whole job.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::folder::{Folder, MJ2};

pub fn trials() -> Vec<Trial> {
    trials![
        short_inputs_give_the_same_files_and_are_reported_in_order,
        bench_times_a_job_and_its_stages_and_leaves_nothing["ffmpeg"],
    ]
}

fn short_inputs_give_the_same_files_and_are_reported_in_order() {
    let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(2));
    let lengths = [12, 1, 0, 2, 1, 3];
    for (index, frames) in lengths.into_iter().enumerate() {
        folder.write(&format!("{index}.raw"), Vec::from_iter((0..32 * 16 * frames).map(|_| rng.u8(..))));
    }
    let job = "encode 0.raw 1.raw 2.raw 3.raw 4.raw 5.raw --raw-size 32x16 --raw-format gray --fps 25 --json";
    for backend in ["emulator", "cpu"] {
        let output =
            folder.command(MJ2, &format!("{job} --backend {backend} -o {backend}/")).output().unwrap();
        let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
        let frames: Vec<_> =
            lines.map(|line| line.unwrap()["frames"].as_u64().unwrap_or(0) as usize).collect();
        assert_eq!((output.status.code(), &frames[..]), (Some(1), &lengths[..]), "{output:?}");
    }
    assert_eq!(folder.names("emulator"), ["0.mj2", "1.mj2", "3.mj2", "4.mj2", "5.mj2"]);
    let read = |backend, name| folder.read(&format!("{backend}/{name}"));
    assert!(folder.names("cpu").iter().all(|name| read("emulator", name) == read("cpu", name)));
}

fn bench_times_a_job_and_its_stages_and_leaves_nothing() {
    let folder =
        Folder::with("-f lavfi -i testsrc2=s=64x48:r=24:d=0.5 -f lavfi -i sine=d=0.5 -c:v ffv1 in.mkv");
    folder.write("old.mj2", "older");
    for output in ["", "-o old.mj2", "--profile imf --pix-fmt yuv422p -o new/%d.j2c"] {
        let line = folder.run(MJ2, &format!("bench in.mkv --job --seconds 0.02 --json {output}"));
        let timing: Value = serde_json::from_slice(&line).unwrap();
        let [reading, decoding, coding, writing] =
            ["reading", "decoding", "coding", "writing"].map(|stage| timing[stage].as_f64().unwrap());
        let slowest = reading.min(decoding).min(coding).min(writing);
        assert!(timing["frames"] == 12 && slowest > 0.0, "{timing}");
        assert!(timing[timing["limit"].as_str().unwrap()].as_f64().unwrap() <= 1.25 * slowest, "{timing}");
        assert_eq!(folder.names("."), ["in.mkv", "old.mj2"]);
    }
    assert_eq!(folder.read("old.mj2"), b"older");
    folder.expect_failure(&mut folder.command(MJ2, "bench - --job"), &["pipe"]);
}
