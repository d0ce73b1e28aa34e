//! What a file says about its tracks, apart from their samples.

use serde::{Deserialize, Serialize};

use super::{Colour, ColourModel, Format, Rational, Subsampling};

/// A picture track and any number of sound tracks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// The picture.
    pub video: VideoTrack,
    /// The sound.
    pub audio: Vec<AudioTrack>,
}

impl Description {
    /// Silent, progressive video with square pixels, in which a frame lasts `frame_rate.den` ticks.
    pub fn new(format: Format, frame_rate: Rational) -> Self {
        let colour = match format.model {
            ColourModel::YCbCr => Colour::default(),
            ColourModel::Grey => Colour { full_range: true, ..Colour::default() },
            ColourModel::Rgb => Colour { matrix: 0, full_range: true, ..Colour::default() },
            // SMPTE ST 428-1.
            ColourModel::Xyz => Colour { primaries: 10, transfer: 17, matrix: 0, full_range: true },
        };
        let video = VideoTrack {
            format,
            colour,
            frame_rate,
            timescale: frame_rate.num,
            pixel_aspect: Rational::new(1, 1),
            field_order: FieldOrder::Progressive,
            chroma_siting: None,
            matrix: VideoTrack::UPRIGHT,
            icc_profile: None,
            mastering: None,
            light_level: None,
            timecode: None,
        };
        Self { video, audio: Vec::new() }
    }
}

/// The picture track.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VideoTrack {
    /// The size and kind of the samples.
    pub format: Format,
    /// Their colour tags.
    pub colour: Colour,
    /// The nominal frames per second. Each frame has its own duration.
    pub frame_rate: Rational,
    /// Ticks per second, the unit of those durations.
    pub timescale: u32,
    /// A pixel's width over its height.
    pub pixel_aspect: Rational,
    /// Which field is earlier. Frames are always stored whole.
    pub field_order: FieldOrder,
    /// Where subsampled chroma lies, if that is known.
    pub chroma_siting: Option<ChromaSiting>,
    /// The display matrix of ISO/IEC 14496-12, which holds rotation and flips.
    pub matrix: [i32; 9],
    /// An ICC profile.
    #[serde(skip)]
    pub icc_profile: Option<Vec<u8>>,
    /// The HDR10 mastering display.
    pub mastering: Option<MasteringDisplay>,
    /// The HDR10 content light level.
    pub light_level: Option<LightLevel>,
    /// The first frame's timecode.
    pub timecode: Option<Timecode>,
}

impl VideoTrack {
    /// The display matrix that changes nothing.
    pub const UPRIGHT: [i32; 9] = [1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30];
}

/// The order in time of a frame's two fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldOrder {
    /// Both are of one instant.
    Progressive,
    /// The field with the top row is earlier.
    TopFirst,
    /// The other field is earlier.
    BottomFirst,
}

/// The first chroma sample's offset from the first luma sample, in halves of a pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChromaSiting {
    /// To the right.
    pub x: u8,
    /// Downwards.
    pub y: u8,
}

/// The display that HDR video was graded on (SMPTE ST 2086).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MasteringDisplay {
    /// The x and y of green, blue, red and white, in units of 0.00002.
    pub chromaticities: [[u16; 2]; 4],
    /// In units of 0.0001 cd/m².
    pub max_luminance: u32,
    /// In units of 0.0001 cd/m².
    pub min_luminance: u32,
}

/// The brightest content of HDR video, in cd/m² (CTA-861.3).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LightLevel {
    /// The brightest pixel.
    pub max_content: u16,
    /// The brightest frame, on average.
    pub max_frame_average: u16,
}

/// A SMPTE timecode at the track's nominal frame rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timecode {
    /// Frames since 00:00:00:00.
    pub frame: u32,
    /// Whether labels are skipped to keep up with the clock.
    pub drop_frame: bool,
}

/// The kind of a sound sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pcm {
    /// Unsigned, 8 bits.
    U8,
    /// Signed, 16 bits.
    S16,
    /// Signed, 24 bits in three bytes.
    S24,
    /// Signed, 32 bits.
    S32,
    /// Floating point, 32 bits.
    F32,
    /// Floating point, 64 bits.
    F64,
}

impl Pcm {
    /// The size of a sample.
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::S16 => 2,
            Self::S24 => 3,
            Self::S32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// Whether samples are floating-point numbers.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// A sound track.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AudioTrack {
    /// Samples per second in each channel.
    pub rate: u32,
    /// The number of channels.
    pub channels: u16,
    /// The kind of sample.
    pub pcm: Pcm,
    /// The speakers, as WAV's channel mask; 0 if they are not known.
    pub channel_mask: u32,
    /// An ISO 639-2 code.
    pub language: Option<String>,
}

impl AudioTrack {
    /// The bytes of one sample of every channel.
    pub fn block_align(&self) -> usize {
        self.pcm.bytes() * usize::from(self.channels)
    }
}

/// A stretch of sound. Each block of a track begins where the one before it ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AudioBlock {
    /// The index in [`Description::audio`].
    pub track: usize,
    /// When it begins, in samples after the first frame; negative if before it.
    pub start: i64,
    /// Little-endian samples, with the channels interleaved.
    pub data: Vec<u8>,
}

/// The narrowest format that holds every sample of `format` and that FFmpeg shows rightly.
///
/// FFmpeg's JPEG 2000 decoder labels YCbCr with alpha as 16-bit from 11 bits up without scaling it,
/// and refuses 4:4:0 above 8 bits.
pub fn playable(format: Format) -> Format {
    match format {
        Format { model: ColourModel::YCbCr, alpha: true, depth: 11.., .. } => Format { depth: 16, ..format },
        Format { subsampling: Subsampling { x: 1, y: 2 }, depth: 9.., .. } => {
            Format { subsampling: Subsampling::NONE, ..format }
        }
        _ => format,
    }
}
