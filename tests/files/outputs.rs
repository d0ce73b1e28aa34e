//! The kinds of output.

use libtest_mimic::Trial;
use mj2enc::{
    Bytes, ColourModel, Config, Device, DeviceOptions, Encoder, Format, Frame, Rational,
    container::{Description, WriteOptions, Writer},
};

use crate::folder::{CLIP, Folder, MJ2, number, succeed};

pub fn trials() -> Vec<Trial> {
    let mut trials = trials![
        mediainfo_knows_the_file["ffmpeg", "mediainfo"],
        strict_files_have_only_the_standards_boxes["ffmpeg"],
        numbered_files_have_their_sound_beside_them["ffmpeg"],
        standard_output_gets_the_same_codestreams["ffmpeg"],
        cinema_and_imf_sound_goes_beside_the_folder["ffmpeg"],
        long_movies_keep_their_times["ffmpeg"],
        the_writer_refuses_what_it_cannot_hold,
        separate_fields_are_woven_as_an_input["ffmpeg"],
    ];
    // It needs 4.6 GB of disk, so it runs only with `--ignored`.
    trials.extend(trials![movies_pass_4_gib].into_iter().map(|trial| trial.with_ignored_flag(true)));
    trials
}

fn tagged_clip() -> Folder {
    Folder::with(&format!(
        "{CLIP},setsar=3/2 -f lavfi -i anoisesrc=r=48000:d=1 -pix_fmt yuv444p -timecode 01:00:00:00 \
         -c:v ffv1 -c:a pcm_s24le in.mov"
    ))
}

fn mediainfo_knows_the_file() {
    let folder = tagged_clip();
    folder.encode("in.mov -o out.mj2");
    let found: serde_json::Value =
        serde_json::from_slice(&folder.run("mediainfo", "--Output=JSON out.mj2")).unwrap();
    let [video, sound, timecode] = [1, 2, 3].map(|track| &found["media"]["track"][track]);
    assert_eq!(
        [&video["Format"], &video["FrameCount"], &video["PixelAspectRatio"]],
        ["JPEG 2000", "25", "1.500"]
    );
    assert_eq!([&sound["Format"], &sound["BitDepth"], &sound["SamplingCount"]], ["PCM", "24", "48000"]);
    assert_eq!(timecode["TimeCode_FirstFrame"], "01:00:00:00");
}

fn strict_files_have_only_the_standards_boxes() {
    let folder = tagged_clip();
    folder.refuse("in.mov --strict -o out.mj2", &["24 bits", "--audio-bits 16"]);
    let summary = folder.encode("in.mov --strict --audio-bits 16 -o out.mj2 --verify");
    assert!(summary["notes"].to_string().contains("timecode"));
    let file = folder.read("out.mj2");
    let count = |kind: &str| file.windows(4).filter(|bytes| *bytes == kind.as_bytes()).count();
    assert_eq!(
        ["nclx", "pasp", "tmcd", "edts", "chan", "jp2h", "twos", "jp2c"].map(count),
        [0, 0, 0, 0, 0, 1, 1, 25]
    );
    assert_eq!(folder.stream("out.mj2", "v:0")["sample_aspect_ratio"], "3:2");
}

fn numbered_files_have_their_sound_beside_them() {
    let folder = Folder::with(&format!(
        "{CLIP} -f lavfi -i anoisesrc=r=48000:d=1 -ac 6 -c:v ffv1 -c:a pcm_s24le in.mkv"
    ));
    for extension in ["j2c", "jp2"] {
        let pattern = format!("{extension}/%06d.{extension}");
        folder.encode(&format!("in.mkv -o {pattern} --verify"));
        let names = folder.names(extension);
        assert_eq!(
            (names.len(), &*names[0], &*names[25]),
            (27, &*format!("000000.{extension}"), "audio.wav")
        );
        folder.assert_same_pictures("in.mkv", &pattern, "yuv420p");
        assert!(
            folder.sound(&format!("{extension}/audio.wav"), 0, "s24le") == folder.sound("in.mkv", 0, "s24le")
        );
        folder.refuse(&format!("in.mkv -o {pattern}"), &["exists"]);
        folder.refuse(&format!("{pattern} -y -o {pattern}"), &["is the input"]);
    }
    folder.encode("in.mkv --frames 10..12 --no-audio -o part/%d.j2c");
    assert_eq!(folder.names("part"), ["10.j2c", "11.j2c", "checksums.sfv"]);
    folder.refuse("in.mkv -o one.j2c", &["%06d.j2c"]);
    folder.refuse("in.mkv -o out.mp4", &[".mj2, .mov or .mxf"]);
}

fn cinema_and_imf_sound_goes_beside_the_folder() {
    let folder = Folder::with(
        "-f lavfi -i testsrc2=s=64x48:r=24 -f lavfi -i sine=r=48000 -t 0.125 -pix_fmt yuv422p10le -c:v ffv1 -c:a pcm_s16le in.nut",
    );
    for profile in ["dci", "imf"] {
        folder.encode(&format!("in.nut --profile {profile} -o {profile}/%d.j2c --verify"));
        assert_eq!(folder.names(profile), ["0.j2c", "1.j2c", "2.j2c"]);
        assert!(
            folder.sound(&format!("{profile}.audio.wav"), 0, "s16le") == folder.sound("in.nut", 0, "s16le")
        );
    }
    // The folder's sound is found however the folder is named, and goes when the sequence is replaced.
    succeed(folder.command(MJ2, "verify . --source ../in.nut").current_dir(folder.path("imf")));
    folder.encode("in.nut -o imf/%d.j2c");
    assert_eq!(folder.names("."), ["dci", "dci.audio.wav", "dci.checksums.sfv", "imf", "in.nut"]);
    assert_eq!(folder.names("imf")[3], "audio.wav");
}

fn standard_output_gets_the_same_codestreams() {
    let folder = Folder::with(&format!("{CLIP} -f lavfi -i sine=d=1 -c:v ffv1 in.mkv"));
    folder.encode("in.mkv -o frames/%d.j2c");
    let files: Vec<_> = (0..25).flat_map(|frame| folder.read(&format!("frames/{frame}.j2c"))).collect();
    assert!(folder.run(MJ2, "encode in.mkv --json --no-audio -o -") == files);
    folder.refuse("in.mkv -o -", &["sound", "--no-audio"]);
}

fn one_pixel() -> (Description, Bytes) {
    let format = Format::new(1, 1, ColourModel::Grey, 8);
    let encoder =
        Encoder::new(&Config::new(format), &Device::open(&DeviceOptions::default()).unwrap()).unwrap();
    let packets = encoder.encode_all([Frame::from_samples(&[[7]], &format).unwrap()]).unwrap();
    (Description::new(format, Rational::new(90000, 1)), packets[0].data.clone())
}

/// Past 2^32 ticks, which needs the 64-bit headers.
fn long_movies_keep_their_times() {
    let (folder, (description, codestream)) = (Folder::new(), one_pixel());
    let mut writer = Writer::create(&folder.path("out.mj2"), &description, &WriteOptions::default()).unwrap();
    (0..6).for_each(|_| writer.write_frame(codestream.clone(), 900_000_001).unwrap());
    writer.finish().unwrap();
    assert_eq!(folder.times("out.mj2", "v:0")[5].round(), 50000.0);
    assert_eq!(number(&folder.stream("out.mj2", "v:0")["duration"]).round(), 60000.0);
}

fn the_writer_refuses_what_it_cannot_hold() {
    let (folder, (mut description, codestream)) = (Folder::new(), one_pixel());
    let create =
        |description: &_| Writer::create(&folder.path("out.mj2"), description, &WriteOptions::default());
    assert!(create(&description).unwrap().finish().is_err());
    assert!(create(&description).unwrap().write_frame(codestream, 0).is_err());
    description.video.timescale = 0;
    assert!(create(&description).is_err());
    assert!(folder.names(".").is_empty());
}

fn movies_pass_4_gib() {
    let (folder, (mut description, codestream)) = (Folder::new(), one_pixel());
    description.video.timescale = 1;
    let mut writer = Writer::create(&folder.path("out.mj2"), &description, &WriteOptions::default()).unwrap();
    let padded = Bytes::from([&codestream[..], &vec![0; 1 << 26]].concat());
    (0..68).for_each(|_| writer.write_frame(padded.clone(), 1).unwrap());
    writer.write_frame(codestream, 1).unwrap();
    assert!(writer.finish().unwrap() > 68 << 26);
    assert_eq!(folder.pictures("-ss 67 out.mj2", "gray"), [7, 7]);
}

fn separate_fields_are_woven_as_an_input() {
    let (folder, (description, codestream)) = (Folder::new(), one_pixel());
    let options = WriteOptions { no_checksums: true, ..WriteOptions::default() };
    let mut writer = Writer::create(&folder.path("in.mj2"), &description, &options).unwrap();
    let size = (codestream.len() as u32 + 8).to_be_bytes();
    writer.write_frame([&codestream[..], &size, b"jp2c", &codestream].concat().into(), 1).unwrap();
    writer.finish().unwrap();
    // Shortens the first box, so that the second is no longer inside it.
    let mut file = folder.read("in.mj2");
    let first = file.windows(4).position(|kind| kind == b"jp2c").unwrap();
    file[first - 4..first].copy_from_slice(&size);
    folder.write("in.mj2", file);
    folder.encode("in.mj2 -o out.mj2");
    assert_eq!(folder.pictures("out.mj2", "gray"), [7, 7]);
}
