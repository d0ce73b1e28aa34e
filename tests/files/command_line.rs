//! What `mj2 encode` prints, and which files it will touch.

use std::os::unix::fs::symlink;

use libtest_mimic::Trial;

use crate::folder::{CLIP, Folder, MJ2, succeed};

pub fn trials() -> Vec<Trial> {
    trials![
        a_pipe_gets_a_summary_and_no_bar["ffmpeg"],
        a_terminal_gets_a_bar["ffmpeg", "script"],
        the_summary_states_the_psnr["ffmpeg"],
        nothing_is_replaced_unasked["ffmpeg"],
        several_inputs_go_into_a_folder["ffmpeg"],
        help_describes_every_command,
        changed_pictures_are_not_called_lossless["ffmpeg"],
        quiet_hides_no_loss["ffmpeg"],
        completions_and_manual_cover_the_options,
    ]
}

fn clip() -> Folder {
    Folder::with(&format!("{CLIP} -c:v ffv1 in.mkv"))
}

fn a_pipe_gets_a_summary_and_no_bar() {
    let folder = clip();
    let output = succeed(folder.command(MJ2, "encode in.mkv -o out.mj2").env("CUDA_VISIBLE_DEVICES", ""));
    let text = String::from_utf8(output.stderr).unwrap();
    let phrases = ["on the CPU", "not the GPU, because", "25 frames of 64x48 8-bit YCbCr 4:2:0", "lossless"];
    assert!(phrases.iter().all(|phrase| text.contains(phrase)), "{text}");
    assert!(
        text.lines().count() == 3 && !text.contains(['\r', '\x1b']) && output.stdout.is_empty(),
        "{text}"
    );
    assert!(succeed(&mut folder.command(MJ2, "encode in.mkv -o out.mj2 -y -q")).stderr.is_empty());
    let mut command = folder.command(MJ2, "encode in.mkv -o new.mj2 --backend gpu");
    folder.expect_failure(command.env("CUDA_VISIBLE_DEVICES", ""), &["no usable GPU"]);
}

fn a_terminal_gets_a_bar() {
    let folder = clip();
    let mut script = folder.command("script", "-qe /dev/null -c");
    script
        .arg("\"$MJ2\" encode in.mkv -o out.mj2")
        .env("MJ2", MJ2)
        .env("TERM", "xterm")
        .env_remove("NO_COLOR");
    let text = String::from_utf8(succeed(&mut script).stdout).unwrap();
    assert!(["/25 frames", "fps", "bit/s", "left"].iter().all(|phrase| text.contains(phrase)), "{text}");
}

fn the_summary_states_the_psnr() {
    let folder = clip();
    let summary = folder.encode("in.mkv -o out.mj2 --psnr 38");
    let (source, decoded) = (folder.pictures("in.mkv", "yuv420p"), folder.pictures("out.mj2", "yuv420p"));
    let squared_error: f64 =
        source.iter().zip(&decoded).map(|(a, b)| f64::from(a.abs_diff(*b)).powi(2)).sum();
    let psnr = 10.0 * (255.0 * 255.0 * source.len() as f64 / squared_error).log10();
    assert!((summary["psnr"].as_f64().unwrap() - psnr).abs() < 0.3, "{psnr} {summary}");
    assert_eq!(summary["psnr_is_estimate"], false);
    let summary = folder.encode("in.mkv -o out.mj2 --bitrate 200k");
    assert!(
        summary["psnr_is_estimate"] == true && summary["largest_frame"].as_u64().unwrap() <= 1000,
        "{summary}"
    );
    assert_eq!(summary["bytes"], folder.read("out.mj2").len());
}

fn nothing_is_replaced_unasked() {
    let folder = clip();
    folder.encode("in.mkv -o out.mj2");
    let before = folder.read("out.mj2");
    symlink("out.mj2", folder.path("link.mj2")).unwrap();
    folder.refuse("in.mkv -o out.mj2 --quality 10", &["exists", "-y"]);
    for names in ["out.mj2 -o ./out.mj2", "link.mj2 -o out.mj2", "in.mkv out.mj2 -o ."] {
        folder.refuse(&format!("{names} -y --quality 10"), &["is the input"]);
    }
    let mut command = folder.command(MJ2, "encode - -y --quality 10 -o out.mj2");
    folder.expect_failure(
        command.stdin(std::fs::File::open(folder.path("out.mj2")).unwrap()),
        &["is the input"],
    );
    assert!(folder.read("out.mj2") == before);
}

fn several_inputs_go_into_a_folder() {
    let folder = clip();
    folder.write("broken.mov", "not a movie");
    folder.write("scan.v2/notes", "");
    folder.ffmpeg("-i in.mkv -frames:v 2 scan.v2/%d.png -frames:v 2 in.avi");
    folder.refuse("in.mkv in.avi -o out.mj2", &["need a folder"]);
    folder.refuse("in.mkv in.avi -o out/", &["would both become"]);
    let output = folder.command(MJ2, "encode in.mkv broken.mov scan.v2 -o out/ --json").output().unwrap();
    let lines: Vec<serde_json::Value> =
        output.stdout.split_inclusive(|&byte| byte == b'\n').flat_map(serde_json::from_slice).collect();
    assert!(lines[0]["frames"] == 25 && lines[1]["error"].is_string() && lines[2]["frames"] == 2);
    assert_eq!(
        (output.status.code(), folder.names("out")),
        (Some(1), vec!["in.mj2".into(), "scan.v2.mj2".into()])
    );
}

fn completions_and_manual_cover_the_options() {
    let folder = Folder::new();
    assert!(String::from_utf8(folder.run(MJ2, "completions bash")).unwrap().contains("--tolerate-errors"));
    folder.run(MJ2, "man pages");
    assert!(String::from_utf8(folder.read("pages/mj2-encode.1")).unwrap().contains("tolerate\\-errors"));
}

fn help_describes_every_command() {
    let help = String::from_utf8(Folder::new().run(MJ2, "--help")).unwrap();
    let commands: Vec<_> = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty())
        // A long description goes on in a line that is indented further.
        .filter(|line| !line.starts_with("   "))
        .collect();
    assert!(
        commands.len() >= 10 && commands.iter().all(|line| line.split_whitespace().count() > 3),
        "{help}"
    );
}

fn changed_pictures_are_not_called_lossless() {
    let folder = Folder::with(&format!("{CLIP} -frames:v 2 -pix_fmt yuv422p10le -c:v ffv1 in.mkv"));
    for (options, change) in [
        ("--pix-fmt yuv422p", "pixel_format"),
        ("--pix-fmt yuv420p10le", "pixel_format"),
        ("--filter negate", "filter"),
        ("--denoise median", "denoise"),
    ] {
        let summary = folder.encode(&format!("in.mkv -o out.mj2 {options}"));
        assert!(summary["lossless"] == false && summary["changes"][0] == change, "{summary}");
        let printed = succeed(&mut folder.command(MJ2, &format!("encode in.mkv -y -o out.mj2 {options}")));
        let text = String::from_utf8(printed.stderr).unwrap();
        assert!(text.contains("not a copy") && !text.contains("lossless"), "{text}");
    }
    assert_eq!(folder.encode("in.mkv -o out.mj2 --pix-fmt yuv422p12le")["lossless"], true);
    // The format stays 8-bit 4:2:0, and the full range is squeezed, unless this FFmpeg keeps it as a tag.
    folder.ffmpeg("-i in.mkv -c:v mjpeg -pix_fmt yuvj420p full.avi");
    let summary = folder.encode("full.avi -o out.mj2 --pix-fmt yuv420p");
    let is_unchanged =
        folder.ffmpeg("-i out.mj2 -f rawvideo -") == folder.ffmpeg("-i full.avi -f rawvideo -");
    assert_eq!(summary["lossless"], is_unchanged);
}

fn quiet_hides_no_loss() {
    let gaps = "-vf select=gt(mod(n\\,5)\\,0) -fps_mode vfr";
    let folder =
        Folder::with(&format!("{CLIP} -c:v ffv1 {gaps} uneven.mkv -c:v ffv1 -timecode 01:00:00:00 in.mov"));
    let warnings = |job: &str| {
        String::from_utf8(succeed(&mut folder.command(MJ2, &format!("encode -q -y {job}"))).stderr).unwrap()
    };
    for (input, output, lost) in [
        ("uneven.mkv", "frames/%d.j2c", "variable timing"),
        ("uneven.mkv", "-", "variable timing"),
        ("in.mov", "out.mj2 --strict", "timecode"),
    ] {
        let text = warnings(&format!("{input} -o {output}"));
        assert!(text.starts_with("warning: ") && text.contains(lost), "{text}");
        assert_eq!(warnings(&format!("{input} -o out.mj2")), "");
    }
    assert!(!warnings("in.mov -o -").contains("timing"));
}
