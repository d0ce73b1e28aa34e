//! Image sequences, single images, pipes, headerless video and awkward names.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

use libtest_mimic::Trial;

use crate::folder::{CLIP, Folder, MJ2, succeed};

pub fn trials() -> Vec<Trial> {
    trials![
        sequences_are_read_in_numeric_order["ffmpeg"],
        faults_in_a_sequence_are_named["ffmpeg"],
        pipes_give_the_same_file["ffmpeg"],
        headerless_video_needs_its_size["ffmpeg"],
        names_are_just_names["ffmpeg"],
    ]
}

fn sequence(pattern: &str, pix_fmt: &str) -> Folder {
    let folder = Folder::new();
    folder.write("scan/checksums_1.md5", "");
    folder.ffmpeg(&format!("{CLIP} -frames:v 7 -pix_fmt {pix_fmt} -start_number 97 scan/{pattern}"));
    folder
}

fn sequences_are_read_in_numeric_order() {
    for (pattern, pix_fmt) in [
        ("r1_%07d.dpx", "gbrp10le"),
        ("f.%d.tiff", "rgb48le"),
        ("%d.png", "rgba"),
        ("%04d_v.jpg", "yuvj420p"),
    ] {
        let folder = sequence(pattern, pix_fmt);
        folder.write(&format!("scan/._{}", folder.names("scan")[1]), "a resource fork");
        assert_eq!(folder.encode("scan --fps 18 -o out.mj2 --verify")["frames"], 7);
        assert_eq!(folder.stream("out.mj2", "v:0")["avg_frame_rate"], "18/1");
        let shown = if pix_fmt == "rgba" { "rgba" } else { "rgb24" };
        let [expected, found] = [format!("-start_number 97 scan/{pattern}"), "out.mj2".into()]
            .map(|input| folder.pictures(&input, shown));
        assert!(crate::folder::difference(&expected, &found).0 <= 2, "{pattern}");
        folder.encode(&format!("scan/{pattern} --fps 18 -o pattern.mj2 --threads 5"));
        assert!(folder.read("pattern.mj2") == folder.read("out.mj2"));
        folder.encode("scan --frames 2..4 -o part.mj2");
        assert!(folder.pictures("part.mj2", shown) == found[found.len() / 7 * 2..found.len() / 7 * 4]);
    }
}

fn faults_in_a_sequence_are_named() {
    let folder = sequence("%d.png", "rgb24");
    let image = folder.read("scan/100.png");
    folder.write("scan/100.png", &image[..image.len() / 2]);
    folder.refuse("scan -o out.mj2", &["frame 3", "100.png"]);
    folder.write("scan/100.png", "");
    let summary = folder.encode("scan --fps 7 --tolerate-errors -o kept.mj2");
    assert_eq!([&summary["frames"], &summary["duration"], &summary["damage"][0]["frame"]], [6.0, 1.0, 3.0]);
    folder.ffmpeg(&format!("{CLIP} -frames:v 1 -s 32x32 scan/100.png"));
    folder.refuse("scan -o out.mj2", &["frame 3", "64x48", "32x32"]);
    fs::remove_file(folder.path("scan/100.png")).unwrap();
    folder.refuse("scan -o out.mj2", &["gap", "number 100 is missing"]);
    folder.write("scan/other_1.png", image);
    folder.refuse("scan -o out.mj2", &["more than one sequence", "other_%d.png"]);
    folder.refuse("scan/%d.tif -o out.mj2", &["no file matches"]);
}

fn pipes_give_the_same_file() {
    let folder = Folder::with(&format!("{CLIP} in.y4m -c:v ffv1 in.mkv -c:v png -f image2pipe in.pngs"));
    for name in ["in.y4m", "in.mkv", "in.pngs"] {
        assert_eq!(folder.encode(&format!("{name} -o file.mj2"))["frames"], 25);
        succeed(
            folder.command("sh", "-c").args([&format!("cat {name} | \"$0\" encode - -y -o pipe.mj2"), MJ2]),
        );
        assert!(folder.read("pipe.mj2") == folder.read("file.mj2"), "{name}");
    }
}

fn headerless_video_needs_its_size() {
    let folder = Folder::with(&format!("{CLIP} in.yuv -c:v v210 -f rawvideo in.v210 -c:v v210 in.mov"));
    folder.refuse("in.yuv -o out.mj2", &["--raw-size"]);
    folder.refuse("in.yuv --raw-size 64x46 --raw-format yuv420p -o out.mj2", &["frame 26"]);
    folder.encode("in.yuv --raw-size 64x48 --raw-format yuv420p -o out.mj2");
    assert!(folder.pictures("out.mj2", "yuv420p") == folder.read("in.yuv"));
    folder.encode("in.v210 --raw-size 64x48 --raw-format v210 -o out.mj2");
    folder.assert_same_pictures("in.mov", "out.mj2", "yuv422p10le");
}

fn names_are_just_names() {
    let folder =
        Folder::with(&format!("{CLIP} -frames:v 1 in.png -frames:v 1 in.tga -frames:v 1 -c:v ffv1 in.mkv"));
    let stems = ["a b", "100%d", "pipe:0", "concat:a|b", "x*[1]", "胶片 ролик"].map(str::as_bytes);
    for extension in ["png", "tga", "mkv"] {
        folder.encode(&format!("in.{extension} -o plain.mj2"));
        for stem in stems.into_iter().chain([&b"caf\xE9"[..]]) {
            let [input, output] = [extension, "mj2"]
                .map(|end| OsStr::from_bytes(&[stem, b".", end.as_bytes()].concat()).to_owned());
            fs::copy(folder.path(&format!("in.{extension}")), folder.path("").join(&input)).unwrap();
            succeed(folder.command(MJ2, "encode -y -o").args([&output, &input]));
            assert!(
                fs::read(folder.path("").join(&output)).unwrap() == folder.read("plain.mj2"),
                "{input:?}"
            );
        }
    }
    folder.write("50%d: take 1/1.png", folder.read("in.png"));
    succeed(folder.command(MJ2, "encode -o sequence.mj2").arg("50%d: take 1"));
}
