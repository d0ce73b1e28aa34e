//! A temporary folder to run programs in. Arguments are split at spaces.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Output, Stdio},
};

use serde_json::Value;

pub const MJ2: &str = env!("CARGO_BIN_EXE_mj2");
/// FFmpeg's arguments for a second of small, moving video.
pub const CLIP: &str = "-f lavfi -i testsrc2=s=64x48:r=25:d=1";

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder that holds what FFmpeg makes with these arguments.
    pub fn with(arguments: &str) -> Self {
        let folder = Self::new();
        folder.ffmpeg(arguments);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn write(&self, name: &str, data: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), data).unwrap();
    }

    /// The names in a folder inside this one, sorted.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).args(arguments.split_whitespace()).stdin(Stdio::null());
        command
    }

    /// What a program that must succeed prints.
    pub fn run(&self, program: &str, arguments: &str) -> Vec<u8> {
        succeed(&mut self.command(program, arguments)).stdout
    }

    pub fn ffmpeg(&self, arguments: &str) -> Vec<u8> {
        self.run("ffmpeg", &format!("-v error -y {arguments}"))
    }

    /// Plays a file into a pipeline. One that cannot start may wait for ever, hence the time limit.
    pub fn gstreamer(&self, name: &str, pipeline: &str) {
        self.run("timeout", &format!("30 gst-launch-1.0 -q filesrc location={name} ! {pipeline}"));
    }

    /// The JSON summary of an encode that must succeed.
    pub fn encode(&self, arguments: &str) -> Value {
        serde_json::from_slice(&self.run(MJ2, &format!("encode --json -y {arguments}"))).unwrap()
    }

    /// Runs an encode that must fail with each of `phrases` in its message, and leave no file behind.
    pub fn refuse(&self, arguments: &str, phrases: &[&str]) -> String {
        self.expect_failure(&mut self.command(MJ2, &format!("encode {arguments}")), phrases)
    }

    pub fn expect_failure(&self, command: &mut Command, phrases: &[&str]) -> String {
        let before = self.names(".");
        let output = command.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{command:?}: {}: {message}", output.status);
        assert!(
            phrases.iter().all(|phrase| message.contains(phrase)),
            "{command:?}: no {phrases:?} in: {message}"
        );
        assert_eq!(self.names("."), before, "{command:?}");
        message
    }

    /// Every frame as FFmpeg decodes it, none dropped or repeated. `input` may begin with options.
    pub fn pictures(&self, input: &str, pix_fmt: &str) -> Vec<u8> {
        let (options, name) = input.rsplit_once(' ').unwrap_or(("", input));
        let output = format!("-map 0:v:0 -fps_mode passthrough -pix_fmt {pix_fmt} -f rawvideo -");
        let pictures = self.ffmpeg(&format!("{options} -i {name} {output}"));
        assert!(!pictures.is_empty(), "{input} has no pictures");
        pictures
    }

    pub fn assert_same_pictures(&self, input: &str, output: &str, pix_fmt: &str) {
        let (expected, found) = (self.pictures(input, pix_fmt), self.pictures(output, pix_fmt));
        assert_eq!(found.len(), expected.len(), "the bytes of {output} and of {input}");
        assert!(found == expected, "{output} differs from {input}");
    }

    /// One sound track as FFmpeg decodes it, in a raw format such as `s16le`.
    pub fn sound(&self, name: &str, track: usize, format: &str) -> Vec<u8> {
        self.ffmpeg(&format!("-i {name} -map 0:a:{track} -f {format} -"))
    }

    pub fn probe(&self, arguments: &str) -> Value {
        serde_json::from_slice(&self.run("ffprobe", &format!("-v error -of json {arguments}"))).unwrap()
    }

    /// What ffprobe says of one stream, such as `v:0`.
    pub fn stream(&self, name: &str, stream: &str) -> Value {
        self.probe(&format!("-show_streams -select_streams {stream} {name}"))["streams"][0].clone()
    }

    /// When each frame of a stream is shown, in seconds.
    pub fn times(&self, name: &str, stream: &str) -> Vec<f64> {
        let found = self.probe(&format!(
            "-show_entries frame=best_effort_timestamp_time -select_streams {stream} {name}"
        ));
        found["frames"]
            .as_array()
            .unwrap()
            .iter()
            .map(|frame| number(&frame["best_effort_timestamp_time"]))
            .collect()
    }
}

pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output
}

/// A number that ffprobe gives as a string.
pub fn number(value: &Value) -> f64 {
    value.as_str().unwrap_or_else(|| panic!("{value} is no number")).parse().unwrap()
}

/// The largest and the mean difference between bytes.
pub fn difference(a: &[u8], b: &[u8]) -> (u8, f64) {
    assert_eq!(a.len(), b.len());
    let differences = a.iter().zip(b).map(|(a, b)| a.abs_diff(*b));
    (differences.clone().max().unwrap(), differences.map(f64::from).sum::<f64>() / a.len() as f64)
}
