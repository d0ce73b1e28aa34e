//! `mj2 verify`: true copies pass, and each kind of wrong copy fails where it is wrong.

use std::fs;

use libtest_mimic::Trial;
use mj2enc::{
    ColourModel, Format, Rational,
    check::Pattern,
    container::{Description, WriteOptions, Writer},
};

use crate::{pictures::opj_compress, test_dir::TestDir};

pub fn trials() -> Vec<Trial> {
    trials![
        every_kind_of_output_is_exact["ffmpeg"],
        the_first_damaged_frame_is_named["ffmpeg"],
        missing_shifted_and_mistimed_frames_fail["ffmpeg"],
        wrong_sound_fails["ffmpeg"],
        late_and_early_sound_must_stay_in_step["ffmpeg"],
        a_track_with_no_sound_in_range_is_not_missed["ffmpeg"],
        lossy_psnr_is_ffmpegs["ffmpeg"],
        converted_and_widened_pictures_pass["ffmpeg"],
        a_starved_copy_passes_and_another_picture_fails["ffmpeg"],
        another_encoders_lossy_53_needs_a_bound["opj_compress"],
        separate_fields_are_woven["opj_compress"],
    ]
}

/// A folder with `in.mkv`: eight frames of `pixels`, and stereo sound.
fn with_clip(pixels: &str) -> TestDir {
    let dir = TestDir::new();
    dir.ffmpeg(&format!(
        "-f lavfi -i testsrc2=s=96x64:r=25:d=0.32,format={pixels} -f lavfi -i anoisesrc=r=48000:d=0.32:seed=1 \
         -ac 2 -c:v ffv1 -c:a pcm_s16le in.mkv"
    ));
    dir
}

fn every_kind_of_output_is_exact() {
    let dir = with_clip("yuv444p10le");
    for output in ["a.mj2", "a.mov", "strict.mj2 --strict", "j2c/%04d.j2c", "jp2/f%d.jp2"] {
        dir.mj2(&format!("encode in.mkv -o {output}"));
        let name = output.split(' ').next().unwrap();
        let report = dir.json(&format!("verify {name} --source in.mkv"));
        assert_eq!((&report["frames"], &report["exact"]), (&8.into(), &true.into()), "{name}");
        assert_eq!(
            (&report["sound"][0]["samples"], &report["sound"][0]["exact"]),
            (&15360.into(), &true.into())
        );
    }
    assert!(dir.mj2("verify jp2").contains("8 frames decoded, with no source"));
    dir.mj2("encode in.mkv -o part.mj2 --frames 2..5 --filter hflip");
    assert_eq!(dir.json("verify part.mj2 --source in.mkv --frames 2..5 --filter hflip")["equal"], true);
}

fn the_first_damaged_frame_is_named() {
    let dir = with_clip("yuv420p");
    // Checksums would give the damage away before any decoder or comparison had to.
    dir.mj2("encode in.mkv -o a.mj2 --no-checksums");
    let samples = dir.samples("a.mj2", 0);
    let end = |frame: usize| samples[frame].offset as usize + samples[frame].size as usize;
    dir.alter("a.mj2", "bits.mj2", |bytes| [6, 3].into_iter().for_each(|frame| bytes[end(frame) - 100] ^= 4));
    let text = dir.fails("verify bits.mj2 --source in.mkv", &["2 bad", "frame 6"]);
    assert!(text.split("FAILED").nth(1).unwrap().starts_with(": frame 3: component"), "{text}");
    dir.alter("a.mj2", "zeros.mj2", |bytes| bytes[end(5) - 200..end(5)].fill(0));
    dir.fails("verify zeros.mj2", &["1 bad", "frame 5"]);
    dir.alter("a.mj2", "first.mj2", |bytes| bytes[samples[0].offset as usize + 8] = 0);
    dir.fails("verify first.mj2 --source in.mkv --json", &["\"first_bad_frame\":0", "\"bad_frames\":1,"]);
}

fn missing_shifted_and_mistimed_frames_fail() {
    let dir = with_clip("yuv420p");
    dir.mj2("encode in.mkv -o a.mj2 --no-audio --frames ..6");
    let against = |options: &str| format!("verify a.mj2 --source in.mkv --no-audio {options}");
    dir.fails(&against(""), &["frame 6: the file has 6 frames, and the source 8"]);
    dir.fails(&against("--frames ..4"), &["frame 4: the file has 6 frames, and the source 4"]);
    dir.fails(&against("--frames 1..7"), &["frame 0: component"]);
    dir.fails(&against("--frames ..6 --fps 24"), &["frame 0: it ends at 0.0400 s"]);
    dir.fails(&against("--frames ..6 --pix-fmt yuv420p10le"), &["frame 0", "not 96x64 10-bit"]);
    dir.fails("verify a.mj2 --source in.mkv --frames ..6", &["the file has 0, and the source 1"]);
}

fn wrong_sound_fails() {
    let dir = with_clip("gray");
    dir.mj2("encode in.mkv -o a.mj2");
    let at = dir.samples("a.mj2", 1)[12000].offset as usize;
    dir.alter("a.mj2", "bit.mj2", |bytes| bytes[at + 3] ^= 1);
    dir.fails("verify bit.mj2 --source in.mkv", &["sample 12000 of channel 2 differs, at 0.250 s"]);
    let others = [
        ("-af atrim=end_sample=15000 -c:a pcm_s16le", "it has 15360 samples, and the source 15000"),
        ("-af apad=pad_len=1 -c:a pcm_s16le", "it ends after 15360 samples"),
        ("-c:a pcm_s24le", "the source 2 channels of 24-bit PCM"),
    ];
    for (change, reason) in others {
        dir.ffmpeg(&format!("-i in.mkv -c:v copy {change} other.mkv"));
        dir.fails("verify a.mj2 --source other.mkv", &[reason]);
    }
}

fn late_and_early_sound_must_stay_in_step() {
    let dir = with_clip("gray");
    for (name, picture, sound) in [("late", 0.0, 0.1), ("later", 0.0, 0.12), ("early", 0.08, 0.0)] {
        let inputs = format!("-itsoffset {picture} -i in.mkv -itsoffset {sound} -i in.mkv");
        dir.ffmpeg(&format!("{inputs} -map 0:v -map 1:a -c copy {name}.mkv"));
        for (output, options) in [("a.mj2", ""), ("strict.mj2", "--strict")] {
            dir.mj2(&format!("encode {name}.mkv -o {name}-{output} {options}"));
            dir.mj2(&format!("verify {name}-{output} --source {name}.mkv"));
        }
    }
    for file in ["late-a.mj2", "late-strict.mj2", "early-a.mj2"] {
        dir.fails(&format!("verify {file} --source later.mkv"), &["sound track 1: it starts"]);
    }
}

fn a_track_with_no_sound_in_range_is_not_missed() {
    let dir = with_clip("gray");
    dir.ffmpeg(
        "-i in.mkv -f lavfi -i sine=d=0.05 -map 0:v -map 1:a -map 0:a -c:v copy -c:a pcm_s16le two.mkv",
    );
    dir.mj2("encode two.mkv -o a.mj2 --frames 4..");
    dir.mj2("verify a.mj2 --source two.mkv --frames 4..");
}

fn lossy_psnr_is_ffmpegs() {
    let dir = with_clip("yuv420p");
    dir.mj2("encode in.mkv -o a.mj2 --bytes 1500");
    let report = dir.json("verify a.mj2 --source in.mkv");
    let measured =
        dir.command("ffmpeg", "-nostdin -i a.mj2 -i in.mkv -lavfi psnr -f null -").output().unwrap();
    let measured = String::from_utf8_lossy(&measured.stderr);
    let figure = |name: &str| -> f64 {
        let line = measured.split_once("PSNR").unwrap().1;
        line.split_once(name).unwrap().1.split(' ').next().unwrap().parse().unwrap()
    };
    let ours = [&report["psnr"], &report["components"][0]["psnr"], &report["components"][2]["psnr"]];
    for (ours, name) in ours.into_iter().zip([" average:", " y:", " v:"]) {
        assert!((ours.as_f64().unwrap() - figure(name)).abs() < 0.02, "{report} {measured}");
    }
    dir.fails("verify a.mj2 --source in.mkv --min-psnr 70", &["frame 0: its PSNR is"]);
    dir.fails("verify a.mj2 --source in.mkv --min-psnr inf", &["frame 0: component"]);
}

fn converted_and_widened_pictures_pass() {
    for pixels in ["yuv444p10le,setparams=colorspace=bt709", "yuv444p,setparams=range=pc"] {
        let dir = with_clip(pixels);
        for output in ["a.mj2", "%d.jp2", "%d.j2c"] {
            dir.mj2(&format!("encode in.mkv -o {output} --psnr 55 --no-audio"));
            dir.mj2(&format!("verify {output} --source in.mkv --min-psnr 54.7 --no-audio"));
        }
    }
    let dir = with_clip("yuv440p10le");
    dir.mj2("encode in.mkv -o a.mj2");
    assert!(dir.mj2("verify a.mj2 --source in.mkv").contains("4:4:4, exact"));
}

fn a_starved_copy_passes_and_another_picture_fails() {
    let dir = with_clip("yuv420p");
    for (filter, bytes) in
        [("null", 160), ("null", 400), ("noise=alls=100:allf=u", 400), ("lutyuv=y=16", 160)]
    {
        dir.mj2(&format!("encode in.mkv -y -o a.mj2 --bytes {bytes} --filter {filter}"));
        dir.mj2(&format!("verify a.mj2 --source in.mkv --filter {filter}"));
    }
    let black = "--filter lutyuv=y=16:u=128:v=128,scale=320:200";
    dir.mj2(&format!("encode in.mkv -y -o patchy.mj2 --bytes 250 --levels 2 --block 8 {black} --verify"));
    dir.mj2("encode in.mkv -y -o a.mj2 --bytes 1500");
    for filter in ["hflip", "negate", "lutyuv=y=16:u=128:v=128"] {
        dir.fails(
            &format!("verify a.mj2 --source in.mkv --filter {filter}"),
            &["frame 0: it does not resemble"],
        );
    }
}

const AGAINST_RAW: &str = "--source in.raw --raw-size 64x64 --raw-format gray --fps 24";

/// A folder with a grey picture in `in.raw`, and in `a.mj2` what `encode` makes of its samples.
fn with_foreign_frame(encode: impl FnOnce(Format, &[u16]) -> Vec<u8>) -> TestDir {
    let (dir, format) = (TestDir::new(), Format::new(64, 64, ColourModel::Grey, 8));
    let picture = Pattern::Natural.samples(&format, 1, 0).remove(0);
    fs::write(dir.path("in.raw"), picture.iter().map(|&sample| sample as u8).collect::<Vec<_>>()).unwrap();
    let description = Description::new(format, Rational::new(24, 1));
    let mut writer = Writer::create(
        &dir.path("a.mj2"),
        &description,
        &WriteOptions { no_checksums: true, ..WriteOptions::default() },
    )
    .unwrap();
    writer.write_frame(encode(format, &picture).into(), 1).unwrap();
    writer.finish().unwrap();
    dir
}

fn another_encoders_lossy_53_needs_a_bound() {
    let dir = with_foreign_frame(|format, picture| opj_compress(&format, &[picture.into()], &["-r", "5"]));
    dir.fails(&format!("verify a.mj2 {AGAINST_RAW}"), &["frame 0", "--min-psnr"]);
    assert!(dir.mj2(&format!("verify a.mj2 {AGAINST_RAW} --min-psnr 30")).contains("largest error"));
}

fn separate_fields_are_woven() {
    let mut first_box = 0;
    let dir = with_foreign_frame(|format, picture| {
        let [top, bottom] = [0, 1].map(|first| {
            let rows: Vec<_> = picture.chunks(64).skip(first).step_by(2).collect();
            opj_compress(&Format { height: 32, ..format }, &[rows.concat()], &[])
        });
        first_box = top.len() as u32 + 8;
        [&top[..], &(bottom.len() as u32 + 8).to_be_bytes(), b"jp2c", &bottom].concat()
    });
    dir.fails("verify a.mj2", &["frame 0: it is 32 high, and its track 64"]);
    let at = dir.samples("a.mj2", 0)[0].offset as usize;
    dir.alter("a.mj2", "two.mj2", |bytes| bytes[at..at + 4].copy_from_slice(&first_box.to_be_bytes()));
    assert!(dir.mj2(&format!("verify two.mj2 {AGAINST_RAW}")).contains("exact"));
}
