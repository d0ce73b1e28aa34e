//! What every decoder of pictures takes and gives.

use ffmpeg_next::{Packet, frame};

use super::{
    pixels::{self, Pixels},
    samples::Samples,
    tags::PictureTags,
};
use crate::{
    picture::{ColourModel, Format},
    source::{
        error::Result,
        ffi::{DeferredPacket, Descriptor},
    },
};

/// Turns packets into pictures, which come out in the order in which they are shown.
pub(crate) trait PictureDecoder: Send {
    /// Call it only after [`Received::NeedsInput`]. `None` ends the stream.
    fn send(&mut self, coded: Option<CodedPicture>) -> Result<()>;

    fn receive(&mut self) -> Result<Received>;

    /// Makes a decoder that has ended ready for another stream.
    fn restart(&mut self) {}
}

/// A picture's packet.
pub(crate) struct CodedPicture {
    pub packet: Packet,
    /// Where the packet's data is, if it is still in the file. The thread that decodes it then reads it.
    pub deferred: Option<DeferredPacket>,
    /// What the demuxer found wrong with it.
    pub fault: Option<String>,
}

pub(crate) enum Received {
    Picture(Box<DecodedPicture>),
    /// A packet gave no picture, for this reason.
    Lost(String),
    NeedsInput,
    End,
}

/// A picture, and what its decoder knows of its place in the stream.
pub(crate) struct DecodedPicture {
    pub picture: Picture,
    /// The timestamp of its own packet.
    pub packet_pts: Option<i64>,
    /// The decoder's best guess at its timestamp, which also goes by the packets before it.
    pub pts: Option<i64>,
    /// In the stream's time base; 0 if it is not known.
    pub duration: i64,
    /// Whether the decoder itself, and not just the container, takes it for a key frame.
    pub is_key: bool,
    pub damage: Option<String>,
}

/// A frame, with its times in the stream's time base.
pub(crate) struct TimedPicture {
    /// `None` for a frame before the wanted ones that did not need decoding.
    pub picture: Option<Picture>,
    pub pts: i64,
    pub duration: Option<i64>,
}

/// A frame with its tags.
pub(crate) struct Picture {
    pub content: Content,
    pub tags: PictureTags,
}

pub(crate) enum Content {
    Samples(Samples),
    /// Only on the way to a filter: the picture in FFmpeg's own pixel format, which may be one that the
    /// encoder cannot take, such as floating point.
    ForFilter(frame::Video),
}

impl Picture {
    /// `None` if no frame can hold the samples.
    pub fn format(&self) -> Option<Format> {
        match &self.content {
            Content::Samples(samples) => Some(samples.format),
            Content::ForFilter(image) => {
                Some(Pixels::new(Descriptor::of(image)?, image.width(), image.height()).ok()?.format)
            }
        }
    }

    pub fn model(&self) -> Option<ColourModel> {
        match &self.content {
            Content::Samples(samples) => Some(samples.format.model),
            Content::ForFilter(image) => Descriptor::of(image).map(pixels::model),
        }
    }
}
