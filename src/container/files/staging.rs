//! Temporary names for unfinished output, so that a failure leaves nothing that looks finished.

use std::{
    collections::BTreeSet,
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use tempfile::{Builder, TempPath};

use crate::container::error::{Error, Result, require};

/// Every temporary file and folder that exists now. The lock is held while one is made or published.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Removes this process's unfinished output, and stops any more from being begun or published.
///
/// It is for a program that is about to exit on a signal: other threads' writers wait for ever.
pub fn abandon_unfinished_files() {
    let unfinished = UNFINISHED.lock();
    unfinished.iter().for_each(|path| remove(path));
    std::mem::forget(unfinished);
}

fn remove(path: &Path) {
    // Other threads may still be adding files to a folder, until it is gone.
    while let Err(error) = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)) {
        if error.kind() != io::ErrorKind::DirectoryNotEmpty {
            break;
        }
    }
}

/// A temporary file or folder beside the output, removed when it is dropped.
pub(crate) struct Staging {
    path: PathBuf,
    overwrite: bool,
    /// Whether it stays after a failure, for a later run to finish.
    is_kept: bool,
}

impl Staging {
    /// A file that will become `target`.
    pub fn file(target: &Path, overwrite: bool) -> Result<(Self, File)> {
        let mut unfinished = UNFINISHED.lock();
        // Leaves room in the 255 bytes of a name.
        let name: String =
            target.file_name().unwrap_or_default().to_string_lossy().chars().take(50).collect();
        let made = Builder::new()
            .prefix(&format!("{name}."))
            .suffix(".partial")
            .make_in(folder_of(target), |path| File::create_new(path));
        let (file, path) = made.and_then(|file| Ok(file.keep()?)).map_err(|error| {
            // The library's own message names the temporary file.
            Error::io(target, None)(error.kind().into())
        })?;
        unfinished.push(path.clone());
        // What replaces a private file is private from its first byte.
        inherit_access(&path, target);
        Ok((Self { path, overwrite, is_kept: false }, file))
    }

    /// A folder whose files will move up into `parent`.
    pub fn folder(parent: &Path, overwrite: bool) -> Result<Self> {
        let mut unfinished = UNFINISHED.lock();
        let mut builder = Builder::new();
        builder.prefix("mj2.").suffix(".partial").permissions(Permissions::from_mode(0o777));
        let path = builder.tempdir_in(parent).map_err(Error::io(parent, None))?.keep();
        unfinished.push(path.clone());
        Ok(Self { path, overwrite, is_kept: false })
    }

    /// A file that is never removed.
    pub fn kept(path: &Path, overwrite: bool) -> Self {
        Self { path: path.into(), overwrite, is_kept: true }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Renames each finished and synced file to its target, and syncs their folders.
    pub fn publish(self, moves: impl Iterator<Item = (PathBuf, PathBuf)> + Clone) -> Result<()> {
        self.publish_in_place_of(&[], moves)
    }

    /// As [`Staging::publish`], after removing `older`, so that not even a crash mixes old and new files.
    pub fn publish_in_place_of(
        self,
        older: &[PathBuf],
        moves: impl Iterator<Item = (PathBuf, PathBuf)> + Clone,
    ) -> Result<()> {
        let _no_signal_meanwhile = UNFINISHED.lock();
        for (from, target) in moves.clone() {
            refuse_existing(&target, self.overwrite)?;
            inherit_access(&from, &target);
        }
        older.iter().try_for_each(|path| fs::remove_file(path).map_err(Error::io(path, None)))?;
        let mut folders = BTreeSet::new();
        for (from, target) in moves {
            folders.insert(folder_of(&target).to_owned());
            let mut from = TempPath::try_from_path(from).map_err(Error::io(&target, None))?;
            from.disable_cleanup(self.is_kept);
            let moved = if self.overwrite { from.persist(&target) } else { from.persist_noclobber(&target) };
            moved.map_err(|failure| Error::io(&target, None)(failure.error))?;
        }
        // Some network file systems cannot sync a folder; the files themselves are safe by now.
        folders.iter().for_each(|folder| _ = File::open(folder).and_then(|folder| folder.sync_all()));
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let mut unfinished = UNFINISHED.lock();
        if !self.is_kept {
            remove(&self.path);
        }
        unfinished.retain(|path| *path != self.path);
    }
}

/// Gives `new` the owner, group and permissions of `old`, if that exists.
fn inherit_access(new: &Path, old: &Path) {
    let Ok(old) = old.metadata() else { return };
    // Only root can give a file away, and some file systems have neither owners nor permissions.
    _ = chown(new, None, Some(old.gid()));
    _ = chown(new, Some(old.uid()), None);
    _ = fs::set_permissions(new, Permissions::from_mode(old.mode() & 0o777));
}

/// The file that `path` leads to through any links, so that replacing it leaves the links as they are.
/// It need not exist. [`refuse_existing`] must have passed, which rules out a circle of links.
pub(crate) fn link_target(path: &Path) -> PathBuf {
    path.read_link().map_or_else(|_| path.into(), |target| link_target(&folder_of(path).join(target)))
}

/// Refuses a target that may not be replaced.
pub(crate) fn refuse_existing(target: &Path, overwrite: bool) -> Result<()> {
    match target.metadata() {
        Ok(found) => require!(found.is_file(), NotRegularFile(target.into())),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
        Err(cause) => return Err(Error::io(target, None)(cause)),
    }
    match target.symlink_metadata() {
        Ok(_) if !overwrite => Err(Error::Exists(target.into())),
        _ => Ok(()),
    }
}

/// The folder that holds `path`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
