//! `mj2 conformance`: it passes sound streams, fails damaged ones, and says which judges ran.

use std::{collections::BTreeSet, fs, os::unix::fs::PermissionsExt};

use libtest_mimic::Trial;
use serde_json::Value;

use crate::test_dir::{TestDir, expect_status};

pub fn trials() -> Vec<Trial> {
    trials![
        there_are_hundreds_of_cases_and_thousands_in_full,
        every_judge_found_passes_sound_streams_and_catches_damage,
        each_kind_of_damage_fails_the_run,
        a_failure_has_a_picture_and_a_command_that_repeats_it,
        missing_judges_are_skipped,
        a_known_fault_excuses_no_other_objection,
        a_judge_that_crashes_or_passes_everything_fails_the_run,
        the_kernels_on_the_host_write_the_cpus_bytes,
        the_gpu_passes["gpu"],
    ]
}

const SMALL: &str = "conformance --backend cpu --case controls/rgb-8";

fn judges(report: &Value) -> impl Iterator<Item = &Value> {
    report["judges"].as_array().unwrap().iter().filter(|judge| judge["skipped"].is_null())
}

fn there_are_hundreds_of_cases_and_thousands_in_full() {
    let dir = TestDir::new();
    let [sample, full] = ["", "--full"].map(|flag| dir.mj2(&format!("conformance --list {flag}")));
    let names: BTreeSet<_> = full.lines().collect();
    assert!(sample.lines().count() >= 300 && names.len() >= 2000 && names.len() == full.lines().count());
    assert!(sample.lines().all(|name| names.contains(name)));
    assert!(full.chars().all(|c| c.is_ascii_alphanumeric() || "/-_=,.\n".contains(c)), "a name needs quotes");
    let outside = names.iter().find(|name| !sample.contains(**name)).unwrap();
    assert_eq!(dir.mj2(&format!("conformance --list --case {outside}")).trim(), *outside);
    dir.fails("conformance --case size", &["no case is named `size`"]);
}

fn every_judge_found_passes_sound_streams_and_catches_damage() {
    let report = TestDir::new().json(SMALL);
    for judge in judges(&report) {
        assert!(
            judge["passed"] == judge["controls"] && judge["controls"] == judge["controls_caught"],
            "{judge}"
        );
    }
    let always = ["OpenJPEG", "FFmpeg", "mj2 decoder", "Caps and lengths", "FFmpeg demuxer"];
    assert!(
        always.iter().all(|name| judges(&report).any(|judge| judge["name"] == *name && judge["passed"] != 0))
    );
}

fn each_kind_of_damage_fails_the_run() {
    let dir = TestDir::new();
    for (damage, role) in [("samples", "decoder"), ("syntax", "syntax"), ("container", "container")] {
        dir.fails(&format!("{SMALL} --damage {damage} --report {damage}"), &["FAILED"]);
        let report: Value =
            serde_json::from_slice(&fs::read(dir.path(damage).join("conformance.json")).unwrap()).unwrap();
        assert_eq!(report["failed_cases"], report["cases"].as_array().unwrap().len());
        assert!(
            judges(&report).filter(|judge| judge["role"] == role).all(|judge| judge["passed"] == 0),
            "{report}"
        );
    }
}

fn a_failure_has_a_picture_and_a_command_that_repeats_it() {
    let dir = TestDir::new();
    dir.fails(&format!("{SMALL} --damage samples --report out"), &["OpenJPEG: frame 0"]);
    let page = fs::read_to_string(dir.path("out/conformance.html")).unwrap();
    assert!(page.contains("src=\"data:image/png;base64,") && !page.contains("http"));
    let command = page.split_once("<pre>mj2 ").unwrap().1.split_once("</pre>").unwrap().0;
    dir.fails(command, &["FAILED: 1 of 1 case"]);
    let kept = fs::read_dir(dir.path("out/failures")).unwrap().next().unwrap().unwrap().path();
    assert!(kept.join("0.j2c").exists() && kept.join("movie.mj2").exists());
}

/// Runs a few cases with no programs on the path but the folder's.
fn run_alone(dir: &TestDir, success: bool) -> String {
    expect_status(dir.mj2_command(SMALL).env("PATH", dir.path("")).output().unwrap(), success)
}

fn missing_judges_are_skipped() {
    let text = run_alone(&TestDir::new(), true);
    assert!(text.lines().last().unwrap().contains("none failed; skipped judges: Grok, JasPer"), "{text}");
    for program in ["grk_decompress", "jasper", "ojph_expand", "jpylyzer", "gst-launch-1.0", "mediainfo"] {
        assert!(text.contains(&format!("skipped: `{program}` is not on the PATH")), "{text}");
    }
}

fn a_judge_that_crashes_or_passes_everything_fails_the_run() {
    let lenient = r#"for f; do echo "/$f</filePath><isValid>True</isValid></file>"; done"#;
    let fakes = [
        ("jasper", "kill -KILL $$", "JasPer: frame 0: signal"),
        ("jasper", "", "it wrote no picture"),
        ("jpylyzer", lenient, "a damaged stream got past jpylyzer"),
    ];
    for (program, body, complaint) in fakes {
        let dir = TestDir::new();
        let script = format!("#!/bin/sh\n[ \"$1\" = --version ] && echo 9.9 && exit\n{body}\nexit 0\n");
        fs::write(dir.path(program), script).unwrap();
        fs::set_permissions(dir.path(program), fs::Permissions::from_mode(0o755)).unwrap();
        let text = run_alone(&dir, false);
        assert!(text.contains(complaint), "{text}");
    }
}

fn a_known_fault_excuses_no_other_objection() {
    // JasPer 4.2 is known to give wrong samples for this case, but not to crash on it.
    let dir = TestDir::new();
    fs::write(dir.path("jasper"), "#!/bin/sh\n[ \"$1\" = --version ] && echo 4.2.9 && exit\nkill -KILL $$\n")
        .unwrap();
    fs::set_permissions(dir.path("jasper"), fs::Permissions::from_mode(0o755)).unwrap();
    let case =
        "conformance --backend cpu --case formats-lossy/grey-15/67x35/natural/bits_per_sample=3/coder=ebcot";
    let text = expect_status(dir.mj2_command(case).env("PATH", dir.path("")).output().unwrap(), false);
    assert!(text.contains("JasPer: frame 0: signal"), "{text}");
}

fn cpu_back_end_agrees(arguments: &str) {
    let report = TestDir::new().json(arguments);
    let twin = judges(&report).find(|judge| judge["role"] == "twin").unwrap();
    assert_eq!(twin["passed"], report["cases"].as_array().unwrap().len());
    assert!(twin["controls_caught"] != 0);
    let decoder = judges(&report).find(|judge| judge["role"] == "own decoder").unwrap();
    assert!(decoder["passed"] == twin["passed"] && decoder["controls_caught"] != 0, "{decoder}");
    assert!(report["frames_decoded"] != 0 && report["frames_by_kernels"] == report["frames_decoded"]);
}

fn the_kernels_on_the_host_write_the_cpus_bytes() {
    cpu_back_end_agrees("conformance --backend emulator --case controls/ycbcr422-10 --case packed-words");
}

fn the_gpu_passes() {
    cpu_back_end_agrees("conformance --backend gpu");
}
