//! Names of numbered files, such as `scan/reel1_%07d.dpx`.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::container::files::staging::folder_of;

/// A folder, and the text before and after a frame number in the names of its files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    pub(crate) folder: PathBuf,
    pub(crate) prefix: String,
    /// The least number of digits.
    pub(crate) width: usize,
    pub(crate) suffix: String,
}

impl Pattern {
    /// Reads a path whose file name holds `%d` or the like of `%06d`. The last one is the number.
    pub fn parse(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        name.rmatch_indices('%').find_map(|(at, _)| {
            let (digits, suffix) = name[at + 1..].split_once('d')?;
            let width = match digits {
                "" => 1,
                // `%20` is a space in a downloaded name, not a width.
                _ if digits.starts_with('0') || digits.len() == 1 => digits.parse::<u8>().ok()?.into(),
                _ => return None,
            };
            let text = |text: &str| text.replace("%%", "%");
            Some(Self {
                folder: folder_of(path).into(),
                prefix: text(&name[..at]),
                width,
                suffix: text(suffix),
            })
        })
    }

    /// The name of one file, without its folder.
    pub fn name(&self, number: u64) -> String {
        format!("{}{number:0width$}{}", self.prefix, self.suffix, width = self.width)
    }

    /// The files that match, with any number of digits, in numeric order.
    pub fn files(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            files.extend(
                entry.file_name().to_str().and_then(|name| self.number(name)).map(|n| (n, entry.path())),
            );
        }
        files.sort();
        Ok(files)
    }

    fn number(&self, name: &str) -> Option<u64> {
        let digits = name.strip_prefix(&self.prefix)?.strip_suffix(&self.suffix)?;
        digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
    }
}
