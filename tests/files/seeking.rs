//! Starting in the middle of an input.

use libtest_mimic::Trial;

use crate::folder::{CLIP, Folder, MJ2};

pub fn trials() -> Vec<Trial> {
    trials![
        parts_keep_parameter_sets_that_they_pass_over["ffmpeg"],
        parts_go_back_past_false_key_frames["ffmpeg"]
    ]
}

fn assert_parts_match(folder: &Folder, input: &str, expected: &[u8]) {
    (1..=4).for_each(|part| _ = folder.encode(&format!("{input} --part {part}/4 -o {part}.mj2")));
    folder.run(MJ2, "join -y 1.mj2 2.mj2 3.mj2 4.mj2 -o joined.mj2");
    assert!(folder.pictures("joined.mj2", "yuv420p") == expected, "{input}");
}

/// The second half has other parameter sets, which only its first packet carries.
fn parts_keep_parameter_sets_that_they_pass_over() {
    let folder = Folder::new();
    let half = |offset| {
        let options = format!("keyint=2:chroma-qp-offset={offset}");
        let stream = folder.ffmpeg(&format!("{CLIP} -c:v libx264 -bf 0 -x264-params {options} -f h264 -"));
        let starts = Vec::from_iter(
            (0..stream.len()).filter(|&at| stream[at..].starts_with(&[0, 0, 1])).chain([stream.len()]),
        );
        let units = starts.windows(2).map(|ends| &stream[ends[0]..ends[1]]).enumerate();
        units
            .filter(|&(index, unit)| index < 2 || !matches!(unit[3] & 31, 7 | 8))
            .flat_map(|(_, unit)| unit.to_vec())
            .collect::<Vec<u8>>()
    };
    folder.write("in.h264", [half(0), half(8)].concat());
    folder.ffmpeg("-r 25 -i in.h264 -c copy in.mp4");
    assert_parts_match(&folder, "in.mp4", &folder.pictures("in.h264", "yuv420p"));
}

/// With no table of key frames, a movie says that every frame is one.
fn parts_go_back_past_false_key_frames() {
    for codec in ["libx264 -bf 0", "mpeg2video -g 100", "ffv1 -g 100"] {
        let folder = Folder::with(&format!("{CLIP} -c:v {codec} whole.mov"));
        let mut movie = folder.read("whole.mov");
        let table = movie.windows(4).rposition(|kind| kind == b"stss").unwrap();
        movie[table..table + 4].copy_from_slice(b"free");
        folder.write("in.mov", movie);
        assert_parts_match(&folder, "in.mov", &folder.pictures("whole.mov", "yuv420p"));
    }
}
