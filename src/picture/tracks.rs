//! What a file says about its tracks, apart from their samples.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{
    catalogue::Catalogue,
    colour::{Colour, DpxColour},
    display::{CleanAperture, Stereo},
    format::{ColourModel, Format, Rational, Subsampling},
    speakers::Speaker,
    timecode::Timecode,
};

/// A picture track and any number of sound tracks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Description {
    /// The picture.
    pub video: VideoTrack,
    /// The sound.
    pub audio: Vec<AudioTrack>,
    /// The text tags and chapters.
    #[serde(default, skip_serializing_if = "Catalogue::is_empty")]
    pub catalogue: Catalogue,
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
            clean_aperture: None,
            stereo: None,
            dpx_colour: None,
            premultiplied_alpha: false,
            name: None,
        };
        Self { video, audio: Vec::new(), catalogue: Catalogue::default() }
    }

    /// Each kind of text that this has, such as "chapters", with all of it in one string.
    pub(crate) fn texts(&self) -> Vec<(&'static str, String)> {
        let Catalogue { tags, chapters } = &self.catalogue;
        let names = [&self.video.name].into_iter().chain(self.audio.iter().map(|track| &track.name));
        let names: Vec<_> = names.flatten().collect();
        let kinds = [
            (!tags.is_empty()).then(|| ("text tags", format!("{tags:?}"))),
            (!names.is_empty()).then(|| ("track names", format!("{names:?}"))),
            (!chapters.is_empty()).then(|| ("chapters", serde_json::json!(chapters).to_string())),
        ];
        kinds.into_iter().flatten().collect()
    }
}

/// The picture track.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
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
    /// The part of the frame that is meant to be seen, if that is not all of it.
    #[serde(default)]
    pub clean_aperture: Option<CleanAperture>,
    /// How the views of 3D video are packed.
    #[serde(default)]
    pub stereo: Option<Stereo>,
    /// What a DPX source says its samples mean, where `colour` cannot: printing density, for one.
    #[serde(default)]
    pub dpx_colour: Option<DpxColour>,
    /// Whether the colour components have been multiplied by alpha.
    #[serde(default)]
    pub premultiplied_alpha: bool,
    /// What a person has named the track.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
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
#[non_exhaustive]
pub struct AudioTrack {
    /// Samples per second in each channel.
    pub rate: u32,
    /// The number of channels.
    pub channels: u16,
    /// The kind of sample.
    pub pcm: Pcm,
    /// The speaker of each channel, in stored order; empty if they are not known.
    #[serde(alias = "channel_mask", deserialize_with = "Speaker::deserialize_list")]
    pub speakers: Vec<Speaker>,
    /// An ISO 639-2 code.
    pub language: Option<String>,
    /// Whether it plays unless the viewer chooses otherwise.
    #[serde(default = "enabled_by_default")]
    pub enabled: bool,
    /// Tracks that share a number other than 0 are alternatives, such as languages: one plays at a time.
    #[serde(default)]
    pub alternate_group: u16,
    /// What a person has named the track.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

fn enabled_by_default() -> bool {
    true
}

impl AudioTrack {
    /// A track that plays along with any others, in no stated language and for no stated speakers.
    pub fn new(rate: u32, channels: u16, pcm: Pcm) -> Self {
        Self {
            rate,
            channels,
            pcm,
            speakers: Vec::new(),
            language: None,
            enabled: true,
            alternate_group: 0,
            name: None,
        }
    }

    /// The language, if it is a determined one in the three small letters that a movie can record.
    pub(crate) fn language_code(&self) -> Option<&str> {
        let is_code = |code: &&str| code.len() == 3 && code.bytes().all(|letter| letter.is_ascii_lowercase());
        self.language.as_deref().filter(is_code).filter(|&code| code != "und")
    }

    /// Whether this is plain mono or stereo, which readers assume of a track with no labels.
    pub(crate) fn has_usual_speakers(&self) -> bool {
        matches!(
            (self.channels, &self.speakers[..]),
            (1 | 2, []) | (1, [Speaker(3 | 42)]) | (2, [Speaker(1), Speaker(2)])
        )
    }

    /// How WAV stores this track: the index here of each of its channels, and the speakers that it names.
    ///
    /// WAV has one order of speakers. Channels for which it has no speaker left come after the others.
    pub fn wav_order(&self) -> (Vec<usize>, Vec<Speaker>) {
        let mut places = vec![Speaker::UNKNOWN; self.channels.into()];
        // Lt and Rt take the places of left and right only where the track has no such channels.
        let mut labelled: Vec<_> = self.speakers.iter().take(places.len()).enumerate().collect();
        labelled.sort_by_key(|(_, speaker)| speaker.0);
        for (channel, speaker) in labelled {
            let place = speaker.in_wav(&self.speakers).filter(|place| !places.contains(place));
            places[channel] = place.unwrap_or(Speaker::UNKNOWN);
        }
        let mut order: Vec<_> = (0..places.len()).collect();
        order.sort_by_key(|&channel| places[channel].0);
        let named =
            order.iter().map(|&channel| places[channel]).filter(|&place| place != Speaker::UNKNOWN).collect();
        (order, named)
    }

    /// Whole samples of this track, with the channels in the order of [`AudioTrack::wav_order`].
    pub fn in_wav_order<'a>(&self, data: &'a [u8]) -> Cow<'a, [u8]> {
        let (order, size) = (self.wav_order().0, self.pcm.bytes());
        if order.is_sorted() {
            return data.into();
        }
        let mut ordered = Vec::with_capacity(data.len());
        for instant in data.chunks_exact(self.block_align()) {
            order.iter().for_each(|channel| ordered.extend_from_slice(&instant[channel * size..][..size]));
        }
        ordered.into()
    }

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
