//! MXF: other programs judge what is written, and files of another writer are read.

use std::process::Command;

use serde_json::Value;

use crate::folder::{Folder, MJ2, succeed};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        ffmpeg_reads_a_tape_exactly["ffmpeg"],
        mediainfo_describes_a_tape["ffmpeg", "mediainfo"],
        bmx_finds_each_frame_with_its_sound["ffmpeg", "mxfuse"],
        the_same_job_gives_the_same_bytes["ffmpeg"],
        sound_of_any_length_stays_in_step["ffmpeg"],
        colour_and_labels_survive["ffmpeg"],
        every_kind_of_picture_is_verified_and_read_again["ffmpeg"],
        what_mxf_cannot_hold_is_refused_or_named["ffmpeg"],
        files_of_ffmpeg_are_read["ffmpeg"],
        fields_in_items_of_their_own_are_paired["ffmpeg"],
        damage_is_found["ffmpeg"],
        no_damage_makes_the_reader_panic["ffmpeg"],
    ]
}

/// Six interlaced frames with a drop-frame timecode, and two tracks of sound that last exactly as long.
const TAPE: &str = "-f lavfi -i testsrc2=s=64x48:r=30000/1001,trim=end_frame=6,setfield=bff,setsar=10/11 \
    -f lavfi -i anoisesrc=r=48000:seed=1,atrim=end_sample=9610 -f lavfi -i sine=r=48000,atrim=end_sample=9610 \
    -map 0 -map 1 -map 2 -c:v ffv1 -pix_fmt yuv422p10le -field_order bb -ac:a:0 2 -c:a:0 pcm_s24le \
    -c:a:1 pcm_s16le -timecode 01:02:03;04 in.mov";
const PICTURES: &str = "-f lavfi -i testsrc2=s=64x48:r=25:d=0.2";

/// The ends of keys and labels.
const PICTURE_KEY: &[u8] = b"\x0D\x01\x03\x01\x15\x01\x08\x01";
const INDEX_KEY: &[u8] = b"\x0D\x01\x02\x01\x01\x10\x01\x00";
const PREFACE_KEY: &[u8] = b"\x0D\x01\x01\x01\x01\x01\x2F\x00";
const FRAME_WRAPPING: &[u8] = b"\x0D\x01\x03\x01\x02\x0C\x01\x00";

fn tape() -> Folder {
    let folder = Folder::with(TAPE);
    folder.encode("in.mov -o out.mxf");
    folder
}

/// Where the bytes after each `mark` begin.
fn after(file: &[u8], mark: &[u8]) -> Vec<usize> {
    (mark.len()..=file.len()).filter(|&end| file[..end].ends_with(mark)).collect()
}

/// Writes bad.mxf: out.mxf with `bytes` at `skip` from the end of its `nth` `mark`.
fn damage(folder: &Folder, (mark, nth): (&[u8], usize), skip: isize, bytes: &[u8]) {
    let mut file = folder.read("out.mxf");
    let at = after(&file, mark)[nth].strict_add_signed(skip);
    file[at..][..bytes.len()].copy_from_slice(bytes);
    folder.write("bad.mxf", file);
}

/// Makes the third entry of the index point a byte past its frame. An entry of the tape has 19 bytes.
fn damage_index(folder: &Folder) {
    let (file, entries) = (folder.read("out.mxf"), b"\0\0\0\x06\0\0\0\x13");
    let skip = 2 * 19 + 3;
    let offset = u64::from_be_bytes(*file[after(&file, entries)[0] + skip..].first_chunk().unwrap());
    damage(folder, (entries, 0), skip as isize, &(offset + 1).to_be_bytes());
}

fn replace(file: &mut [u8], old: &[u8], new: &[u8]) {
    let ends = after(file, old);
    assert!(!ends.is_empty(), "no {old:02X?}");
    ends.into_iter().for_each(|end| file[end - new.len()..end].copy_from_slice(new));
}

fn json(folder: &Folder, program: &str, arguments: &str) -> Value {
    serde_json::from_slice(&folder.run(program, arguments)).unwrap()
}

fn ffmpeg_reads_a_tape_exactly() {
    let folder = tape();
    folder.assert_same_pictures("in.mov", "out.mxf", "yuv422p10le");
    for track in [0, 1] {
        assert!(folder.sound("out.mxf", track, "s24le") == folder.sound("in.mov", track, "s24le"));
    }
    let video = folder.stream("out.mxf", "v:0");
    let found = ["field_order", "r_frame_rate", "sample_aspect_ratio"].map(|key| &video[key]);
    assert_eq!(found, ["bb", "30000/1001", "10:11"]);
    assert_eq!(folder.probe("-show_format out.mxf")["format"]["tags"]["timecode"], "01:02:03;04");
    let packets = folder.probe("-show_packets -select_streams a:1 out.mxf");
    let sizes = Vec::from_iter(packets["packets"].as_array().unwrap().iter().map(|packet| &packet["size"]));
    assert_eq!(sizes, ["3204", "3202", "3204", "3202", "3204", "3204"]);
    folder.run(MJ2, "verify out.mxf --source in.mov");
    folder.run(MJ2, "decode out.mxf -o back.mov");
    folder.assert_same_pictures("in.mov", "back.mov", "yuv422p10le");
    assert!(folder.sound("back.mov", 0, "s24le") == folder.sound("in.mov", 0, "s24le"));

    damage(&folder, (PICTURE_KEY, 2), -1, &[9]);
    assert!(folder.pictures("bad.mxf", "yuv422p10le") != folder.pictures("in.mov", "yuv422p10le"));
}

fn mediainfo_describes_a_tape() {
    let folder = tape();
    let tracks =
        |name: &str| json(&folder, "mediainfo", &format!("--Output=JSON {name}"))["media"]["track"].clone();
    let found = tracks("out.mxf");
    let general = ["Format", "Format_Profile", "Format_Settings", "AudioCount"].map(|key| &found[0][key]);
    assert_eq!(general, ["MXF", "OP-1a", "Closed / Complete", "2"]);
    let video =
        ["Format", "Height", "Duration", "BitDepth", "ScanType", "ScanOrder"].map(|key| &found[1][key]);
    assert_eq!(video, ["JPEG 2000", "48", "0.200", "10", "Interlaced", "BFF"]);
    assert_eq!(["Channels", "BitDepth", "SamplingRate"].map(|key| &found[2][key]), ["2", "24", "48000"]);
    assert_eq!(found[4]["TimeCode_FirstFrame"], "01:02:03;04");
    assert_eq!(found[0]["extra"]["IsTruncated"], Value::Null);

    let file = folder.read("out.mxf");
    folder.write("bad.mxf", &file[..file.len() - 5000]);
    assert_eq!(tracks("bad.mxf")[0]["extra"]["IsTruncated"], "Yes");
}

/// Seeks to each frame from the last to the first, and writes every track's essence to a file.
const BMX: &str = "
import sys, mxfuse
with open(sys.argv[1], 'rb') as file, mxfuse.open_mxf(file) as clip:
    clip.select(clip.tracks)
    essence = [b''] * len(clip.tracks)
    for frame in reversed(range(clip.duration)):
        clip.seek(frame)
        for item in next(iter(clip.read(1))).frames:
            essence[item.track_index] = item.data + essence[item.track_index]
    for track, data in enumerate(essence):
        open(f'track{track}', 'wb').write(data)
";

fn bmx_finds_each_frame_with_its_sound() {
    // Eleven seconds make two partitions of essence.
    let long = "-f lavfi -i testsrc2=s=32x16:r=2:d=11 -f lavfi -i anoisesrc=r=48000:d=11:seed=1 -c:v ffv1";
    let folder = Folder::with(&format!("{long} -c:a pcm_s24le in.mkv"));
    let bmx = |name| {
        let mut command: Command = folder.command("python3", "-c");
        command.args([BMX, name]);
        command
    };
    folder.encode("in.mkv -o out.mxf");
    succeed(&mut bmx("out.mxf"));
    assert!(folder.read("track0") == folder.run(MJ2, "encode in.mkv --no-audio -o -"));
    assert!(folder.read("track1") == folder.sound("in.mkv", 0, "s24le"));

    damage(&folder, (b"\0\0\0\x14\0\0\0\x0F", 0), 15 + 10, &[0xFF]);
    assert!(!bmx("bad.mxf").output().unwrap().status.success());
}

fn the_same_job_gives_the_same_bytes() {
    let folder = tape();
    folder.encode("in.mov -o again.mxf --threads 1 --batch 1");
    assert!(folder.read("again.mxf") == folder.read("out.mxf"));
    folder.encode("in.mov -o lossy.mxf --bytes 900");
    let id = |name| {
        folder.probe(&format!("-show_format {name}"))["format"]["tags"]["material_package_umid"].clone()
    };
    assert_ne!(id("lossy.mxf"), id("out.mxf"));
    folder.run(MJ2, "verify lossy.mxf --source in.mov");
}

fn sound_of_any_length_stays_in_step() {
    let noise = |seconds| format!("-f lavfi -i anoisesrc=r=44100:seed=1:d={seconds}");
    let (short, long, late) = (noise(0.05), noise(0.5), noise(0.08));
    let folder = Folder::with(&format!(
        "{PICTURES} {short} {long} -itsoffset 0.12 {late} -map 0 -map 1 -map 2 -map 3 -c:v ffv1 \
         -c:a pcm_s16le -c:a:0 pcm_u8 in.mkv"
    ));
    folder.encode("in.mkv -o out.mxf --verify");
    let [source, stored] =
        ["in.mkv", "out.mxf"].map(|name| [0, 1, 2].map(|track| folder.sound(name, track, "s16le")));
    let silence = |samples: usize| vec![0; 2 * samples];
    assert!(stored[0] == [&source[0][..], &silence(8820 - 2205)].concat());
    assert!(stored[1] == source[1]);
    assert!(stored[2] == [&silence(5292)[..], &source[2]].concat());

    // What follows the end of the source's sound must be silence.
    damage(&folder, (b"\x16\x03\x01\x01", 5), 100, &[1]);
    folder.expect_failure(&mut folder.command(MJ2, "verify bad.mxf --source in.mkv"), &[]);
}

fn colour_and_labels_survive() {
    let folder = Folder::with(&format!(
        "{PICTURES} -f lavfi -i anoisesrc=r=48000:d=0.2,pan=5.1|c0=c0|c4=0.5*c0 -c:v ffv1 -pix_fmt yuv420p10le \
         -vf setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc \
         -chroma_sample_location topleft -c:a pcm_s24le -metadata:s:a language=ger in.mov"
    ));
    assert_eq!(folder.encode("in.mov -o out.mxf --verify")["warnings"], serde_json::json!([]));
    let video = folder.stream("out.mxf", "v:0");
    let found = ["color_primaries", "color_transfer", "color_space", "color_range"].map(|key| &video[key]);
    assert_eq!(found, ["bt2020", "smpte2084", "bt2020nc", "tv"]);
    assert_eq!(folder.stream("out.mxf", "a:0")["channel_layout"], "5.1(side)");
}

fn every_kind_of_picture_is_verified_and_read_again() {
    let folder = Folder::new();
    for format in ["gray16le", "yuv411p", "yuv444p10le", "gbrp12le", "rgba"] {
        folder.ffmpeg(&format!("{PICTURES} -frames:v 2 -c:v rawvideo -pix_fmt {format} in.nut"));
        folder.encode("in.nut -o out.mxf --verify");
        folder.encode("out.mxf -o again.mxf");
        assert!(folder.read("again.mxf") == folder.read("out.mxf"), "{format}");
    }
}

fn what_mxf_cannot_hold_is_refused_or_named() {
    let folder =
        Folder::with(&format!("{PICTURES} -f lavfi -i sine=d=0.2 -c:v ffv1 -c:a pcm_f32le float.mkv"));
    folder.refuse("float.mkv -o out.mxf", &["floating-point", "--audio-bits 24"]);
    folder.refuse("float.mkv -o out.mxf --no-audio --resume", &["resumed"]);
    folder.encode("float.mkv -o out.mxf --audio-bits 24 --verify");

    let gap = "-vf setpts=PTS+gte(N\\,3)*4 -fps_mode passthrough";
    folder.ffmpeg(&format!("{PICTURES} {gap} -c:v ffv1 uneven.mov"));
    folder.refuse("uneven.mov -o uneven.mxf", &["frame 3", "--filter fps=25"]);
    assert_eq!(folder.encode("uneven.mov -o uneven.mxf --filter fps=25")["frames"], 9);

    folder.ffmpeg(&format!(
        "{PICTURES} -f lavfi -i sine=d=0.2 -c:v ffv1 -metadata:s:v stereo_mode=left_right -c:a aac 3d.mkv"
    ));
    let warnings = folder.encode("3d.mkv -o 3d.mxf --verify")["warnings"].to_string();
    assert!(warnings.contains("no place for the input's 3D packing"), "{warnings}");
}

fn files_of_ffmpeg_are_read() {
    let folder = Folder::with(&format!(
        "{PICTURES} -f lavfi -i sine=r=48000:d=0.2 -c:v jpeg2000 -pred 1 -format j2k -pix_fmt yuv422p \
         -c:a pcm_s24le -timecode 10:00:00:00 whole.mxf"
    ));
    folder.ffmpeg("-i whole.mxf -c copy -an -f mxf_opatom atom.mxf");
    folder.write("piped.mxf", folder.ffmpeg("-i whole.mxf -c copy -f mxf -"));
    for (name, pattern, tracks) in
        [("whole.mxf", "OP1a", 3), ("atom.mxf", "Atom", 2), ("piped.mxf", "OP1a", 3)]
    {
        let info = json(&folder, MJ2, &format!("info --json {name}"));
        let found = info["tracks"].as_array().unwrap();
        assert_eq!((info["brands"][1].as_str(), found.len()), (Some(pattern), tracks), "{name}");
        assert_eq!([&found[0]["frames"], &found[0]["height"]], [5, 48], "{name}");
        assert_eq!(found[tracks - 1]["timecode"], "10:00:00:00", "{name}");
        folder.run(MJ2, &format!("verify {name} --source {name}"));
    }
}

/// Makes files with a field in each item from one with twice the frames, each of half the height.
fn fields_in_items_of_their_own_are_paired() {
    let folder = Folder::with(
        "-f lavfi -i testsrc2=s=64x48:r=25:d=0.12,setfield=tff -c:v ffv1 -pix_fmt yuv422p -field_order tt in.mkv",
    );
    folder.ffmpeg(
        "-i in.mkv -vf setfield=tff,separatefields,setfield=prog,setsar=1/2 -r 50 -c:v ffv1 fields.mkv",
    );
    folder.encode("fields.mkv -o out.mxf");
    let mut file = folder.read("out.mxf");
    replace(&mut file, b"\x32\x0C\0\x01\0", &[1]);
    replace(&mut file, FRAME_WRAPPING, &[5, 0]);
    folder.write("units.mxf", &file);
    // Two fields become one edit unit, and the index becomes an item of no known kind.
    replace(&mut file, b"\x0D\x01\x03\x01\x02\x0C\x05\x00", &[3, 0]);
    replace(&mut file, b"\x02\x02\0\x08\0\0\0\0\0\0\0\x06", &[3]);
    replace(&mut file, b"\0\x08\0\0\0\x32\0\0\0\x01", &[25, 0, 0, 0, 1]);
    replace(&mut file, INDEX_KEY, &[0x7F, 0]);
    folder.write("pairs.mxf", &file);
    for name in ["units.mxf", "pairs.mxf"] {
        folder.run(MJ2, &format!("verify {name} --source in.mkv"));
        folder.run(MJ2, &format!("decode -y {name} -o woven.y4m"));
        folder.assert_same_pictures("in.mkv", "woven.y4m", "yuv422p");
        folder.refuse(&format!("{name} -o out.mov"), &["each field", "mj2 decode"]);
    }
}

fn damage_is_found() {
    let folder = tape();
    let fails = |phrase: &str| {
        let output = folder.command(MJ2, "verify bad.mxf").output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(!output.status.success() && text.contains(phrase), "no {phrase:?} in: {text}");
    };
    damage(&folder, (PICTURE_KEY, 2), -1, &[9]);
    fails("5 of the 6 frames");
    damage(&folder, (PICTURE_KEY, 2), -16, &[0]);
    fails("damaged at byte");
    damage(&folder, (PICTURE_KEY, 2), 0, &[0x88, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF]);
    fails("cut short");
    damage(&folder, (PREFACE_KEY, 0), -2, &[0x7F]);
    fails("header metadata");
    damage(&folder, (PICTURE_KEY, 0), -12, b"\x02\x04\x01\x01\x0D\x01\x03\x01\x02\x7E\x01\x00");
    fails("encrypted");
    damage_index(&folder);
    fails("index does not lead to frame 2");
    let file = folder.read("out.mxf");
    folder.write("bad.mxf", &file[..after(&file, PICTURE_KEY)[5] - 16]);
    fails("cut short");
}

fn no_damage_makes_the_reader_panic() {
    let (file, mut random) = (tape().read("out.mxf"), fastrand::Rng::with_seed(1));
    let metadata_end = after(&file, b"\x03\x01\x02\x10\x01\0\0\0")[0];
    let mut opened = 0;
    for _ in 0..400 {
        let mut bytes = file.clone();
        for _ in 0..4 {
            let at = if random.u8(..4) > 0 {
                random.usize(16..metadata_end)
            } else {
                file.len() - random.usize(1..700)
            };
            bytes[at] = [0, 0xFF, random.u8(..)][random.usize(..3)];
        }
        let mut cursor = std::io::Cursor::new(&bytes);
        let Ok(movie) = mj2enc::container::read::Movie::read(&mut cursor) else { continue };
        let runs = movie.tracks.iter().flat_map(|track| &track.runs);
        assert!(runs.into_iter().all(|run| run.offset + run.bytes() <= bytes.len() as u64));
        mj2enc::check::info::Info::new(&movie, &mut cursor).unwrap().to_string();
        opened += 1;
    }
    assert!((1..400).contains(&opened), "{opened} files were opened");
}
