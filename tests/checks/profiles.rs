//! Profiles on the command line: what they refuse, and `mj2 verify --profile` on our files and OpenJPEG's.

use std::fs;

use libtest_mimic::Trial;
use mj2enc::codestream::Codestream;

use crate::test_dir::TestDir;

pub fn trials() -> Vec<Trial> {
    trials![
        each_profile_passes_its_own_check_and_fails_the_others["ffmpeg"],
        a_contradicting_option_names_the_rule["ffmpeg"],
        the_advice_in_the_message_fits_the_picture["ffmpeg"],
        every_frame_is_checked["ffmpeg"],
        each_broken_header_field_is_named["ffmpeg"],
        openjpegs_cinema_output_is_judged["ffmpeg", "opj_compress"],
        openjpegs_imf_output_is_judged["ffmpeg", "opj_compress"],
        the_median_is_ffmpegs["ffmpeg"],
    ]
}

/// A test_dir with `in.nut`: three frames of a test picture after `filters`.
fn with_clip(size: &str, filters: &str) -> TestDir {
    let shop = TestDir::new();
    shop.ffmpeg(&format!("-f lavfi -i testsrc2=s={size}:r=24,{filters} -frames:v 3 -c:v rawvideo in.nut"));
    shop
}

fn each_profile_passes_its_own_check_and_fails_the_others() {
    let shop = with_clip("320x180", "format=yuv422p10le");
    let jobs = [
        ("dci", "", "a.mj2", "DCI 2K"),
        ("dci", "--filter scale=2100:60,setsar=1", "b/%d.j2c", "DCI 4K"),
        ("imf", "", "c/%d.j2c", "IMF 2K reversible"),
        ("imf", "--bitrate 5M", "d.mov", "IMF 2K lossy"),
        ("imf", "--coder ht", "f/%d.j2c", "IMF 2K HT reversible"),
        ("imf", "--coder ht --bitrate 5M", "g/%d.jph", "IMF 2K HT lossy"),
        ("broadcast", "--bitrate 5M", "e.mj2", "broadcast single-tile"),
    ];
    for (profile, options, output, variant) in jobs {
        shop.mj2(&format!("encode in.nut --profile {profile} {options} -o {output}"));
        let input = if options.starts_with("--filter") { options } else { "" };
        let report = shop.json(&format!("verify {output} --profile {profile} --source in.nut {input}"));
        assert_eq!(report["profile"]["variant"], variant);
        assert!(report["exact"] == true || report["psnr"].as_f64().unwrap() > 45.0, "{report}");
        for other in ["dci", "imf", "broadcast"].into_iter().filter(|&other| other != profile) {
            shop.fails(&format!("verify {output} --profile {other}"), &["FAILED: frame 0", "needs Rsiz"]);
        }
    }
    // The conversion is known from the file alone.
    assert!(shop.json("verify a.mj2 --source in.nut")["psnr"].as_f64().unwrap() > 70.0);
}

fn a_contradicting_option_names_the_rule() {
    let shop = with_clip("320x180", "format=yuv422p10le");
    let refusals = [
        ("dci --lossless", "DCI 2K needs the lossy 9/7 wavelet"),
        ("dci --coder ht", "DCI 2K needs the block coder of Part 1"),
        ("dci --block 64", "code-blocks of 32x32, not 64x64"),
        ("dci --levels 4", "5 wavelet levels, not 4"),
        ("dci --layers 10M", "one quality layer"),
        ("dci --progression lrcp", "CPRL, not LRCP"),
        ("dci --precincts 256", "128x128 in the lowest resolution"),
        ("dci --tile 128", "one tile"),
        ("dci --plt", "allows no PLT"),
        ("dci --sop", "allows no SOP"),
        ("dci --bitrate 251M", "allows 250 Mbit/s, or 1302083 bytes"),
        ("dci --bytes 651042 --fps 48", "651041 bytes"),
        ("dci --bytes 16000", "no frame under 16384"),
        ("dci --quality 90", "set no cap"),
        ("dci --filter setparams=color_trc=smpte2084", "HDR"),
        ("imf --bitrate 1700M", "IMF 2K lossy allows 1600 Mbit/s"),
        ("imf --tile 128", "squares of 1024"),
        ("imf --filter scale=1920:16 --levels 5", "1 to 4 wavelet levels in a tile 1920 wide"),
        ("imf --coder ht --progression cprl", "RPCL"),
        ("broadcast --block 16", "32x32 to 128x64"),
        ("broadcast --tile 64", "one tile, or four"),
    ];
    for (options, rule) in refusals {
        shop.fails(&format!("encode in.nut -o out.mj2 --profile {options}"), &[rule]);
    }
    assert!(!shop.path("out.mj2").exists());
}

fn the_advice_in_the_message_fits_the_picture() {
    let misfits = [
        ("dci --bytes 20000", "4400x64", "format=yuv420p", "4096x1716"),
        ("dci --bytes 20000", "64x48", "setsar=10/11,format=yuv411p", "1998x1080"),
        ("imf", "8200x16", "format=gbrap10le", "8192x16"),
        ("imf", "64x48", "format=gbrap12le", "64x48"),
        ("broadcast", "64x48", "format=yuva444p16le", "64x48"),
    ];
    for (profile, size, filters, fitted) in misfits {
        let shop = with_clip(size, filters);
        let command = format!("encode in.nut -o out.mj2 --frames 0..1 --profile {profile}");
        let message = shop.fails(&command, &["fit the picture with --"]);
        let advice = message.split_once("fit the picture with ").unwrap().1.trim();
        shop.mj2(&format!("{command} {advice}"));
        assert!(shop.mj2("info out.mj2").contains(fitted), "{advice}");
    }
}

fn every_frame_is_checked() {
    let shop = with_clip("640x360", "noise=alls=60,format=gbrp");
    shop.mj2("encode in.nut --profile dci --bytes 600k -o dci/%d.j2c");
    shop.mj2("verify dci --profile dci --fps 48");
    shop.fails("verify dci --profile dci --fps 60", &["at most 520833 bytes in a frame at 60"]);
    shop.alter("dci/2.j2c", "dci/2.j2c", |bytes| {
        let (_, steps) = Codestream::parse(bytes).unwrap().main.segments[1].clone();
        bytes[steps.end - 1] ^= 1;
    });
    shop.fails("verify dci --profile dci", &["1 bad", "frame 2: its QCD differs"]);

    shop.mj2("encode in.nut --profile imf --bytes 500k -o imf.mj2");
    shop.mj2("verify imf.mj2 --profile imf");
    shop.fails("verify imf.mj2 --profile imf --fps 100", &["65 Msamples/s", "at most 250000 bytes"]);
}

fn each_broken_header_field_is_named() {
    let shop = with_clip("2050x32", "format=gbrp");
    shop.mj2("encode in.nut --profile dci --frames 0..1 -o good%d.j2c");
    let headers = Codestream::parse(&fs::read(shop.path("good0.j2c")).unwrap()).unwrap();
    let [siz, cod, qcd, poc, tlm] =
        [6].into_iter().chain(headers.main.segments.iter().map(|(_, body)| body.start)).collect::<Vec<_>>()
            [..5]
            .try_into()
            .unwrap();
    let changes = [
        (siz + 1, 3, "needs Rsiz 0x0004"),
        (siz + 20, 9, "a tile of the picture's size"),
        (siz + 36, 9, "unsigned samples of 12 bits, not 10, 12, 12"),
        (siz + 40, 2, "4:4:4"),
        (cod, 5, "allows no EPH"),
        (cod + 1, 2, "CPRL, not RPCL"),
        (cod + 3, 2, "one quality layer"),
        (cod + 4, 0, "the colour transform"),
        (cod + 6, 4, "32x32, not 64x32"),
        (cod + 8, 1, "code-block style"),
        (cod + 9, 1, "9/7"),
        (cod + 10, 0x88, "precincts"),
        (qcd, 0x22, "2 guard bits, not 1"),
        (poc + 4, 5, "a POC"),
        (tlm - 3, 0x63, "allows no CRG; DCI 4K needs TLM"),
        (headers.tile_parts[0].range.start + 11, 0, "each SOT to state 6"),
    ];
    for (at, byte, rule) in changes {
        shop.alter("good0.j2c", "bad.j2c", |bytes| bytes[at] = byte);
        shop.fails("verify bad.j2c --profile dci", &[rule]);
    }
}

/// Codes a noisy 12-bit RGB picture as `out.j2c`.
fn opj_compress(width: u32, height: u32, options: &str) -> TestDir {
    let shop = TestDir::new();
    shop.ffmpeg(&format!(
        "-f lavfi -i testsrc2=s={width}x{height},noise=alls=20,format=gbrp12le -frames:v 1 -f rawvideo in.rawl"
    ));
    let arguments = format!("-i in.rawl -F {width},{height},3,12,u -mct 1 -o out.j2c {options}");
    assert!(shop.command("opj_compress", &arguments).output().unwrap().status.success(), "{options}");
    shop
}

fn openjpegs_cinema_output_is_judged() {
    let check = "verify out.j2c --profile dci";
    opj_compress(512, 270, "-cinema2K 24 -GuardBits 1").mj2(check);
    opj_compress(2100, 128, "-cinema4K -n 7 -GuardBits 2").mj2(check);
    opj_compress(512, 270, "-cinema2K 24 -GuardBits 2").fails(check, &["DCI 2K needs 1 guard bit, not 2"]);
    opj_compress(2100, 128, "-cinema4K -n 5").fails(check, &["DCI 4K needs 6 wavelet levels, not 4"]);
    opj_compress(48, 48, "-cinema2K 24 -GuardBits 1").fails(check, &["at least 16384 bytes"]);
    opj_compress(512, 270, "-I").fails(check, &["32x32", "CPRL", "TLM", "3 tile-parts"]);
}

fn openjpegs_imf_output_is_judged() {
    let check = "verify out.j2c --profile imf";
    let passes = [
        (512, "2K,mainlevel=2,sublevel=1,framerate=24", "IMF 2K lossy"),
        (1100, "2K_R,mainlevel=2", "IMF 2K reversible"),
        (2100, "4K_R,mainlevel=3 -t 1024,1024", "IMF 4K reversible"),
    ];
    for (width, options, variant) in passes {
        let report = opj_compress(width, 128, &format!("-IMF {options}")).json(&format!("{check} --fps 24"));
        assert_eq!(
            (&report["profile"]["variant"], &report["warnings"]),
            (&variant.into(), &serde_json::json!([]))
        );
    }
    assert!(opj_compress(512, 128, "-IMF 2K").mj2(check).contains("leaves a level unspecified"));
    opj_compress(512, 128, "-IMF 2K,mainlevel=1,sublevel=1")
        .fails(&format!("{check} --fps 400"), &["Msamples/s"]);
}

fn the_median_is_ffmpegs() {
    for (pixels, raw) in [("yuv420p", "yuv420p"), ("yuv422p10le", "yuv422p10le"), ("gbrp16le", "rgb48le")] {
        let shop = with_clip("132x70", &format!("noise=alls=60,format={pixels}"));
        shop.mj2("encode in.nut --denoise median -o out.mj2");
        shop.mj2("verify out.mj2 --source in.nut --denoise median");
        shop.fails("verify out.mj2 --source in.nut", &["FAILED: frame 0"]);
        shop.ffmpeg(&format!("-i out.mj2 -vf crop=128:66 -pix_fmt {raw} -f rawvideo ours"));
        shop.ffmpeg(&format!("-i in.nut -vf median,crop=128:66 -pix_fmt {raw} -f rawvideo theirs"));
        assert!(fs::read(shop.path("ours")).unwrap() == fs::read(shop.path("theirs")).unwrap(), "{pixels}");
    }
}
