//! What the user should know about a decoding job that has succeeded.

use crate::{picture::Format, text::counted};

/// Information about a finished job, or a warning that something was lost. Tracks count from 1.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum Note {
    #[error("this output cannot hold {from}, so it is widened without loss to {to}")]
    Widened { from: Format, to: Format },
    #[error(
        "this output cannot hold {0}, so it is converted to RGB, which does not give the same samples back"
    )]
    ConvertedToRgb(Format),
    #[error("X', Y' and Z' are stored unchanged as red, green and blue, so viewers may show wrong colours")]
    XyzAsRgb,
    #[error("the colours are converted to BT.709, and any outside it are clipped")]
    ConvertedToBt709,
    #[error("a review copy has no alpha, so that is left out")]
    AlphaLeftOut,
    #[error("this output has no place for the input's {}", .0.join(", "))]
    Unrecorded(Vec<&'static str>),
    #[error(
        "this output has no place for the input's variable timing; from frame {frame} on, frames play at other times"
    )]
    TimingLost { frame: u64 },
    #[error("the input states no frame rate, so it is taken to be 24")]
    RateAssumed,
    #[error("the input's edit list is not applied, so all stored frames are given")]
    EditsIgnored,
    #[error("standard output has no place for the sound, so that is left out")]
    SoundLeftOut,
    #[error("the input has {} of compressed sound or other data, which this output lacks", counted(.0, "track"))]
    TracksLeftOut(usize),
    #[error("sound track {track} loses the {} before its first frame", counted(samples, "sample"))]
    SoundCut { track: usize, samples: u64 },
    #[error("sound track {track} begins with {} of silence, to stay in sync", counted(samples, "sample"))]
    SoundPadded { track: usize, samples: u64 },
    #[error("the channels of sound track {track} are put in WAV's order")]
    ChannelsReordered { track: usize },
    #[error("sound track {track} is mixed down to stereo")]
    MixedDown { track: usize },
    #[error("the range ends past the input's {}", counted(frames, "frame"))]
    RangePastEnd { frames: u64 },
    #[error("the decoder found fault with {}, first with frame {first}: {message}", counted(frames, "frame"))]
    Doubtful { frames: u64, first: u64, message: String },
}

impl Note {
    /// Whether the output lacks something that the input has. Such a note should never be hidden.
    pub fn is_loss(&self) -> bool {
        !matches!(
            self,
            Self::Widened { .. }
                | Self::ConvertedToBt709
                | Self::RateAssumed
                | Self::SoundPadded { .. }
                | Self::ChannelsReordered { .. }
                | Self::MixedDown { .. }
                | Self::RangePastEnd { .. }
        )
    }
}
