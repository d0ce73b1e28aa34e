//! The files that go with a master: `--framemd5` and `--report`.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::folder::{Folder, MJ2, succeed};

const PICTURE: &str = "-f lavfi -i testsrc2=s=48x18:r=25:d=0.2,noise=alls=9:allf=t";
const SOUND: &str = "-f lavfi -i anoisesrc=r=8000:d=0.2:seed=1";

pub fn trials() -> Vec<Trial> {
    trials![
        framemd5_has_the_sums_that_ffmpeg_gives["ffmpeg"],
        the_record_has_the_run_and_the_sums_of_its_files["ffmpeg", "sha256sum"],
        names_in_the_page_stay_text["ffmpeg"],
        wrong_names_are_refused_before_any_work["ffmpeg"],
    ]
}

fn framemd5_has_the_sums_that_ffmpeg_gives() {
    let folder = Folder::new();
    folder.write("scan/notes.txt", "");
    let cases = [
        (format!("{SOUND} -ac 2 -c:v v210 -c:a pcm_s24le"), "in.mov"),
        (format!("{SOUND} -c:v mpeg4 -bf 2 -c:a pcm_f32le"), "in.nut"),
        ("-pix_fmt pal8 -c:v png".into(), "in.avi"),
        ("-pix_fmt yuv420p9le -c:v ffv1".into(), "in.mkv"),
        ("-pix_fmt rgb48be".into(), "scan/%d.dpx"),
    ];
    cases.iter().for_each(|(options, input)| _ = folder.ffmpeg(&format!("{PICTURE} {options} {input}")));
    // A track's matrix begins 44 bytes after the type of its header. This one is a quarter turn.
    folder.ffmpeg(&format!("{PICTURE} -c:v mpeg4 turned.mov"));
    let mut movie = folder.read("turned.mov");
    let matrix = movie.windows(4).rposition(|kind| kind == b"tkhd").unwrap() + 44;
    movie[matrix..matrix + 20]
        .copy_from_slice([0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes).as_flattened());
    folder.write("turned.mov", movie);
    for input in cases.iter().map(|case| case.1).chain(["turned.mov"]) {
        folder.encode(&format!("{input} -o out.mj2 --framemd5 sums.md5"));
        let lines = |text: Vec<u8>| {
            let text = String::from_utf8(text).unwrap();
            Vec::from_iter(text.lines().filter(|line| !line.starts_with("#software")).map(String::from))
        };
        let expected = lines(folder.ffmpeg(&format!("-i {input} -f framemd5 -")));
        assert!(expected.len() > 10);
        assert_eq!(lines(folder.read("sums.md5")), expected, "{input}");
    }
}

fn the_record_has_the_run_and_the_sums_of_its_files() {
    let folder = Folder::with(&format!(
        "{PICTURE} {SOUND} -c:v ffv1 -c:a pcm_s16le -vf setparams=color_primaries=bt709 in.mkv"
    ));
    let record = |arguments: &str| {
        folder.command(MJ2, &format!("encode {arguments} -y --report r.json")).output().unwrap();
        let record: Value = serde_json::from_slice(&folder.read("r.json")).unwrap();
        let job = &record["jobs"][0];
        for file in ["input_files", "output_files"].iter().flat_map(|side| job[side].as_array().unwrap()) {
            let printed = folder.run("sha256sum", file["path"].as_str().unwrap());
            assert_eq!(file["sha256"].as_str().unwrap().as_bytes(), &printed[..64]);
        }
        record
    };
    let verified = record("in.mkv -o out.mj2 --verify");
    let (job, date) = (&verified["jobs"][0], verified["date"].as_str().unwrap());
    assert!(date.len() == 20 && date.starts_with("20") && date.ends_with('Z'), "{date}");
    assert!(verified["version"] == env!("CARGO_PKG_VERSION") && verified["command"][2] == "in.mkv");
    assert_eq!(job["output_files"][0]["bytes"], folder.read("out.mj2").len());
    assert_eq!(
        job["kept"],
        serde_json::from_slice::<Value>(&folder.run(MJ2, "info --json out.mj2")).unwrap()
    );
    let verification = &job["verification"];
    assert!(verification["compared_with_input"] == true && verification["result"]["exact"] == true);

    // Five frames, their sound and their manifest. Bare codestreams have no place for the colour tags.
    let job = &record("in.mkv -o frames/%d.j2c")["jobs"][0];
    assert_eq!(job["output_files"].as_array().unwrap().len(), 7);
    assert!(job["not_kept"][0].as_str().unwrap().contains("colour"), "{job}");
    assert!(job["verification"]["compared_with_input"] == false && job["verification"]["passed"] == true);

    folder.write("broken.mov", "no movie");
    let jobs = &record("in.mkv broken.mov -o all/")["jobs"];
    assert!(jobs[0]["error"].is_null() && jobs[1]["error"].is_string(), "{jobs}");
}

fn names_in_the_page_stay_text() {
    let folder = Folder::with(&format!("{PICTURE} -c:v ffv1 in.mkv"));
    let name = "<img src=x> it's & more.mkv";
    folder.write(name, folder.read("in.mkv"));
    succeed(folder.command(MJ2, "encode -o out.mj2 --verify --report r.html").arg(name));
    let page = String::from_utf8(folder.read("r.html")).unwrap();
    assert!(!page.contains("<img") && page.contains(r"'&lt;img src=x&gt; it'\''s &amp; more.mkv'"), "{page}");
    assert!(page.contains("Passed verification") && page.contains("SHA-256"));
}

fn wrong_names_are_refused_before_any_work() {
    let folder = Folder::with(&format!("{PICTURE} -c:v ffv1 in.mkv"));
    folder.write("old.json", "");
    folder.refuse("in.mkv -o out.mj2 --report r.txt", &[".json or .html"]);
    folder.refuse("in.mkv -o out.mj2 --report old.json", &["old.json exists"]);
    folder.refuse("in.mkv -o out.mj2 --report absent/r.json", &["absent/r.json"]);
    folder.refuse("in.mkv -o out.mj2 -y --framemd5 in.mkv", &["is an input"]);
    folder.refuse("in.mkv -o out.mj2 -y --framemd5 out.mj2", &["a name for video"]);
    folder.refuse("- -o out.mj2 --framemd5 sums.md5", &["pipe"]);
    folder.refuse("absent.mkv -o out.mj2 --report r.json --framemd5 sums.md5", &["absent.mkv"]);
}
