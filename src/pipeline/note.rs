//! What the user should know about a job that has succeeded.

use crate::{
    encode::{plan::ConfigNote, sharing::Shortfall},
    picture::Format,
    source,
    text::counted,
};

/// Information about a finished job, or a warning that something was lost.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum Note {
    /// About how the input was read.
    #[error(transparent)]
    Source(source::Note),
    /// About the settings.
    #[error(transparent)]
    Config(ConfigNote),
    #[error("FFmpeg cannot show {0} from JPEG 2000, so it is widened without loss")]
    Widened(Format),
    #[error("FFmpeg shows {0} from JPEG 2000 wrongly; other decoders show it rightly")]
    ShownWrongly(Format),
    #[error("FFmpeg shows X'Y'Z' as RGB when it is coded with the High-Throughput coder")]
    XyzShownAsRgb,
    #[error("this output has no place for the input's {}", .0.join(", "))]
    Unrecorded(Vec<&'static str>),
    #[error(
        "this output has no place for the input's variable timing; from frame {frame} on, frames play at other times"
    )]
    TimingLost { frame: u64 },
    #[error(
        "an MXF file has no checksums, so damage to it may show only against its source; a .mj2 or .mov file has them"
    )]
    NoChecksums,
    #[error("{0}")]
    Shortfall(Shortfall),
    #[error("resumed after {}", counted(frames, "frame"))]
    Resumed { frames: u64 },
    #[error("these frames were added to {} of the same pattern", counted(files, "older file"))]
    AddedToSequence { files: u64 },
}

impl Note {
    /// Whether the output lacks something that the input has. Such a note should never be hidden.
    pub fn is_loss(&self) -> bool {
        match self {
            Self::Source(note) => note.is_loss(),
            _ => matches!(self, Self::Unrecorded(_) | Self::TimingLost { .. }),
        }
    }
}

impl serde::Serialize for Note {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
