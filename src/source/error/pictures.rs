//! Why an input's pictures cannot be kept as they are.

use std::sync::Arc;

use crate::{container::read::FrameError, picture::Format};

/// Why an input's pictures cannot be kept as they are. None of these is damage.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum PictureError {
    /// `nearest` is FFmpeg's name of the format that would lose least.
    #[error("the input has floating-point samples ({name}), and JPEG 2000 holds integers")]
    Float { name: &'static str, nearest: &'static str },
    #[error("the input is a Bayer mosaic ({name}), which must be interpolated")]
    Bayer { name: &'static str },
    #[error("the input has {depth}-bit samples ({name}), and the limit is 16")]
    TooDeep { depth: u32, name: &'static str, nearest: &'static str },
    /// `value` is the whole word that holds the sample.
    #[error("a sample has the value {value}, which does not fit the {depth} bits that the input declares")]
    BeyondDepth { value: u16, depth: u32 },
    /// `name` is FFmpeg's name of the earlier pixel format.
    #[error("the picture changes from {from} to {to}")]
    FormatChanges { from: Format, to: Format, name: &'static str },
    #[error("the picture changes between full and limited range")]
    RangeChanges,
    #[error("the palette gains transparency")]
    PaletteGainsAlpha,
    #[error("the input is {from}, which does not widen to {to}")]
    NotWider { from: Format, to: Format },
    #[error("it lasts {seconds} s, which a file cannot record")]
    TooLong { seconds: i64 },
    #[error(
        "the input's {codec} has alpha or a second view, which is not supported: this FFmpeg's decoder skips it"
    )]
    AlphaSkipped { codec: &'static str },
    #[error("the MXF file has an item for each field, which FFmpeg would take for a frame")]
    FieldItems,
    /// The frame may well be sound.
    #[error("{0}")]
    Jpeg2000(Arc<FrameError>),
    #[error("the decoder gave a picture that lacks samples")]
    NoSamples,
    #[error("`{name}` is not a pixel format; `ffmpeg -pix_fmts` lists them")]
    UnknownPixelFormat { name: String },
    #[error("FFmpeg's filters have no pixel format for {format}")]
    CannotFilter { format: Format },
    #[error("the filter `{chain}` failed: {cause}")]
    FilterFailed { chain: String, cause: String },
}

/// Why the GPU does not decode an input.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum NvdecRefusal {
    #[error("the encoder runs on the CPU")]
    CpuBackend,
    #[error("the encoder runs on several cards")]
    SeveralCards,
    #[error("filters and changes of pixel format work in host memory")]
    Filtered,
    #[error("NVDEC cannot list the damage that it passes over")]
    ToleratesErrors,
    #[error("the input is not a single file")]
    NotOneFile,
    #[error("the picture is not progressive 4:2:0 of 8 or 10 bits")]
    PictureFormat,
    #[error("the input is not H.264, HEVC, VP9, AV1 or ProRes")]
    Codec,
    #[error("software is as fast, or notices more damage")]
    NoGain,
    #[error("the card or this FFmpeg has no decoder for it")]
    NoDecoder,
    #[error("its first frame differs from the software decoder's")]
    Differs,
    #[error("the driver's libnvcuvid is not installed")]
    NoLibrary,
    #[error("this FFmpeg was built without NVDEC")]
    NotInFfmpeg,
    #[error("the picture changes to {0}")]
    ChangesTo(String),
    #[error("the picture is cropped at the top or left")]
    Cropped,
    #[error("the picture has film grain that NVDEC leaves out")]
    FilmGrain,
    /// What went wrong when it was tried.
    #[error("{0}")]
    Failed(String),
}
