//! What the user chooses about the codestream.

use serde::{Deserialize, Serialize};

use crate::{
    codestream::{Coder, Progression},
    convert::{Denoise, fit::Fit},
    picture::{
        ChromaSiting, CleanAperture, Colour, ColourModel, FieldOrder, Format, Layout, Rational, Size, Stereo,
    },
    profile::Profile,
};

/// How much of each frame to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Rate {
    /// Every sample, exactly.
    #[default]
    Lossless,
    /// The best picture within this many bytes for each codestream, headers included.
    Bytes(u64),
    /// The same cap in bits per second, at [`Config::frame_rate`].
    Bitrate(u64),
    /// The fewest bytes that give each frame this PSNR in dB, over all samples.
    Psnr(f64),
    /// Constant quality, from 1 (least) to 100.
    Quality(u8),
}

impl Rate {
    /// The most bytes in each frame at this many frames a second, if this is a cap.
    pub fn byte_cap(self, frame_rate: Rational) -> Option<u64> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            Self::Bitrate(bits) => Some(frame_rate.bytes_per_frame(bits)),
            _ => None,
        }
    }
}

impl Profile {
    /// The rate to use where the user names none: 250 Mbit/s for cinema, and otherwise lossless.
    pub fn usual_rate(self) -> Rate {
        if self == Self::Dci { Rate::Bitrate(Self::CINEMA_BITS) } else { Rate::Lossless }
    }
}

/// The choices that shape a codestream. Build one with `..Settings::default()`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How much of each frame to keep.
    pub rate: Rate,
    /// The rules to keep, if any.
    pub profile: Option<Profile>,
    /// A filter before the transform. A lossless codestream then holds the filtered frame.
    pub denoise: Option<Denoise>,
    /// The size that frames are scaled and padded to, after that filter.
    pub fit: Option<Fit>,
    /// Whether rate control favours what the eye sees best, at the cost of PSNR.
    pub visual: bool,
    /// The block coder.
    pub coder: Coder,
    /// The code-block size, 64x64 unless set: powers of two from 4, with at most 4096 samples and
    /// at most 128 rows.
    pub block: Option<Size>,
    /// Wavelet decomposition levels, 0 to 10. Unless set, 5, or fewer for a tiny picture.
    pub levels: Option<u32>,
    /// Rising caps, each a [`Rate::Bytes`] or a [`Rate::Bitrate`], for up to 31 quality layers before
    /// the last, which has [`Settings::rate`]. A cap counts the layers before it, and the headers.
    pub layers: Vec<Rate>,
    /// The order of packets, LRCP unless set.
    pub progression: Option<Progression>,
    /// Precinct sizes from the highest resolution down; the last one repeats. Sides are powers of two
    /// from 8 to 32768. Unless set, each resolution is one precinct.
    pub precincts: Vec<Size>,
    /// The tile size. Unless set, the picture is one tile. Each side is a multiple of two to the
    /// power of the levels, times the chroma subsampling, or covers the picture.
    pub tile: Option<Size>,
    /// Whether PLT marker segments list the length of every packet.
    pub plt: bool,
    /// Whether TLM marker segments list the length of every tile-part.
    pub tlm: bool,
    /// Whether an SOP marker segment starts every packet.
    pub sop: bool,
    /// Whether an EPH marker ends every packet header.
    pub eph: bool,
    /// Only `..Settings::default()` can fill this in, so a new field breaks no program.
    #[doc(hidden)]
    #[serde(skip)]
    pub _future: FutureSettings,
}

/// A type that cannot be named outside the crate. `#[non_exhaustive]` would forbid struct literals altogether.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FutureSettings(());

/// Everything that an encoder needs to know. Build one with [`Config::new`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// The size and kind of the frames that will be sent.
    pub format: Format,
    /// Where the samples lie in those frames.
    pub layout: Layout,
    /// Their colour tags, which matter only to a conversion, and to the black of a fit.
    pub colour: Colour,
    /// Where subsampled chroma lies, for a conversion or a fit. Unless set, at the left and midway down,
    /// as in MPEG-2.
    pub chroma_siting: Option<ChromaSiting>,
    /// Whether the colours have been multiplied by alpha, for a conversion that lays them over black.
    pub premultiplied_alpha: bool,
    /// A pixel's width over its height, which [`Profile::Dci`] needs to be 1 unless there is a fit.
    pub pixel_aspect: Rational,
    /// The part of a frame that a fit keeps; all of it unless set.
    pub clean_aperture: Option<CleanAperture>,
    /// A fit scales the two fields of an interlaced frame apart.
    pub field_order: FieldOrder,
    /// How frames hold two views. A fit refuses those that share a frame.
    pub stereo: Option<Stereo>,
    /// Frames per second, which turns a bit rate into a cap for each frame.
    pub frame_rate: Rational,
    /// Whether to code 4:4:4 YCbCr as full-range RGB of the same depth. It needs a matrix that
    /// [`Colour::luma_weights`] knows, and a lossy rate or [`Profile::Imf`]. Other profiles override it.
    pub convert_to_rgb: bool,
    /// The choices that shape the codestream.
    pub settings: Settings,
    /// The most frames in one launch on a GPU. Unless set, it follows from the card's free memory.
    /// It never changes the output.
    pub batch: Option<usize>,
    /// Whether lossless packets get a [`Packet::sample_checksum`](crate::Packet::sample_checksum).
    pub checksum_samples: bool,
}

impl Config {
    /// Lossless coding of planar frames at 24 a second.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            layout: Layout::planar(&format),
            colour: Colour { full_range: format.model != ColourModel::YCbCr, ..Colour::default() },
            chroma_siting: None,
            premultiplied_alpha: false,
            pixel_aspect: Rational::new(1, 1),
            clean_aperture: None,
            field_order: FieldOrder::Progressive,
            stereo: None,
            frame_rate: Rational::new(24, 1),
            convert_to_rgb: false,
            settings: Settings::default(),
            batch: None,
            checksum_samples: false,
        }
    }

    /// The format of the codestreams: that of the frames, unless they are fitted or converted.
    pub fn coded_format(&self) -> Format {
        let Size { width, height } = self.settings.fit.map_or(self.format.size(), Fit::size);
        Format { width, height, ..self.converted_format() }
    }

    /// The same at the size of the frames.
    pub(crate) fn converted_format(&self) -> Format {
        match self.settings.profile {
            Some(Profile::Dci) => Format::new(self.format.width, self.format.height, ColourModel::Xyz, 12),
            _ if self.converts_to_rgb() => Format { model: ColourModel::Rgb, ..self.format },
            _ => self.format,
        }
    }

    pub(crate) fn converts_to_rgb(&self) -> bool {
        self.convert_to_rgb && matches!(self.settings.profile, None | Some(Profile::Imf))
    }

    /// The frame rate that turns a bit rate into a cap.
    pub(crate) fn playing_rate(&self) -> Rational {
        self.settings.profile.map_or(self.frame_rate, |profile| profile.playing_rate(self.frame_rate))
    }

    /// The most bytes in each codestream, if the settings have a cap.
    pub fn byte_cap(&self) -> Option<u64> {
        self.settings.rate.byte_cap(self.playing_rate())
    }
}
