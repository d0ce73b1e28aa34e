//! A card that other programs use too: the cap on its memory, and jobs that finish when it fills up.

use libtest_mimic::Trial;
use mj2enc::{Backend, ColourModel, Config, Device, DeviceOptions, Encoder, Format, check::Pattern};
use serde_json::Value;

use crate::folder::{Folder, MJ2, succeed};

pub fn trials() -> Vec<Trial> {
    trials![
        a_job_on_the_gpu_shrinks_or_waits_whenever_the_card_fills,
        a_job_under_auto_goes_on_with_the_cpu_whenever_the_card_fills,
        the_cap_holds_and_changes_no_byte,
        a_cap_under_one_frame_is_refused_or_left_to_the_cpu,
    ]
}

const JOB: &str = "in.raw --raw-size 40x24 --raw-format yuv422p --fps 25";

/// Noise, which outgrows the room that is first set aside for its code-blocks.
fn folder(options: &str) -> Folder {
    let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(1));
    folder.write("in.raw", Vec::from_iter((0..40 * 24 * 2 * 5).map(|_| rng.u8(..))));
    folder.encode(&format!("{JOB} {options} --backend cpu -o cpu.mj2"));
    folder
}

/// The notes of a job whose card is full for these allocations. It must write the CPU's bytes.
fn notes_with_full_card(folder: &Folder, options: &str, allocations: std::ops::Range<usize>) -> String {
    let mut command = folder.command(MJ2, &format!("encode {JOB} {options} --json -y -o out.mj2"));
    command.env("MJ2_EMULATOR_FULL", format!("{allocations:?}")).env("MJ2_EMULATOR_AS_GPU", "1");
    let summary: Value = serde_json::from_slice(&succeed(&mut command).stdout).unwrap();
    assert!(folder.read("out.mj2") == folder.read("cpu.mj2"), "{options}, full for {allocations:?}");
    summary["notes"].to_string()
}

fn a_job_on_the_gpu_shrinks_or_waits_whenever_the_card_fills() {
    for coding in ["", "--psnr 50 --fit 50x20"] {
        let (folder, options) = (folder(coding), format!("{coding} --backend gpu"));
        let notes: String = (0..30)
            .step_by(3)
            .map(|first| notes_with_full_card(&folder, &options, first..first + 12))
            .collect();
        assert!(notes.contains("the job waited"), "{notes}");
        let notes = notes_with_full_card(&folder, &format!("{options} --filter null"), 0..1);
        assert!(notes.contains("fewer frames at a time"), "{notes}");
    }
}

/// With `--filter` the frames come from the host, and otherwise they are read onto the card.
fn a_job_under_auto_goes_on_with_the_cpu_whenever_the_card_fills() {
    for options in ["--psnr 50", "--filter null"] {
        let folder = folder(options);
        for first in 0..11 {
            let notes = notes_with_full_card(&folder, options, first..1_000_000);
            assert!(notes.contains("the CPU coded"), "{options}, from {first}: {notes}");
        }
        (11..20).for_each(|first| _ = notes_with_full_card(&folder, options, first..1_000_000));
    }
}

fn the_cap_holds_and_changes_no_byte() {
    let config = Config::new(Format::new(96, 64, ColourModel::Rgb, 12));
    let frames: Vec<_> =
        (0..12).map(|frame| Pattern::Noise.frame(&config.format, 0, frame).unwrap()).collect();
    let [(free, most_free), (capped, most_capped)] = [None, Some(1_500_000)].map(|gpu_memory| {
        let options = DeviceOptions { backend: Backend::Emulator, gpu_memory, ..DeviceOptions::default() };
        let device = Device::open(&options).unwrap();
        let (mut sender, packets) = Encoder::new(&config, &device).unwrap().split();
        let frames = frames.clone();
        // The workers free their memory when the stream ends, so the sender lives until the last reading.
        let sending = std::thread::spawn(move || {
            frames.into_iter().try_for_each(|frame| sender.send(frame)).map(|()| sender)
        });
        let packets = packets.take(12).map(|packet| (packet.unwrap().data, device.gpu_memory()));
        let (codestreams, held): (Vec<_>, Vec<_>) = packets.unzip();
        sending.join().unwrap().unwrap();
        (codestreams, held.into_iter().max().unwrap())
    });
    assert!(free.len() == 12 && capped == free);
    assert!(most_capped <= 1_500_000 && most_free > 1_500_000, "{most_capped} and {most_free}");
}

fn a_cap_under_one_frame_is_refused_or_left_to_the_cpu() {
    let folder = folder("");
    folder.refuse(&format!("{JOB} --backend emulator --gpu-memory 20k -o out.mj2"), &["raise --gpu-memory"]);
    assert!(notes_with_full_card(&folder, "--gpu-memory 20k", 0..0).contains("the CPU coded 5 frames"));
}
