//! Noticing that an input is written to, replaced or added to while a job reads it.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::error::Error;
use crate::{container::stills::sound_files, source::survey};

/// What the file system says of one file. Times are in seconds and nanoseconds.
#[derive(PartialEq)]
struct FileState {
    path: PathBuf,
    len: u64,
    modified: (i64, i64),
    /// Unlike `modified`, this cannot be set back by the program that wrote.
    changed: (i64, i64),
    inode: u64,
}

/// The regular files of an input at one moment. A pipe has none.
pub(super) struct InputState {
    input: PathBuf,
    added: Vec<PathBuf>,
    files: Vec<FileState>,
}

impl InputState {
    pub fn of(input: &Path) -> Self {
        Self::with_sound(input, &[])
    }

    /// `added` are files of sound that go with the input.
    pub fn with_sound(input: &Path, added: &[PathBuf]) -> Self {
        let paths = match survey::files(input) {
            _ if input == Path::new("-") => vec!["/dev/stdin".into()],
            Ok(frames) if frames != [input] => [sound_files(&frames[0]), frames].concat(),
            // Whatever is wrong with the input, opening it will say.
            _ => vec![input.into()],
        };
        let state = |path: PathBuf| {
            let about = path.metadata().ok().filter(|about| about.is_file())?;
            let (modified, changed) =
                ((about.mtime(), about.mtime_nsec()), (about.ctime(), about.ctime_nsec()));
            Some(FileState { path, len: about.len(), modified, changed, inode: about.ino() })
        };
        let files = paths.into_iter().chain(added.to_vec()).filter_map(state).collect();
        Self { input: input.into(), added: added.to_vec(), files }
    }

    /// Fails, naming the first file that differs, unless all is as it was.
    pub fn check_unchanged(&self) -> Result<(), Error> {
        let now = Self::with_sound(&self.input, &self.added).files;
        if now == self.files {
            return Ok(());
        }
        let file = self.files.iter().zip(&now).find(|(then, now)| then.path == now.path && then != now);
        Err(Error::InputChanged(file.map_or(&self.input, |(file, _)| &file.path).clone()))
    }

    /// Each file's length and time of writing, which other machines that mount it see alike.
    pub fn versions(&self) -> Vec<(u64, (i64, i64))> {
        self.files.iter().map(|file| (file.len, file.modified)).collect()
    }
}
