//! Bytes that are no longer as they were written.

use std::{fmt, ops::Range, path::PathBuf};

use serde::Serialize;

/// What some bytes of an output hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "content", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Content {
    /// The boxes before a movie's samples.
    Header,
    /// A coded frame.
    Frame {
        /// From 0.
        frame: u64,
    },
    /// A stretch of sound, or a WAV file.
    Sound {
        /// From 1.
        track: usize,
        /// Counted in each channel, from the track's first. `None` for a whole file.
        samples: Option<Range<u64>>,
    },
    /// The samples of any other track, such as timecode, or a numbered file outside the sequence.
    Other,
    /// A movie's `moov` box, and the boxes that follow it.
    Index,
    /// The checksums themselves.
    Checksums,
    /// Bytes after a movie's last box.
    Surplus,
}

/// What is wrong with them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// They do not match their checksum.
    Changed,
    /// The file ends before they do, or is not there.
    Missing,
    /// They were not there when the file was written.
    Added,
    /// The system's words for why they cannot be read.
    Unreadable(String),
}

/// One stretch or file that is not as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Damage {
    /// What it holds.
    #[serde(flatten)]
    pub content: Content,
    /// The numbered file, WAV file or manifest. `None` in a movie.
    #[serde(serialize_with = "as_text")]
    pub file: Option<PathBuf>,
    /// Where it is in the movie, if that is known.
    pub bytes: Option<Range<u64>>,
    /// What is wrong with it.
    pub cause: Cause,
}

impl Damage {
    /// Of something whose place is not known.
    pub(in crate::container) fn new(content: Content, cause: Cause) -> Self {
        Self { content, file: None, bytes: None, cause }
    }
}

/// A path that is not Unicode would otherwise fail the whole report.
fn as_text<S: serde::Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(serializer)
}

impl std::error::Error for Damage {}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.content {
            Content::Header => write!(f, "the header"),
            Content::Frame { frame } => write!(f, "frame {frame}"),
            Content::Sound { track, samples: None } => write!(f, "sound track {track}"),
            Content::Sound { track, samples: Some(Range { start, end }) } => {
                write!(f, "sound track {track}, from sample {start} to {end},")
            }
            Content::Other if self.file.is_some() => write!(f, "a listed file"),
            Content::Other => write!(f, "timecode or other carried data"),
            Content::Index => write!(f, "the index"),
            Content::Checksums => write!(f, "the list of checksums"),
            Content::Surplus => write!(f, "data after the last box"),
        }?;
        // A name from a manifest must not steer the terminal.
        let name = self.file.as_ref().map(|file| file.to_string_lossy().replace(char::is_control, "?"));
        name.iter().try_for_each(|name| write!(f, " ({name})"))?;
        match &self.cause {
            Cause::Changed => write!(f, " does not match its checksum"),
            Cause::Missing => write!(f, " is missing or cut short"),
            Cause::Added => write!(f, " has been added"),
            Cause::Unreadable(reason) => write!(f, " cannot be read: {reason}"),
        }
    }
}
