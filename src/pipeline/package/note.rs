//! What was chosen for a package, and what the user should know about it.

use crate::{
    convert::fit::Fit,
    picture::{Colour, Format, Rational},
    pipeline,
    text::counted,
};

/// A choice that was made for a package, or a warning about it.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum PackageNote {
    /// What any job can note.
    #[error(transparent)]
    Job(pipeline::Note),
    #[error("the picture is {} ({}) at {rate} frames a second", container_name(*.container), .container.size())]
    Container { container: Fit, rate: u32 },
    #[error("a 4K DCP plays only at 24 frames a second, so at {0} this one is 2K")]
    Only2k(u32),
    #[error("the input's {input} frames a second play at {played}, and any sound is resampled to match")]
    Retimed { input: Rational, played: Rational },
    #[error("the input's frames come unevenly, so they are repeated or dropped to make {0} a second")]
    Evened(Rational),
    #[error("validators warn of frames over 230 Mbit/s, and the largest here has {0} Mbit/s")]
    NearBitRateLimit(u64),
    #[error("App 2E does not allow {from} with these colours at this rate, so it becomes {to}")]
    Converted { from: Format, to: Format },
    #[error("App 2E has YCbCr only in the limited range, so the full range is scaled to it")]
    RangeLimited,
    #[error("the input lacks colour tags, so the package states {}", colour_name(*.0))]
    AssumedColour(Colour),
    #[error("the last frame is shown {} more, so that the sound ends on a whole sample", counted(*.0, "time"))]
    LastFrameHeld(u64),
    #[error("the input's codestreams keep the profile, so they are wrapped without being coded again")]
    Wrapped,
    #[error("the input is JPEG 2000, and is coded again because {0}")]
    CodedAgain(String),
    #[error("the sound is {soundfield}: {channels}")]
    Mix { soundfield: &'static str, channels: String },
    #[error("the input has no sound, so the package has silence")]
    Silent,
    #[error("a DCP has one mix, so this sound is left out: {0}")]
    SoundLeftOut(String),
    #[error("{0} is as long as the picture at the package's rate, so its speed is not changed")]
    StemFits(String),
    #[error("{track} goes on {seconds:.2} s after the picture, and is cut")]
    SoundCut { track: String, seconds: f64 },
    #[error("{track} ends {seconds:.2} s before the picture, and silence follows")]
    SoundPadded { track: String, seconds: f64 },
    #[error("{track} goes beyond full scale in {}, and is clipped there", counted(*.samples, "sample"))]
    SoundClipped { track: String, samples: u64 },
    #[error("a feature must mark its end credits, so {0} is put at the last frame")]
    MarkerAtEnd(&'static str),
    #[error("the subtitles are not Unicode, and are read as {0}")]
    SubtitleEncoding(&'static str),
    #[error("the language of the subtitles is not known, so it is recorded as undetermined")]
    SubtitleLanguage,
    #[error("{} after the last frame cannot be shown", counted(*.0, "subtitle"))]
    SubtitlesPastEnd(usize),
    #[error("validators will warn of the subtitle at frame {frame}, since {reason}")]
    SubtitleWarning { frame: u64, reason: &'static str },
    #[error("the font has {0} bytes, and some older servers take only 640 kB")]
    LargeFont(usize),
}

fn container_name(container: Fit) -> &'static str {
    match container {
        Fit::Flat => "2K flat",
        Fit::Scope => "2K scope",
        Fit::Flat4k => "4K flat",
        _ => "4K scope",
    }
}

fn colour_name(colour: Colour) -> &'static str {
    match (colour.primaries, colour.transfer) {
        (_, 16) => "HDR in PQ",
        (_, 18) => "HDR in HLG",
        (5 | 6, _) => "Rec. 601",
        (9, _) => "Rec. 2020",
        _ => "Rec. 709",
    }
}

impl PackageNote {
    /// Whether the package lacks something that the input has, or may be turned away. Such a note should
    /// never be hidden.
    pub fn is_warning(&self) -> bool {
        use PackageNote::*;
        match self {
            Job(note) => note.is_loss(),
            Evened(_) | NearBitRateLimit(_) | SoundLeftOut(_) | SoundCut { .. } | SoundClipped { .. } => true,
            SoundPadded { seconds, .. } => *seconds >= 1.0,
            SubtitlesPastEnd(_) | SubtitleWarning { .. } | LargeFont(_) => true,
            _ => false,
        }
    }
}
