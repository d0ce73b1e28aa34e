//! Outputs that replace or continue earlier ones.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use crate::folder::{CLIP, Folder, MJ2};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_sequence_is_replaced_whole["ffmpeg"],
        stretches_add_to_a_sequence_and_never_mix_with_another["ffmpeg"],
        sound_that_is_not_the_outputs_is_left_alone["ffmpeg"],
        permissions_and_links_outlast_a_replacement["ffmpeg"],
    ]
}

/// Four frames with two sound tracks in `long.mkv`, and two other frames with none in `short.mkv`.
fn films() -> Folder {
    Folder::with(&format!(
        "{CLIP} -f lavfi -i sine -map 0 -map 1 -map 1 -t 0.16 -c:v ffv1 -c:a pcm_s16le long.mkv \
         -map 0 -t 0.08 -vf negate -c:v ffv1 short.mkv"
    ))
}

fn a_sequence_is_replaced_whole() {
    let folder = films();
    folder.encode("long.mkv -o out/%03d.j2c");
    folder.write("out/notes.txt", "");
    folder.write("out/other7.j2c", "");
    folder.refuse("short.mkv -o out/%d.j2c", &["exists", "-y"]);
    folder.encode("short.mkv -o out/%d.j2c --verify");
    assert_eq!(folder.names("out"), ["0.j2c", "1.j2c", "checksums.sfv", "notes.txt", "other7.j2c"]);
    folder.write("out/audio.wav", "older");
    folder.encode("long.mkv -o out/%d.j2c --verify");
    assert_eq!(
        folder.names("out")[4..],
        ["audio1.wav", "audio2.wav", "checksums.sfv", "notes.txt", "other7.j2c"]
    );
}

fn stretches_add_to_a_sequence_and_never_mix_with_another() {
    let folder = films();
    for frames in ["2..", "..2"] {
        folder.run(MJ2, &format!("encode long.mkv --no-audio --frames {frames} -o out/%d.j2c"));
    }
    folder.refuse("short.mkv --frames ..2 -y -o out/%d.j2c", &["2.j2c", "another film"]);
    folder.refuse("short.mkv --frames 1.. -y -o out/%d.j2c", &["0.j2c", "another film"]);
    folder.assert_same_pictures("long.mkv", "out/%d.j2c", "yuv420p");
}

fn sound_that_is_not_the_outputs_is_left_alone() {
    let folder = films();
    for name in ["audio.wav", "audio2.wav"] {
        folder.write(name, folder.read("long.mkv"));
        folder.refuse(&format!("{name} -y -o %d.j2c"), &["is the input"]);
        assert!(folder.read(name) == folder.read("long.mkv"));
    }
    folder.write("scan/audio.wav", "the sound of the scans");
    folder.ffmpeg("-i short.mkv scan/%d.png");
    for input in ["short.mkv", "scan --no-audio"] {
        folder.refuse(&format!("{input} -y -o scan/%d.j2c"), &["scan/audio.wav"]);
    }
    assert_eq!(folder.read("scan/audio.wav"), b"the sound of the scans");
}

fn permissions_and_links_outlast_a_replacement() {
    let folder = films();
    let mode = |name: &str| folder.path(name).metadata().unwrap().permissions().mode() & 0o777;
    for (output, file) in
        [("link.mj2", "store/real.mj2"), ("link.mj2 --resume", "store/real.mj2"), ("out/%d.j2c", "out/1.j2c")]
    {
        folder.write(file, "older");
        fs::set_permissions(folder.path(file), Permissions::from_mode(0o640)).unwrap();
        _ = symlink("store/real.mj2", folder.path("link.mj2"));
        folder.encode(&format!("short.mkv -o {output} --verify"));
        assert!(folder.path("link.mj2").is_symlink() && folder.read(file) != b"older");
        assert_eq!((mode(file), folder.names("store")), (0o640, vec!["real.mj2".into()]));
    }
    symlink("circle.mj2", folder.path("circle.mj2")).unwrap();
    folder.refuse("short.mkv -y -o circle.mj2", &["cannot write circle.mj2"]);
}
