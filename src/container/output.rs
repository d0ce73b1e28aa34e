//! What an output is to be: its kind, which its name picks, and its options.

use std::path::Path;

use super::{
    error::{Error, Result},
    pattern::Pattern,
};

/// The kinds of output. The name picks one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputKind {
    /// `.mj2` or `.mjp2`.
    Mj2,
    /// `.mov`.
    QuickTime,
    /// `.mxf`: OP1a.
    Mxf,
    /// A pattern that ends in `.j2c`, `.j2k` or `.jhc`: bare codestreams.
    Codestreams(Pattern),
    /// A pattern that ends in `.jp2`.
    Jp2(Pattern),
    /// A pattern that ends in `.jph`.
    Jph(Pattern),
    /// `-`: codestreams, one after another, on standard output.
    Stdout,
}

impl OutputKind {
    /// The kind that `path` names.
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let pattern =
            || Pattern::parse(path).ok_or_else(|| Error::NotNumbered { extension: extension.clone() });
        match extension.as_str() {
            "mj2" | "mjp2" => Ok(Self::Mj2),
            "mov" => Ok(Self::QuickTime),
            "mxf" => Ok(Self::Mxf),
            "j2c" | "j2k" | "jhc" => pattern().map(Self::Codestreams),
            "jp2" => pattern().map(Self::Jp2),
            "jph" => pattern().map(Self::Jph),
            _ if path == Path::new("-") => Ok(Self::Stdout),
            _ => Err(Error::UnknownKind(path.into())),
        }
    }

    /// The pattern of numbered files.
    pub fn pattern(&self) -> Option<&Pattern> {
        match self {
            Self::Codestreams(pattern) | Self::Jp2(pattern) | Self::Jph(pattern) => Some(pattern),
            _ => None,
        }
    }

    /// Whether this is one file that holds timing, colour tags and sound.
    pub fn is_movie(&self) -> bool {
        matches!(self, Self::Mj2 | Self::QuickTime | Self::Mxf)
    }

    /// Whether it can be resumed, be a part, and be joined from parts.
    pub fn is_resumable(&self) -> bool {
        matches!(self, Self::Mj2 | Self::QuickTime)
    }
}

/// What the encoder knows of a frame besides its codestream.
#[derive(Clone, Copy, Default)]
pub(crate) struct Measured {
    /// For the journal.
    pub squared_error: f64,
    pub sample_checksum: Option<u32>,
}

/// How to write an output. Build one with `..WriteOptions::default()`.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// Whether existing files may be replaced. Numbered files then replace the whole older sequence.
    pub overwrite: bool,
    /// Whether to write only what ISO/IEC 15444-3 defines.
    pub strict: bool,
    /// The number of the first numbered file.
    pub first_number: u64,
    /// The number before which numbered files end, if they are only a stretch of their sequence.
    pub end_number: Option<u64>,
    /// Whether the sound of numbered files goes beside their folder, as `FOLDER.audio.wav`, and not in it.
    pub sound_beside_folder: bool,
    /// Whether to leave out the checksums of a movie, or the manifest of numbered files.
    pub no_checksums: bool,
}
