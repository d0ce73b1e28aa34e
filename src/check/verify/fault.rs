//! What can be wrong with a file, and what keeps a right file from being a whole copy.

use crate::{
    check::{Error, Mismatch},
    codestream,
    container::read::Flaw,
    picture::Format,
    source::{FrameRange, Note, Omission},
    text::counted,
};

/// Why a file fails verification.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Fault {
    /// A frame cannot be read, parsed or decoded, or is not of the source's format.
    #[error("{0}")]
    Unreadable(String),
    #[error("{0}")]
    Profile(String),
    /// A file of a package is not what its lists or its playlist say, or breaks its profile.
    #[error("{0}")]
    Package(String),
    #[error("it is {width}x{height} with {components} components; the limits are {max_side} and 4")]
    TooLarge { width: u32, height: u32, components: usize, max_side: u32 },
    #[error("it is {found} {property}, and its track {stated}")]
    UnlikeEntry { property: &'static str, found: u32, stated: u32 },
    #[error("it and its track disagree on whether the samples are signed")]
    SignUnlikeEntry,
    #[error("its JP2 header is not that of the first frame")]
    HeaderChanges,
    #[error("{0}")]
    Container(Flaw),
    #[error("the sample entry names the codec `{codec}`, which is not JPEG 2000")]
    Codec { codec: String },
    /// The frame had to be exact, since the caller demands it or other frames of the file are lossless.
    #[error("{first}")]
    NotExact { first: Mismatch },
    /// The frame is coded as lossless frames are, which some encoders also do for lossy ones.
    #[error("{first} (PSNR {psnr:.2} dB), though it is coded as a lossless frame")]
    ReversibleNotExact { first: Mismatch, psnr: f64 },
    #[error("its PSNR is {psnr:.2} dB, under {least}")]
    UnderFloor { psnr: f64, least: f64 },
    #[error("its PSNR is {psnr:.2} dB, and the encoder reported {reported:.2}")]
    UnderReported { psnr: f64, reported: f64 },
    #[error(
        "it does not resemble the source (PSNR {psnr:.2} dB): component {component} is further from it than \
         its quantisers allow"
    )]
    BeyondQuantisers { psnr: f64, component: usize },
    /// OpenJPEG decodes the frame, but its packets do not show how close it should be.
    #[error("its PSNR of {psnr:.2} dB cannot be judged: {reason}")]
    NoBound { psnr: f64, reason: codestream::Error },
    /// The file, the GPU or its decoder of the source is at fault. OpenJPEG alone gives a verdict to trust.
    #[error("OpenJPEG, with the source decoded in software, does not find what the GPU found")]
    ChecksDisagree,
    #[error("it is not the codestream that was verified as it was written")]
    NotAsVerified,
    #[error("it does not match its checksum")]
    Checksum,
    #[error("it does not decode to the samples that it was coded from")]
    SampleChecksum,
    /// [`Report::fixity`](super::Report::fixity) has the places.
    #[error("the file is not as it was written")]
    Damaged,
    #[error("its check ended in an internal error")]
    Internal,
    #[error("the file has {stored} frames, and the source {source_frames}")]
    FrameCount { stored: u64, source_frames: u64 },
    #[error("it ends at {end:.4} s, and in the source at {due:.4} s")]
    Timing { end: f64, due: f64 },
    #[error("sound tracks: the file has {stored}, and the source {source_tracks}")]
    SoundTracks { stored: usize, source_tracks: usize },
    #[error("sound track {number}: {reason}")]
    Sound { number: usize, reason: SoundFault },
    #[error("{tag}: the file has {stored}, and the source {expected}")]
    Tag { tag: &'static str, stored: String, expected: String },
}

/// How a sound track differs from the source's. Times are in seconds.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SoundFault {
    #[error("it is {stored}, and the source {expected}")]
    Format { stored: String, expected: String },
    #[error("its index gives {bytes} bytes to a sample of {format}")]
    SampleSize { bytes: u32, format: String },
    #[error("it has {stored} samples, and the source {source_samples}")]
    TooLong { stored: u64, source_samples: u64 },
    #[error("it ends after {samples} samples, before the source does")]
    TooShort { samples: u64 },
    #[error("it starts {delay:.4} s after the picture, and in the source {due:.4} s")]
    OutOfStep { delay: f64, due: f64 },
    #[error("sample {sample} of channel {channel} differs, at {time:.3} s")]
    Differs { sample: u64, channel: usize, time: f64 },
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// A way in which the input differs from what the file was compared with.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Caveat {
    #[error("the input is damaged in {}, the first at {first}", counted(*.count, "place"))]
    Damage { count: u64, first: String },
    #[error("the package's sound, timing and tags are conformed, and were not compared")]
    Conformed,
    #[error("the pictures were filtered")]
    Filtered,
    #[error("the pictures were converted to {0}")]
    Converted(Format),
    #[error("only frames {0} were compared")]
    Range(FrameRange),
    #[error("the sound was converted to another kind of sample")]
    SoundConverted,
    #[error("sound track {number} is lossy-coded in the input, and its decoded samples were rounded")]
    SoundRounded { number: usize },
    #[error("sound track {number} leaves out {samples} samples from before the first frame")]
    SoundCut { number: usize, samples: u64 },
    #[error("left out: {0}")]
    LeftOut(Omission),
    #[error("{0}")]
    Noted(Note),
    #[error("the file has no place for the {0}")]
    Unrecorded(&'static str),
    #[error("the file does not record the source's {0}, as those of version 0.1.0 often do not")]
    NotYetRecorded(&'static str),
}

impl Caveat {
    /// Whether frames that equal those compared may still differ from the input's own.
    pub fn alters_picture(&self) -> bool {
        self.is_unasked_loss() || matches!(self, Self::Filtered | Self::Converted(_))
    }

    /// The same for the sound track with this number.
    pub fn alters_sound(&self, track: usize) -> bool {
        match self {
            Self::SoundCut { number, .. }
            | Self::SoundRounded { number }
            | Self::Noted(Note::SoundMended { track: number, .. }) => *number == track,
            other => other.is_unasked_loss() || matches!(other, Self::SoundConverted),
        }
    }

    /// Whether picture or sound is missing that the user did not choose to leave out.
    fn is_unasked_loss(&self) -> bool {
        match self {
            Self::LeftOut(omission) => omission.is_picture_or_sound() && !omission.was_asked_for(),
            other => matches!(other, Self::Damage { .. }),
        }
    }
}
