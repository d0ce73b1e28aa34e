//! What the encoder refuses: formats, settings and frames.

use super::planes::PlaneError;

/// A format, setting or frame that is outside what the encoder takes.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum Invalid {
    /// The fault's message completes a sentence that starts with any name for the setting.
    #[error("{setting} {fault}")]
    Setting { setting: Setting, fault: SettingFault },
    #[error("{0}")]
    Planes(PlaneError),
    #[error("the picture is {width}x{height}; each side must be 1 to {limit}")]
    PictureSize { width: u32, height: u32, limit: u32 },
    #[error("the samples have {0} bits; the range is 8 to 16")]
    Depth(u32),
    #[error("chroma is subsampled {x} by {y}; each factor must be 1, 2 or 4")]
    Subsampling { x: u32, y: u32 },
    #[error("only YCbCr can be subsampled, and this picture is {format}")]
    NoChroma { format: String },
    #[error("the frame rate is {num}/{den}; it must be positive")]
    FrameRate { num: u32, den: u32 },
    #[error("`{0}` is not a size such as 64 or 128x32")]
    NotASize(String),
    #[error("`{0}` is not flat, scope, flat4k, scope4k or a size such as 1920x1080")]
    NotAFit(String),
    #[error("`{0}` is not a pattern such as natural, noise, checker-1 or 53-ll-3")]
    NotAPattern(String),
    #[error("there are no frames to time")]
    NoFrames,

    #[error("there are {layers} quality layers; the limit is {limit}")]
    TooManyLayers { layers: usize, limit: usize },
    #[error("quality layers need the block coder of Part 1; an HT code-block cannot be cut into layers")]
    LayersWithHt,
    #[error("a quality layer needs a cap in bytes or bits a second")]
    UncappedLayer,
    #[error("visual weighting chooses what to leave out, so it needs a lossy rate or quality layers")]
    VisualWhenLossless,
    #[error("these tiles, precincts and layers make {packets} packets; the limit is {limit}")]
    TooManyPackets { packets: u64, limit: u64 },
    #[error("the cap is {cap} bytes a frame; the headers alone take {least}")]
    CapUnderHeaders { cap: u64, least: u64 },
    #[error("a layer has a cap of {cap} bytes a frame; after {before} it needs at least {least}")]
    CapUnderLayer { cap: u64, before: u64, least: u64 },
    #[error("the codestream would take {length} bytes; the limit is {limit}")]
    TooLong { length: u64, limit: u64 },
    #[error("the finest quantiser gives {reached:.2} dB, short of the {goal} dB asked for")]
    PsnrOutOfReach { goal: f64, reached: f64 },

    #[error("only 4:4:4 YCbCr can be converted to RGB, and the frames are {format}")]
    NotConvertible { format: String },
    #[error("converting to RGB changes samples, so it needs a lossy rate")]
    LosslessConversion,
    #[error("the frames hold two views ({packing}), which scaling or padding them as one would spoil")]
    FitOfStereo { packing: String },
    #[error("signed samples have no colours to convert")]
    SignedConversion,
    #[error("H.273 matrix {0} cannot be converted to RGB")]
    Matrix(u8),
    #[error("the input's primaries (H.273 code {0}) cannot be turned into X'Y'Z'")]
    Primaries(u8),
    #[error("the input's transfer curve (H.273 code {0}) cannot be turned into X'Y'Z'")]
    Transfer(u8),
    #[error("the input's HDR curve (H.273 code {0}) cannot be turned into X'Y'Z'")]
    HdrTransfer(u8),

    #[error("{profile} needs unsigned samples, and the frames have signed ones")]
    SignedInProfile { profile: &'static str },
    /// `fit` names the [`Fit`](crate::Fit) that would cure its size, and `filter` is the FFmpeg filter
    /// that would cure its samples.
    #[error("{}", .rules.join("; "))]
    PictureOutsideProfile { rules: Vec<String>, fit: Option<String>, filter: Option<String> },
    #[error(
        "{format} at {frame_rate} frames a second is {megasamples:.0} Msamples/s, and {profile} ends at {limit}"
    )]
    SampleRateOverProfile {
        profile: &'static str,
        format: String,
        frame_rate: String,
        megasamples: f64,
        limit: u64,
    },
    /// `bytes` is `None` where the rate sets no cap.
    #[error(
        "{}, and {profile} allows {megabits} Mbit/s, or {cap} bytes a frame at {frame_rate} a second",
        .bytes.map_or("the rate has no cap".into(), |bytes| format!("the rate is {bytes} bytes a frame"))
    )]
    RateOverProfile { profile: &'static str, bytes: Option<u64>, megabits: u64, cap: u64, frame_rate: String },
    #[error("the cap is {cap} bytes a frame, and {profile} allows no frame under {least}")]
    CapUnderProfile { profile: &'static str, cap: u64, least: u64 },
}

/// One of the user's choices, so that a program can name it in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes it")]
pub enum Setting {
    #[error("the batch size")]
    Batch,
    #[error("the number of threads")]
    Threads,
    #[error("the PSNR in dB")]
    Psnr,
    #[error("the quality")]
    Quality,
    #[error("lossless coding")]
    Lossless,
    #[error("the block coder")]
    Coder,
    #[error("the code-block size")]
    Block,
    #[error("the number of wavelet levels")]
    Levels,
    #[error("the list of quality layers")]
    Layers,
    #[error("the progression")]
    Progression,
    #[error("the list of precinct sizes")]
    Precincts,
    #[error("the tile size")]
    Tile,
    #[error("PLT")]
    Plt,
    #[error("SOP")]
    Sop,
    #[error("EPH")]
    Eph,
}

/// What is wrong with a [`Setting`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes it and its fields")]
pub enum SettingFault {
    #[error("is {value}; the range is {least} to {most}")]
    OutOfRange { value: f64, least: f64, most: f64 },
    #[error("is {width}x{height}; each side must be a power of two, 4 or more")]
    BlockSides { width: u32, height: u32 },
    #[error("has {width}x{height}; each side must be a power of two from {least} to {most}")]
    PrecinctSides { width: u32, height: u32, least: u32, most: u32 },
    #[error("{width}x{height} has a side of {side}; with {levels} levels it must be a multiple of {unit}")]
    TileSide { width: u32, height: u32, side: u32, levels: u32, unit: u32 },
    #[error("{width}x{height} has {count} {unit}; the limit is {limit}")]
    TooLarge { width: u32, height: u32, count: u64, unit: &'static str, limit: u64 },
    #[error("{width}x{height} makes {count} {unit}; the limit is {limit}")]
    TooSmall { width: u32, height: u32, count: u64, unit: &'static str, limit: u64 },
    #[error("contradicts the profile: {rule}")]
    Contradicts { rule: String },
}

impl Setting {
    /// The refusal of this setting.
    pub(crate) fn has(self, fault: SettingFault) -> Invalid {
        Invalid::Setting { setting: self, fault }
    }

    /// Refuses a value outside `least..=most`.
    pub(crate) fn check_range(self, value: f64, least: f64, most: f64) -> Result<(), Invalid> {
        let fault = SettingFault::OutOfRange { value, least, most };
        if (least..=most).contains(&value) { Ok(()) } else { Err(self.has(fault)) }
    }
}
