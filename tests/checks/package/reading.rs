//! Packages as inputs, and what `mj2 verify` finds in them.

use std::{fs, os::unix::fs::symlink};

use super::{cinema::with_frames, imf::make_master};
use crate::test_dir::TestDir;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_playlist_plays_with_its_entry_points_and_repeats["ffmpeg"],
        reels_are_one_input["ffmpeg"],
        verify_finds_each_kind_of_fault["ffmpeg"],
        a_package_cannot_lead_outside_itself["ffmpeg"],
    ]
}

fn with_package() -> TestDir {
    let dir = TestDir::new();
    make_master(&dir, "24", "-pix_fmt yuv422p10le");
    dir.mj2("imf in.mkv -o imf --title Dog");
    dir
}

fn a_playlist_plays_with_its_entry_points_and_repeats() {
    let dir = with_package();
    let playlist = &dir.package_files("imf", "cpl")[0];
    // Frames 2 to 4 play twice, with their sound.
    for (length, unit) in [(6, 1), (12000, 2000)] {
        dir.edit(playlist, "<EntryPoint>0<", &format!("<EntryPoint>{}<", 2 * unit));
        let played = format!("<SourceDuration>{}</SourceDuration><RepeatCount>2</RepeatCount>", 3 * unit);
        dir.edit(playlist, &format!("<SourceDuration>{length}</SourceDuration>"), &played);
    }
    let expected = |kind: &str, frames: &[usize]| {
        let all = dir.decoded(&format!("-i in.mkv {kind}"));
        Vec::from_iter(
            frames.iter().flat_map(|&frame| all.chunks(all.len() / 6).nth(frame).unwrap()).copied(),
        )
    };
    let jobs = [
        ("encode imf -o all.mov".into(), "all.mov", &[2, 3, 4, 2, 3, 4][..]),
        (format!("encode {playlist} --frames 4..6 -o end.mov"), "end.mov", &[3, 4]),
        ("decode imf -o decoded.mov".into(), "decoded.mov", &[2, 3, 4, 2, 3, 4]),
    ];
    for (command, output, frames) in jobs {
        dir.mj2(&command);
        for kind in ["-an -f rawvideo -pix_fmt yuv422p10le", "-vn -f s24le"] {
            assert!(
                dir.decoded(&format!("-i {output} {kind}")) == expected(kind, frames),
                "{command}: {kind}"
            );
        }
    }
    dir.mj2("verify all.mov --source imf");
    dir.fails("verify imf --quick", &["hashes"]);
}

fn reels_are_one_input() {
    let dir = with_frames(48);
    dir.ffmpeg("-f lavfi -i anoisesrc=r=48000:d=2:a=0.5 -c:a pcm_s24le mono.wav");
    dir.mj2("dcp frames --fps 24 -o dcp --title Dog --reels 24 --audio mono.wav");
    assert!(dir.mj2("info dcp").contains("48 at 24 a second"));
    dir.mj2("encode dcp --frames 23..25 --filter scale=64:32 -o cut.mov");
    let (cut, whole) = (dir.channels(&["cut.mov".into()], 8), dir.channels(&["mono.wav".into()], 1));
    assert!(cut[2] == whole[0][46000..50000]);

    dir.edit(&dir.package_files("dcp", "cpl")[0], "<Hash>", "<KeyId>urn:uuid:0</KeyId><Hash>");
    for command in ["info dcp", "verify dcp", "encode dcp -o out.mj2", "decode dcp -o out.raw"] {
        dir.fails(command, &["encrypted"]);
    }
}

fn verify_finds_each_kind_of_fault() {
    let dir = with_package();
    dir.mj2("verify imf");
    let mut copies = 0..;
    let mut damaged = |prefix: &str, damage: &dyn Fn(&str), words: &[&str]| {
        let copy = format!("copy{}", copies.next().unwrap());
        dir.copy_package("imf", &copy);
        damage(&dir.package_files(&copy, prefix)[0]);
        dir.fails(&format!("verify {copy}"), words);
    };
    damaged("pcm", &|file| dir.alter(file, file, |bytes| bytes[50_000] ^= 1), &["pcm_", "SHA-1"]);
    damaged("pcm", &|file| fs::remove_file(dir.path(file)).unwrap(), &["pcm_", "No such file"]);
    damaged(
        "cpl",
        &|file| dir.edit(file, "<SourceDuration>6", "<SourceDuration>5"),
        &["picture lasts 0.208 s"],
    );
    damaged(
        "cpl",
        &|file| dir.edit(file, "<IntrinsicDuration>6", "<IntrinsicDuration>7"),
        &["playlist says 0.292 s"],
    );
    damaged("cpl", &|file| dir.edit(file, "StoredWidth>96", "StoredWidth>98"), &["StoredWidth is 96"]);
    let change_last_rsiz = |bytes: &mut Vec<u8>| {
        let start = bytes.windows(4).rposition(|four| four == [0xFF, 0x4F, 0xFF, 0x51]).unwrap();
        bytes[start + 6] = 0;
    };
    damaged(
        "j2c",
        &|file| dir.alter(file, file, change_last_rsiz),
        &["frame 5: IMF 2K reversible needs Rsiz", "descriptor"],
    );
}

fn a_package_cannot_lead_outside_itself() {
    let dir = with_package();
    let inside = dir.package_files("imf", "j2c").remove(0);
    let (name, outside) = (&inside["imf/".len()..], dir.path("outside.mxf"));
    fs::rename(dir.path(&inside), &outside).unwrap();
    symlink(&outside, dir.path(&inside)).unwrap();
    let map = fs::read_to_string(dir.path("imf/ASSETMAP.xml")).unwrap();
    for path in [name, "../outside.mxf", outside.to_str().unwrap(), "file:///../outside.mxf"] {
        fs::write(dir.path("imf/ASSETMAP.xml"), map.replace(name, path)).unwrap();
        for command in ["info imf", "verify imf", "encode imf -o out.mj2"] {
            dir.fails(command, &["outside the package"]);
        }
        dir.fails("imf in.mkv -o imf -y --title Dog", &["a folder of its own"]);
    }
    assert!(outside.exists());
    fs::write(dir.path("imf/ASSETMAP.xml"), format!("<AssetMap>{}", "<a>".repeat(100_000))).unwrap();
    dir.fails("info imf", &["levels of elements"]);
}
