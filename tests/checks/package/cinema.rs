//! `mj2 dcp`. Frames of 2K are slow to code, so most tests wrap copies of one.

use std::{fs, os::unix::fs::symlink, sync::LazyLock};

use mj2enc::{Backend, Device, DeviceOptions, pipeline::package::PackageJob};

use super::files::texts;
use crate::test_dir::{TestDir, expect_status};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_trailer_is_fitted_and_its_sound_stays_in_sync["ffmpeg", "clairmeta"],
        reels_subtitles_and_markers_pass_the_judges["ffmpeg", "clairmeta", "xmllint"],
        subtitles_are_read_as_people_save_them["ffmpeg"],
        each_channel_reaches_its_slot["ffmpeg"],
        what_cannot_be_legal_is_refused["ffmpeg"],
        a_failure_leaves_nothing_and_harms_nothing["ffmpeg"],
    ]
}

/// A folder with `frames/`: so many cinema codestreams in scope.
pub fn with_frames(count: usize) -> TestDir {
    static FRAME: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let dir = TestDir::new();
        dir.ffmpeg("-f lavfi -i color=navy:s=2048x858 -frames:v 1 -c:v rawvideo in.nut");
        dir.mj2("encode in.nut --profile dci -o %d.j2c");
        fs::read(dir.path("0.j2c")).unwrap()
    });
    let dir = TestDir::new();
    fs::create_dir(dir.path("frames")).unwrap();
    (0..count).for_each(|frame| fs::write(dir.path(&format!("frames/{frame}.j2c")), &*FRAME).unwrap());
    dir
}

const WRAP: &str = "dcp frames --fps 24 --title Dog";

fn clairmeta(dir: &TestDir, folder: &str) -> (bool, String) {
    dir.judge("python3", &format!("-m clairmeta.cli check -type dcp {folder}"))
}

fn assert_clairmeta_passes(dir: &TestDir, folder: &str) {
    let (passed, text) = clairmeta(dir, folder);
    assert!(
        passed && text.contains("Success") && !text.contains("Error(s)") && !text.contains("Warning(s)"),
        "{text}"
    );
}

fn a_trailer_is_fitted_and_its_sound_stays_in_sync() {
    let dir = TestDir::new();
    // The left channel clicks as frame 23 begins.
    dir.ffmpeg(
        "-f lavfi -i color=gray:s=64x36:r=24000/1001,trim=end_frame=24 -f lavfi -i aevalsrc=eq(n\\,42305)*0.9|0:s=44100:d=1.001 \
         -c:v rawvideo -c:a pcm_s16le in.nut",
    );
    let report = dir.json("dcp in.nut -o dcp --title l'été --kind trailer --language fre --territory fr");
    let (name, notes) = (report["name"].as_str().unwrap(), report["notes"].to_string());
    assert!(
        name.starts_with("Lete_TLR-1_F_FR-XX_FR_20_2K_XX_2") && name.ends_with("_XXX_SMPTE_OV"),
        "{name}"
    );
    assert!(notes.contains("2K flat") && notes.contains("24000/1001 frames a second play at 24"), "{notes}");
    // The picture is grey between two bars of black, 39 pixels wide.
    let picture = &dir.package_files("dcp", "j2c")[0];
    let frame = dir.decoded(&format!("-i {picture} -frames:v 1 -f rawvideo -pix_fmt xyz12le"));
    let luma = |x: usize| u16::from_le_bytes(frame.as_chunks().0[3 * (540 * 1998 + x) + 1]) >> 4;
    let grey = 4095.0 * (48.0 / 52.37 * (128.0f64 / 255.0).powf(2.4)).powf(1.0 / 2.6);
    assert!(luma(30) < 4 && (f64::from(luma(50)) - grey).abs() < 30.0, "{} {}", luma(30), luma(50));
    assert_clairmeta_passes(&dir, "dcp");
    assert_eq!(texts(&dir.playlist("dcp"), "meta:Width"), ["1998", "1920"]);

    let sound = dir.channels(&dir.package_files("dcp", "pcm"), 8);
    let loudest = (0..sound[0].len()).max_by(|&a, &b| sound[0][a].total_cmp(&sound[0][b])).unwrap();
    assert_eq!(sound[0].len(), 48000);
    assert!(loudest.abs_diff(23 * 2000) <= 1, "the click is at {loudest}");
    assert!(sound[1..].iter().flatten().all(|&sample| sample == 0.0));
}

/// The XML in each reel's subtitle file.
fn subtitle_documents(dir: &TestDir, folder: &str) -> Vec<String> {
    let document = |file: String| {
        let text = String::from_utf8_lossy(&fs::read(dir.path(&file)).unwrap()).into_owned();
        text[text.find("<?xml").unwrap()..text.find("</SubtitleReel>").unwrap() + 15].into()
    };
    dir.package_files(folder, "sub").into_iter().map(document).collect()
}

fn reels_subtitles_and_markers_pass_the_judges() {
    let dir = with_frames(216);
    fs::write(dir.path("film.de.srt"), "1\n00:00:04,000 --> 00:00:06,000\n<i>Fisch</i> & <Chips>\n").unwrap();
    dir.ffmpeg("-f lavfi -i anoisesrc=r=48000:d=9:a=0.5 -c:a pcm_s24le mono.wav");
    let title = "</a>&\"<b>";
    let options = "--kind feature --reels 120,168 --marker FFEC=130 --audio mono.wav --subtitles film.de.srt";
    let report = dir.json(&format!("dcp frames --fps 24 -o dcp --title {title} {options}"));
    assert!(report["wrapped"] == true && report["warnings"] == serde_json::json!([]), "{report}");

    let playlist = dir.playlist("dcp");
    assert_eq!(texts(&playlist, "Label"), ["FFOC", "FFEC", "FFMC", "LFOC"]);
    assert_eq!(texts(&playlist, "Offset"), ["1", "10", "47", "47"]);
    let xpath = format!(
        "--xpath string(//*[local-name()='FullContentTitleText']) {}",
        dir.package_files("dcp", "cpl")[0]
    );
    assert_eq!(dir.judge("xmllint", &xpath).1.trim(), title);
    assert_eq!(
        dir.channels(&dir.package_files("dcp", "pcm"), 8)[2],
        dir.channels(&["mono.wav".into()], 1)[0]
    );
    let wrapped = dir.decoded(&format!("-i {} -c copy -f rawvideo", dir.package_files("dcp", "j2c")[1]));
    assert!(wrapped == fs::read(dir.path("frames/0.j2c")).unwrap().repeat(48));

    let find = ["-c", "import clairmeta; print(clairmeta.__path__[0])"];
    let schemas =
        expect_status(dir.command("python3", "").args(find).output().unwrap(), true).trim().to_owned()
            + "/xsd";
    let is_valid = |schema: &str, xml: &str| {
        fs::write(dir.path("checked.xml"), xml).unwrap();
        let mut xmllint = dir.command("xmllint", "--nonet --noout checked.xml --schema");
        xmllint
            .arg(format!("{schemas}/{schema}.xsd"))
            .env("XML_CATALOG_FILES", format!("{schemas}/catalog.xml"));
        xmllint.output().unwrap().status.success()
    };
    let documents = subtitle_documents(&dir, "dcp");
    assert!(
        documents.len() == 3 && documents.iter().all(|xml| is_valid("DCDMSubtitle-2010", xml)),
        "{documents:?}"
    );
    assert!(documents[0].contains(r#"TimeIn="00:00:04:00" TimeOut="00:00:04:22""#), "{}", documents[0]);
    assert!(documents[1].contains(r#"TimeIn="00:00:00:00" TimeOut="00:00:01:00""#), "{}", documents[1]);
    assert!(documents[1].contains(r#"<Font Italic="yes">Fisch</Font><Font> &amp; &lt;Chips&gt;</Font>"#));
    assert!(!is_valid("DCDMSubtitle-2010", &documents[0].replace("TimeIn", "Time")));
    assert!(is_valid("SMPTE-429-7-2006-CPL", &playlist));
    assert!(!is_valid("SMPTE-429-7-2006-CPL", &playlist.replace("RatingList", "Ratings")));

    // ClairMeta cannot open subtitles without asdcplib's programs.
    dir.mj2(&format!("{WRAP} -o dcp -y --kind feature --reels 120,168 --audio mono.wav"));
    assert_clairmeta_passes(&dir, "dcp");
    let sound = &dir.package_files("dcp", "pcm")[2];
    dir.alter(sound, sound, |bytes| bytes[100_000] ^= 1);
    let (passed, text) = clairmeta(&dir, "dcp");
    assert!(!passed && text.to_lowercase().contains("hash"), "{text}");
}

fn subtitles_are_read_as_people_save_them() {
    let dir = with_frames(192);
    let plain = "1\n00:00:04,000 --> 00:00:05,000\nÇa a été très réussi, déjà\n\n2\n00:00:05,000 --> 00:00:06,000\n1984\n";
    let wide = |text: &str, order: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(order));
    let forms = [
        plain.into(),
        format!("\u{FEFF}{}", plain.replace('\n', "\r\n")).into_bytes(),
        plain.replace('\n', "\r").into(),
        wide(&format!("\u{FEFF}{plain}"), u16::to_le_bytes),
        wide(plain, u16::to_be_bytes),
        plain.chars().map(|letter| letter as u8).collect(),
        "0:00:05.0-->0:00:06.0 X1:1 X2:9\n1984\n\n\n7\n00:04,00 --> 00:05,2\n\n{\\an2}Ça a été très réussi, déjà ".into(),
    ];
    for (index, bytes) in forms.into_iter().enumerate() {
        fs::write(dir.path("in.srt"), bytes).unwrap();
        dir.mj2(&format!("{WRAP} -o dcp -y --subtitles in.srt"));
        let xml = &subtitle_documents(&dir, "dcp")[0];
        assert_eq!(texts(xml, "Text"), ["Ça a été très réussi, déjà", "1984"], "form {index}");
        assert!(xml.contains(r#"TimeIn="00:00:04:00" TimeOut="00:00:04:22""#), "form {index}: {xml}");
    }
    for (text, words) in [
        ("1\n00:00:04,000 --> 00:00:05,000\n犬\n", ["U+72AC", "--font"]),
        ("1\n00:00:04,000 --> soon\nDog\n", ["in.srt", "line 2"]),
        ("1\n10:00:04,000 --> 10:00:05,000\nDog\n", ["in.srt", "first frame"]),
        ("Dog\n", ["in.srt", "not SRT"]),
    ] {
        fs::write(dir.path("in.srt"), text).unwrap();
        dir.fails(&format!("{WRAP} -o other --subtitles in.srt"), &words);
    }
}

fn each_channel_reaches_its_slot() {
    let dir = with_frames(24);
    // Each channel is a constant, in sixteenths, that says which it is.
    let make = |name: &str, levels: &[u32], options: &str| {
        let levels: Vec<_> = levels.iter().map(|level| format!("{level}/16")).collect();
        dir.ffmpeg(&format!(
            "-f lavfi -i aevalsrc={}:s=48000:d=1{options} -c:a pcm_s24le {name}",
            levels.join("|")
        ));
    };
    let slots = |options: &str, count| {
        dir.mj2(&format!("{WRAP} -o dcp -y {options}"));
        let channels = dir.channels(&dir.package_files("dcp", "pcm"), count);
        Vec::from_iter(channels.iter().map(|channel| (16.0 * channel[47999]) as u32))
    };
    make("71.wav", &[1, 2, 3, 4, 7, 8, 5, 6], ":c=7.1");
    assert_eq!(slots("--audio 71.wav", 16), [1, 2, 3, 4, 5, 6, 0, 0, 0, 0, 7, 8, 0, 0, 0, 0]);
    assert!(dir.playlist("dcp").contains("71/L,R,C,LFE,Lss,Rss,-,-,-,-,Lrs,Rrs,-,-,-,-"));
    for file in [dir.package_files("dcp", "pcm"), dir.package_files("dcp", "j2c")].concat() {
        assert_eq!(
            dir.judge("ffmpeg", &format!("-v error -nostdin -i {file} -c copy -f null -")),
            (true, String::new())
        );
    }
    make("51.wav", &[1, 2, 3, 4, 5, 6], ":c=5.1");
    make("film_HI.wav", &[9], "");
    assert_eq!(slots("--audio film_HI.wav --audio 51.wav", 8), [1, 2, 3, 4, 5, 6, 9, 0]);
    [("a.Rs.wav", 6), ("a_left.wav", 1), ("a-LFE.wav", 4), ("1.wav", 10), ("2.wav", 11)]
        .iter()
        .for_each(|&(name, level)| make(name, &[level], ""));
    assert_eq!(slots("--audio a.Rs.wav --audio a_left.wav --audio a-LFE.wav", 8), [1, 0, 0, 4, 0, 6, 0, 0]);

    dir.fails(&format!("{WRAP} -o other --audio 1.wav --audio 2.wav"), &["not clear", "--channels L,R"]);
    assert_eq!(slots("--audio 1.wav --audio 2.wav --channels R,L", 8), [11, 10, 0, 0, 0, 0, 0, 0]);
    dir.fails(&format!("{WRAP} -o other --audio 51.wav --channels L,R"), &["names 2 channels", "has 6"]);
    dir.fails(&format!("{WRAP} -o other --audio 51.wav --audio 71.wav"), &["not clear"]);
}

fn what_cannot_be_legal_is_refused() {
    let dir = with_frames(30);
    dir.ffmpeg("-f lavfi -i color=s=64x36:r=25:d=2 -c:v rawvideo in.nut");
    for (options, words) in [
        ("--fps 30", ["24, 25 or 48", "--filter fps=24"]),
        ("--fit flat4k", ["4K", "only at 24"]),
        ("--fit 1920x1080", ["flat or scope", "1920x1080"]),
        ("--play-at 48", ["5%", "48"]),
        ("--bitrate 251M", ["250 Mbit/s", "DCI 2K"]),
        ("--filter setfield=tff", ["interlaced", "bwdif"]),
        ("--reels 10", ["a second", "reel 1"]),
        ("--marker FFEC=900", ["FFEC", "at frame 900"]),
        ("--studio A_B", ["A_B", "2 to 4"]),
    ] {
        dir.fails(&format!("dcp in.nut -o dcp --title Dog {options}"), &words);
    }
    dir.fails(&format!("{WRAP} -o dcp --reels 24"), &["reel 2", "6 frames"]);
    dir.fails("dcp in.nut -o dcp --title \u{1}", &["title", "control"]);
    dir.fails("encode in.nut -o a.mj2 --profile dci --fit flat4k --fps 60", &["at most 30 frames", "fps=30"]);
    assert_eq!(fs::read_dir(dir.path(".")).unwrap().count(), 2);
}

fn a_failure_leaves_nothing_and_harms_nothing() {
    let dir = with_frames(30);
    dir.mj2(&format!("{WRAP} -o dcp"));
    let (playlist, count) = (dir.playlist("dcp"), || fs::read_dir(dir.path("dcp")).unwrap().count());
    dir.fails(&format!("{WRAP} -o dcp"), &["exists"]);
    dir.fails(&format!("{WRAP} -o frames -y"), &["a folder of its own"]);
    dir.fails("dcp dcp -o dcp -y --title Dog --no-audio", &["is the input"]);
    symlink("dcp", dir.path("link")).unwrap();
    dir.fails("dcp dcp -o link -y --title Dog --no-audio", &["is the input"]);

    let mut job = PackageJob::dcp(dir.path("frames"), dir.path("dcp"), "Cat");
    job.overwrite = true;
    let device = Device::open(&DeviceOptions { backend: Backend::Cpu, ..DeviceOptions::default() }).unwrap();
    assert!(job.open().unwrap().run(&device, |_| job.cancellation().cancel()).unwrap_err().is_cancelled());
    // Bytes 6 and 7 are Rsiz.
    dir.alter("frames/20.j2c", "frames/20.j2c", |bytes| bytes[7] = 0);
    dir.fails(&format!("{WRAP} -o dcp -y"), &["frame 20", "Rsiz", "--recode"]);
    assert_eq!((dir.playlist("dcp"), count()), (playlist.clone(), 6));

    fs::copy(dir.path("frames/0.j2c"), dir.path("frames/20.j2c")).unwrap();
    dir.mj2(&format!("{WRAP} -o dcp -y"));
    assert!(dir.playlist("dcp") != playlist && count() == 6);
}
