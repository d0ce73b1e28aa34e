//! Files that release 0ac4e7e wrote. `tests/released/README.md` says how they were made.

use std::{os::unix::fs::symlink, path::Path};

use crate::folder::{Folder, MJ2};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        released_files_verify["ffmpeg"],
        released_files_are_read_whole["ffmpeg"],
        released_parts_join["ffmpeg"]
    ]
}

/// Four frames of 32x24 in 8-bit 4:2:0.
fn pictures() -> Vec<u8> {
    (0..4 * 1152u32)
        .map(|at| (at % 32 * 3 + at % 1152 / 32 * 2 + at / 1152 * 9 + at * at % 5) as u8)
        .collect()
}

/// 0.16 s of 16-bit mono at 8 kHz.
fn sound() -> Vec<u8> {
    (0..1280u32).flat_map(|at| ((at * 397) as u16).to_le_bytes()).collect()
}

/// A folder with the released files in `old`, and their source made again as `in.nut`.
fn folder() -> Folder {
    let folder = Folder::new();
    symlink(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released"), folder.path("old")).unwrap();
    folder.write("in.yuv", pictures());
    folder.write("in.pcm", sound());
    folder
        .ffmpeg("-f rawvideo -s 32x24 -pix_fmt yuv420p -i in.yuv -f s16le -ar 8000 -i in.pcm -c copy in.nut");
    folder
}

fn assert_whole(folder: &Folder, name: &str) {
    assert!(folder.pictures(name, "yuv420p") == pictures(), "the pictures of {name}");
    assert!(folder.sound(name, 0, "s16le") == sound(), "the sound of {name}");
}

fn released_files_verify() {
    let folder = folder();
    for name in ["lossless.mj2", "lossless.mov", "strict.mj2", "ht.mj2", "lossy.mj2", "folder"] {
        folder.run(MJ2, &format!("info old/{name}"));
        let least = if name == "lossy.mj2" { "39" } else { "inf" };
        folder.run(MJ2, &format!("verify old/{name} --source in.nut --min-psnr {least}"));
    }
    folder.run(MJ2, "verify old/lossy.mj2 --source in.nut");
}

fn released_files_are_read_whole() {
    let folder = folder();
    for input in ["lossless.mj2", "lossless.mov", "strict.mj2", "folder --fps 25"] {
        folder.encode(&format!("old/{input} -o again.mj2"));
        assert_whole(&folder, "again.mj2");
    }
}

fn released_parts_join() {
    let folder = folder();
    folder.run(MJ2, "join old/part2.mj2 old/part1.mj2 -o joined.mj2");
    assert_whole(&folder, "joined.mj2");
    folder.run(MJ2, "verify joined.mj2 --source in.nut");
}
