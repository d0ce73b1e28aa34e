//! What an input holds besides its picture and sound.

use libtest_mimic::Trial;

use crate::folder::{CLIP, Folder, MJ2};

pub fn trials() -> Vec<Trial> {
    trials![further_moving_pictures_are_left_out_only_if_asked["ffmpeg"]]
}

fn further_moving_pictures_are_left_out_only_if_asked() {
    let folder = Folder::new();
    for name in ["in.mkv", "in.mov", "in.avi", "in.mpg"] {
        folder.ffmpeg(&format!("{CLIP} -map 0 -map 0 -frames:v 6 -c:v mpeg2video {name}"));
        folder.refuse(&format!("{name} -o new.mj2"), &["moving pictures", "--no-metadata"]);
        let summary = folder.encode(&format!("{name} -o out.mj2 --no-metadata"));
        assert_eq!((&summary["frames"], &summary["warnings"]), (&6.into(), &serde_json::json!([])));
    }
    let verify = "verify out.mj2 --source in.mpg";
    folder.expect_failure(&mut folder.command(MJ2, verify), &["--no-metadata"]);
    let verdict = String::from_utf8(folder.run(MJ2, &format!("{verify} --no-metadata"))).unwrap();
    assert!(verdict.contains("left out: the metadata") && !verdict.contains("exact copy"), "{verdict}");
}
