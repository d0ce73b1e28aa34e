//! Running other programs, none of which may hang the run.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use super::Objection;

/// For one case or one small batch.
const TIME_LIMIT: Duration = Duration::from_secs(60);

pub(super) struct Program(PathBuf);

pub(super) struct Output {
    /// `None` if it ran out of time.
    status: Option<ExitStatus>,
    pub stdout: String,
    stderr: String,
}

impl Program {
    pub fn find(name: &str) -> Result<Self, String> {
        let path = which::which(name).map_err(|_| format!("`{name}` is not on the PATH"))?;
        std::path::absolute(path).map(Self).map_err(|error| error.to_string())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The first dotted number that the program prints when given `arguments`.
    pub fn version(&self, arguments: &[&str]) -> Result<String, String> {
        let output =
            run(Command::new(&self.0).args(arguments), TIME_LIMIT).map_err(|error| error.to_string())?;
        let version = dotted_number(&output.stdout).or_else(|| dotted_number(&output.stderr));
        version
            .ok_or_else(|| format!("{} does not give its version: {}", self.0.display(), output.complaint()))
    }

    /// Runs it in `folder`, and gives what it printed. Any status but 0 is an objection.
    pub fn run(
        &self,
        folder: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String, Objection> {
        let output = run(Command::new(&self.0).current_dir(folder).args(arguments), TIME_LIMIT)?;
        if output.succeeded() { Ok(output.stdout) } else { Err(output.complaint().into()) }
    }
}

pub(super) fn dotted_number(text: &str) -> Option<String> {
    let words = text.split(|c: char| !c.is_ascii_digit() && c != '.').map(|word| word.trim_matches('.'));
    words.into_iter().find(|word| word.contains('.')).map(String::from)
}

/// Kills the program if it has not ended within `time_limit`.
pub(super) fn run(command: &mut Command, time_limit: Duration) -> io::Result<Output> {
    // Files, which unlike pipes need no reader while the program runs.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child =
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let started = Instant::now();
    let status = loop {
        match child.try_wait()? {
            None if started.elapsed() < time_limit => {
                thread::sleep(Duration::from_micros(300) + started.elapsed() / 32)
            }
            None => break child.kill().and_then(|()| child.wait()).map(|_| None)?,
            ended => break ended,
        }
    };
    let text = |mut file: File| -> io::Result<String> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok(Output { status, stdout: text(stdout)?, stderr: text(stderr)? })
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    /// How it ended, and the line that most likely says why.
    pub fn complaint(&self) -> String {
        let ending = self.status.map_or("it ran out of time".into(), |status| status.to_string());
        let lines = || self.stderr.lines().chain(self.stdout.lines()).filter(|line| !line.trim().is_empty());
        match lines().find(|line| line.to_lowercase().contains("error")).or_else(|| lines().next()) {
            Some(line) if self.status.is_some_and(|status| status.code().is_some()) => line.trim().into(),
            Some(line) => format!("{} ({ending})", line.trim()),
            None => ending,
        }
    }
}
