//! Why an output could not be written.

use std::{
    io,
    path::{Path, PathBuf},
};

/// Why an output could not be written. Frames and tracks count from 0, and parts from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum Error {
    #[error("{} exists", .0.display())]
    Exists(PathBuf),
    #[error("{} holds {name}, and a package needs a folder of its own", folder.display())]
    FolderInUse { folder: PathBuf, name: String },
    #[error("{} is not a regular file", .0.display())]
    NotRegularFile(PathBuf),
    #[error(
        "the name {} picks no kind of output; end it in .mj2, .mov or .mxf, or give a pattern such as \
         frames/%06d.j2c (or .jp2, .jph), or - for standard output", .0.display()
    )]
    UnknownKind(PathBuf),
    #[error("a .{extension} file holds one frame; give a numbered name such as frames/%06d.{extension}")]
    NotNumbered { extension: String },
    #[error("{} lies outside the frames to write, and could be of another film", .0.display())]
    OutsideRange(PathBuf),
    #[error(
        "{} is the sound of {} too; give the output a folder of its own, or a prefix before the number",
        sound.display(), other.display()
    )]
    SharedSound { sound: PathBuf, other: PathBuf },
    #[error("only a .mj2 or .mov file can be resumed, be a part, or be joined from parts")]
    NotMovie,
    #[error("only a .mj2 file can be strict, and {} is QuickTime", .0.display())]
    StrictQuickTime(PathBuf),
    #[error(
        "a strict file allows sound of 8 or 16 bits up to 65535 Hz, and a track has {bits} bits at {rate} Hz"
    )]
    StrictSound { bits: usize, rate: u32 },
    #[error("only a .mj2 file can be strict, and {} is MXF", .0.display())]
    StrictMxf(PathBuf),
    #[error("MXF holds only whole-number samples, and sound track {} has floating-point ones", track + 1)]
    FloatSound { track: usize },
    #[error("there are {tracks} sound tracks; the limit of MXF is {limit}")]
    TooManyMxfTracks { tracks: usize, limit: usize },
    #[error("MXF has one frame rate, and frame {frame} is not on time for {rate} frames a second")]
    VariableRate { frame: u64, rate: crate::picture::Rational },
    #[error("standard output takes codestreams only, and has no place for the sound")]
    SoundOnStdout,
    #[error("sound in a WAV, MXF or strict file must begin with the first frame")]
    UnalignedSound,
    #[error("{0}")]
    Format(crate::error::Error),
    #[error("the first frame is no JPEG 2000 codestream: {0}")]
    NotCodestream(crate::codestream::Error),
    #[error("the timescale, frame rate or pixel aspect is zero")]
    ZeroRatio,
    #[error("a sound track has {channels} channels at {rate} Hz; it needs a rate and 1 to 1024 channels")]
    SoundFormat { channels: u16, rate: u32 },
    #[error("{bytes} bytes are not whole samples of a sound track {track}")]
    PartialSamples { track: usize, bytes: usize },
    #[error("frame {frame} has no duration")]
    NoDuration { frame: u32 },
    #[error("there are no frames to write")]
    NoFrames,
    #[error("a track has passed the format's limit of {} samples", u32::MAX)]
    TooManySamples,
    #[error("a codestream of {bytes} bytes does not fit a box; the limit is 4 GiB")]
    CodestreamTooLarge { bytes: usize },
    #[error("another run is writing {}", .0.display())]
    InUse(PathBuf),
    #[error(
        "{} is from another input, other settings or another version; delete it and {} to start again",
        journal.display(), partial.display()
    )]
    OtherJournal { journal: PathBuf, partial: PathBuf },
    #[error("{} is in the way, and has no journal; delete it to start again", .0.display())]
    NoJournal(PathBuf),
    #[error("frame {frame} is not where the earlier run had it; delete {0}.journal and {0}.partial", output.display())]
    MisplacedFrame { output: PathBuf, frame: u32 },
    #[error("{} is one of the parts; give the output another name", .0.display())]
    OutputIsPart(PathBuf),
    #[error("there are no parts to join")]
    NoParts,
    #[error("cannot join {}: it was not made as a part, or is cut short or changed", .0.display())]
    NotPart(PathBuf),
    #[error("cannot join {}: {cause}", path.display())]
    UnreadablePart { path: PathBuf, cause: io::Error },
    #[error("cannot join {}: {damage}; encode that part again", path.display())]
    DamagedPart { path: PathBuf, damage: Box<super::fixity::Damage> },
    #[error("parts are missing: {}", Vec::from_iter(first.iter().map(|index| format!("{index}/{count}"))).join(", "))]
    MissingParts { first: Vec<u32>, count: u32 },
    #[error("cannot join {} and {}: {how}", paths[0].display(), paths[1].display())]
    MismatchedParts { paths: [PathBuf; 2], how: Mismatch },
    #[error(
        "sound track {} of {} does not begin where the part before ends; encode the input in one run",
        track + 1, path.display()
    )]
    SoundGap { path: PathBuf, track: usize },
    #[error("the threads that write the output have stopped")]
    WritersStopped,
    #[error("cannot write {}{}: {cause}", path.display(), frame.map(|n| format!(" at frame {n}")).unwrap_or_default())]
    Io { path: PathBuf, frame: Option<u64>, cause: io::Error },
}

/// Why two parts do not belong next to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum Mismatch {
    #[error("they were made from different sources")]
    Source,
    #[error("they were made with different settings or versions")]
    Settings,
    #[error("the first is one of {0} parts, and the second of another division, into {1}")]
    Division(u32, u32),
    #[error("part {index}/{count} is repeated")]
    Repeated { index: u32, count: u32 },
    #[error("the input changes its format or frame rate between them")]
    Format,
    #[error("the second does not begin where the first ends")]
    Gap,
}

pub(super) type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// For `map_err`: names the file and the frame.
    pub(super) fn io(path: &Path, frame: Option<u64>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), frame, cause }
    }
}

/// Returns the given variant of [`Error`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($variant:tt)+) => {
        if !$condition {
            return Err($crate::container::error::Error::$($variant)+);
        }
    };
}
pub(super) use require;
