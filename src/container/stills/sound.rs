//! The names of the WAV files that belong to a numbered sequence.
//!
//! The sound of `reel/pic%06d.j2c` is `reel/picaudio.wav`, or beside the folder `reel.picaudio.wav`.
//! Several tracks are numbered from 1: `audio1.wav`, `audio2.wav`.

use std::path::{Path, PathBuf};

use crate::container::files::staging::folder_of;

/// All of a WAV file's path that precedes its number.
pub(super) struct SoundStem(PathBuf);

impl SoundStem {
    /// Inside the folder, and then beside it.
    pub fn both(folder: &Path, prefix: &str) -> [Self; 2] {
        companion_paths(folder, &format!("{prefix}audio")).map(Self)
    }

    /// The file of one track, counted from 0, of `tracks`.
    pub fn path(&self, track: usize, tracks: usize) -> PathBuf {
        let number = if tracks == 1 { String::new() } else { (track + 1).to_string() };
        with_suffix(self.0.clone(), &format!("{number}.wav"))
    }

    /// The files that a reader would find once `written` tracks are there, as far as they exist now.
    pub fn existing(&self, written: usize) -> impl Iterator<Item = PathBuf> {
        let numbered = (0..).map(|track| (track, self.path(track, usize::MAX)));
        let several =
            numbered.take_while(move |(track, path)| written > 1 && *track < written || path.exists());
        [self.path(0, 1)].into_iter().chain(several.map(|(_, path)| path)).filter(|path| path.exists())
    }
}

/// The two places of a file that goes with a sequence: inside its folder, and then beside it.
pub(super) fn companion_paths(folder: &Path, name: &str) -> [PathBuf; 2] {
    // The folder's own name counts, however it is reached: as `.`, or through a link.
    let real = folder.canonicalize().unwrap_or_else(|_| folder.components().collect());
    [folder.join(name), with_suffix(real, &format!(".{name}"))]
}

fn with_suffix(mut path: PathBuf, suffix: &str) -> PathBuf {
    path.as_mut_os_string().push(suffix);
    path
}

/// The WAV files of the sequence that `frame` is in, inside its folder or beside it, in track order.
pub(crate) fn sound_files(frame: &Path) -> Vec<PathBuf> {
    existing_sound(folder_of(frame), &prefix_of(frame), 0)
}

/// As [`SoundStem::existing`], for both places.
pub(super) fn existing_sound(folder: &Path, prefix: &str, written: usize) -> Vec<PathBuf> {
    SoundStem::both(folder, prefix).iter().flat_map(|stem| stem.existing(written)).collect()
}

/// The text before the last number in a file's name, extension aside.
pub(super) fn prefix_of(frame: &Path) -> String {
    let (stem, is_digit) =
        (frame.file_stem().unwrap_or_default().to_string_lossy(), |c: char| c.is_ascii_digit());
    stem.trim_end_matches(|c| !is_digit(c)).trim_end_matches(is_digit).into()
}
