//! Why still images, or a sequence of them, cannot be read.

use std::{io, path::PathBuf, sync::Arc};

use crate::picture::Rational;

/// Why still images, or a sequence of them, cannot be read. None of these is damage.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum StillError {
    /// `name` is the path, or "standard input".
    #[error("{name}: {problem}")]
    Image { name: String, problem: StillProblem },
    #[error("cannot list {}: {cause}", folder.display())]
    Unlisted { folder: PathBuf, cause: Arc<io::Error> },
    #[error("no file matches {}", pattern.display())]
    NoMatch { pattern: PathBuf },
    #[error("{} holds no numbered images", folder.display())]
    NoImages { folder: PathBuf },
    /// `patterns` are two of those in the folder.
    #[error(
        "{} holds more than one sequence; name the one you want, such as '{}' or '{}'",
        folder.display(), patterns[0].display(), patterns[1].display()
    )]
    SeveralSequences { folder: PathBuf, patterns: [PathBuf; 2] },
    #[error("{} and {} have the same number", files[0].display(), files[1].display())]
    SameNumber { files: [PathBuf; 2] },
    /// The numbers from `first` to `last` are missing between the two `files`.
    #[error(
        "the sequence has a gap: {} missing between {} and {}",
        if first == last { format!("number {first} is") } else { format!("numbers {first} to {last} are") },
        files[0].display(), files[1].display()
    )]
    Gap { first: u64, last: u64, files: [PathBuf; 2] },
    #[error("the size of headerless video was given, and the input is an image sequence")]
    NotHeaderless,
    #[error("it is not clear whether {} {} the sound of these pictures: {cause}", list(files), if files.len() == 1 { "is" } else { "are" })]
    UnclearSound { files: Vec<PathBuf>, cause: SoundDoubt },
    #[error("{} lies beside the pictures, and is not sound that can be read: {cause}", path.display())]
    UnreadableSound { path: PathBuf, cause: String },
}

/// Why one image cannot be kept as it is.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum StillProblem {
    #[error("{what} is not supported")]
    Unsupported { what: String },
    #[error("the picture is {width}x{height}; each side must be 1 to {limit}")]
    Size { width: u32, height: u32, limit: u32 },
    /// `nearest` is FFmpeg's name of the pixel format that would lose least.
    #[error("it is CMYK, which must be converted to RGB")]
    Cmyk { nearest: &'static str },
    /// The column and the row count from 0, in stored order.
    #[error("the sample at column {x} of row {y} is {value}, and the header states {most} as the largest")]
    SampleTooLarge { value: u32, most: u16, x: usize, y: usize },
    #[error(
        "it holds several pictures, which is not supported within a sequence; give it as an input of its own"
    )]
    SeveralPictures,
    #[error("its channels {} are not supported, since only one picture is read", channels.join(", "))]
    ExtraChannels { channels: Vec<String> },
    #[error("it is a pipe, a folder or a device, and not a file that holds an image")]
    NotAFile,
    #[error("permission to read it is denied")]
    Forbidden,
    #[error("it is not a still image; give each video as an input")]
    NotStill,
}

/// Why WAV files beside an image sequence may or may not be its sound.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SoundDoubt {
    #[error("the folder holds other sequences too")]
    OtherSequences,
    #[error("they may be tracks, channels or versions")]
    SeveralFiles,
    /// Both are in seconds.
    #[error("it lasts {sound:.3} s, and the pictures last {pictures:.3} s at {rate} frames a second")]
    Length { sound: f64, pictures: f64, rate: Rational },
}

/// What a user should know about how still images were read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum StillNote {
    #[error("white is {white} in the input; its numbers are kept, as samples of {depth} bits")]
    WhiteBelowPeak { white: u16, depth: u32 },
    #[error("the input's reference codes for black and white, {black} and {white}, are not recorded")]
    ReferenceCodes { black: u32, white: u32 },
    #[error("the input's {count} grey bands are kept as the components of RGB")]
    BandsAsRgb { count: usize },
    #[error("CMYK is converted by the plain formula, and not by its ICC profile")]
    CmykProfile,
    #[error(
        "the pictures state no frame rate, so it is taken as {rate}, at which they last as long as their sound"
    )]
    RateFromSound { rate: Rational },
    /// Both are in seconds.
    #[error(
        "the sound lasts {sound:.3} s and the pictures {pictures:.3} s; they are taken to begin together"
    )]
    SoundLength { sound: f64, pictures: f64 },
}

impl StillNote {
    /// Whether the output lacks something that the input has.
    pub fn is_loss(&self) -> bool {
        matches!(self, Self::WhiteBelowPeak { .. } | Self::ReferenceCodes { .. } | Self::CmykProfile)
    }
}

fn list(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
}
