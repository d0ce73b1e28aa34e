//! What a file says about its picture and sound survives.

use mj2enc::{
    Bytes, ColourModel, Format, Rational,
    container::{Description, WriteOptions, Writer},
    picture::DpxColour,
};

use crate::folder::{CLIP, Folder, MJ2};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        colour_tags_of_the_container_survive["ffmpeg"],
        a_clean_aperture_survives["ffmpeg"],
        a_matroska_crop_becomes_a_clean_aperture["ffmpeg"],
        an_mxf_display_rectangle_becomes_a_clean_aperture["ffmpeg"],
        pixels_outside_an_exr_display_window_are_named["ffmpeg"],
        stereo_packing_survives["ffmpeg"],
        matrix_encoded_stereo_keeps_its_labels["ffmpeg", "mediainfo"],
        channels_in_film_order_reach_their_speakers["ffmpeg", "mediainfo"],
        only_the_default_language_plays["ffmpeg"],
        deep_sound_in_quicktime_has_a_version_2_description["ffmpeg"],
        a_timecode_keeps_its_own_rate["ffmpeg"],
        group_timecodes_count_on_to_the_chosen_frame["ffmpeg"],
        changes_of_aspect_and_field_order_are_named["ffmpeg"],
        the_profile_of_a_jp2_file_survives["ffmpeg"],
        only_srgb_is_labelled_srgb["ffmpeg"],
        printing_density_and_sign_are_recorded,
    ]
}

const PICTURES: &str = "-f lavfi -i testsrc2=s=64x48:r=25:d=0.12";
const TONE: &str = "-f lavfi -i sine=r=48000:d=0.12";

/// Where the bytes after the last `mark` begin.
fn after(file: &[u8], mark: &[u8]) -> usize {
    file.windows(mark.len()).rposition(|bytes| bytes == mark).expect("the mark is there") + mark.len()
}

fn words<const N: usize>(file: &[u8], at: usize) -> [i32; N] {
    file[at..].as_chunks().0.first_chunk().unwrap().map(i32::from_be_bytes)
}

/// Overwrites the bytes that lie `skip` after the last `mark`.
fn patch(folder: &Folder, name: &str, mark: &[u8], skip: usize, bytes: &[u8]) {
    let mut file = folder.read(name);
    let at = after(&file, mark) + skip;
    file[at..at + bytes.len()].copy_from_slice(bytes);
    folder.write(name, file);
}

/// The width, height and offsets in a movie's `clap` box.
fn aperture(folder: &Folder, name: &str) -> [f64; 4] {
    let file = folder.read(name);
    let fields: [i32; 8] = words(&file, after(&file, b"clap"));
    [0, 2, 4, 6].map(|at| f64::from(fields[at]) / f64::from(fields[at + 1]))
}

fn colour_tags_of_the_container_survive() {
    let folder = Folder::new();
    for name in ["in.mov", "in.mkv"] {
        let tags = "-color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc";
        folder.ffmpeg(&format!("{PICTURES} -c:v prores_ks plain.mov"));
        folder.ffmpeg(&format!("-i plain.mov -c copy {tags} {name}"));
        folder.encode(&format!("{name} -o out.mj2"));
        let stream = folder.stream("out.mj2", "v:0");
        let found = ["color_primaries", "color_transfer", "color_space"].map(|key| &stream[key]);
        assert_eq!(found, ["bt2020", "smpte2084", "bt2020nc"], "{name}");
    }
}

fn a_clean_aperture_survives() {
    let folder =
        Folder::with(&format!("{PICTURES} -vf scale=96:48,setsar=1 -c:v v210 -movflags faststart in.mov"));
    patch(&folder, "in.mov", b"clap", 0, [175, 2, 40, 1, -3, 2, 1, 1].map(i32::to_be_bytes).as_flattened());
    folder.encode("in.mov -o out.mj2 --verify");
    assert_eq!(aperture(&folder, "out.mj2"), [87.5, 40.0, -1.5, 1.0]);
    assert_eq!(folder.stream("out.mj2", "v:0")["sample_aspect_ratio"], "1:1");

    folder.write("piped.sh", format!("cat in.mov | '{MJ2}' encode - -o piped.mov"));
    folder.run("sh", "piped.sh");
    assert_eq!(aperture(&folder, "piped.mov"), [87.5, 40.0, -1.5, 1.0]);

    let summary = folder.encode("in.mov --filter scale=48:24 -o small.mj2");
    assert!(
        summary["video"]["clean_aperture"].is_null() && summary.to_string().contains("the clean aperture")
    );
}

fn a_matroska_crop_becomes_a_clean_aperture() {
    let folder = Folder::with(&format!("{PICTURES} -vf setsar=2 -c:v ffv1 -write_crc32 0 in.mkv"));
    let file = folder.read("in.mkv");
    // The display width, height and unit make way for a crop of 8 at the bottom and 4 on the left, and a
    // display width of 120: twice what is left.
    let at = after(&file[..1000], b"\x54\xB0\x81") - 3;
    assert_eq!(file[at + 8..at + 11], *b"\x54\xB2\x81");
    let elements = b"\x54\xAA\x81\x08\x54\xCC\x81\x04\x54\xB0\x81\x78";
    folder.write("in.mkv", [&file[..at], elements, &file[at + 12..]].concat());
    folder.encode("in.mkv -o out.mj2");
    assert_eq!(aperture(&folder, "out.mj2"), [60.0, 40.0, 2.0, -4.0]);
    assert_eq!(folder.stream("out.mj2", "v:0")["sample_aspect_ratio"], "2:1");
}

fn an_mxf_display_rectangle_becomes_a_clean_aperture() {
    let folder = Folder::with(&format!("{PICTURES} -c:v mpeg2video in.mxf"));
    assert!(folder.encode("in.mxf -o out.mj2")["video"]["clean_aperture"].is_null());
    // The display's height, and its offset from the top.
    patch(&folder, "in.mxf", b"\x32\x08\0\x04\0\0\0", 0, &[40]);
    patch(&folder, "in.mxf", b"\x32\x0B\0\x04\0\0\0", 0, &[8]);
    folder.encode("in.mxf -o out.mj2");
    assert_eq!(aperture(&folder, "out.mj2"), [64.0, 40.0, 0.0, 4.0]);
    // It is those 64x40 pixels that have the shape 4:3.
    assert_eq!(folder.stream("out.mj2", "v:0")["sample_aspect_ratio"], "5:6");
}

fn pixels_outside_an_exr_display_window_are_named() {
    let folder = Folder::with(&format!("{PICTURES} -frames:v 1 in.exr"));
    let names_them =
        || folder.encode("in.exr --pix-fmt rgb48le -o out.mj2").to_string().contains("display window");
    assert!(!names_them());
    // The right edge moves in from column 63 to column 55.
    patch(&folder, "in.exr", b"displayWindow\0box2i\0", 12, &[55]);
    assert!(names_them());
}

fn stereo_packing_survives() {
    let folder = Folder::new();
    for (options, kind) in [
        ("ffv1 -metadata:s:v stereo_mode=left_right", "side by side"),
        ("libx264 -x264-params frame-packing=4", "top and bottom"),
    ] {
        folder.ffmpeg(&format!("{PICTURES} -c:v {options} in.mkv"));
        folder.encode("in.mkv -o out.mj2");
        assert_eq!(folder.stream("out.mj2", "v:0")["side_data_list"][0]["type"], kind);
    }
    // No standard box has a code for this one, and it must survive a second generation too.
    folder.ffmpeg(&format!("{PICTURES} -c:v ffv1 -metadata:s:v stereo_mode=row_interleaved_rl in.mkv"));
    folder.encode("in.mkv -o out.mj2");
    let stereo = folder.encode("out.mj2 -o again.mj2")["video"]["stereo"].take();
    assert!(stereo["packing"] == "rows" && stereo["right_first"] == true, "{stereo}");
}

fn channel_layout(folder: &Folder, name: &str) -> String {
    String::from_utf8(folder.run("mediainfo", &format!("--Inform=Audio;%ChannelLayout% {name}")))
        .unwrap()
        .trim()
        .into()
}

fn matrix_encoded_stereo_keeps_its_labels() {
    let folder = Folder::with(&format!(
        "{PICTURES} {TONE} -af pan=downmix|DL=c0|DR=0.5*c0 -c:v prores_ks -c:a pcm_s24le in.mov"
    ));
    for name in ["out.mj2", "out.mov"] {
        folder.encode(&format!("in.mov -o {name}"));
        assert_eq!(channel_layout(&folder, name), "Lt Rt");
    }
}

fn channels_in_film_order_reach_their_speakers() {
    let levels = "-f lavfi -i aevalsrc=0.1|0.2|0.3|0.4|0.5|0.6:c=5.1(side):s=48000:d=0.12";
    let folder = Folder::with(&format!("{PICTURES} {levels} -c:v prores_ks -c:a pcm_s16le in.mov"));
    let stored = folder.sound("in.mov", 0, "s16le");
    patch(&folder, "in.mov", b"chan", 4, &[0, 123, 0, 6]);
    folder.encode("in.mov -o out.mov --verify");
    assert_eq!(channel_layout(&folder, "out.mov"), "L C R Ls Rs LFE");
    let in_movie: Vec<u8> = stored[..12].chunks(2).flat_map(|sample| [sample[1], sample[0]]).collect();
    assert!(folder.read("out.mov").windows(24).any(|bytes| bytes == in_movie.repeat(2)));

    folder.encode("in.mov -o frames/%d.j2c --verify");
    assert_eq!(channel_layout(&folder, "frames/audio.wav"), "L R C LFE Ls Rs");
    let expected =
        stored.chunks(12).flat_map(|all| [0, 2, 1, 5, 3, 4].map(|channel| &all[2 * channel..][..2]).concat());
    assert!(folder.sound("frames/audio.wav", 0, "s16le") == Vec::from_iter(expected));
}

fn only_the_default_language_plays() {
    let folder = Folder::new();
    let tracks = format!("{PICTURES} {TONE} -map 0 -map 1 -map 1");
    let languages = "-metadata:s:a:0 language=eng -metadata:s:a:1 language=fra";
    let second = "-disposition:a:0 0 -disposition:a:1 default";
    // For each sound track: whether it is enabled, and its alternate group.
    let cases = [
        (format!("{languages} {second} in.mp4"), [(0, 1), (1, 1)]),
        (format!("{languages} {second} -c:a flac in.mkv"), [(0, 1), (1, 1)]),
        (format!("{languages} in.ts"), [(1, 1), (0, 1)]),
        ("in.mxf".into(), [(1, 0), (1, 0)]),
    ];
    for (options, expected) in cases {
        folder.ffmpeg(&format!("{tracks} {options}"));
        folder.encode(&format!("{} -o out.mj2", options.rsplit(' ').next().unwrap()));
        let file = folder.read("out.mj2");
        let headers = (0..file.len()).filter(|&at| file[at..].starts_with(b"tkhd")).skip(1).take(2);
        assert_eq!(
            Vec::from_iter(headers.map(|at| (file[at + 7] & 1, file[at + 39]))),
            expected,
            "{options}"
        );
    }
}

fn deep_sound_in_quicktime_has_a_version_2_description() {
    let folder = Folder::new();
    for (format, bits) in [("s24le", 24), ("f32le", 32)] {
        folder.ffmpeg(&format!("{PICTURES} {TONE} -ac 2 -c:v ffv1 -c:a pcm_{format} in.mkv"));
        folder.encode("in.mkv -o out.mov");
        let file = folder.read("out.mov");
        let entry: [i32; 16] = words(&file, after(&file, b"lpcm"));
        assert_eq!([entry[2] >> 16, entry[10], entry[12], entry[14]], [2, 2, bits, bits / 4]);
        assert!(folder.sound("out.mov", 0, format) == folder.sound("in.mkv", 0, format));
    }
}

fn a_timecode_keeps_its_own_rate() {
    let folder = Folder::with(
        "-f lavfi -i testsrc2=s=64x48:r=60000/1001:d=0.2 -c:v prores_ks -timecode 01:00:00;00 in.mov",
    );
    // A track at half the picture's rate, which begins at 01:00:59;28.
    let mut file = folder.read("in.mov");
    let (entry, sample) = (after(&file, b"stsd") + 32, words::<3>(&file, after(&file, b"stco"))[2] as usize);
    file[entry..entry + 9]
        .copy_from_slice(&[&30000u32.to_be_bytes()[..], &1001u32.to_be_bytes(), &[30]].concat());
    file[sample..sample + 4].copy_from_slice(&(107_892u32 + 1798).to_be_bytes());
    folder.write("in.mov", file);
    let cases = [
        ("", "01:00:59;28", "30000/1001"),
        ("--frames 3..", "01:00:59;29", "30000/1001"),
        ("--frames 4..", "01:01:00;02", "30000/1001"),
        ("--fps 24", "01:00:59:22", "24/1"),
    ];
    for (options, timecode, rate) in cases {
        folder.encode(&format!("in.mov {options} -o out.mov"));
        let track = folder.stream("out.mov", "d:0");
        assert_eq!([&track["tags"]["timecode"], &track["avg_frame_rate"]], [timecode, rate], "{options}");
    }

    folder.ffmpeg("-f lavfi -i testsrc2=s=64x48:r=50:d=0.1 -c:v mpeg2video -timecode 00:00:00:20 in.mxf");
    let mut file = folder.read("in.mxf");
    while let Some(at) = file.windows(6).position(|item| item == b"\x15\x02\0\x02\0\x32") {
        file[at + 5] = 25;
    }
    folder.write("in.mxf", file);
    folder.encode("in.mxf --frames 2.. -o out.mov");
    let track = folder.stream("out.mov", "d:0");
    assert_eq!([&track["tags"]["timecode"], &track["avg_frame_rate"]], ["00:00:00:21", "25/1"]);
}

fn group_timecodes_count_on_to_the_chosen_frame() {
    let folder = Folder::with(&format!("{CLIP} -c:v mpeg2video -g 5 -bf 2 -gop_timecode 23:59:59:10 in.ts"));
    for (options, timecode) in
        [("", "23:59:59:10"), ("--frames 7..9", "23:59:59:17"), ("--frames 18.. --part 1/2", "00:00:00:03")]
    {
        folder.encode(&format!("in.ts {options} -o out.mov"));
        assert_eq!(folder.stream("out.mov", "d:0")["tags"]["timecode"], timecode, "{options}");
    }
}

fn changes_of_aspect_and_field_order_are_named() {
    let folder = Folder::new();
    let stretch = |options: &str| {
        folder
            .ffmpeg(&format!("{PICTURES} -c:v mpeg2video -flags +ildct+low_delay {options} -f mpeg2video -"))
    };
    let stretches =
        ["-aspect 4:3 -vf setfield=tff", "-aspect 16:9 -vf setfield=tff", "-aspect 16:9 -vf setfield=bff"];
    folder.write("in.m2v", stretches.map(stretch).concat());
    let summary = folder.encode("in.m2v -o out.mj2").to_string();
    assert!(summary.contains("pixel aspect changes from 1:1 to 4:3 at frame 3"), "{summary}");
    assert!(summary.contains("to bottom field first at frame 6"), "{summary}");
    assert!(!folder.encode("in.m2v --frames 3..6 -o out.mj2").to_string().contains("changes from"));
    assert_eq!(folder.stream("out.mj2", "v:0")["sample_aspect_ratio"], "4:3");
}

fn the_profile_of_a_jp2_file_survives() {
    let folder =
        Folder::with(&format!("{PICTURES} -frames:v 1 -pix_fmt gray -c:v jpeg2000 -pred dwt53 in.jp2"));
    let (mut file, profile) = (folder.read("in.jp2"), Vec::from_iter(0..200u8));
    let (header, colour) = (after(&file, b"jp2h") - 8, after(&file, b"colr") - 8);
    file.splice(colour..colour + 15, [&211u32.to_be_bytes()[..], b"colr\x02\0\0", &profile].concat());
    file[header + 3] += 196;
    folder.write("in.jp2", file);
    for (options, name) in
        [("out.mj2", "out.mj2"), ("strict.mj2 --strict", "strict.mj2"), ("out/%d.jp2", "out/0.jp2")]
    {
        folder.encode(&format!("in.jp2 -o {options}"));
        folder.encode(&format!("{name} -o again.mj2"));
        let holds_it = |name| folder.read(name).windows(200).any(|bytes| bytes == profile);
        assert!(holds_it(name) && holds_it("again.mj2"), "{name}");
    }
}

/// The depth byte and UnkC of `ihdr`, and the method of the `colr` box that follows it.
fn image_header(file: &[u8]) -> [u8; 3] {
    let at = after(file, b"ihdr");
    [file[at + 10], file[at + 12], file[at + 22]]
}

fn only_srgb_is_labelled_srgb() {
    let folder = Folder::new();
    let srgb = "setparams=color_primaries=bt709:color_trc=iec61966-2-1 -color_primaries bt709 -color_trc iec61966-2-1";
    let cases = [
        ("format=bgr0 -c:v ffv1 in.mkv".into(), [7, 1, 1]),
        (format!("format=bgr0,{srgb} -c:v ffv1 in.mkv"), [7, 0, 1]),
        ("format=rgb48le,format=xyz12le -c:v rawvideo in.nut".to_string(), [11, 0, 2]),
    ];
    for (options, expected) in cases {
        folder.ffmpeg(&format!("{PICTURES} -frames:v 1 -vf {options}"));
        for (output, name) in [("out.mj2", "out.mj2"), ("out/%d.jp2", "out/0.jp2")] {
            folder.encode(&format!("{} -o {output}", options.rsplit(' ').next().unwrap()));
            assert_eq!(image_header(&folder.read(name)), expected, "{options}: {name}");
            let info = String::from_utf8(folder.run(MJ2, &format!("info {name}"))).unwrap();
            assert_eq!(info.contains("sRGB"), expected == [7, 0, 1], "{info}");
        }
    }
}

fn printing_density_and_sign_are_recorded() {
    let folder = Folder::new();
    let format = Format { signed: true, ..Format::new(4, 4, ColourModel::Rgb, 10) };
    let mut description = Description::new(format, Rational::new(24, 1));
    description.video.dpx_colour = Some(DpxColour { transfer: 1, colorimetric: 1 });
    // JP2 has no method but a profile and the three codes, so there the code is marked as not the truth.
    for (output, name, method) in [("out.mj2", "out.mj2", 5), ("%d.jph", "0.jph", 5), ("%d.jp2", "0.jp2", 1)]
    {
        let mut writer =
            Writer::create(&folder.path(output), &description, &WriteOptions::default()).unwrap();
        writer.write_frame(Bytes::from_static(b"\xFF\x4F\xFF\x51"), 1).unwrap();
        writer.finish().unwrap();
        assert_eq!(image_header(&folder.read(name)), [0x89, 1, method], "{name}");
        let info = String::from_utf8(folder.run(MJ2, &format!("info {name}"))).unwrap();
        assert!(info.contains("printing density") && !info.contains("sRGB"), "{info}");
    }
}
