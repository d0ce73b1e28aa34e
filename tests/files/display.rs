//! What tells a player how to show the picture.

use libtest_mimic::Trial;

use crate::folder::{CLIP, Folder, difference};

pub fn trials() -> Vec<Trial> {
    trials![
           colour_tags_survive["ffmpeg"],
           full_size_chroma_shows_in_the_right_colours["ffmpeg"],
           gstreamer_shows_the_same_colours["ffmpeg", "gst-launch-1.0"],
           xyz_stays_xyz["ffmpeg"],
           cinema_output_is_tagged_as_converted["ffmpeg"],
    tape_transfers_keep_fields_aspect_and_timecode["ffmpeg"],
           rotation_survives["ffmpeg"],
           hdr10_and_chroma_siting_survive["ffmpeg"],
           icc_profiles_survive["ffmpeg"],
       ]
}

fn colour_tags_survive() {
    let folder = Folder::new();
    let tags = [("bt709", "bt709", "bt709", "tv"), ("bt2020nc", "bt2020", "arib-std-b67", "pc")];
    for (matrix, primaries, transfer, range) in tags {
        let tags =
            format!("colorspace={matrix}:color_primaries={primaries}:color_trc={transfer}:range={range}");
        let options = format!(
            "-colorspace {matrix} -color_primaries {primaries} -color_trc {transfer} -color_range {range}"
        );
        folder.ffmpeg(&format!("{CLIP} -frames:v 2 -vf setparams={tags} {options} -c:v ffv1 in.mkv"));
        folder.encode("in.mkv -o out.mj2");
        let stream = folder.stream("out.mj2", "v:0");
        let found =
            ["color_space", "color_primaries", "color_transfer", "color_range"].map(|key| &stream[key]);
        assert_eq!(found, [matrix, primaries, transfer, range]);
        folder.assert_same_pictures("in.mkv", "out.mj2", "rgb24");
    }
    folder.ffmpeg(&format!("{CLIP} -frames:v 2 -pix_fmt yuvj422p -c:v mjpeg in.avi"));
    folder.encode("in.avi -o out.mj2");
    folder.assert_same_pictures("in.avi", "out.mj2", "rgb24");
}

fn full_size_chroma_shows_in_the_right_colours() {
    let folder = Folder::with(
        "-f lavfi -i smptehdbars=s=116x26:d=0.08,format=yuv444p -colorspace bt709 -c:v ffv1 in.mkv",
    );
    for output in ["out.mj2", "out.mov"] {
        folder.encode(&format!("in.mkv -o {output}"));
        folder.assert_same_pictures("in.mkv", output, "yuv444p");
        folder.assert_same_pictures("in.mkv", output, "rgb24");
    }
    // FFmpeg takes the strict form for RGB; as an input it must still count as YCbCr.
    folder.encode("in.mkv --strict -o strict.mj2");
    folder.encode("strict.mj2 -o out.mj2");
    folder.assert_same_pictures("in.mkv", "out.mj2", "yuv444p");
    assert_eq!(folder.encode("in.mkv --psnr 55 -o out.mj2")["video"]["format"]["model"], "rgb");
    assert!(difference(&folder.pictures("in.mkv", "rgb24"), &folder.pictures("out.mj2", "rgb24")).1 < 1.0);
}

fn gstreamer_shows_the_same_colours() {
    let folder = Folder::new();
    for pix_fmt in ["yuv420p", "yuv422p10le", "yuv444p", "bgr0", "bgra", "gray", "gbrp12le"] {
        folder.ffmpeg(&format!("-f lavfi -i smptebars=s=256x64:d=0.08 -pix_fmt {pix_fmt} -c:v ffv1 in.mkv"));
        folder.encode("in.mkv -o out.mj2");
        let pipeline = "qtdemux ! jpeg2000parse ! openjpegdec ! videoconvert ! video/x-raw,format=RGB ! filesink location=shown";
        folder.gstreamer("out.mj2", pipeline);
        let (_, mean) = difference(&folder.read("shown"), &folder.pictures("in.mkv", "rgb24"));
        assert!(mean < 4.0, "{pix_fmt} differs by {mean}");
    }
}

fn xyz_stays_xyz() {
    let folder = Folder::with(
        "-f lavfi -i smptehdbars=s=64x36:d=0.08,format=rgb48le,format=xyz12le -c:v rawvideo in.nut",
    );
    folder.encode("in.nut -o out.mj2 --verify");
    assert_eq!(folder.stream("out.mj2", "v:0")["pix_fmt"], "xyz12le");
    assert!(difference(&folder.pictures("in.nut", "rgb24"), &folder.pictures("out.mj2", "rgb24")).0 <= 1);
    folder.encode("out.mj2 -o again.mj2");
    assert!(folder.read("again.mj2") == folder.read("out.mj2"));
}

fn cinema_output_is_tagged_as_converted() {
    let folder = Folder::with("-f lavfi -i smptehdbars=s=64x36:r=24:d=0.04,format=yuv444p -c:v ffv1 in.mkv");
    let video = folder.encode("in.mkv --profile dci -o out.mj2")["video"].take();
    assert!(video["format"]["model"] == "xyz" && video["colour"]["transfer"] == 17, "{video}");
    assert_eq!(folder.stream("out.mj2", "v:0")["pix_fmt"], "xyz12le");
    folder.refuse("in.mkv --profile dci --filter setsar=2 -o new.mj2", &["--fit scope"]);
}

fn tape_transfers_keep_fields_aspect_and_timecode() {
    for (fields, order) in [("bff", "bt"), ("tff", "tb")] {
        let folder = Folder::with(&format!(
            "-f lavfi -i testsrc2=s=96x48:r=30000/1001:d=0.2,setfield={fields},setsar=9/10 -field_order {order} \
             -timecode 00:00:59;28 -c:v v210 in.mov"
        ));
        for (arguments, timecode) in [("out.mj2", "00:00:59;28"), ("out.mov --frames 3..", "00:01:00;03")] {
            folder.encode(&format!("in.mov -o {arguments}"));
            let stream = folder.stream(&arguments[..7], "v:0");
            let found = [&stream["field_order"], &stream["sample_aspect_ratio"], &stream["tags"]["timecode"]];
            assert_eq!(found, [order, "9:10", timecode]);
        }
        assert_eq!(folder.encode("in.mov --filter yadif -o out.mj2")["video"]["field_order"], "progressive");
        assert_ne!(folder.encode("in.mov --filter hflip -o out.mj2")["video"]["field_order"], "progressive");
    }
}

fn rotation_survives() {
    let folder = Folder::with(&format!("{CLIP} -frames:v 2 -c:v mpeg4 in.mov"));
    let mut file = folder.read("in.mov");
    let matrix = file.windows(4).rposition(|kind| kind == b"tkhd").unwrap() + 44;
    let quarter_turn: [i32; 6] = [0, 1 << 16, 0, -1 << 16, 0, 0];
    file[matrix..matrix + 24].copy_from_slice(quarter_turn.map(i32::to_be_bytes).as_flattened());
    folder.write("in.mov", file);
    folder.encode("in.mov -o out.mj2");
    assert_eq!(folder.stream("out.mj2", "v:0")["side_data_list"][0]["rotation"], -90);
    folder.assert_same_pictures("in.mov", "out.mj2", "yuv420p");
}

fn hdr10_and_chroma_siting_survive() {
    let display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)";
    let folder = Folder::with(&format!(
        "{CLIP} -s 64x64 -frames:v 2 -pix_fmt yuv420p10le -c:v libx265 -x265-params \
         log-level=none:chromaloc=2:transfer=smpte2084:master-display={display}:max-cll=1000,400 in.hevc"
    ));
    folder.encode("in.hevc -o out.mj2");
    let stream = folder.stream("out.mj2", "v:0");
    let found = stream["side_data_list"].to_string();
    let fields = [
        "\"red_x\":\"34000/50000",
        "\"blue_y\":\"3000/50000",
        "\"min_luminance\":\"50/10000",
        "\"max_average\":400",
    ];
    assert!(fields.iter().all(|field| found.contains(field)), "{found}");
    assert_eq!(stream["color_transfer"], "smpte2084");
    assert!(folder.read("out.mj2").windows(8).any(|bytes| bytes == b"jsub\x02\x02\0\0"));
}

fn icc_profiles_survive() {
    let folder = Folder::with(&format!("{CLIP} -frames:v 1 in.jpg"));
    let profile: Vec<u8> = (0..=255).collect();
    let jpeg = folder.read("in.jpg");
    folder.write(
        "in.jpg",
        [&jpeg[..2], b"\xFF\xE2\x01\x10ICC_PROFILE\0\x01\x01", &profile, &jpeg[2..]].concat(),
    );
    folder.encode("in.jpg -o out.mj2");
    assert_eq!(folder.stream("out.mj2", "v:0")["side_data_list"][0]["side_data_type"], "ICC Profile");
    assert!(folder.read("out.mj2").windows(256).any(|bytes| bytes == profile));
}
