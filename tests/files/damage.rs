//! Inputs that are cut short, corrupt, changing, too large or not local.

use std::{io::ErrorKind, net::TcpListener};

use libtest_mimic::Trial;

use crate::folder::{CLIP, Folder, number};

pub fn trials() -> Vec<Trial> {
    trials![
        truncated_files_fail_unless_tolerated["ffmpeg"],
        a_cut_between_frames_is_noticed["ffmpeg"],
        corrupt_frames_are_named["ffmpeg"],
        nvdec_names_corrupt_frames["ffmpeg", "gpu"],
        corrupt_sound_is_named["ffmpeg"],
        a_change_of_size_or_format_is_named["ffmpeg"],
        things_that_are_not_video_are_named,
        limits_are_refused_at_once,
        inputs_cannot_reach_the_network,
    ]
}

const NOISY_CLIP: &str = "-f lavfi -i testsrc2=s=128x96:r=25:d=1,noise=alls=30:allf=t";

fn truncated_files_fail_unless_tolerated() {
    let folder = Folder::new();
    let cases = [
        ("in.mkv", "-c:v ffv1"),
        ("in.mov", "-c:v prores -movflags faststart"),
        ("in.mp4", "-c:v libx264 -movflags faststart"),
        ("in.avi", "-c:v mjpeg"),
        ("in.nut", "-c:v rawvideo"),
        ("in.ts", "-c:v mpeg2video -q:v 2"),
        ("in.mxf", "-c:v mpeg2video -q:v 2"),
        ("in.y4m", ""),
    ];
    for (name, codec) in cases {
        folder.ffmpeg(&format!("{NOISY_CLIP} {codec} {name}"));
        let whole = folder.read(name);
        folder.write(name, &whole[..whole.len() * 7 / 10]);
        folder.refuse(&format!("{name} -o new.mj2"), &["damaged at frame", "--tolerate-errors"]);
        let summary = folder.encode(&format!("{name} -o out.mj2 --tolerate-errors"));
        assert!(
            (5..25).contains(&summary["frames"].as_u64().unwrap()) && summary["damage"][0].is_object(),
            "{summary}"
        );
        assert_eq!(folder.encode(&format!("{name} -o out.mj2 --frames 0..3"))["frames"], 3);
    }
}

/// The offset and size of a packet.
pub fn packet(folder: &Folder, name: &str, index: usize) -> (usize, usize) {
    let packet = folder.probe(&format!("-show_entries packet=pos,size {name}"))["packets"][index].take();
    (number(&packet["pos"]) as usize, number(&packet["size"]) as usize)
}

fn a_cut_between_frames_is_noticed() {
    let folder = Folder::with(&format!("{CLIP} -c:v prores -movflags faststart in.mov"));
    folder.write("in.mov", &folder.read("in.mov")[..packet(&folder, "in.mov", 10).0]);
    folder.refuse("in.mov -o out.mj2", &["damaged at frame 10"]);
}

fn corrupt_frames_are_named() {
    let folder = Folder::new();
    let cases = [
        ("in.mkv", "ffv1 -level 3 -g 1"),
        ("in.mov", "prores"),
        ("in.mov", "png"),
        ("in.mp4", "libx264 -g 1"),
        ("in.mkv", "mpeg2video -g 1 -q:v 2"),
    ];
    for (name, codec) in cases {
        folder.ffmpeg(&format!("{NOISY_CLIP} -c:v {codec} {name}"));
        let ((at, size), mut file) = (packet(&folder, name, 12), folder.read(name));
        file[at + size / 4..at + size / 2].fill(0xFF);
        folder.write(name, file);
        for threads in [1, 8] {
            folder.refuse(&format!("{name} -o new.mj2 --threads {threads}"), &["damaged at frame 12:"]);
        }
        let summary = folder.encode(&format!("{name} -o out.mj2 --tolerate-errors"));
        assert_eq!([&summary["damage"][0]["frame"], &summary["duration"]], [12.0, 1.0], "{codec}");
        assert!(summary["damage"][1].is_null(), "{summary}");
        assert_eq!(folder.encode(&format!("{name} -o out.mj2 --frames ..12 --threads 8"))["frames"], 12);
    }
}

fn nvdec_names_corrupt_frames() {
    let folder = Folder::new();
    for codec in ["libx264", "libx265 -x265-params log-level=0:open-gop=0"] {
        folder.ffmpeg(&format!("{NOISY_CLIP} -s 320x240 -c:v {codec} -g 6 -bf 0 in.mp4"));
        assert_eq!(folder.encode("in.mp4 -o out.mj2 --decoder gpu")["notes"], serde_json::json!([]));
        let ((at, size), mut file) = (packet(&folder, "in.mp4", 13), folder.read("in.mp4"));
        file[at + size / 4..at + size / 2].fill(0xA5);
        folder.write("in.mp4", file);
        folder.refuse("in.mp4 -o new.mj2 --decoder gpu", &["damaged at frame 13:", "NVDEC"]);
    }
}

fn corrupt_sound_is_named() {
    let folder =
        Folder::with(&format!("{CLIP} -f lavfi -i anoisesrc=d=1 -c:v ffv1 -c:a flac -write_crc32 0 in.mkv"));
    let ((at, size), mut file) = (packet(&folder, "-select_streams a in.mkv", 5), folder.read("in.mkv"));
    file[at + size / 2] ^= 1;
    folder.write("in.mkv", file);
    folder.refuse("in.mkv -o out.mj2", &["sound track 1"]);
    folder.encode("in.mkv -o out.mj2 --no-audio");
}

fn a_change_of_size_or_format_is_named() {
    let folder = Folder::new();
    let part = |options| folder.ffmpeg(&format!("{CLIP} {options} -c:v libx264 -f mpegts -"));
    for (change, named) in [("-s 96x64", "96x64"), ("-pix_fmt yuv422p", "4:2:2")] {
        folder.write("in.ts", [part(""), part(change)].concat());
        folder.refuse("in.ts -o new.mj2", &["frame 25", named, "--filter scale=64:48 --pix-fmt yuv420p"]);
        assert_eq!(folder.encode("in.ts --filter scale=64:48 --pix-fmt yuv420p -o out.mj2")["frames"], 50);
        assert_eq!(folder.encode("in.ts --frames 25.. -o out.mj2")["frames"], 25);
    }
}

fn things_that_are_not_video_are_named() {
    let folder = Folder::new();
    folder.write("empty.mov", "");
    folder.write("words.mov", "not a movie ".repeat(100));
    folder.write("bare/notes", "");
    folder.refuse("absent.mov -o out.mj2", &["absent.mov", "No such file"]);
    folder.refuse("empty.mov -o out.mj2", &["is empty"]);
    folder.refuse("words.mov -o out.mj2", &["words.mov"]);
    folder.refuse("bare -o out.mj2", &["no numbered images"]);
}

fn limits_are_refused_at_once() {
    let folder = Folder::new();
    folder.write("wide.y4m", "YUV4MPEG2 W16385 H8 F25:1 Cmono\nFRAME\n");
    folder.refuse("wide.y4m -o out.mj2", &["16385x8", "16384"]);
    folder.refuse("wide.y4m --raw-size 99999x99999 --raw-format gray -o out.mj2", &["16384"]);
    folder.write("wide.pgm", [&b"P5 16385 1 255\n"[..], &[0; 16385]].concat());
    folder.refuse("wide.pgm -o out.mj2", &["16385x1", "16384"]);
    folder.write("small.pgm", b"P5 2 1 255\nab");
    folder.refuse("small.pgm --block 128x64 -o out.mj2", &["4096"]);
    folder.refuse("small.pgm --fps 0 -o out.mj2", &["--fps"]);
}

fn inputs_cannot_reach_the_network() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let folder = Folder::new();
    let playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1,";
    folder.write("list.m3u8", format!("{playlist}\nhttp://{address}/a.ts\n#EXT-X-ENDLIST\n"));
    folder.write("list.ffconcat", format!("ffconcat version 1.0\nfile tcp://{address}\n"));
    for input in
        ["list.m3u8", "list.ffconcat", &format!("http://{address}/a.mov"), &format!("tcp://{address}")]
    {
        // A connection would wait for an answer, so the time limit turns that into a failure.
        folder.expect_failure(
            folder.command("timeout", "20").args([crate::folder::MJ2, "encode", input, "-o", "out.mj2"]),
            &["error"],
        );
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock, "{input}");
    }
}
