//! Finding the files of an image sequence, from a folder or a pattern.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use crate::{
    container::Pattern,
    source::error::{Result, refusal},
};

const IMAGE_EXTENSIONS: [&str; 31] = [
    "bmp", "cin", "dng", "dpx", "exr", "fits", "gif", "j2c", "j2k", "jhc", "jls", "jp2", "jpc", "jpeg",
    "jpg", "jph", "jxl", "pam", "pbm", "pcx", "pfm", "pgm", "png", "pnm", "ppm", "qoi", "sgi", "tga", "tif",
    "tiff", "webp",
];

/// The images that `path` stands for, in order; `None` if it is a plain file.
pub(crate) fn find(path: &Path) -> Result<Option<Vec<PathBuf>>> {
    let pattern = match path.metadata() {
        Ok(found) if found.is_dir() => folder_pattern(path)?,
        // A file that exists is just a file, whatever is in its name.
        Ok(_) => return Ok(None),
        Err(_) => match Pattern::parse(path) {
            Some(pattern) => pattern,
            None => return Ok(None),
        },
    };
    let files =
        pattern.files().map_err(|cause| refusal!("cannot list {}: {cause}", pattern.folder.display()))?;
    if files.is_empty() {
        return Err(refusal!("no file matches {}", path.display()));
    }
    for ((before, first), (after, second)) in files.iter().zip(&files[1..]) {
        let (first, second) = (first.display(), second.display());
        let missing = match after - before {
            0 => return Err(refusal!("{first} and {second} have the same number")),
            1 => continue,
            2 => format!("number {} is", before + 1),
            _ => format!("numbers {} to {} are", before + 1, after - 1),
        };
        return Err(refusal!("the sequence has a gap: {missing} missing between {first} and {second}"));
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
    let unlisted = |cause| refusal!("cannot list {}: {cause}", folder.display());
    let mut patterns = BTreeSet::new();
    for entry in fs::read_dir(folder).map_err(unlisted)? {
        let name = entry.map_err(unlisted)?.file_name();
        patterns.extend(
            name.to_str()
                .and_then(around_number)
                .map(|(prefix, suffix)| (prefix.to_owned(), suffix.to_owned())),
        );
    }
    let text = |(prefix, suffix): &(String, String)| {
        folder.join(format!("{prefix}%d{suffix}")).display().to_string()
    };
    match (patterns.pop_first(), patterns.first()) {
        (Some((prefix, suffix)), None) => Ok(Pattern { folder: folder.into(), prefix, width: 1, suffix }),
        (Some(one), Some(other)) => Err(refusal!(
            "{} holds more than one sequence; name the one you want, such as '{}' or '{}'",
            folder.display(),
            text(&one),
            text(other)
        )),
        (None, _) => Err(refusal!("{} holds no numbered images", folder.display())),
    }
}

/// The text before and after the last number in an image's name. Hidden files have none.
fn around_number(name: &str) -> Option<(&str, &str)> {
    let (stem, extension) = name.rsplit_once('.').filter(|_| !name.starts_with('.'))?;
    IMAGE_EXTENSIONS.iter().find(|known| known.eq_ignore_ascii_case(extension))?;
    let end = stem.rfind(|c: char| c.is_ascii_digit())? + 1;
    Some((stem[..end].trim_end_matches(|c: char| c.is_ascii_digit()), &name[end..]))
}
