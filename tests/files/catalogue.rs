//! What an input holds besides its picture and sound.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::folder::{CLIP, Folder, MJ2, number};

pub fn trials() -> Vec<Trial> {
    trials![further_moving_pictures_are_left_out_only_if_asked["ffmpeg"],
        text_goes_where_others_find_it["ffmpeg", "mediainfo"],
        decoded_movies_get_the_text_back["ffmpeg"],
        chapters_follow_the_chosen_frames["ffmpeg"],
        outputs_with_no_place_for_text_say_so["ffmpeg"],
        long_chapter_lists_are_kept_whole["ffmpeg"],
        verify_compares_the_text["ffmpeg"],
        separate_sound_begins_with_the_first_frame["ffmpeg"],
        separate_sound_settles_which_wav_is_meant["ffmpeg"],
    ]
}

fn further_moving_pictures_are_left_out_only_if_asked() {
    let folder = Folder::new();
    for name in ["in.mkv", "in.mov", "in.avi", "in.mpg"] {
        folder.ffmpeg(&format!("{CLIP} -map 0 -map 0 -frames:v 6 -c:v mpeg2video {name}"));
        folder.refuse(&format!("{name} -o new.mj2"), &["moving pictures", "--no-metadata"]);
        let summary = folder.encode(&format!("{name} -o out.mj2 --no-metadata"));
        assert_eq!((&summary["frames"], &summary["warnings"]), (&6.into(), &json!([])));
    }
    let verify = "verify out.mj2 --source in.mpg";
    folder.expect_failure(&mut folder.command(MJ2, verify), &["--no-metadata"]);
    let verdict = String::from_utf8(folder.run(MJ2, &format!("{verify} --no-metadata"))).unwrap();
    assert!(verdict.contains("left out: the metadata") && !verdict.contains("exact copy"), "{verdict}");
}

const TITLE: &str = "東京物語 <b>\"$(x)\"";
const DATE: &str = "2004-03-01T12:34:56.000000Z";

/// Makes `in.mkv`, a second of picture and sound with tags, and with chapters from and to these milliseconds.
fn with_text(chapters: &[(u32, u32, &str)]) -> Folder {
    let folder = Folder::new();
    let long = "é".repeat(40_000);
    let mut text = format!(";FFMETADATA1\ntitle={TITLE}\ncomment={long}\nshelf=B 12\ncreation_time={DATE}\n");
    text += "reel_name=A001\ntimecode=01:00:00:00\n";
    for (start, end, title) in chapters {
        text += &format!("[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={end}\ntitle={title}\n");
    }
    folder.write("text", text);
    folder.ffmpeg(
        "-f lavfi -i testsrc2=s=16x16:r=10:d=1 -f lavfi -i sine=d=1:r=8000 -i text -map_metadata 2 -c:v ffv1 \
         -c:a pcm_s16le -metadata:s:v title=Bild -metadata:s:a title=Комментарий in.mkv",
    );
    folder
}

const CHAPTERS: [(u32, u32, &str); 3] = [(0, 300, "Один"), (300, 700, "Two"), (700, 1000, "Three")];

fn tag<'a>(owner: &'a Value, name: &str) -> Option<&'a str> {
    owner["tags"].as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1.as_str()
}

fn assert_chapters(folder: &Folder, name: &str, expected: &[(u32, u32, &str)]) {
    let probed = folder.probe(&format!("-show_chapters {name}"));
    let time = |value| (number(value) * 1000.0).round() as u32;
    let found = probed["chapters"].as_array().unwrap().iter();
    let found = found.map(|it| (time(&it["start_time"]), time(&it["end_time"]), tag(it, "title").unwrap()));
    assert_eq!(Vec::from_iter(found), expected, "{name}");
}

fn assert_text(folder: &Folder, name: &str) {
    let probed = folder.probe(&format!("-show_format -show_streams {name}"));
    let long = "é".repeat(40_000);
    let tags = [("title", TITLE), ("comment", &long), ("shelf", "B 12"), ("reel_name", "A001")];
    for (key, text) in tags.into_iter().chain([("creation_time", DATE)]) {
        assert!(tag(&probed["format"], key).is_some_and(|found| found.starts_with(text)), "{name}: {key}");
    }
    for (stream, text) in [(0, "Bild"), (1, "Комментарий")] {
        let key = if name.ends_with(".mkv") { "title" } else { "handler_name" };
        assert_eq!(tag(&probed["streams"][stream], key), Some(text), "{name}");
    }
    assert_chapters(folder, name, &CHAPTERS);
}

fn text_goes_where_others_find_it() {
    let folder = with_text(&CHAPTERS);
    for name in ["out.mj2", "out.mov"] {
        assert_eq!(folder.encode(&format!("in.mkv -o {name}"))["warnings"], json!([]));
        assert_text(&folder, name);
        assert_eq!(tag(&folder.stream(name, "d:0"), "reel_name"), Some("A001"));
        assert_eq!(tag(&folder.probe(&format!("-show_format {name}"))["format"], "encoder"), None);
        let listed = folder.command("mediainfo", name).env("LC_ALL", "C.UTF-8").output().unwrap().stdout;
        let listed = String::from_utf8(listed).unwrap();
        for text in [TITLE, "B 12", "A001", "2004-03-01 12:34:56", "Комментарий", "Один", "00:00:00.700"]
        {
            assert!(listed.contains(text), "{name}: {text}");
        }
    }
    folder.encode("in.mkv -o bare.mj2 --no-metadata");
    let bare = folder.probe("-show_format -show_streams -show_chapters bare.mj2").to_string();
    assert!(
        ["東京", "shelf", "A001", "creation_time", "Bild", "Two"].iter().all(|text| !bare.contains(text))
    );
}

fn decoded_movies_get_the_text_back() {
    let folder = with_text(&CHAPTERS);
    folder.encode("in.mkv -o out.mj2");
    for name in ["back.mkv", "back.mov", "back.mp4"] {
        folder.run(MJ2, &format!("decode out.mj2 -o {name}"));
        assert_text(&folder, name);
    }
    // QuickTime's chapters are a track of text, which is not lost.
    assert_eq!(folder.encode("back.mov -o again.mj2")["warnings"], json!([]));
    assert_text(&folder, "again.mj2");
}

fn chapters_follow_the_chosen_frames() {
    let (folder, cut) = (with_text(&CHAPTERS), [(0, 400, "Two"), (400, 600, "Three")]);
    folder.encode("in.mkv -o cut.mj2 --frames 3..9");
    assert_chapters(&folder, "cut.mj2", &cut);
    // A join may divide sound into other chunks than a single run does.
    folder.encode("in.mkv -o silent.mj2 --frames 3..9 --no-audio");
    for part in 1..=2 {
        folder.encode(&format!("in.mkv -o {part}.mj2 --frames 3..9 --no-audio --part {part}/2"));
    }
    folder.run(MJ2, "join 1.mj2 2.mj2 -o joined.mj2");
    assert!(folder.read("joined.mj2") == folder.read("silent.mj2"));
    folder.encode("in.mkv -o slow.mj2 --fps 5 --no-audio");
    assert_chapters(&folder, "slow.mj2", &CHAPTERS.map(|(start, end, title)| (2 * start, 2 * end, title)));
    folder.run(MJ2, "decode slow.mj2 -o cut.mkv --frames 3..9 --fps 10");
    assert_chapters(&folder, "cut.mkv", &cut);
}

fn outputs_with_no_place_for_text_say_so() {
    let folder = with_text(&CHAPTERS);
    for output in ["%d.j2c", "strict.mj2 --strict"] {
        let warnings = folder.encode(&format!("in.mkv -o {output}"))["warnings"].to_string();
        assert!(
            ["text tags", "track names", "chapters"].iter().all(|it| warnings.contains(it)),
            "{warnings}"
        );
    }
    assert_chapters(&folder, "strict.mj2", &[]);
    folder.encode("in.mkv -o out.mj2");
    let decoded = folder.command(MJ2, "decode out.mj2 -o out.y4m").output().unwrap();
    assert!(String::from_utf8(decoded.stderr).unwrap().contains("chapters"));
}

fn long_chapter_lists_are_kept_whole() {
    let title = "語".repeat(100);
    let chapters = Vec::from_iter((0..300).map(|index| (3 * index, 3 * index + 2, &*title)));
    let folder = with_text(&chapters);
    folder.encode("in.mkv -o out.mj2");
    folder.encode("out.mj2 -o again.mj2");
    folder.run(MJ2, "decode again.mj2 -o back.mkv");
    assert_chapters(&folder, "back.mkv", &chapters);
}

fn verify_compares_the_text() {
    let folder = with_text(&CHAPTERS);
    let verdict = |options: &str| {
        folder.encode(&format!("in.mkv -o out.mj2 {options}"));
        String::from_utf8(folder.run(MJ2, "verify out.mj2 --source in.mkv")).unwrap()
    };
    assert!(verdict("--no-metadata").contains("text tags"));
    assert!(verdict("").contains("exact copy"));
    folder.ffmpeg("-i in.mkv -c copy -metadata title=Other other.mkv");
    let output = folder.command(MJ2, "verify out.mj2 --source other.mkv").output().unwrap();
    assert!(!output.status.success() && String::from_utf8(output.stdout).unwrap().contains("text tags"));
}

fn with_noises() -> Folder {
    let folder = Folder::new();
    for (name, seed) in [("a.wav", 1), ("b.flac", 2), ("c.wav", 3)] {
        folder.ffmpeg(&format!("-f lavfi -i anoisesrc=d=1:r=8000:seed={seed} -sample_fmt s16 {name}"));
    }
    folder
}

fn separate_sound_begins_with_the_first_frame() {
    let folder = with_noises();
    folder.ffmpeg("-itsoffset 0.2 -f lavfi -i testsrc2=s=16x16:r=10:d=1 -i c.wav -c:v ffv1 -c:a copy in.mkv");
    let sound = |name, track| folder.sound(name, track, "s16le");
    folder.encode("in.mkv -o out.mov --audio a.wav --audio b.flac --verify");
    for (track, name) in ["c.wav", "a.wav", "b.flac"].into_iter().enumerate() {
        assert!(sound("out.mov", track) == sound(name, 0), "{name}");
    }
    let start = |stream| number(&folder.stream("out.mov", stream)["start_time"]);
    assert_eq!([start("v:0"), start("a:0"), start("a:1")], [0.2, 0.0, 0.2]);
    folder.run(MJ2, "verify out.mov --source in.mkv --audio a.wav --audio b.flac");
    let wrong = folder.command(MJ2, "verify out.mov --source in.mkv --audio b.flac --audio a.wav").output();
    assert_eq!(wrong.unwrap().status.code(), Some(1));

    for part in 1..=2 {
        folder
            .encode(&format!("in.mkv -o {part}.mj2 --frames 3..9 --no-audio --audio a.wav --part {part}/2"));
    }
    folder.run(MJ2, "join 1.mj2 2.mj2 -o joined.mj2");
    assert!(sound("joined.mj2", 0) == sound("a.wav", 0)[3 * 1600..9 * 1600]);
    folder.encode("in.mkv -o 2.mj2 --frames 3..9 --no-audio --audio c.wav --part 2/2");
    folder.expect_failure(&mut folder.command(MJ2, "join 1.mj2 2.mj2 -o mixed.mj2"), &["1.mj2", "2.mj2"]);

    folder.ffmpeg("-i in.mkv -an -c copy silent.mkv");
    folder.refuse("in.mkv -o new.mj2 --audio silent.mkv", &["silent.mkv", "no sound"]);
    folder.refuse("in.mkv -o new.mj2 --audio missing.wav", &["missing.wav"]);
    folder.refuse("in.mkv -y -o out.mov --audio out.mov", &["out.mov", "input"]);
}

fn separate_sound_settles_which_wav_is_meant() {
    let folder = with_noises();
    folder.ffmpeg("-f lavfi -i testsrc2=s=16x16:r=10:d=1 %d.png");
    folder.refuse("%d.png -o out.mj2 --fps 10", &["a.wav", "c.wav"]);
    for is_alone in [false, true] {
        if is_alone {
            std::fs::remove_file(folder.path("a.wav")).unwrap();
        }
        folder.encode("%d.png -o out.mj2 --fps 10 --audio c.wav");
        assert_eq!(folder.probe("-show_streams out.mj2")["streams"].as_array().unwrap().len(), 2);
        assert!(folder.sound("out.mj2", 0, "s16le") == folder.sound("c.wav", 0, "s16le"));
    }
}
