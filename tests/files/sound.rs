//! Sound tracks.

use libtest_mimic::Trial;

use crate::folder::{CLIP, Folder, number};

pub fn trials() -> Vec<Trial> {
    trials![
        every_track_is_exact["ffmpeg"],
        gstreamer_reads_every_kind_of_sample["ffmpeg", "gst-launch-1.0"],
        late_tracks_stay_in_sync["ffmpeg"],
        gaps_are_filled["ffmpeg"],
        sound_is_interleaved_alike_on_any_number_of_threads["ffmpeg"],
        sound_may_far_outlast_the_picture["ffmpeg"],
        a_change_of_channels_is_named["ffmpeg"],
    ]
}

/// The codec, rate and layout of a source track, and the raw format of its samples.
const TRACKS: [(&str, u32, &str, &str); 9] = [
    ("pcm_s16le", 48000, "stereo", "s16be"),
    ("pcm_s24le", 48000, "7.1", "s24be"),
    ("pcm_s24be", 96000, "5.1", "s24be"),
    ("pcm_u8", 8000, "mono", "u8"),
    ("pcm_s32le", 44100, "stereo", "s32be"),
    ("pcm_f32le", 192_000, "stereo", "f32be"),
    ("pcm_f64le", 48000, "mono", "f64be"),
    ("flac", 96000, "stereo", "s24be"),
    ("ac3", 48000, "stereo", "f32be"),
];

fn many_tracks() -> Folder {
    let (mut inputs, mut outputs) = (CLIP.to_owned(), "-map 0 -c:v ffv1".to_owned());
    for (index, (codec, rate, layout, _)) in TRACKS.into_iter().enumerate() {
        let channels: Vec<_> = (1..=8).map(|channel| format!("sin({channel}000*t)/2")).collect();
        let count = [("mono", 1), ("stereo", 2), ("5.1", 6), ("7.1", 8)]
            .iter()
            .find(|known| known.0 == layout)
            .unwrap()
            .1;
        inputs += &format!(" -f lavfi -i aevalsrc={}:c={layout}:s={rate}:d=1", channels[..count].join("|"));
        outputs += &format!(" -map {} -c:a:{index} {codec}", index + 1);
    }
    Folder::with(&format!("{inputs} {outputs} -metadata:s:a:1 language=fra in.mkv"))
}

fn every_track_is_exact() {
    let folder = many_tracks();
    for output in ["out.mj2", "out.mov"] {
        folder.encode(&format!("in.mkv -o {output} --verify"));
        let streams = folder.probe(&format!("-show_streams -select_streams a {output}"))["streams"].take();
        for (index, (codec, rate, _, raw)) in TRACKS.into_iter().enumerate() {
            assert_eq!(streams[index]["codec_name"], format!("pcm_{raw}"));
            assert_eq!(number(&streams[index]["sample_rate"]), f64::from(rate));
            assert!(
                folder.sound(output, index, raw) == folder.sound("in.mkv", index, raw),
                "{codec} in {output}"
            );
        }
        assert_eq!(streams[1]["tags"]["language"], "fra");
    }
    folder.encode("in.mkv --no-audio -o out.mj2");
    assert!(folder.stream("out.mj2", "a").is_null());
}

fn gstreamer_reads_every_kind_of_sample() {
    let folder = many_tracks();
    folder.encode("in.mkv -o out.mj2");
    for (index, (codec, .., raw)) in TRACKS.into_iter().enumerate() {
        folder.gstreamer("out.mj2", &format!("qtdemux name=d d.audio_{index} ! filesink location=heard"));
        assert!(folder.read("heard") == folder.sound("in.mkv", index, raw), "{codec}");
    }
}

fn late_tracks_stay_in_sync() {
    let folder = Folder::new();
    for (video_start, sound_start) in [(0.0, 0.3), (0.2, 0.0)] {
        folder.ffmpeg(&format!(
            "-itsoffset {video_start} {CLIP} -itsoffset {sound_start} -f lavfi -i anoisesrc=r=48000:d=1 \
             -fps_mode passthrough -c:v ffv1 -c:a pcm_s16le in.mkv"
        ));
        let sound = folder.sound("in.mkv", 0, "s16le");
        folder.encode("in.mkv -o out.mj2 --verify");
        assert_eq!(
            ["v:0", "a:0"].map(|stream| folder.times("out.mj2", stream)[0]),
            [video_start, sound_start]
        );
        assert!(folder.sound("out.mj2", 0, "s16le") == sound);
        folder.assert_same_pictures("in.mkv", "out.mj2", "yuv420p");

        // With no edit list, the sound itself is moved.
        folder.encode("in.mkv -o out.mj2 --strict --verify");
        let bytes = |seconds: f64| (seconds * 96000.0).round() as usize;
        let moved = [&vec![0; bytes(sound_start)], &sound[bytes(video_start)..]].concat();
        assert!(folder.sound("out.mj2", 0, "s16le") == moved);
    }
}

fn gaps_are_filled() {
    let sound = "anoisesrc=r=48000:d=1:n=4800,aselect='not(between(n,3,4))'";
    let folder = Folder::with(&format!("{CLIP} -f lavfi -i {sound} -c:v ffv1 -c:a pcm_s16le in.mkv"));
    assert!(folder.encode("in.mkv -o out.mj2")["notes"][0].as_str().unwrap().contains("0.200 s of gaps"));
    let sound = folder.sound("in.mkv", 0, "s16le");
    assert!(folder.sound("out.mj2", 0, "s16le") == [&sound[..28800], &[0; 19200], &sound[28800..]].concat());
}

fn sound_is_interleaved_alike_on_any_number_of_threads() {
    let folder = Folder::with("-f lavfi -i testsrc2=s=64x48:d=4 -f lavfi -i sine=d=4 -c:v libx264 in.mp4");
    folder.encode("in.mp4 -o one.mj2 --threads 1");
    folder.encode("in.mp4 -o out.mj2 --threads 12");
    assert!(folder.read("one.mj2") == folder.read("out.mj2"));
    let packets = folder.probe("-show_entries packet=pos,pts_time out.mj2")["packets"].take();
    let mut places: Vec<_> =
        packets.as_array().unwrap().iter().map(|at| (number(&at["pos"]), number(&at["pts_time"]))).collect();
    places.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert!(places.windows(2).all(|pair| (pair[0].1 - pair[1].1).abs() < 1.0));
}

/// More blocks than the queue between the source and the writer holds.
fn sound_may_far_outlast_the_picture() {
    let folder = Folder::with(&format!(
        "{CLIP} -f lavfi -i anoisesrc=r=8000:d=20:n=16 -c:v ffv1 -c:a pcm_s16le in.nut"
    ));
    folder.encode("in.nut -o out.mj2");
    assert!(folder.sound("out.mj2", 0, "s16le") == folder.sound("in.nut", 0, "s16le"));
}

fn a_change_of_channels_is_named() {
    let folder = Folder::new();
    let part =
        |channels| folder.ffmpeg(&format!("{CLIP} -f lavfi -i sine=d=1 -ac {channels} -c:a ac3 -f mpegts -"));
    folder.write("in.ts", [part(2), part(6)].concat());
    folder.refuse("in.ts -o out.mj2", &["channels", "at frame", "--no-audio"]);
}
