//! A folder in which to run `mj2` and `ffmpeg`.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
};

use mj2enc::container::read::{Movie, Sample};
use serde_json::Value;
use tempfile::TempDir;

pub struct TestDir(TempDir);

impl TestDir {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `arguments` are split at blanks.
    pub fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    pub fn ffmpeg(&self, arguments: &str) {
        expect_status(
            self.command("ffmpeg", &format!("-v error -nostdin -y {arguments}")).output().unwrap(),
            true,
        );
    }

    pub fn mj2_command(&self, arguments: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_mj2"), arguments)
    }

    /// Runs `mj2`, which must succeed, and gives its standard output.
    pub fn mj2(&self, arguments: &str) -> String {
        expect_status(self.mj2_command(arguments).output().unwrap(), true)
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.mj2(&format!("{arguments} --json"))).unwrap()
    }

    /// Runs `mj2`, which must fail and say each of `words`, and gives what it printed.
    pub fn fails(&self, arguments: &str, words: &[&str]) -> String {
        let text = expect_status(self.mj2_command(arguments).output().unwrap(), false);
        assert!(words.iter().all(|word| text.contains(word)), "{words:?} in:\n{text}");
        text
    }

    /// The samples of a movie's track.
    pub fn samples(&self, name: &str, track: usize) -> Vec<Sample> {
        Movie::open(&self.path(name)).unwrap().0.tracks[track].samples().collect()
    }

    /// Writes a changed copy of a file.
    pub fn alter(&self, from: &str, to: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.path(from)).unwrap();
        change(&mut bytes);
        fs::write(self.path(to), bytes).unwrap();
    }
}

/// Gives standard output, with standard error after it on a failure. A panic or a signal is neither.
pub fn expect_status(output: Output, success: bool) -> String {
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert_eq!(output.status.code(), Some(i32::from(!success)), "{stdout}{stderr}");
    if success { stdout } else { stdout + &stderr }
}
