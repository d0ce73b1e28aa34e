//! What a user should know about how an input was read.

use super::{error::StillNote, inventory::omissions::Omission, options::FrameRange};

/// What a user should know about how an input was read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Note {
    #[error("the input states no frame rate, so it is taken as 24")]
    RateAssumed,
    #[error("the range {range} ends past the input's {frames} frames")]
    RangePastEnd { range: FrameRange, frames: u64 },
    #[error(transparent)]
    Still(StillNote),
    #[error("NVDEC did not say whether these frames are intact")]
    NvdecGaveNoVerdict,
    /// What the options did not ask to leave out.
    #[error("left out: {}", .0.iter().map(Omission::to_string).collect::<Vec<_>>().join(", "))]
    LeftOut(Vec<Omission>),
    /// `changes` has the frame and the new value of the first few, and `count` counts them all.
    #[error(
        "the {tag} changes from {first} to {}{}; the output records only the first",
        Vec::from_iter(changes.iter().map(|(frame, value)| format!("{value} at frame {frame}"))).join(", "),
        if *count > changes.len() as u64 { format!(", and {count} times in all") } else { String::new() }
    )]
    TagChanges { tag: &'static str, first: String, changes: Vec<(u64, String)>, count: u64 },
    #[error("left out, as no longer true after the filter: {}", .0.join(", "))]
    TagsUntrue(Vec<&'static str>),
    #[error("left out: the pixels outside the OpenEXR display window, which FFmpeg does not decode")]
    OutsideDisplayWindow,
    /// Tracks count from 1, and the times are in seconds.
    #[error(
        "to stay in sync, sound track {track} has {filled:.3} s of gaps filled and {dropped:.3} s of overlap dropped"
    )]
    SoundMended { track: usize, filled: f64, dropped: f64 },
}

impl Note {
    /// Whether the output lacks something that the input has, or may hide damage.
    pub fn is_loss(&self) -> bool {
        match self {
            Self::Still(note) => note.is_loss(),
            _ => !matches!(self, Self::RateAssumed | Self::RangePastEnd { .. }),
        }
    }
}
