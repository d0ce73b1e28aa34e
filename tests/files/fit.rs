//! `--fit`: the tags of its output, what the program says of it, and `verify`.

use libtest_mimic::Trial;
use serde_json::json;

use crate::folder::{Folder, MJ2, difference};

pub fn trials() -> Vec<Trial> {
    trials![
        an_anamorphic_picture_gets_square_pixels_and_verifies["ffmpeg"],
        padding_for_cinema_is_centred_and_verifies["ffmpeg"],
        fields_that_move_by_a_row_change_their_order["ffmpeg"],
        a_fit_that_changes_nothing_is_a_copy["ffmpeg"],
    ]
}

fn clip(filters: &str) -> Folder {
    Folder::with(&format!("-f lavfi -i testsrc2=s=64x48:r=24:d=0.08,{filters} -c:v ffv1 in.mkv"))
}

fn an_anamorphic_picture_gets_square_pixels_and_verifies() {
    let folder = clip("format=yuv422p,setsar=3/2");
    let summary = folder.encode("in.mkv --fit 80x60 --verify -o out.mj2");
    assert!(summary["lossless"] == false && summary["changes"] == json!(["fit"]), "{summary}");
    assert_eq!(summary["video"]["pixel_aspect"], json!({ "num": 1, "den": 1 }));
    let filters = "scale=80:40:flags=lanczos+accurate_rnd,pad=80:60:0:10";
    let by_ffmpeg = folder.ffmpeg(&format!("-i in.mkv -vf {filters} -f rawvideo -"));
    let (_, mean) = difference(&folder.pictures("out.mj2", "yuv422p"), &by_ffmpeg);
    assert!(mean < 0.5, "{mean}");
    folder.run(MJ2, "verify out.mj2 --source in.mkv --fit 80x60");
    for wrong in ["", "--fit 80x60 --filter hflip"] {
        folder.expect_failure(
            &mut folder.command(MJ2, &format!("verify out.mj2 --source in.mkv {wrong}")),
            &[],
        );
    }
    folder.refuse("in.mkv --fit 1080 -o new.mj2", &["flat, scope"]);
    folder.refuse("in.mkv --fit 0x20000 -o new.mj2", &["1 to 16384"]);
}

fn padding_for_cinema_is_centred_and_verifies() {
    let folder = clip("format=yuv422p10le,lutyuv=y=700");
    folder.encode("in.mkv --profile dci --fit 70x48 -o out.mj2");
    let pictures = folder.pictures("out.mj2", "xyz12le");
    // Each pixel has three words, with 12 bits at the top of each.
    let is_lit = |pixel: &[u8]| pixel[3] > 0;
    for row in pictures.chunks(70 * 6) {
        assert!(row.chunks(6).map(is_lit).eq((0..70).map(|x| (3..67).contains(&x))));
    }
    folder.run(MJ2, "verify out.mj2 --source in.mkv");
}

fn fields_that_move_by_a_row_change_their_order() {
    let folder = clip("format=yuv422p,setfield=tff -field_order tt");
    for (size, order) in [("64x50", "bottom_first"), ("64x52", "top_first"), ("32x26", "top_first")] {
        let summary = folder.encode(&format!("in.mkv --fit {size} --verify -o out.mj2"));
        assert_eq!(summary["video"]["field_order"], order, "{size}");
    }
}

fn a_fit_that_changes_nothing_is_a_copy() {
    let folder = clip("format=yuv420p");
    assert_eq!(folder.encode("in.mkv --fit 64x48 -o out.mj2")["lossless"], true);
    folder.assert_same_pictures("in.mkv", "out.mj2", "yuv420p");
}
