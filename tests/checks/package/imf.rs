//! `mj2 imf`.

use super::files::texts;
use crate::test_dir::TestDir;

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_master_reads_back_exactly["ffmpeg"],
        imferno_passes_each_coding_and_fails_damage["ffmpeg", "imferno"],
        forbidden_formats_are_converted_or_refused["ffmpeg"],
    ]
}

const REC_709: &str = "-color_primaries bt709 -color_trc bt709 -colorspace bt709";

/// Makes `in.mkv`: six frames, with stereo noise.
pub fn make_master(dir: &TestDir, rate: &str, options: &str) {
    dir.ffmpeg(&format!(
        "-f lavfi -i testsrc2=s=96x64:r={rate},trim=end_frame=6 -f lavfi -i aevalsrc=random(0)-0.5|sin(n)/2:s=48000:d=0.25 \
         -c:v ffv1 -c:a pcm_s24le {options} in.mkv"
    ));
}

fn a_master_reads_back_exactly() {
    let dir = TestDir::new();
    make_master(&dir, "24", &format!("-pix_fmt yuv422p10le {REC_709} -metadata:s:a language=ger"));
    let report = dir.json("imf in.mkv -o imf --title Dog --verify");
    assert!(report["lossless_coding"] == true && report["verify"]["frames"] == 6, "{report}");
    let pictures = |file: &str| dir.decoded(&format!("-i {file} -an -f rawvideo -pix_fmt yuv422p10le"));
    assert!(pictures(&dir.package_files("imf", "j2c")[0]) == pictures("in.mkv"));
    assert!(dir.channels(&dir.package_files("imf", "pcm"), 2) == dir.channels(&["in.mkv".into()], 2));
    assert_eq!(texts(&dir.playlist("imf"), "r1:RFC5646SpokenLanguage")[0], "de");

    dir.mj2("encode in.mkv --profile imf -o coded.mj2");
    assert_eq!(dir.json("imf coded.mj2 -o wrapped --title Dog --verify")["wrapped"], true);
    assert!(pictures(&dir.package_files("wrapped", "j2c")[0]) == pictures("in.mkv"));
    assert!(dir.channels(&dir.package_files("wrapped", "pcm"), 2) == dir.channels(&["in.mkv".into()], 2));
    dir.mj2("encode in.mkv -o plain.mj2");
    assert_eq!(dir.json("imf plain.mj2 -o recoded --title Dog")["wrapped"], false);

    // At 29.97, only every fifth frame ends on a whole sample.
    make_master(&dir, "30000/1001", "-pix_fmt yuv422p");
    dir.mj2("imf in.mkv -o imf -y --title Dog --verify");
    assert_eq!(texts(&dir.playlist("imf"), "SourceDuration"), ["10", "16016"]);
}

fn imferno_passes_each_coding_and_fails_damage() {
    let dir = TestDir::new();
    let hdr = "-pix_fmt yuv422p10le -color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc";
    for (source, options) in
        [("-pix_fmt gbrp12le", "--coder ht"), (hdr, "--bitrate 20M"), ("-pix_fmt yuv420p", "")]
    {
        make_master(&dir, "24", &format!("{REC_709} {source} -s 1920x1080 -frames:v 1"));
        dir.mj2(&format!("imf in.mkv -o imf -y --title Dog --language en {options}"));
        let (passed, text) = dir.judge("imferno", "validate imf");
        // It also succeeds on a playlist that it cannot parse.
        assert!(passed && text.contains("1 CPL(s)"), "{source} {options}: {text}");
    }
    let picture = &dir.package_files("imf", "j2c")[0];
    dir.alter(picture, picture, |bytes| bytes[20_000] ^= 1);
    let (passed, text) = dir.judge("imferno", "validate imf");
    assert!(!passed && text.to_lowercase().contains("hash"), "{text}");
}

fn forbidden_formats_are_converted_or_refused() {
    let dir = TestDir::new();
    dir.ffmpeg(
        "-f lavfi -i color=white:s=96x64:r=24 -frames:v 2 -pix_fmt yuva444p12le \
         -vf setparams=color_primaries=bt709:color_trc=bt709:colorspace=bt709 -c:v ffv1 in.mkv",
    );
    let report = dir.json("imf in.mkv -o imf --title Dog --verify");
    assert!(
        report["format"]["model"] == "rgb" && report["warnings"].to_string().contains("alpha"),
        "{report}"
    );
    let white =
        dir.decoded(&format!("-i {} -f rawvideo -pix_fmt rgb48le", dir.package_files("imf", "j2c")[0]));
    assert!(white.as_chunks().0.iter().all(|&bytes| u16::from_le_bytes(bytes) >> 4 == 4095));

    let encode = "encode in.mkv -o out.mj2 --profile imf";
    dir.fails(
        &format!("{encode} --pix-fmt yuv444p12le"),
        &["App 2E", "4:4:4 YCbCr", "--filter format=gbrp12le"],
    );
    dir.fails(&format!("{encode} --pix-fmt yuv422p --fps 15"), &["App 2E", "--filter fps=24000/1001"]);
    dir.fails(&format!("{encode} --pix-fmt yuv422p --fit 1080x1920"), &["IMF 2K", "2048x1556"]);
    dir.fails("imf in.mkv -o other --title Dog --fps 15", &["App 2E", "--filter fps="]);
    dir.fails(
        "imf in.mkv -o other --title Dog --filter setparams=color_trc=linear",
        &["App 2E", "transfer 8"],
    );
    assert!(!dir.path("other").exists());
}
