//! Which frames are kept, and when they are shown.

use libtest_mimic::Trial;

use crate::folder::{CLIP, Folder, MJ2, number};

pub fn trials() -> Vec<Trial> {
    trials![
        fractional_rates_are_exact["ffmpeg"],
        variable_rates_keep_every_time["ffmpeg"],
        edit_lists_hide_their_frames["ffmpeg"],
        streams_may_start_inside_a_gop["ffmpeg"],
        joined_streams_play_on["ffmpeg"],
        frame_ranges_are_exact["ffmpeg"],
        cover_art_is_not_the_video["ffmpeg"],
        fps_retimes_but_never_leaves_sound_behind["ffmpeg"],
        timestamps_in_decoding_order_are_sorted["ffmpeg"],
        soft_telecine_gets_its_film_rate["ffmpeg"],
        variable_rates_deliver_the_bit_rate["ffmpeg"],
    ]
}

fn fractional_rates_are_exact() {
    let folder = Folder::new();
    let cases = [
        ("24000/1001", "mkv"),
        ("60000/1001", "mkv"),
        ("24/1", "mkv"),
        ("24000/1001", "ts"),
        ("30000/1001", "h264"),
    ];
    for (rate, extension) in cases {
        folder.ffmpeg(&format!(
            "-f lavfi -i testsrc2=s=64x48:r={rate} -frames:v 30 -c:v libx264 in.{extension}"
        ));
        folder.encode(&format!("in.{extension} -o out.mj2"));
        let stream = folder.stream("out.mj2", "v:0");
        let found = ["r_frame_rate", "avg_frame_rate", "nb_frames"].map(|key| &stream[key]);
        assert_eq!(found, [rate, rate, "30"], "{extension}");
    }
}

fn variable_rates_keep_every_time() {
    let folder = Folder::new();
    for (name, codec) in [("in.mkv", "ffv1"), ("in.mp4", "libx264"), ("in.gif", "gif")] {
        let times = "settb=1/1000,setpts=N*40+N*N*10";
        folder.ffmpeg(&format!(
            "{CLIP} -frames:v 9 -vf {times} -fps_mode passthrough -enc_time_base 1/100 -c:v {codec} {name}"
        ));
        folder.encode(&format!("{name} -o out.mj2"));
        assert_eq!(folder.times("out.mj2", "v:0"), folder.times(name, "v:0"), "{name}");
    }
    let duration = |name| number(&folder.probe(&format!("-show_format {name}"))["format"]["duration"]);
    assert_eq!(duration("out.mj2"), duration("in.gif"));
}

fn edit_lists_hide_their_frames() {
    let folder = Folder::with(&format!("{CLIP} -c:v libx264 whole.mp4"));
    folder.ffmpeg("-ss 0.4 -i whole.mp4 -c copy in.mp4");
    assert_eq!(folder.encode("in.mp4 -o out.mj2")["frames"], 15);
    folder.assert_same_pictures("in.mp4", "out.mj2", "yuv420p");
}

fn streams_may_start_inside_a_gop() {
    let folder = Folder::new();
    let codecs = [
        "libx264 -g 12",
        "libx264 -g 12 -x264-params open-gop=1:b-adapt=0",
        "libx265 -x265-params log-level=none:keyint=12:repeat-headers=1",
        "mpeg2video -g 12 -bf 2",
    ];
    for codec in codecs {
        folder
            .ffmpeg(&format!("-f lavfi -i testsrc2=s=128x96:d=2 -f lavfi -i sine=d=2 -c:v {codec} whole.ts"));
        let whole = folder.read("whole.ts");
        folder.write("in.ts", &whole[whole.len() / 3 / 188 * 188..]);
        folder.encode("in.ts -o out.mj2");
        folder.assert_same_pictures("in.ts", "out.mj2", "yuv420p");
        let lead = |name| folder.times(name, "v:0")[0] - folder.times(name, "a:0")[0];
        assert!((lead("out.mj2") - lead("in.ts")).abs() < 0.001, "{codec}");
    }
}

fn joined_streams_play_on() {
    let folder = Folder::with(&format!("{CLIP} -f lavfi -i sine=d=1 -c:v libx264 part.ts"));
    folder.write("in.ts", folder.read("part.ts").repeat(2));
    let summary = folder.encode("in.ts -o out.mj2");
    assert_eq!(summary["frames"], 50);
    let lengths = ["v:0", "a:0"].map(|stream| number(&folder.stream("out.mj2", stream)["duration"]));
    assert!(lengths.iter().all(|length| (length - 2.0).abs() < 0.1), "{lengths:?}");
}

fn frame_ranges_are_exact() {
    let folder = Folder::new();
    for (name, codec, pix_fmt) in
        [("in.mkv", "libx264", "yuv420p"), ("in.nut", "ffv1", "yuv420p"), ("in.mov", "prores", "yuv422p10le")]
    {
        folder.ffmpeg(&format!(
            "-f lavfi -i testsrc2=s=64x48:r=24:d=1 -f lavfi -i anoisesrc=r=48000:d=1 -c:v {codec} -c:a pcm_s16le {name}"
        ));
        let (pictures, sound) = (folder.pictures(name, pix_fmt), folder.sound(name, 0, "s16le"));
        for (range, start, end) in [("7..17", 7, 17), ("..1", 0, 1), ("23..", 23, 24), ("20..99", 20, 24)] {
            folder.encode(&format!("{name} --frames {range} -o out.mj2"));
            let part = |all: &[u8]| all[all.len() / 24 * start..all.len() / 24 * end].to_vec();
            assert!(folder.pictures("out.mj2", pix_fmt) == part(&pictures), "{name} {range}");
            assert!(folder.sound("out.mj2", 0, "s16le") == part(&sound), "the sound of {name} {range}");
        }
        folder.refuse(&format!("{name} --frames 24.. -o new.mj2"), &["24 frames"]);
    }
}

fn cover_art_is_not_the_video() {
    let folder = Folder::with("-f lavfi -i testsrc=s=320x240 -frames:v 1 cover.png");
    folder.write("words.srt", "1\n00:00:00,000 --> 00:00:01,000\nHello\n");
    let cover = "-i cover.png -map 0 -map 1 -c:v:0 png -disposition:v:0 attached_pic";
    folder.ffmpeg(&format!("-i cover.png {CLIP} -i words.srt -map 2 -c:s mov_text {} in.mp4", &cover[13..]));
    let summary = folder.encode("in.mp4 -o out.mj2");
    assert_eq!(summary["frames"], 25);
    let note = summary["notes"][0].as_str().unwrap();
    assert!(note.contains("cover art") && note.contains("subtitles"), "{note}");
    folder.ffmpeg(&format!("-f lavfi -i sine=d=1 {cover} song.flac"));
    folder.refuse("song.flac -o new.mj2", &["only cover art"]);
}

fn fps_retimes_but_never_leaves_sound_behind() {
    let folder = Folder::with(&format!("{CLIP} -f lavfi -i sine=d=1 -c:v ffv1 -c:a flac in.mkv"));
    folder.refuse("in.mkv --fps 24 -o out.mj2", &["--no-audio"]);
    assert_eq!(folder.encode("in.mkv --fps 23.976 --no-audio -o out.mj2")["frames"], 25);
    assert_eq!(folder.stream("out.mj2", "v:0")["avg_frame_rate"], "24000/1001");
}

fn timestamps_in_decoding_order_are_sorted() {
    let clip = format!("{CLIP} -f lavfi -i sine=r=48000:d=1 -c:v libx264 -g 8 -x264-params b-adapt=0");
    let folder = Folder::with(&format!("{clip} in.mxf"));
    folder.encode("in.mxf -o out.mj2");
    let expected = Vec::from_iter((0..25).map(|frame| f64::from(frame * 4) / 100.0));
    assert_eq!(folder.times("out.mj2", "v:0"), expected);
    assert_eq!(folder.times("out.mj2", "a:0")[0], 0.0);
    folder.assert_same_pictures("in.mxf", "out.mj2", "yuv420p");
    (1..=3).for_each(|part| _ = folder.encode(&format!("in.mxf --part {part}/3 -o {part}.mj2")));
    folder.run(MJ2, "join 1.mj2 2.mj2 3.mj2 -o joined.mj2");
    assert_eq!(folder.times("joined.mj2", "v:0"), expected);
    folder.assert_same_pictures("in.mxf", "joined.mj2", "yuv420p");
    assert!(folder.sound("joined.mj2", 0, "s16le") == folder.sound("in.mxf", 0, "s16le"));
}

fn soft_telecine_gets_its_film_rate() {
    let folder = Folder::with("-f lavfi -i testsrc2=s=64x48:r=24000/1001:d=1 -c:v mpeg2video in.m2v");
    let (mut stream, mut pictures) = (folder.read("in.m2v"), 0);
    // The rate becomes 30000/1001, the sequence interlaced, and every other picture repeats a field.
    for at in 4..stream.len() - 3 {
        match (&stream[at - 4..at], stream[at] >> 4) {
            ([0, 0, 1, 0xB3], _) => stream[at + 3] = stream[at + 3] & 0xF0 | 4,
            ([0, 0, 1, 0xB5], 1) => stream[at + 1] &= !8,
            ([0, 0, 1, 0xB5], 8) => {
                stream[at + 3] = stream[at + 3] & 0x7D | [0x82, 0, 2, 0x80][pictures % 4];
                pictures += 1;
            }
            _ => {}
        }
    }
    folder.write("in.m2v", stream);
    folder.ffmpeg("-fflags +genpts -i in.m2v -f lavfi -i sine=r=48000:d=1 -c:v copy -c:a ac3 in.vob");
    folder.ffmpeg("-fflags +genpts -i in.vob -c copy in.mkv");
    for input in ["in.m2v", "in.vob", "in.vob --fps 24000/1001", "in.mkv"] {
        folder.encode(&format!("{input} -o out.mj2"));
        let stream = folder.stream("out.mj2", "v:0");
        let found = ["r_frame_rate", "avg_frame_rate", "nb_frames", "field_order"].map(|key| &stream[key]);
        assert_eq!(found, ["24000/1001", "24000/1001", "24", "progressive"], "{input}");
    }
}

fn variable_rates_deliver_the_bit_rate() {
    let folder = Folder::new();
    let times = "noise=alls=60:allf=t,settb=1/120,setpts=4*N+mod(N*N\\,3)";
    for name in ["in.mp4", "in.mkv"] {
        folder.ffmpeg(&format!(
            "-f lavfi -i testsrc2=s=64x48:r=30:d=1 -vf {times} -fps_mode passthrough -enc_time_base 1/120 \
             -c:v libx264 -bf 0 -crf 10 in.mp4"
        ));
        folder.ffmpeg("-i in.mp4 -c copy -r 120 in.mkv");
        folder.encode(&format!("{name} --bitrate 400k -o out.mj2"));
        let rate = number(&folder.stream("out.mj2", "v:0")["bit_rate"]);
        assert!((370e3..415e3).contains(&rate), "{name}: {rate}");
    }
}
