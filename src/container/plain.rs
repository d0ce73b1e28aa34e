//! Decoded pictures in files with no index: numbered stills, one plain file, or standard output.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use bytes::Bytes;

use super::{
    error::{Error, Result, require},
    files::staging::{Staging, folder_of, link_target, refuse_existing},
    output::WriteOptions,
    pattern::Pattern,
    stills::numbered::NumberedFiles,
    wav::Wav,
};
use crate::picture::{AudioBlock, Description};

/// Files get their names only in [`PlainFiles::finish`]; dropping this before that removes them.
pub(crate) enum PlainFiles {
    Numbered(Box<NumberedFiles>),
    Single(Box<SingleFile>),
}

/// Frames end to end, with a WAV file beside them for each sound track.
pub(crate) struct SingleFile {
    file: File,
    path: PathBuf,
    /// `None` for standard output.
    staging: Option<Staging>,
    /// The temporary name, the target and the file of each track.
    sound: Vec<(PathBuf, PathBuf, Wav)>,
    sound_staging: Option<Staging>,
    /// The sound of an older file of this name, which would be taken for the new one's.
    older: Vec<PathBuf>,
    frames: u64,
    bytes: u64,
}

/// `film.y4m.wav` for the first track, and `film.y4m.2.wav` for the second.
fn sound_path(path: &Path, track: usize) -> PathBuf {
    path.with_added_extension(if track == 0 { "wav".into() } else { format!("{}.wav", track + 1) })
}

impl PlainFiles {
    pub fn numbered(pattern: Pattern, description: &Description, options: &WriteOptions) -> Result<Self> {
        // Decoded pictures are there to be worked on, and a manifest would call that damage.
        let options = &WriteOptions { no_checksums: true, ..options.clone() };
        Ok(Self::Numbered(NumberedFiles::create(pattern, None, description, options)?.into()))
    }

    /// One file, or standard output for `-`, which takes no sound.
    pub fn single(path: &Path, description: &Description, overwrite: bool) -> Result<Self> {
        let (mut sound, mut sound_staging, mut older) = (Vec::new(), None, Vec::new());
        let (staging, file, path) = if path == Path::new("-") {
            require!(description.audio.is_empty(), SoundOnStdout);
            let name = PathBuf::from("to standard output");
            (None, io::stdout().as_fd().try_clone_to_owned().map_err(Error::io(&name, None))?.into(), name)
        } else {
            refuse_existing(path, overwrite)?;
            let names = (0..).map(|track| (track, sound_path(path, track)));
            for (track, name) in
                names.take_while(|(track, name)| *track < description.audio.len() || name.exists())
            {
                refuse_existing(&name, overwrite)?;
                let Some(audio) = description.audio.get(track) else {
                    older.push(name);
                    continue;
                };
                let folder =
                    sound_staging.take().map_or_else(|| Staging::folder(folder_of(path), overwrite), Ok)?;
                let staged = sound_staging.insert(folder).path().join(format!("{track}.wav"));
                let wav = Wav::create(&staged, audio).map_err(Error::io(&name, None))?;
                sound.push((staged, name, wav));
            }
            let target = link_target(path);
            let (staging, file) = Staging::file(&target, overwrite)?;
            (Some(staging), file, target)
        };
        Ok(Self::Single(
            SingleFile { file, path, staging, sound, sound_staging, older, frames: 0, bytes: 0 }.into(),
        ))
    }

    /// Adds a frame, whose bytes are `parts` end to end.
    pub fn write_frame(&mut self, mut parts: Vec<Bytes>) -> Result<()> {
        match self {
            Self::Numbered(files) if parts.len() == 1 => files.write_frame(parts.remove(0), None),
            Self::Numbered(files) => files.write_frame(parts.concat().into(), None),
            Self::Single(single) => {
                let written = parts.iter().try_for_each(|part| single.file.write_all(part));
                written.map_err(Error::io(&single.path, Some(single.frames)))?;
                single.frames += 1;
                single.bytes += parts.iter().map(|part| part.len() as u64).sum::<u64>();
                Ok(())
            }
        }
    }

    pub fn write_audio(&mut self, block: &AudioBlock) -> Result<()> {
        match self {
            Self::Numbered(files) => files.write_audio(block),
            Self::Single(single) => {
                let (_, target, wav) = &mut single.sound[block.track];
                require!(wav.has_samples() || block.start == 0, UnalignedSound);
                wav.write(&block.data).map_err(Error::io(target, None))
            }
        }
    }

    /// Completes, syncs and names the files. Returns their size in bytes.
    pub fn finish(self) -> Result<u64> {
        let SingleFile { file, path, staging, sound, sound_staging: _kept, older, mut bytes, .. } = match self
        {
            Self::Numbered(files) => return files.finish(),
            Self::Single(single) => *single,
        };
        let Some(staging) = staging else { return Ok(bytes) };
        let mut moves = Vec::new();
        for (staged, target, wav) in sound {
            bytes += wav.finish().map_err(Error::io(&target, None))?.0;
            moves.push((staged, target));
        }
        file.sync_all().map_err(Error::io(&path, None))?;
        moves.push((staging.path().into(), path));
        staging.publish_in_place_of(&older, moves.into_iter())?;
        Ok(bytes)
    }
}
