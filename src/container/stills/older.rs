//! The files that are there already, and that a reader would take for part of a new sequence.

use std::{fs, io, path::PathBuf};

use super::sound::{existing_sound, prefix_of};
use crate::container::{
    error::{Error, Result},
    files::staging::refuse_existing,
    output::WriteOptions,
    pattern::Pattern,
};

pub(crate) struct Older<'a> {
    pattern: &'a Pattern,
    /// The sound tracks of the new sequence.
    tracks: usize,
    /// In numeric order.
    pub frames: Vec<(u64, PathBuf)>,
    pub sound: Vec<PathBuf>,
}

impl<'a> Older<'a> {
    pub fn find(pattern: &'a Pattern, tracks: usize) -> Result<Self> {
        let frames = match pattern.files() {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
            listed => listed.map_err(Error::io(&pattern.folder, None))?,
        };
        Ok(Self { pattern, tracks, frames, sound: existing_sound(&pattern.folder, &pattern.prefix, tracks) })
    }

    /// The files that must go, first frame first, or the reason why they may not.
    ///
    /// A stretch may be added to a sequence. It may not overwrite one that has frames outside it: those
    /// could be another film, which must not stay, or other stretches of this one, which must not go.
    pub(super) fn replaced(self, options: &WriteOptions) -> Result<Vec<PathBuf>> {
        let numbers = options.first_number..options.end_number.unwrap_or(u64::MAX);
        let outside = self.frames.iter().find(|(number, _)| !numbers.contains(number));
        let sound = match outside {
            Some((_, path)) if options.overwrite => return Err(Error::OutsideRange(path.clone())),
            Some(_) if self.tracks == 0 => &[],
            _ => &self.sound[..],
        };
        if let Some(sound) = sound.first()
            && let Some(other) = self.other_sequence()
        {
            return Err(Error::SharedSound { sound: sound.clone(), other });
        }
        let frames = self.frames.iter().filter(|(number, _)| numbers.contains(number)).map(|(_, path)| path);
        frames
            .chain(sound)
            .map(|path| refuse_existing(path, options.overwrite).map(|()| path.clone()))
            .collect()
    }

    /// A file of another sequence in the folder whose sound has the same name, such as scans of the film.
    fn other_sequence(&self) -> Option<PathBuf> {
        let Pattern { folder, prefix, suffix, .. } = self.pattern;
        let is_other = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_numbered =
                name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
            // A name such as `1.j2c.md5` is a frame's companion, and no frame.
            is_numbered && !name.contains(suffix) && prefix_of(path) == *prefix
        };
        fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path()).find(is_other)
    }
}
