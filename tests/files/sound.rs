//! Sound tracks.

use libtest_mimic::Trial;

use crate::damage::packet;
use crate::folder::{CLIP, Folder, MJ2, number};

pub fn trials() -> Vec<Trial> {
    trials![
        every_track_is_exact["ffmpeg"],
        gstreamer_reads_every_kind_of_sample["ffmpeg", "gst-launch-1.0"],
        late_tracks_stay_in_sync["ffmpeg"],
        an_overlap_is_left_out_only_when_asked["ffmpeg"],
        gaps_are_filled["ffmpeg"],
        sound_is_interleaved_alike_on_any_number_of_threads["ffmpeg"],
        sound_may_far_outlast_the_picture["ffmpeg"],
        a_change_of_format_names_the_frame_to_split_at["ffmpeg"],
        a_track_that_begins_late_is_kept["ffmpeg"],
        a_late_track_in_a_pipe_fails_the_job["ffmpeg"],
        sound_inside_dv_frames_is_kept["ffmpeg"],
        dv_sound_of_12_bits_gives_two_tracks["ffmpeg"],
        words_that_are_not_pcm_pass_through_302m["ffmpeg"],
        undecodable_sound_fails_the_job["ffmpeg"],
        chosen_frames_need_their_sound["ffmpeg"],
        sound_in_a_long_pause_between_frames_is_exact["ffmpeg"],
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

fn an_overlap_is_left_out_only_when_asked() {
    let sound = "anoisesrc=r=48000:d=1:n=4800,asetpts=PTS-4800*gte(N\\,24000)";
    let folder = Folder::with(&format!("{CLIP} -f lavfi -i {sound} -c:v ffv1 -c:a pcm_s16le in.mkv"));
    folder.refuse("in.mkv -o out.mj2", &["frame 12", "overlap", "--tolerate-errors"]);
    folder.encode("in.mkv --frames ..10 -o out.mj2");
    folder.encode("in.mkv --frames 15.. -o out.mj2");
    folder.encode("in.mkv --tolerate-errors -o out.mj2");
    let sound = folder.sound("in.mkv", 0, "s16le");
    assert!(folder.sound("out.mj2", 0, "s16le") == [&sound[..48000], &sound[57600..]].concat());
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

/// Raw DV of 0.2 s, with noise at this rate or with no sound.
fn dv(folder: &Folder, rate: Option<u32>) -> Vec<u8> {
    let sound = rate
        .map(|rate| format!("-f lavfi -i anoisesrc=r={rate}:d=0.2:seed=1 -af pan=stereo|c0=c0|c1=-0.5*c0"));
    folder.ffmpeg(&format!("-f lavfi -i color=s=720x576:r=25:d=0.2 {} -f dv -", sound.unwrap_or_default()))
}

/// DV pictures are large, and these tests are about the sound.
const SMALL: &str = "--filter crop=16:16";

fn a_change_of_format_names_the_frame_to_split_at() {
    let folder = Folder::new();
    let part = |channels, start| {
        folder.ffmpeg(&format!(
            "{CLIP} -f lavfi -i sine=r=48000 -t 0.64 -ac {channels} -c:a ac3 -output_ts_offset {start} -f mpegts -"
        ))
    };
    folder.write("in.ts", [part(2, 1.0), part(6, 1.64)].concat());
    folder.write("in.dv", [dv(&folder, Some(48000)), dv(&folder, Some(32000))].concat());
    for (name, frame, field, values) in
        [("in.ts", 16, "channels", ["2", "6"]), ("in.dv", 5, "sample_rate", ["48000", "32000"])]
    {
        let advice = format!("--frames ..{frame} and --frames {frame}..");
        folder.refuse(
            &format!("{name} {SMALL} -o new.mj2"),
            &[&format!("at frame {frame},"), &advice, "--no-audio"],
        );
        for (range, value) in [format!("..{frame}"), format!("{frame}..")].iter().zip(values) {
            assert_eq!(
                folder.encode(&format!("{name} {SMALL} --frames {range} -o out.mj2"))["frames"],
                frame
            );
            let sound = folder.stream("out.mj2", "a");
            assert_eq!(sound[field].to_string().trim_matches('"'), value, "{name} {range}");
            assert!((number(&sound["duration"]) - f64::from(frame) / 25.0).abs() < 0.01, "{name} {range}");
        }
    }
}

/// A transport stream whose sound begins after 8 s, which is more than FFmpeg probes, and ends before it does.
fn late_sound() -> Folder {
    let folder = Folder::new();
    let part =
        |options: &str| folder.ffmpeg(&format!("-f lavfi -i testsrc2=s=16x16:r=25 {options} -f mpegts -"));
    let heard = part("-f lavfi -i anoisesrc=r=48000 -t 0.48 -output_ts_offset 9 -tables_version 1");
    folder.write("heard.ts", &heard);
    folder.write("in.ts", [part("-t 8 -output_ts_offset 1"), heard].concat());
    folder
}

fn a_track_that_begins_late_is_kept() {
    let folder = late_sound();
    folder.write("heard.dv", dv(&folder, Some(48000)));
    folder.write("in.dv", [dv(&folder, None), folder.read("heard.dv")].concat());
    for (kind, start) in [("ts", 7.99), ("dv", 0.2)] {
        folder.encode(&format!("in.{kind} {SMALL} -o out.mj2"));
        assert!((folder.times("out.mj2", "a")[0] - start).abs() < 0.002, "{kind}");
        assert!(
            folder.sound("out.mj2", 0, "f32le") == folder.sound(&format!("heard.{kind}"), 0, "f32le"),
            "{kind}"
        );
    }
}

fn a_late_track_in_a_pipe_fails_the_job() {
    let folder = late_sound();
    let mut command = folder.command("sh", "-c");
    command.args(["cat in.ts | \"$0\" encode - -o out.mj2", MJ2]);
    folder.expect_failure(&mut command, &["at frame 200,", "as a file", "--no-audio"]);
}

fn sound_inside_dv_frames_is_kept() {
    let folder = Folder::new();
    let sound = "-f lavfi -i anoisesrc=r=48000:seed=1:d=0.2 -f lavfi -i anoisesrc=r=48000:seed=2:d=0.2 -ac 2 -map 0 -map 1";
    let kinds = [
        ("s=720x576:r=25", "-pix_fmt yuv420p", 1, &["mov", "avi", "mxf"][..]),
        ("s=720x480:r=30000/1001", "-pix_fmt yuv411p", 1, &["mov"]),
        ("s=720x576:r=25", "-map 2 -pix_fmt yuv422p", 2, &["mov"]),
    ];
    for (picture, options, tracks, containers) in kinds {
        folder.ffmpeg(&format!("-f lavfi -i color={picture}:d=0.1 {sound} {options} in.dv"));
        for container in containers {
            let rate = picture.split_once("r=").unwrap().1;
            folder.ffmpeg(&format!("-i in.dv -map_metadata -1 -map 0:v -c copy -r {rate} in.{container}"));
            folder.encode(&format!("in.{container} {SMALL} -o out.mj2"));
            for track in 0..tracks {
                let expected = folder.sound("in.dv", track, "s16le");
                assert!(
                    !expected.is_empty() && folder.sound("out.mj2", track, "s16le") == expected,
                    "{picture} {container}"
                );
            }
        }
    }
    // A container that has the sound as tracks too does not get it twice.
    folder.ffmpeg("-i in.dv -map 0 -c copy both.avi");
    folder.encode(&format!("both.avi {SMALL} -o out.mj2"));
    assert!(!folder.stream("out.mj2", "a:1").is_null() && folder.stream("out.mj2", "a:2").is_null());
    // A track of other sound does not stand for that in the frames.
    folder.ffmpeg("-i in.dv -f lavfi -i sine=r=48000:d=0.1 -map_metadata -1 -map 0:v -map 1 -ac 2 -c:v copy -r 25 -c:a pcm_s16le dub.mov");
    folder.encode(&format!("dub.mov {SMALL} -o out.mj2"));
    assert!(folder.sound("out.mj2", 0, "s16le") == folder.sound("dub.mov", 0, "s16le"));
    assert!(folder.sound("out.mj2", 1, "s16le") == folder.sound("in.dv", 0, "s16le"));
}

/// FFmpeg does not write this kind, so the frames are made to say that their noise is of it.
fn dv_sound_of_12_bits_gives_two_tracks() {
    let folder = Folder::new();
    let (mut file, mut random) = (dv(&folder, Some(32000)), fastrand::Rng::with_seed(1));
    for block in file.chunks_mut(80).filter(|block| block[0] >> 5 == 3) {
        block[7] |= u8::from(block[3] == 0x50);
        random.fill(&mut block[8..]);
    }
    folder.write("in.dv", file);
    folder.encode(&format!("in.dv {SMALL} -o out.mj2"));
    assert!(
        (0..2).all(|track| folder.sound("out.mj2", track, "s16le") == folder.sound("in.dv", track, "s16le"))
    );
}

fn words_that_are_not_pcm_pass_through_302m() {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(1));
    // A frame of silence, the preamble of a burst of Dolby E (SMPTE ST 337), and its payload.
    let preamble = [0, 0, 0, 0, 0x6F872, 0x54E1F, (28 | 1 << 5) << 4, 60000];
    let burst = preamble.into_iter().chain(std::iter::repeat_with(|| random.u32(..1 << 20))).take(3840);
    let words = burst.flat_map(|word| (word << 12).to_le_bytes()).collect::<Vec<_>>().repeat(25);
    folder.write("words", &words);
    folder.ffmpeg(&format!(
        "{CLIP} -f s32le -ar 48000 -ac 2 -i words -af asetnsamples=1920 -c:a s302m -strict -2 -sample_fmt s32 \
         -bits_per_raw_sample:a 20 in.ts"
    ));
    folder.encode("in.ts -o out.mj2");
    assert!(folder.sound("out.mj2", 0, "s32le") == words);
}

fn undecodable_sound_fails_the_job() {
    let folder =
        Folder::with(&format!("{CLIP} -f lavfi -i sine=d=1 -c:v ffv1 -c:a flac -write_crc32 0 in.mkv"));
    let mut file = folder.read("in.mkv");
    let codec = file.windows(6).position(|name| name == b"A_FLAC").unwrap();
    file[codec..codec + 6].copy_from_slice(b"A_NONE");
    folder.write("in.mkv", file);
    assert!(
        !folder.refuse("in.mkv -o out.mj2", &["stream 1", "not supported", "--no-audio"]).contains("damaged")
    );
    assert_eq!(folder.encode("in.mkv -o out.mj2 --no-audio")["frames"], 25);

    // A transport stream may begin with sound that does not decode, but not go on so.
    folder.ffmpeg(&format!("{CLIP} -f lavfi -i sine=r=48000:d=1 -c:a s302m -strict -2 -ac 2 in.ts"));
    let mut file = folder.read("in.ts");
    for packet in file.chunks_mut(188).filter(|packet| packet[1..3] == [0x41, 0x01]) {
        let header = packet.windows(4).position(|code| code == [0, 0, 1, 0xBD]).unwrap();
        packet[header + 9 + usize::from(packet[header + 8])] ^= 0x40;
    }
    folder.write("in.ts", file);
    folder.refuse("in.ts -o new.mj2", &["stream 1", "--no-audio"]);
}

/// A transport stream sends pictures ahead of their sound.
fn chosen_frames_need_their_sound() {
    let folder = Folder::with(&format!("{CLIP} -f lavfi -i sine=d=1 -g 1 in.ts"));
    let ((at, _), file) = (packet(&folder, "-select_streams v in.ts", 14), folder.read("in.ts"));
    folder.write("in.ts", &file[..at + 1]);
    folder.refuse("in.ts --frames ..13 -o out.mj2", &["damaged", "cut short"]);
    assert_eq!(folder.encode("in.ts --frames ..13 --no-audio -o out.mj2")["frames"], 13);
    assert_eq!(folder.encode("in.ts --frames ..2 -o out.mj2")["frames"], 2);
}

/// More sound than may wait in memory for the second frame.
fn sound_in_a_long_pause_between_frames_is_exact() {
    let folder = Folder::with(
        "-f lavfi -i color=s=16x16:r=1/24:d=48 -f lavfi -i anoisesrc=r=192000:d=24 -c:v ffv1 -c:a pcm_f64le in.nut",
    );
    folder.encode("in.nut --frames ..2 -o out.mj2");
    assert!(folder.sound("out.mj2", 0, "f64le") == folder.sound("in.nut", 0, "f64le"));
}
