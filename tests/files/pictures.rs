//! Pictures of which FFmpeg alone would lose a part: a field, alpha, high bits, or colours outside Rec. 709.

use libtest_mimic::Trial;

use crate::folder::{CLIP, Folder};

pub fn trials() -> Vec<Trial> {
    trials![
        two_fields_in_a_packet_are_woven["ffmpeg"],
        samples_past_their_depth_are_refused["ffmpeg"],
        alpha_that_the_decoder_skips_is_refused["ffmpeg"],
        filters_keep_the_colours_of_xyz["ffmpeg", "opj_decompress"],
        no_frame_is_lost_where_the_aspect_changes["ffmpeg"],
        pictures_that_go_on_in_another_stream_are_refused["ffmpeg"],
        a_change_of_range_is_named["ffmpeg"],
    ]
}

fn words(values: impl IntoIterator<Item = u16>) -> Vec<u8> {
    values.into_iter().flat_map(u16::to_le_bytes).collect()
}

fn two_fields_in_a_packet_are_woven() {
    let folder = Folder::new();
    folder.ffmpeg("-f lavfi -i testsrc2=s=64x48:r=25:d=0.12 -vf setfield=tff,separatefields -pix_fmt yuv422p -c:v jpeg2000 -pred dwt53 -format j2k field%d.j2k");
    for frame in 0..3 {
        let field = |index: usize| folder.read(&format!("field{}.j2k", 2 * frame + index));
        folder.write(&format!("pair{frame}.j2k"), [field(1), field(2)].concat());
    }
    folder.ffmpeg("-framerate 25 -i pair%d.j2k -c copy in.mxf");
    let fields = folder.pictures("field%d.j2k", "yuv422p");
    for input in ["in.mxf", "pair%d.j2k"] {
        let summary = folder.encode(&format!("{input} -o out.mj2"));
        assert_eq!((&summary["frames"], &summary["video"]["field_order"]), (&3.into(), &"top_first".into()));
        let parted =
            folder.ffmpeg("-i out.mj2 -vf setfield=tff,separatefields -fps_mode passthrough -f rawvideo -");
        assert!(parted == fields, "{input}");
    }
}

fn samples_past_their_depth_are_refused() {
    let folder = Folder::new();
    // The fault is in the last frame, which no decoder of FFmpeg's sees.
    let samples = words((0..3 * 64).map(|index| if index == 150 { 5000 } else { 4095 }));
    folder.write("in.raw", &samples);
    let frames = samples.chunks(128).flat_map(|frame| [b"FRAME\n", frame].concat());
    folder.write("in.y4m", Vec::from_iter(b"YUV4MPEG2 W8 H8 F1:1 Cmono12\n".iter().copied().chain(frames)));
    let raw = "in.raw --raw-size 8x8 --raw-format gray12le --fps 1";
    folder.ffmpeg("-f rawvideo -s 8x8 -pix_fmt gray12le -i in.raw -c copy in.nut");
    for input in [raw, "in.y4m", "in.nut", "in.y4m --backend emulator", "in.y4m --filter null"] {
        folder.refuse(&format!("{input} -o out.mj2"), &["frame 2", "5000", "12 bits"]);
    }
    assert_eq!(folder.encode(&format!("{raw} --frames ..1 -o out.mj2"))["frames"], 1);
}

fn alpha_that_the_decoder_skips_is_refused() {
    let folder = Folder::new();
    // Each last slice is followed by a copy of itself in layer 1, where HEVC keeps alpha.
    let hevc =
        folder.ffmpeg(&format!("{CLIP} -frames:v 1 -c:v libx265 -x265-params log-level=none -f hevc -"));
    let mut slice = hevc[hevc.windows(3).rposition(|code| code == [0, 0, 1]).unwrap()..].to_vec();
    slice[4] |= 1 << 3;
    folder.write("in.hevc", [hevc, slice].concat());
    let mut dnx = folder.ffmpeg(
        "-f lavfi -i testsrc2=s=256x128:d=0.04 -pix_fmt yuv422p -c:v dnxhd -profile:v dnxhr_lb -f dnxhd -",
    );
    dnx[7] |= 1;
    folder.write("in.dnxhd", dnx);
    folder.ffmpeg(&format!("{CLIP} -filter_complex split[a][b];[b]format=gray[c] -map [a] -map [c] -frames:v 1 -cpu-used 8 in.avif"));
    for input in ["in.hevc", "in.dnxhd", "in.avif"] {
        for options in
            ["", "--pix-fmt yuva420p"].into_iter().filter(|options| input != "in.avif" || options.is_empty())
        {
            folder.refuse(&format!("{input} {options} -o new.mj2"), &["alpha", "not supported", "--pix-fmt"]);
        }
        assert_eq!(folder.encode(&format!("{input} --pix-fmt yuv422p -o out.mj2"))["frames"], 1);
    }
}

fn filters_keep_the_colours_of_xyz() {
    // P3's red, which Rec. 709 cannot hold, above a deep shadow.
    const COLOURS: [[u16; 3]; 2] = [[2901, 2171, 0], [119, 124, 122]];
    let folder = Folder::new();
    folder.write(
        "in.raw",
        words(COLOURS.iter().flat_map(|colour| colour.repeat(64 * 32)).map(|code| code << 4)),
    );
    for (filter, side, bars, tolerance) in [("pad=80:80:-1:-1", 80, 8, 0), ("scale=32:32", 32, 0, 1)] {
        folder
            .encode(&format!("in.raw --raw-size 64x64 --raw-format xyz12le --filter {filter} -o out/%d.j2c"));
        folder.run("opj_decompress", "-i out/0.j2c -o out.rawl");
        let decoded = folder.read("out.rawl");
        let pixel = |x: usize, y: usize| {
            [0, 1, 2].map(|plane| u16::from_le_bytes(decoded.as_chunks().0[(plane * side + y) * side + x]))
        };
        for (found, wanted) in [pixel(side / 2, bars), pixel(side / 2, side - 1 - bars)].iter().zip(COLOURS) {
            assert!(found.iter().zip(wanted).all(|(a, b)| a.abs_diff(b) <= tolerance), "{filter}: {found:?}");
        }
        assert!(bars == 0 || pixel(0, 0) == [0; 3], "the bars are {:?}", pixel(0, 0));
    }
}

fn no_frame_is_lost_where_the_aspect_changes() {
    let folder = Folder::new();
    for (name, aspect) in [("narrow.m2v", "4:3"), ("wide.m2v", "16:9")] {
        folder.ffmpeg(&format!("{CLIP} -frames:v 3 -aspect {aspect} {name}"));
    }
    folder.write("in.m2v", [folder.read("narrow.m2v"), folder.read("wide.m2v")].concat());
    folder.encode("in.m2v -o out.mj2");
    let halves = ["narrow.m2v", "wide.m2v"].map(|name| folder.pictures(name, "yuv420p"));
    assert!(folder.pictures("out.mj2", "yuv420p") == halves.concat());
}

fn pictures_that_go_on_in_another_stream_are_refused() {
    let folder = Folder::new();
    let part = |seconds, pid| {
        folder.ffmpeg(&format!("-f lavfi -i testsrc2=s=16x16:d={seconds} -mpegts_start_pid {pid} -tables_version {seconds} -f mpegts -"))
    };
    folder.write("in.ts", [part(2, 300), part(1, 400)].concat());
    folder.refuse("in.ts -o out.mj2", &["another stream of pictures", "not supported"]);
    folder.ffmpeg(&format!("{CLIP} -map 0 -map 0 side-by-side.ts"));
    folder.refuse("side-by-side.ts -o out.mj2", &["stream 1", "--no-metadata"]);
    assert_eq!(folder.encode("side-by-side.ts --no-metadata -o out.mj2")["frames"], 25);
}

fn a_change_of_range_is_named() {
    let folder = Folder::new();
    let part = |pix_fmt| {
        folder.ffmpeg(&format!("{CLIP} -frames:v 5 -vf setparams=colorspace=bt709 -colorspace bt709 -pix_fmt {pix_fmt} -c:v libx264 -bf 0 -f mpegts -"))
    };
    folder.write("in.ts", [part("yuv420p"), part("yuvj420p")].concat());
    folder.refuse("in.ts -o out.mj2", &["frame 5", "range", "--filter scale=out_range=tv"]);
    assert_eq!(folder.encode("in.ts --filter scale=out_range=tv -o out.mj2")["frames"], 10);
}
