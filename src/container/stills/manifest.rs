//! The manifest of numbered files, in the SFV format that `rhash -c` and `cksfv -f` check.
//!
//! A line is a file's name and its CRC-32. The checksums of samples, and that of the manifest itself, are in
//! comments. The sequences of one folder and prefix share a manifest, as they share their sound.

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Write as _,
    fs::{self, File},
    io::{self, Write},
    iter,
    path::{Path, PathBuf},
};

use super::sound::{companion_paths, prefix_of, sound_files};
use crate::container::{
    error::{Error, Result, require},
    files::staging::{Staging, folder_of},
    fixity::{Cause, Checksums, Content, Damage, FrameSums, checksum},
};

const FIRST_LINE: &str = "; mj2 checksums 1\n";
const SAMPLES: &str = "; samples ";
const LAST_LINE: &str = "; manifest ";

/// The two places of a sequence's manifest: inside its folder, and beside it.
pub(super) fn manifest_paths(folder: &Path, prefix: &str) -> [PathBuf; 2] {
    companion_paths(folder, &format!("{prefix}checksums.sfv"))
}

/// The manifests of the sequence that `frame` is in, as far as they exist.
#[cfg(feature = "check")]
pub(crate) fn manifest_files(frame: &Path) -> Vec<PathBuf> {
    manifest_paths(folder_of(frame), &prefix_of(frame)).into_iter().filter(|path| path.is_file()).collect()
}

#[derive(Default)]
struct Manifest {
    /// By each file's path from the manifest's folder.
    files: BTreeMap<String, FrameSums>,
    is_intact: bool,
}

impl Manifest {
    /// `None` if there is no such file, or another program wrote it.
    fn read(path: &Path) -> io::Result<Option<Self>> {
        if !path.is_file() {
            return Ok(None);
        }
        let bytes = fs::read(path)?;
        let (body, last_line) = bytes.split_at(bytes.len().saturating_sub(LAST_LINE.len() + 9));
        // Either mark is enough, so that damage to one cannot make the manifest look like a stranger's.
        if !bytes.starts_with(FIRST_LINE.as_bytes()) && !last_line.starts_with(LAST_LINE.as_bytes()) {
            return Ok(None);
        }
        let (mut files, mut samples) = (BTreeMap::new(), None);
        for line in String::from_utf8_lossy(body).lines() {
            let Some((name, sum)) = line.rsplit_once(' ') else { continue };
            let Ok(sum) = u32::from_str_radix(sum, 16) else { continue };
            if line.starts_with(SAMPLES) {
                samples = Some(sum);
            } else if !line.starts_with(';') {
                files.insert(name.into(), FrameSums { bytes: sum, samples: samples.take() });
            }
        }
        Ok(Some(Self { files, is_intact: last_line == closing_line(body).as_bytes() }))
    }

    fn text(&self) -> String {
        let mut text = String::from(FIRST_LINE);
        for (name, FrameSums { bytes, samples }) in &self.files {
            samples.inspect(|samples| _ = writeln!(text, "{SAMPLES}{samples:08X}"));
            _ = writeln!(text, "{name} {bytes:08X}");
        }
        let last_line = closing_line(text.as_bytes());
        text + &last_line
    }
}

fn closing_line(body: &[u8]) -> String {
    format!("{LAST_LINE}{:08X}\n", checksum(&[body]))
}

/// A listed file's own name. Only that counts, so a folder may be renamed with its companions.
fn own_name(listed: &str) -> &str {
    listed.rsplit('/').next().unwrap_or(listed)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// What tells the WAV files of one sequence apart, whatever its folder is called: `.wav`, `1.wav` and so on.
fn sound_suffix(name: &str) -> Option<&str> {
    name.rsplit_once("audio").map(|(_, suffix)| suffix).filter(|suffix| suffix.ends_with(".wav"))
}

/// Refuses to replace another program's file of the manifest's name, unless `overwrite` allows it.
pub(super) fn refuse_foreign(path: &Path, overwrite: bool) -> Result<()> {
    let is_ours = Manifest::read(path).map_err(Error::io(path, None))?.is_some();
    require!(is_ours || !path.exists() || path.is_file(), NotRegularFile(path.into()));
    require!(is_ours || overwrite || path.symlink_metadata().is_err(), Exists(path.into()));
    Ok(())
}

/// Brings the manifests of a sequence up to date once its new files are in place. `written` are those, with
/// their checksums if they have any. Older files that are still there keep their lines.
pub(super) fn update(
    folder: &Path,
    prefix: &str,
    is_beside: bool,
    written: &[(PathBuf, Option<FrameSums>)],
) -> Result<()> {
    // Several jobs may each be adding a stretch. Some cluster file systems have no locks.
    let _lock = File::open(folder).and_then(|folder| folder.lock().map(|()| folder));
    let names: HashSet<_> = written.iter().map(|(path, _)| file_name(path)).collect();
    let real_folder = file_name(&folder.canonicalize().map_err(Error::io(folder, None))?);
    for (beside, path) in [false, true].into_iter().zip(manifest_paths(folder, prefix)) {
        let older = Manifest::read(&path).map_err(Error::io(&path, None))?;
        let (existed, mut manifest) = (older.is_some(), older.unwrap_or_default());
        manifest.files.retain(|listed, _| {
            let home = if beside && !listed.contains('/') { folder_of(&path) } else { folder };
            !names.contains(own_name(listed)) && home.join(own_name(listed)).exists()
        });
        for (file, sums) in written.iter().filter(|_| beside == is_beside) {
            let name = file_name(file);
            let listed = match beside && folder_of(file) == folder {
                true => format!("{real_folder}/{name}"),
                false => name,
            };
            // The format takes a leading semicolon for a comment, and has no way to write a line break.
            let listed = if listed.starts_with([';', '#', ' ']) { format!("./{listed}") } else { listed };
            manifest.files.extend(sums.filter(|_| !listed.contains(['\n', '\r'])).map(|sums| (listed, sums)));
        }
        if !manifest.files.is_empty() {
            let (staging, mut file) = Staging::file(&path, true)?;
            let saved = file.write_all(manifest.text().as_bytes()).and_then(|()| file.sync_all());
            saved.map_err(Error::io(&path, None))?;
            let rename = (staging.path().into(), path);
            staging.publish(iter::once(rename))?;
        } else if existed {
            fs::remove_file(&path).map_err(Error::io(&path, None))?;
        }
    }
    Ok(())
}

impl Checksums {
    /// The checksums of numbered files, given in order, and of their sound; `None` if they have no manifest.
    pub fn of_numbered(frames: &[PathBuf]) -> io::Result<Option<Self>> {
        let Some(first) = frames.first() else { return Ok(None) };
        let (folder, extension) = (folder_of(first), first.extension());
        let (mut checksums, mut listed) = (Self::default(), BTreeMap::new());
        for path in manifest_paths(folder, &prefix_of(first)) {
            let Some(manifest) = Manifest::read(&path)? else { continue };
            listed.extend(manifest.files.into_iter().map(|(name, sums)| (own_name(&name).to_owned(), sums)));
            let flaw = Damage { file: Some(path), ..Damage::new(Content::Checksums, Cause::Changed) };
            checksums.flaws.extend((!manifest.is_intact).then_some(flaw));
        }
        // The manifest may be that of another sequence in the folder alone.
        if checksums.flaws.is_empty() && !listed.keys().any(|name| Path::new(name).extension() == extension) {
            return Ok(None);
        }
        for (frame, path) in (0..).zip(frames) {
            checksums.add_file(Content::Frame { frame }, path, listed.remove(&file_name(path)));
        }
        for (track, path) in (1..).zip(sound_files(first)) {
            let own = file_name(&path);
            let name = listed.keys().find(|name| sound_suffix(name) == sound_suffix(&own)).cloned();
            let sums = name.and_then(|name| listed.remove(&name));
            checksums.add_file(Content::Sound { track, samples: None }, &path, sums);
        }
        for (name, sums) in listed {
            // These files are not among those found, so checking them tells that they are missing.
            let content = match sound_suffix(&name).map(|suffix| suffix.trim_end_matches(".wav").parse()) {
                Some(track) => Content::Sound { track: track.unwrap_or(1), samples: None },
                None if Path::new(&name).extension() == extension => Content::Other,
                None => continue,
            };
            checksums.add_file(content, &folder.join(name), Some(sums));
        }
        Ok(Some(checksums))
    }
}
