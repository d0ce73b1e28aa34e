//! Finding the files of an image sequence, from a folder or a pattern.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use crate::{
    container::Pattern,
    source::error::{Result, StillError},
};

const IMAGE_EXTENSIONS: [&str; 32] = [
    "bmp", "cin", "dng", "dpx", "exr", "fits", "gif", "j2c", "j2k", "jhc", "jls", "jp2", "jpc", "jpeg",
    "jpg", "jph", "jxl", "pam", "pbm", "pcx", "pfm", "pgm", "png", "pnm", "ppm", "qoi", "sgi", "stk", "tga",
    "tif", "tiff", "webp",
];

/// The images that `path` stands for, in order; `None` if it is a plain file.
pub(crate) fn find(path: &Path) -> Result<Option<Vec<PathBuf>>> {
    let pattern = match path.metadata() {
        Ok(found) if found.is_dir() && !crate::container::package::Package::is_named_by(path) => {
            folder_pattern(path)?
        }
        // A file that exists is just a file, whatever is in its name.
        Ok(_) => return Ok(None),
        Err(_) => match Pattern::parse(path) {
            Some(pattern) => pattern,
            None => return Ok(None),
        },
    };
    let files = pattern.files().map_err(unlisted(&pattern.folder))?;
    if files.is_empty() {
        return Err(StillError::NoMatch { pattern: path.into() }.into());
    }
    for ((before, first), (after, second)) in files.iter().zip(&files[1..]) {
        let files = || [first.clone(), second.clone()];
        match after - before {
            0 => return Err(StillError::SameNumber { files: files() }.into()),
            1 => {}
            _ => return Err(StillError::Gap { first: before + 1, last: after - 1, files: files() }.into()),
        }
    }
    Ok(Some(files.into_iter().map(|(_, path)| path).collect()))
}

/// Whether a folder has numbered images in it.
pub fn holds_images(folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_str().and_then(around_number).is_some())
}

/// The one pattern that all numbered images in the folder follow.
fn folder_pattern(folder: &Path) -> Result<Pattern> {
    let names = names_in(folder)?;
    let mut patterns: BTreeSet<_> = names.iter().filter_map(|name| around_number(name)).collect();
    let text = |(prefix, suffix)| folder.join(format!("{prefix}%d{suffix}"));
    match (patterns.pop_first(), patterns.pop_first()) {
        (Some((prefix, suffix)), None) => {
            Ok(Pattern { folder: folder.into(), prefix: prefix.into(), width: 1, suffix: suffix.into() })
        }
        (Some(one), Some(other)) => {
            Err(StillError::SeveralSequences { folder: folder.into(), patterns: [one, other].map(text) }
                .into())
        }
        (None, _) => Err(StillError::NoImages { folder: folder.into() }.into()),
    }
}

/// The names in a folder, but for those that are not Unicode.
pub(super) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries =
        fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(unlisted(folder))?;
    Ok(entries.iter().filter_map(|entry| entry.file_name().into_string().ok()).collect())
}

fn unlisted(folder: &Path) -> impl FnOnce(io::Error) -> StillError {
    |cause| StillError::Unlisted { folder: folder.into(), cause: cause.into() }
}

/// The text before and after the last number in an image's name. Hidden files have none.
pub(super) fn around_number(name: &str) -> Option<(&str, &str)> {
    let (stem, extension) = name.rsplit_once('.').filter(|_| !name.starts_with('.'))?;
    IMAGE_EXTENSIONS.iter().find(|known| known.eq_ignore_ascii_case(extension))?;
    let end = stem.rfind(|c: char| c.is_ascii_digit())? + 1;
    Some((stem[..end].trim_end_matches(|c: char| c.is_ascii_digit()), &name[end..]))
}
