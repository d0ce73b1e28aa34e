//! Inputs whose samples go to the encoder as they lie in the file, and the ways of decoding others.

use libtest_mimic::Trial;

use crate::folder::{CLIP, Folder};

pub fn trials() -> Vec<Trial> {
    trials![
        v210_of_every_width_is_exact["ffmpeg"],
        dpx_files_may_differ_in_how_they_lie["ffmpeg"],
        large_frames_are_read_in_parallel_and_in_order["ffmpeg", "ffprobe"],
        frames_go_straight_to_the_emulated_card["ffmpeg"],
        frames_go_straight_to_the_card["ffmpeg", "gpu"],
        a_second_edit_hides_stored_frames_too["ffmpeg"],
        ffv1_is_divided_only_at_true_key_frames["ffmpeg"],
        pictures_too_large_for_ffmpeg_are_read,
        several_decoders_give_the_same_file["ffmpeg"],
        nvdec_gives_the_same_file["ffmpeg", "gpu"],
        two_emulated_cards_give_the_same_file["ffmpeg"],
        one_card_named_twice_gives_the_same_file["ffmpeg", "gpu"],
    ]
}

fn noise(size: &str, frames: u32, pix_fmt: &str) -> String {
    format!(
        "-f lavfi -i testsrc2=s={size} -vf noise=alls=90:allf=t,scale={size},format={pix_fmt},gblur -frames:v {frames}"
    )
}

fn v210_of_every_width_is_exact() {
    for width in [6, 44, 46, 48, 50] {
        let folder =
            Folder::with(&format!("{} -c:v v210 in.mov", noise(&format!("{width}x8"), 6, "yuv422p10le")));
        folder.encode("in.mov -o cpu.mj2 --backend cpu");
        folder.assert_same_pictures("in.mov", "cpu.mj2", "yuv422p10le");
        folder.encode("in.mov -o gpu.mj2 --backend emulator");
        assert!(folder.read("cpu.mj2") == folder.read("gpu.mj2"), "{width}");
    }
}

/// Frame 3 is of the other byte order.
fn dpx_files_may_differ_in_how_they_lie() {
    let folder = Folder::with(&format!("{} -pix_fmt gbrp10le %d.dpx", noise("34x8", 12, "gbrp10le")));
    folder.ffmpeg(&format!("{} -pix_fmt gbrp10be -update 1 3.dpx", noise("34x8", 3, "gbrp10le")));
    assert_ne!(folder.read("3.dpx")[..4], folder.read("4.dpx")[..4]);
    for options in ["--backend cpu --threads 1", "--backend emulator"] {
        folder.encode(&format!("%d.dpx -o out.mj2 {options}"));
        folder.assert_same_pictures("%d.dpx", "out.mj2", "gbrp10le");
    }
    folder.write("9.dpx", &folder.read("9.dpx")[..2000]);
    folder.refuse("%d.dpx -o cut.mj2", &["damaged", "9.dpx"]);
}

fn large_frames_are_read_in_parallel_and_in_order() {
    for (codec, name) in [
        ("v210", "in.mov"),
        ("rawvideo", "in.nut"),
        ("wrapped_avframe -strict -1", "in.y4m"),
        ("prores -profile:v 3 -vf noise=alls=90:allf=t,scale=960:540", "in.mov"),
        ("ffv1 -level 3 -g 5 -vf noise=alls=90:allf=t,scale=640:480", "in.avi"),
    ] {
        let folder = Folder::with(&format!(
            "-f lavfi -i testsrc2=s=480x320 -frames:v 12 -pix_fmt yuv422p10le -c:v {codec} {name}"
        ));
        folder.encode(&format!("{name} -o out.mj2 --threads 5"));
        folder.assert_same_pictures(name, "out.mj2", "yuv422p10le");
        assert_eq!(folder.times("out.mj2", "v:0"), folder.times(name, "v:0"));
    }
}

/// Frames of over a quarter of a megabyte take that way, but for the first few, which are read while the
/// GPU is opened.
fn compare_loading(size: &str, backend: &str) {
    let inputs = [
        ("yuv422p10le -c:v v210", "in.mov"),
        ("yuv420p10le -strict -1", "in.y4m"),
        ("gbrp10be", "%d.dpx"),
        ("yuv422p10le -c:v v210 -vf scale=iw+46:ih", "in.avi"),
    ];
    for (coding, name) in inputs {
        let folder =
            Folder::with(&format!("-f lavfi -i testsrc2=s={size} -frames:v 6 -pix_fmt {coding} {name}"));
        let summary = folder.encode(&format!("{name} -o cpu.mj2 --coder ht --backend cpu"));
        assert_eq!(summary["frames_from_gpu_memory"], 0);
        let summary = folder.encode(&format!("{name} -o gpu.mj2 --coder ht --backend {backend} --threads 2"));
        assert!(summary["frames_from_gpu_memory"].as_u64().unwrap() >= 3, "{coding}: {summary}");
        assert!(folder.read("cpu.mj2") == folder.read("gpu.mj2"), "{coding}");
    }
}

fn frames_go_straight_to_the_emulated_card() {
    compare_loading("482x282", "emulator");
}

fn frames_go_straight_to_the_card() {
    compare_loading("2002x1002", "gpu");
}

/// The second edit begins inside a frame, which the demuxer then passes on as hidden.
fn a_second_edit_hides_stored_frames_too() {
    let folder = Folder::with(&format!("{} -c:v v210 in.mov", noise("48x8", 25, "yuv422p10le")));
    let mut file = folder.read("in.mov");
    let find = |file: &[u8], name: &[u8]| file.windows(4).rposition(|found| found == name).unwrap();
    for name in [b"moov", b"trak", b"edts", b"elst"] {
        let at = find(&file, name) - 4;
        let size = u32::from_be_bytes(file[at..at + 4].try_into().unwrap());
        file[at..at + 4].copy_from_slice(&(size + 12).to_be_bytes());
    }
    // The count, then each edit's length in milliseconds, its start in 12800ths of a second, and its rate.
    let (at, edits) = (find(&file, b"elst") + 8, [2u32, 400, 0, 1 << 16, 320, 7900, 1 << 16]);
    file.splice(at..at + 16, edits.into_iter().flat_map(u32::to_be_bytes));
    folder.write("in.mov", file);
    folder.encode("in.mov -o out.mj2");
    folder.assert_same_pictures("in.mov", "out.mj2", "yuv422p10le");
}

/// With no table of key frames, a MOV file says that every frame is one.
fn ffv1_is_divided_only_at_true_key_frames() {
    for level in [1, 3] {
        let folder =
            Folder::with(&format!("{} -c:v ffv1 -level {level} -g 4 in.mov", noise("64x48", 30, "yuv420p")));
        let mut file = folder.read("in.mov");
        let table = file.windows(4).rposition(|name| name == b"stss").unwrap();
        file[table..table + 4].copy_from_slice(b"free");
        folder.write("flagged.mov", file);
        for name in ["in.mov", "flagged.mov"] {
            folder.encode(&format!("{name} -o out.mj2 --threads 5"));
            folder.assert_same_pictures("in.mov", "out.mj2", "yuv420p");
        }
    }
}

/// It stops short of coding them, which takes a while.
fn pictures_too_large_for_ffmpeg_are_read() {
    const SIDE: usize = 16384;
    let folder = Folder::new();
    let mut file = format!("YUV4MPEG2 W{SIDE} H{SIDE} F30:1 Ip A1:1 Cmono\nFRAME\n").into_bytes();
    let start = file.len();
    file.resize(start + SIDE * SIDE, 0);
    (file[start], file[start + SIDE * SIDE - 1]) = (7, 9);
    folder.write("in.y4m", &file);
    let source = mj2enc::source::Source::open(&folder.path("in.y4m"), &Default::default()).unwrap();
    let config = source.config();
    assert_eq!((config.format.to_string(), config.frame_rate.num), ("16384x16384 8-bit grey".into(), 30));
    let frames: Vec<_> = source.frames().map(Result::unwrap).collect();
    assert!(frames.len() == 1 && frames[0].planes[0].host_bytes().unwrap() == &file[start..]);
}

/// Codecs and containers, with closed and open GOPs, B-frames, and parameter sets in either place.
pub const PREDICTED: [(&str, &str); 6] = [
    ("libx264 -g 7 -bf 3", "closed.mp4"),
    ("libx264 -g 6 -bf 0", "plain.mkv"),
    ("libx264 -g 8 -bf 3 -x264-params open-gop=1:b-adapt=0", "open.ts"),
    ("libx265 -g 7 -x265-params log-level=0:open-gop=0 -pix_fmt yuv420p10le", "hevc.ts"),
    ("libx265 -g 8 -x265-params log-level=0:open-gop=1", "open.mp4"),
    ("libvpx-vp9 -g 7 -cpu-used 5", "vp9.mkv"),
];

fn compare_decoders(size: &str, backend: &str) {
    for (codec, name) in PREDICTED {
        let folder = Folder::with(&format!(
            "-f lavfi -i testsrc2=s={size} -f lavfi -i sine -t 1.2 -c:v {codec} {name}"
        ));
        folder.encode(&format!("{name} -o software.mj2 --backend cpu"));
        let summary = folder.encode(&format!("{name} -o gpu.mj2 --backend {backend} --decoder gpu"));
        assert_eq!(summary["decoded_on_gpu"], true);
        // The emulator's decoders are software, whose frames are in host memory.
        assert_eq!(summary["frames_from_gpu_memory"] == summary["frames"], backend == "gpu", "{name}");
        assert!(folder.read("software.mj2") == folder.read("gpu.mj2"), "{name}");
        folder.encode(&format!("{name} -o software.mj2 --backend cpu --part 3/4"));
        folder.encode(&format!("{name} -o gpu.mj2 --backend {backend} --decoder gpu --part 3/4"));
        assert!(folder.read("software.mj2") == folder.read("gpu.mj2"), "a part of {name}");
    }
}

/// With the emulator the stream is divided as for NVDEC, among software decoders.
fn several_decoders_give_the_same_file() {
    compare_decoders("32x32", "emulator");
    let folder = Folder::with(&format!("{CLIP} -c:v ffv1 in.mkv"));
    folder.refuse("in.mkv -o out.mj2 --decoder gpu --backend emulator", &["not H.264"]);
    folder.refuse("in.mkv -o out.mj2 --decoder gpu --backend cpu", &["runs on the CPU"]);
}

fn nvdec_gives_the_same_file() {
    compare_decoders("322x242", "gpu");
}

fn compare_cards(backend: &str) {
    let folder = Folder::with(&format!("{CLIP} -frames:v 12 in.y4m"));
    folder.encode("in.y4m -o cpu.mj2 --backend cpu");
    let summary = folder.encode(&format!("in.y4m -o two.mj2 --backend {backend} --gpu 0,0 --batch 1"));
    assert!(summary["device"].as_str().unwrap().contains(" and "));
    assert!(folder.read("cpu.mj2") == folder.read("two.mj2"));
}

fn two_emulated_cards_give_the_same_file() {
    compare_cards("emulator");
}

fn one_card_named_twice_gives_the_same_file() {
    compare_cards("gpu");
}
