//! Frames and sound, counted against what the container states.

use std::process::{Output, Stdio};

use libtest_mimic::Trial;
use mj2enc::{
    Cancellation,
    source::{Error, Item, Options, Source},
};

use crate::folder::{CLIP, Folder, MJ2, number};

pub fn trials() -> Vec<Trial> {
    trials![
        random_damage_fails_or_loses_nothing["ffmpeg"],
        healthy_files_raise_no_alarm["ffmpeg"],
        a_flipped_index_is_damage["ffmpeg"],
        a_zeroed_tail_is_damage["ffmpeg"],
        a_cut_inside_a_frame_is_damage_in_a_pipe_too["ffmpeg"],
        tolerating_errors_goes_on_past_a_hole["ffmpeg"],
        lost_transport_packets_are_damage["ffmpeg"],
        a_packet_that_gives_no_picture_is_damage["ffmpeg"],
        frames_before_the_first_key_frame_are_noted["ffmpeg"],
        valid_files_that_cannot_be_read_are_not_called_damaged["ffmpeg"],
        other_streams_are_noted_even_when_quiet["ffmpeg"],
        a_silent_pipe_can_be_cancelled["mkfifo"],
    ]
}

const SOUND: &str = "-f lavfi -i anoisesrc=r=48000:d=1:seed=1";

/// The frames and the bytes of sound that the library gives for a file.
fn count(folder: &Folder, name: &str) -> Result<(u64, usize), Error> {
    let mut source = Source::open(&folder.path(name), &Options { threads: Some(1), ..Options::default() })?;
    let counts = source.by_ref().try_fold((0, 0), |(frames, bytes), item| {
        Ok(match item? {
            Item::Video(_) => (frames + 1, bytes),
            Item::Audio(block) => (frames, bytes + block.data.len()),
        })
    });
    // Silence that stands in for lost sound would make up the count.
    assert!(counts.is_err() || source.notes().is_empty(), "{name}: {:?}", source.notes());
    counts
}

fn find(data: &[u8], name: &[u8]) -> usize {
    data.windows(name.len()).position(|window| window == name).unwrap()
}

/// Encodes what `cat` gives of a file.
fn piped(folder: &Folder, name: &str) -> Output {
    let mut cat = folder.command("cat", name).stdout(Stdio::piped()).spawn().unwrap();
    let output =
        folder.command(MJ2, "encode - -y -o out.mj2 --json").stdin(cat.stdout.take().unwrap()).output();
    cat.wait().unwrap();
    output.unwrap()
}

/// The offset and size of each packet of the picture.
fn packets(folder: &Folder, name: &str) -> Vec<(usize, usize)> {
    let found = folder.probe(&format!("-select_streams v -show_entries packet=pos,size {name}"));
    let place =
        |packet: &serde_json::Value| (number(&packet["pos"]) as usize, number(&packet["size"]) as usize);
    found["packets"].as_array().unwrap().iter().map(place).collect()
}

/// Each container's name and FFmpeg's options for it. Uncompressed codecs have no checks of their own, and
/// so leave all to the inventory.
const CONTAINERS: [(&str, &str); 14] = [
    ("in.mov", "-c:v v210 -c:a pcm_s16le -movflags faststart"),
    ("in.mp4", "-c:v libx264 -preset veryfast -movflags faststart"),
    ("fragments.mp4", "-c:v libx264 -preset veryfast -g 5 -bf 0 -movflags frag_keyframe+empty_moov"),
    ("in.avi", "-c:v v210 -c:a pcm_s16le"),
    ("in.mkv", "-c:v v210 -c:a pcm_s16le"),
    ("in.nut", "-c:v rawvideo -c:a pcm_s16le"),
    ("in.mxf", "-c:v mpeg2video"),
    ("in.ts", "-c:v mpeg2video -bf 2"),
    ("in.vob", "-c:v mpeg2video"),
    ("in.flv", "-ar 44100 -c:a pcm_s16le"),
    // Theora leaves out frames that barely change.
    ("in.ogv", "-vf noise=alls=40:allf=t -q:v 7 -c:a flac"),
    ("in.asf", "-c:v mjpeg -c:a pcm_s16le"),
    ("in.gif", "-map 0"),
    ("in.y4m", "-map 0"),
];

fn containers(options: &str) -> Folder {
    let outputs = CONTAINERS.map(|(name, own)| format!("{own} {options} {name}"));
    Folder::with(&format!("{CLIP} {SOUND} {}", outputs.join(" ")))
}

fn random_damage_fails_or_loses_nothing() {
    let (folder, mut random) = (containers("-fflags bitexact"), fastrand::Rng::with_seed(1));
    for (name, _) in CONTAINERS {
        let (whole, counts) = (folder.read(name), count(&folder, name).unwrap());
        assert_eq!(counts.0, 25, "{name}");
        let indexes: &[&[u8]] = match name {
            "in.mov" | "in.mp4" => &[b"stco", b"stsz", b"stsc"],
            "in.avi" => &[b"idx1"],
            _ => &[],
        };
        let mut failures = 0;
        for round in 0..if indexes.is_empty() { 8 } else { 24 } {
            let (mut file, at) = (whole.clone(), random.usize(whole.len() / 4..whole.len() * 3 / 4));
            let end = (at + random.usize(1..whole.len() / 4)).min(whole.len());
            match round {
                // An odd length is no multiple of a packet, at which a stream may well end.
                0..3 => file.truncate(at | 1),
                3..5 => file[at..end].fill(0),
                5 => file[at..].fill(0),
                6..8 => _ = file.drain(at..at + ((end - at) | 1)),
                _ => {
                    let table = find(&file, indexes[round % indexes.len()]);
                    file[table + 8 + random.usize(..if name == "in.avi" { 400 } else { 12 })] ^=
                        1 << random.u8(..8);
                }
            }
            folder.write(name, file);
            match count(&folder, name) {
                Ok(found) => assert_eq!(found, counts, "{name}, round {round}, bytes {at} to {end}"),
                Err(_) => failures += 1,
            }
        }
        assert!(failures >= 4, "{name}");
    }
}

fn healthy_files_raise_no_alarm() {
    let folder = Folder::with(&format!(
        "{CLIP} {SOUND} -c:v libx264 -preset veryfast -x264-params keyint=8:open-gop=1 whole.mp4 \
         -map 0 -s 176x144 in.h261 -map 0 -vf select=not(between(n\\,5\\,7)) -fps_mode vfr -c:v mjpeg dropped.avi \
         -map 0 -c:v libx264 -preset veryfast -flags +ildct fields.ts -c:v mpeg2video -mpegts_m2ts_mode 1 in.m2ts \
         -ar 44100 -f vcd in.mpg"
    ));
    folder.ffmpeg("-ss 0.4 -i whole.mp4 -t 0.3 -c copy edited.mp4");
    let live = [
        ("live.avi", "-c:v mjpeg -f avi"),
        ("live.mkv", "-c:v ffv1 -c:a flac -f matroska"),
        ("live.nut", "-write_index 0 -f nut"),
        ("live.flv", "-ar 44100 -f flv"),
        ("live.asf", "-f asf"),
        ("live.mxf", "-f mxf"),
        ("live.mp4", "-c:v mpeg4 -movflags frag_keyframe -f mp4"),
    ];
    for (name, options) in live {
        folder.write(name, folder.ffmpeg(&format!("{CLIP} {SOUND} {options} -")));
        let output = piped(&folder, name);
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    }
    // A recorder that is stopped leaves whole frames, and no end.
    folder.write("stopped.ts", &folder.read("fields.ts")[..packets(&folder, "fields.ts")[20].0]);
    let made =
        ["whole.mp4", "edited.mp4", "in.h261", "dropped.avi", "fields.ts", "stopped.ts", "in.m2ts", "in.mpg"];
    for name in made.into_iter().chain(live.map(|live| live.0)) {
        let frames = folder.probe(&format!("-count_frames -show_streams -select_streams v {name}"));
        let found = count(&folder, name).unwrap_or_else(|error| panic!("{name}: {error}")).0;
        assert_eq!(found as f64, number(&frames["streams"][0]["nb_read_frames"]), "{name}");
    }
}

fn a_flipped_index_is_damage() {
    let folder = Folder::with(&format!("{CLIP} {SOUND} -c:v mjpeg -c:a pcm_s16le in.mov"));
    let whole = folder.read("in.mov");
    let chunk = find(&whole, b"stco") + 12 + 4 * 10;
    // A chunk past the end of the file, and one that reaches into its neighbour.
    for (at, bit) in [(chunk, 64), (chunk + 3, 16)] {
        let mut file = whole.clone();
        file[at] ^= bit;
        folder.write("in.mov", file);
        folder.refuse("in.mov -o new.mj2", &["damaged at frame"]);
        assert!(folder.encode("in.mov -o out.mj2 --tolerate-errors")["frames"].as_u64().unwrap() >= 24);
    }
}

fn a_zeroed_tail_is_damage() {
    let folder = Folder::with(&format!("{CLIP} {SOUND} -c:v v210 -c:a pcm_s16le in.avi"));
    let mut file = folder.read("in.avi");
    file[packets(&folder, "in.avi")[12].0 - 8..].fill(0);
    folder.write("in.avi", file);
    folder.refuse("in.avi -o out.mj2", &["damaged at frame 12"]);
    assert_eq!(piped(&folder, "in.avi").status.code(), Some(1));
}

fn a_cut_inside_a_frame_is_damage_in_a_pipe_too() {
    let folder = Folder::with(&format!(
        "{CLIP} -c:v ffv1 in.nut -c:v ffv1 in.mkv -c:v ffv1 in.avi -c:v v210 -movflags faststart in.mov in.y4m \
         -frames:v 4 -s 720x576 in.dv"
    ));
    for name in ["in.nut", "in.mkv", "in.avi", "in.mov", "in.y4m", "in.dv"] {
        let (at, size) = packets(&folder, name)[3];
        folder.write(name, &folder.read(name)[..at + size / 2]);
        folder.refuse(&format!("{name} -o new.mj2 --frames ..4"), &["damaged at frame 3"]);
        let message = String::from_utf8(piped(&folder, name).stderr).unwrap();
        assert!(message.contains("damaged at frame 3"), "{name}: {message}");
    }
}

fn tolerating_errors_goes_on_past_a_hole() {
    let folder = Folder::with(&format!("{CLIP} -c:v mpeg2video -g 1 in.ts"));
    let (file, at) = (folder.read("in.ts"), packets(&folder, "in.ts")[10].0);
    // This is more than FFmpeg searches through before it gives up.
    folder
        .write("in.ts", [&file[..at], &vec![0; 300_000], &file[packets(&folder, "in.ts")[13].0..]].concat());
    folder.refuse("in.ts -o new.mj2", &["damaged at frame"]);
    let summary = folder.encode("in.ts -o out.mj2 --tolerate-errors");
    assert!(summary["frames"] == 22 && summary["damage"][0].is_object(), "{summary}");
}

fn lost_transport_packets_are_damage() {
    let folder = Folder::with(&format!("{CLIP} -c:v mpeg2video -bf 2 -g 25 -pat_period 9 in.ts"));
    // The sixth packet is a B-frame, which no other needs.
    let (file, places) = (folder.read("in.ts"), packets(&folder, "in.ts"));
    folder.write("in.ts", [&file[..places[5].0], &file[places[6].0..]].concat());
    folder.refuse("in.ts -o out.mj2", &["damaged", "data is missing"]);
}

fn a_packet_that_gives_no_picture_is_damage() {
    let folder =
        Folder::with(&format!("{CLIP} -c:v libx265 -x265-params log-level=0:bframes=0:keyint=1 in.mp4"));
    let (mut file, (at, size)) = (folder.read("in.mp4"), packets(&folder, "in.mp4")[7]);
    // The packet becomes one NAL unit of a reserved type, which a decoder passes over.
    file[at..at + 4].copy_from_slice(&(size as u32 - 4).to_be_bytes());
    file[at + 4] = 41 << 1;
    folder.write("in.mp4", file);
    folder.refuse("in.mp4 -o out.mj2", &["damaged", "frame 7 gave no picture"]);
}

fn frames_before_the_first_key_frame_are_noted() {
    let folder = Folder::with(&format!("{CLIP} -c:v libx264 -g 10 -bf 0 -sc_threshold 0 in.ts"));
    folder.write("in.ts", &folder.read("in.ts")[packets(&folder, "in.ts")[4].0..]);
    let summary = folder.encode("in.ts -o out.mj2");
    assert!(summary["frames"] == 15 && summary["notes"].to_string().contains("6 first frames"), "{summary}");
}

fn valid_files_that_cannot_be_read_are_not_called_damaged() {
    let key = "0123456789abcdef0123456789abcdef";
    let folder = Folder::with(&format!(
        "{CLIP} -c:v v210 late-index.mov -c:v mjpeg two.mov \
         -c:v mpeg4 -encryption_scheme cenc-aes-ctr -encryption_key {key} -encryption_kid {key} secret.mp4"
    ));
    let message = String::from_utf8(piped(&folder, "late-index.mov").stderr).unwrap();
    assert!(message.contains("not supported through a pipe"), "{message}");
    assert!(!folder.refuse("secret.mp4 -o out.mj2", &["encrypted", "not supported"]).contains("damaged"));

    // The last 15 frames get a second sample description, with another tag. The index is last in the file.
    let (mut file, second_chunk) = (folder.read("two.mov"), packets(&folder, "two.mov")[10].0 as u32);
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>();
    let word = |file: &[u8], at: usize| u32::from_be_bytes(file[at..at + 4].try_into().unwrap());
    let entry = find(&file, b"stsd") + 12;
    let tagged = |tag: &[u8]| {
        [&file[entry..entry + 4], tag, &file[entry + 8..entry + word(&file, entry) as usize]].concat()
    };
    let tables = [
        (b"stsd", [words(&[0, 2]), tagged(b"mjpa"), tagged(b"AVDJ")].concat()),
        (b"stsc", words(&[0, 2, 1, 10, 1, 2, 15, 2])),
        (b"stco", words(&[0, 2, word(&file, find(&file, b"stco") + 12), second_chunk])),
    ];
    for (name, body) in tables {
        let at = find(&file, name) - 4;
        let old_len = word(&file, at) as usize;
        for parent in [b"moov", b"trak", b"mdia", b"minf", b"stbl", name] {
            let at = find(&file, parent) - 4;
            let len = word(&file, at) + (8 + body.len() - old_len) as u32;
            file[at..at + 4].copy_from_slice(&len.to_be_bytes());
        }
        file.splice(at + 8..at + old_len, body);
    }
    folder.write("two.mov", file);
    assert!(!folder.refuse("two.mov -o out.mj2", &["codec tag", "not supported"]).contains("damaged"));
}

fn other_streams_are_noted_even_when_quiet() {
    let folder =
        Folder::with(&format!("{CLIP} -f lavfi -i color=s=16x16:d=0.04 -map 0 -map 1 -c:v ffv1 in.mkv"));
    let output = folder.command(MJ2, "encode in.mkv -o out.mj2 -q").output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("left out: stream 1 (video, ffv1)"));
    let omissions = Source::open(&folder.path("in.mkv"), &Options::default()).unwrap().omissions();
    assert!(omissions.len() == 1 && omissions[0].is_picture_or_sound() && !omissions[0].was_asked_for());
}

fn a_silent_pipe_can_be_cancelled() {
    let folder = Folder::new();
    folder.run("mkfifo", "in.y4m");
    let cancel = Cancellation::default();
    let options = Options { cancel: cancel.clone(), ..Options::default() };
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| Source::open(&folder.path("in.y4m"), &options).err());
        let mut writer = std::fs::File::options().write(true).open(folder.path("in.y4m")).unwrap();
        std::io::Write::write_all(&mut writer, b"YUV4MPEG2 W64 H48 F25:1 Cmono\nFRAME\n").unwrap();
        cancel.cancel();
        assert!(matches!(reader.join().unwrap(), Some(Error::Cancelled)));
    });
}
