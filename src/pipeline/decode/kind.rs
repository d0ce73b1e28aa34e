//! The kinds of decoded output.

use std::{fmt, path::Path};

/// What decoded pictures are written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// `.tif` or `.tiff`: an uncompressed file for each frame.
    Tiff,
    /// `.dpx`: a file for each frame.
    Dpx,
    /// `.png`: a file for each frame.
    Png,
    /// `.raw` or `.yuv`: planes in the codestream's order, unshifted, in one byte a sample or two little-endian.
    Raw,
    /// `.y4m`, or `-` for standard output: YUV4MPEG2.
    Y4m,
    /// `.mkv`: FFV1 and PCM in Matroska.
    Ffv1,
    /// `.mov`: uncompressed video and PCM in QuickTime.
    QuickTime,
    /// `.mp4`: a small, lossy copy for watching.
    Review,
}

impl Kind {
    /// The kind that `path` names.
    pub fn of(path: &Path) -> Option<Self> {
        Some(match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "tif" | "tiff" => Self::Tiff,
            "dpx" => Self::Dpx,
            "png" => Self::Png,
            "raw" | "yuv" => Self::Raw,
            "y4m" => Self::Y4m,
            "mkv" => Self::Ffv1,
            "mov" => Self::QuickTime,
            "mp4" => Self::Review,
            _ if path == Path::new("-") => Self::Y4m,
            _ => return None,
        })
    }

    /// Whether a file holds one frame.
    pub(super) fn is_still(self) -> bool {
        matches!(self, Self::Tiff | Self::Dpx | Self::Png)
    }

    /// Whether a file holds sound, and gives each frame its own time.
    pub(super) fn is_movie(self) -> bool {
        matches!(self, Self::Ffv1 | Self::QuickTime | Self::Review)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Tiff => "TIFF",
            Self::Dpx => "DPX",
            Self::Png => "PNG",
            Self::Raw => "raw video",
            Self::Y4m => "Y4M",
            Self::Ffv1 => "FFV1",
            Self::QuickTime => "uncompressed QuickTime",
            Self::Review => "a review copy",
        })
    }
}
