//! `mj2 bench`, on clips too small for their speed to mean anything.

use std::{
    fs,
    path::Path,
    process::{Command, Output},
};

use libtest_mimic::Trial;
use mj2enc::{ColourModel, Config, Device, DeviceOptions, Encoder, Format, Subsampling, check::Pattern};
use serde_json::Value;
use tempfile::TempDir;

pub fn trials() -> Vec<Trial> {
    trials![
        lossless_figures_are_those_of_the_clip,
        peers_match_our_bytes,
        ht_is_timed_beside_the_ht_peers["ojph_compress"],
        all_covers_each_rate_memory_and_back_end,
        report_is_whole_and_keeps_names_as_text,
        a_bad_input_loses_no_other,
        a_missing_peer_fails_only_if_named,
        impossible_requests_are_refused,
        decoders_are_timed_and_checked,
        ht_decoding_is_timed_beside_openjph["ojph_compress"],
        nvjpeg2000_is_timed_as_a_decoder["gpu"],
        gpu_run_has_a_bus_share["gpu"],
    ]
}

const FORMAT: Format = Format {
    signed: false,
    width: 128,
    height: 96,
    model: ColourModel::YCbCr,
    subsampling: Subsampling::YUV420,
    depth: 8,
    alpha: false,
};

/// A folder with `clip.y4m`: 12 frames of cuts, so that their sizes differ.
fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    write_clip(&folder.path().join("clip.y4m"), Pattern::SceneCuts, 12);
    write_clip(&folder.path().join("short.y4m"), Pattern::Natural, 2);
    folder
}

fn write_clip(path: &Path, pattern: Pattern, frames: u64) {
    let mut file = format!("YUV4MPEG2 W{} H{} F24:1 Ip C420jpeg\n", FORMAT.width, FORMAT.height).into_bytes();
    for frame in 0..frames {
        file.extend(b"FRAME\n");
        file.extend(pattern.samples(&FORMAT, 0, frame).concat().into_iter().map(|sample| sample as u8));
    }
    fs::write(path, file).unwrap();
}

fn command(folder: &TempDir, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mj2"));
    command.current_dir(folder).args(["bench", "--seconds=0.01", "--threads=2"]).args(arguments.split(' '));
    command
}

/// Runs with any GPU hidden.
fn bench(folder: &TempDir, arguments: &str) -> Output {
    command(folder, arguments).env("CUDA_VISIBLE_DEVICES", "").output().unwrap()
}

fn lines(output: &Output) -> Vec<Value> {
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn measurements(folder: &TempDir, arguments: &str) -> Vec<Value> {
    let output = bench(folder, &format!("--json {arguments}"));
    assert!(output.status.success(), "{output:?}");
    lines(&output)
}

fn number(measurement: &Value, name: &str) -> f64 {
    measurement[name].as_f64().unwrap_or_else(|| panic!("no {name} in {measurement}"))
}

fn errors(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

fn lossless_figures_are_those_of_the_clip() {
    let (folder, device) = (folder(), Device::open(&DeviceOptions::default()).unwrap());
    for (option, frames) in [("", 0..8), (" --frames 1..12", 1..12)] {
        let found = measurements(&folder, &format!("clip.y4m{option}"));
        let encoders: Vec<_> = found.iter().map(|it| it["encoder"].as_str().unwrap()).collect();
        assert_eq!(encoders, ["mj2", "openjpeg", "openjpeg-1"]);
        assert!(
            found
                .iter()
                .all(|it| it["input"] == "clip.y4m" && it["exact"] == true && number(it, "fps") > 0.0)
        );

        let frames = frames.map(|frame| Pattern::SceneCuts.frame(&FORMAT, 0, frame).unwrap());
        let packets = Encoder::new(&Config::new(FORMAT), &device).unwrap().encode_all(frames).unwrap();
        let mean = packets.iter().map(|packet| packet.data.len() as f64).sum::<f64>() / packets.len() as f64;
        assert_eq!(number(&found[0], "bytes_per_frame"), mean.round());
        assert!((number(&found[1], "bytes_per_frame") / mean - 1.0).abs() < 0.03, "{found:?}");
    }
}

fn peers_match_our_bytes() {
    let folder = folder();
    for rate in ["--bytes 2000", "--bitrate 400k", "--psnr 38"] {
        let found = measurements(&folder, &format!("short.y4m --against openjpeg {rate}"));
        let [ours, peer] = &found[..] else { panic!("{found:?}") };
        let ratio = number(peer, "bytes_per_frame") / number(ours, "bytes_per_frame");
        assert!((0.9..1.03).contains(&ratio), "{rate}: {found:?}");
        assert!((number(ours, "psnr") - number(peer, "psnr")).abs() < 1.5, "{rate}: {found:?}");
    }
}

fn all_covers_each_rate_memory_and_back_end() {
    let found =
        measurements(&folder(), "short.y4m --all --bytes 1500 --backend emulator --batch 1 --against none");
    let describe =
        |it: &Value| format!("{} {} {}", it["lossless"], it["backend"].as_str().unwrap(), it["resident"]);
    let ways = ["emulator false", "emulator true", "cpu false"];
    let expected = [true, false].map(|lossless| ways.map(|way| format!("{lossless} {way}"))).concat();
    assert_eq!(found.iter().map(describe).collect::<Vec<_>>(), expected);
}

fn report_is_whole_and_keeps_names_as_text() {
    let folder = folder();
    fs::rename(folder.path().join("short.y4m"), folder.path().join("<script>&.y4m")).unwrap();
    let output = bench(&folder, "<script>&.y4m --report out/speed");
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("Geometric mean"));

    let read = |name: &str| fs::read_to_string(folder.path().join("out/speed").join(name)).unwrap();
    for text in [read("bench.html"), read("bench.svg")] {
        assert!(text.contains("&lt;script&gt;&amp;") && text.contains("<rect"));
        for unwanted in ["<script", "src=", "href=", "url(", "NaN", "FAILED"] {
            assert!(!text.contains(unwanted), "{unwanted} is in {text}");
        }
    }
    let report: Value = serde_json::from_str(&read("bench.json")).unwrap();
    let ours = &report["contests"][0]["measurements"][0];
    assert!(number(ours, "latency_ms") > 0.0 && number(&ours["stages"][0], "ms") >= 0.0);
    let [quality, threads] = &report["curves"].as_array().unwrap()[..] else { panic!("{report}") };
    let column = |series: &Value, index: usize| -> Vec<f64> {
        series["points"].as_array().unwrap().iter().map(|point| point[index].as_f64().unwrap()).collect()
    };
    assert_eq!(column(&threads["series"][0], 0), [1.0, 2.0]);
    for psnr in [0, 1].map(|encoder| column(&quality["series"][encoder], 1)) {
        assert!(psnr.len() >= 2 && psnr.is_sorted(), "{psnr:?}");
    }
}

fn a_bad_input_loses_no_other() {
    let folder = folder();
    fs::write(folder.path().join("broken.mov"), "not a movie").unwrap();
    let output = bench(&folder, "broken.mov short.y4m --json --against none");
    assert!(
        !output.status.success() && errors(&output).contains("broken.mov was not measured"),
        "{output:?}"
    );
    assert_eq!(lines(&output)[0]["input"], "short.y4m");
}

fn a_missing_peer_fails_only_if_named() {
    let folder = folder();
    for (arguments, succeeds) in
        [("short.y4m --json", true), ("short.y4m --json --against nvjpeg2000", false)]
    {
        let output = bench(&folder, arguments);
        assert_eq!(output.status.success(), succeeds, "{output:?}");
        assert!(errors(&output).contains("nvJPEG2000: not run"), "{output:?}");
        assert!(number(&lines(&output)[0], "fps") > 0.0);
    }
}

fn impossible_requests_are_refused() {
    let folder = folder();
    for (arguments, cause) in [
        ("--resident", "--resident needs the GPU back end"),
        ("--peer-quality 90", "--peer-quality needs nvJPEG2000"),
        ("--peer-quality 90 --bytes 5000", "cannot be used with"),
        ("--against kakadu", "openjpeg-1"),
        ("--block 128x64", "4096"),
        ("--report short.y4m", "cannot make the folder"),
    ] {
        let output = bench(&folder, &format!("short.y4m --json {arguments}"));
        assert!(!output.status.success() && output.stdout.is_empty(), "{output:?}");
        assert!(errors(&output).contains(cause), "{output:?}");
    }
}

fn gpu_run_has_a_bus_share() {
    let output = command(&folder(), "short.y4m --json --all --backend gpu").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let found = lines(&output);
    assert!(found.iter().all(|it| it["error"].is_null()), "{found:?}");
    assert!(
        (0.0..1.0).contains(&number(&found[0], "bus_share")) && number(&found[0], "gpu_memory_bytes") > 0.0
    );
}

/// OpenJPH's library lies beside the folder of its programs.
fn ht_is_timed_beside_the_ht_peers() {
    let (folder, program) = (folder(), which::which("ojph_compress").unwrap().canonicalize().unwrap());
    let run = |arguments: &str| {
        let mut command = command(&folder, &format!("--json short.y4m --coder ht{arguments}"));
        let inherited = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
        let libraries = format!("{inherited}:{}", program.with_file_name("../lib").display());
        command.env("CUDA_VISIBLE_DEVICES", "").env("LD_LIBRARY_PATH", libraries);
        let found = lines(&command.output().unwrap());
        assert_eq!(found.iter().map(|it| &it["encoder"]).collect::<Vec<_>>(), ["mj2", "openjph"]);
        found
    };
    let lossless = run("");
    assert!(lossless.iter().all(|it| it["exact"] == true));
    assert!(number(&lossless[0], "bytes_per_frame") <= 1.002 * number(&lossless[1], "bytes_per_frame"));
    let lossy = run(" --bytes 3000");
    assert!((2850.0..3040.0).contains(&number(&lossy[1], "bytes_per_frame")), "{}", lossy[1]);
    assert!(number(&lossy[0], "psnr") >= number(&lossy[1], "psnr") - 0.1, "{lossy:?}");
}

fn decoders_are_timed_and_checked() {
    let output =
        bench(&folder(), "short.y4m --decode --backend emulator --resident --psnr 40 --stages --json");
    assert!(output.status.success(), "{output:?}");
    let [ours, peer] = &lines(&output)[..] else { panic!("{output:?}") };
    assert_eq!((&ours["encoder"], &peer["encoder"]), (&"mj2".into(), &"openjpeg".into()));
    assert!(
        ours["resident"] == true && ours["frames_decoded"] == 2 && ours["stages"][0].is_object(),
        "{ours}"
    );
    for line in [ours, peer] {
        assert!(
            line["exact"] == true && line["lossless"] == false && line["fps"].as_f64() > Some(0.0),
            "{line}"
        );
    }
}

fn ht_decoding_is_timed_beside_openjph() {
    let folder = folder();
    let libraries = which::which("ojph_compress").unwrap().canonicalize().unwrap().with_file_name("../lib");
    let libraries =
        format!("{}:{}", std::env::var("LD_LIBRARY_PATH").unwrap_or_default(), libraries.display());
    let run = |options: &str| {
        let mut command =
            command(&folder, &format!("short.y4m --decode --backend cpu --against openjph --json {options}"));
        lines(&command.env("LD_LIBRARY_PATH", &libraries).output().unwrap()).remove(1)
    };
    assert_eq!(run("--coder ht")["exact"], true);
    assert!(run("--coder ht --psnr 35")["fps"].as_f64() > Some(0.0));
    assert!(run("--lossless")["error"].as_str().unwrap().contains("only HT"));
}

fn nvjpeg2000_is_timed_as_a_decoder() {
    let arguments = "short.y4m --decode --backend gpu --resident --against nvjpeg2000 --json";
    let output = command(&folder(), arguments).output().unwrap();
    let [ours, peer] = &lines(&output)[..] else { panic!("{output:?}") };
    assert!(ours["exact"] == true && ours["frames_by_kernels"] == ours["frames_timed"], "{ours}");
    assert!(peer["exact"] == true && peer["resident"] == true, "{peer}");
}
