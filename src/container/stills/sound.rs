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
        // The folder's own name counts, however it is reached: as `.`, or through a link.
        let real = folder.canonicalize().unwrap_or_else(|_| folder.components().collect());
        [folder.join(format!("{prefix}audio")), with_suffix(real, &format!(".{prefix}audio"))].map(Self)
    }

    /// The file of one track, counted from 0, of `tracks`.
    pub fn path(&self, track: usize, tracks: usize) -> PathBuf {
        let number = if tracks == 1 { String::new() } else { (track + 1).to_string() };
        with_suffix(self.0.clone(), &format!("{number}.wav"))
    }

    /// The files that exist, in the order of their tracks.
    pub fn existing(&self) -> impl Iterator<Item = PathBuf> {
        let several = (0..).map(|track| self.path(track, usize::MAX)).take_while(|path| path.exists());
        Some(self.path(0, 1)).filter(|path| path.exists()).into_iter().chain(several)
    }
}

fn with_suffix(mut path: PathBuf, suffix: &str) -> PathBuf {
    path.as_mut_os_string().push(suffix);
    path
}

/// The WAV files of the sequence that `frame` is in, inside its folder or beside it, in track order.
pub(crate) fn sound_files(frame: &Path) -> Vec<PathBuf> {
    let stem = frame.file_stem().unwrap_or_default().to_string_lossy();
    let is_digit = |c: char| c.is_ascii_digit();
    let prefix = stem.trim_end_matches(|c| !is_digit(c)).trim_end_matches(is_digit);
    SoundStem::both(folder_of(frame), prefix).iter().flat_map(SoundStem::existing).collect()
}
