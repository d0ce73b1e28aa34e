//! What each kind of output says of how it is written.

use bytes::Bytes;
use ffmpeg_next::{Packet, frame};

use crate::{
    picture::{Colour, ColourModel, Description, Format, Frame, Subsampling, VideoTrack},
    pipeline::{
        decode::{
            conversion::Conversion,
            error::{Error, Result},
            kind::Kind,
            muxer::VideoStream,
            note::Note,
        },
        tags::retag,
    },
};

/// A frame in the output's form.
pub enum Packed {
    /// The parts of a plain file, end to end.
    Bytes(Vec<Bytes>),
    Packet(Packet),
    /// For an encoder that must take frames in order.
    Picture(frame::Video),
}

/// Takes a frame and the tick at which it begins. Each thread has its own.
pub type Packer = Box<dyn FnMut(&Frame, i64) -> Result<Packed> + Send>;

pub struct Plan {
    /// What the output holds.
    pub description: Description,
    /// `None` unless the output is a movie.
    pub stream: Option<VideoStream>,
    /// What comes before the first frame of a plain file.
    pub header: Bytes,
    pub new_packer: Box<dyn Fn() -> Result<Packer>>,
}

/// An output's description on its way to a [`Plan`].
pub struct Planning<'a> {
    pub kind: Kind,
    pub description: Description,
    pub notes: &'a mut Vec<Note>,
    /// The tags that the output has a place for, by the names that `Description::differences` gives.
    pub kept: Vec<&'static str>,
}

impl Planning<'_> {
    pub fn video(&self) -> &VideoTrack {
        &self.description.video
    }

    pub fn refusal(&self) -> Error {
        Error::CannotHold { kind: self.kind, format: self.video().format }
    }

    /// The picture's format at the least of `depths` that holds its samples, which must be unsigned.
    pub fn at_depth(&self, depths: &[u32]) -> Result<Format> {
        let format = self.video().format;
        let depth = depths.iter().find(|&&depth| depth >= format.depth).filter(|_| !format.signed);
        Ok(Format { depth: *depth.ok_or_else(|| self.refusal())?, ..format })
    }

    /// Makes `to` the output's format, and says what that does to the samples.
    pub fn convert_to(&mut self, to: Format) -> Result<Conversion> {
        let (from, conversion) = (self.video().format, Conversion::new(self.video(), to)?);
        let video = &mut self.description.video;
        let full_range = video.colour.full_range;
        retag(video, to);
        if from.model == ColourModel::YCbCr && to.model == ColourModel::Rgb {
            self.notes.push(Note::ConvertedToRgb(from));
        } else if from != to {
            video.colour.full_range = full_range;
            // A profile for grey says nothing of three components.
            let profile = video.icc_profile.take_if(|_| from.model != to.model);
            self.notes.push(Note::Widened { from, to });
            self.notes.extend(profile.map(|_| Note::Unrecorded(vec!["ICC profile"])));
        }
        self.notes.extend((from.model == ColourModel::Xyz).then_some(Note::XyzAsRgb));
        Ok(conversion)
    }

    pub fn keep_if(&mut self, tag: &'static str, is_kept: bool) {
        self.kept.extend(is_kept.then_some(tag));
    }

    /// Whether the colour tags say nothing but the range.
    pub fn has_only_range(&self) -> bool {
        let Colour { primaries, transfer, matrix, .. } = self.video().colour;
        [primaries, transfer] == [Colour::UNSPECIFIED; 2] && matches!(matrix, 0 | Colour::UNSPECIFIED)
    }

    pub fn finish(
        &self,
        stream: Option<VideoStream>,
        new_packer: impl Fn() -> Result<Packer> + 'static,
    ) -> Plan {
        Plan {
            description: self.description.clone(),
            stream,
            header: Bytes::new(),
            new_packer: Box::new(new_packer),
        }
    }
}

/// YCbCr as RGB, for outputs that have no other colour.
pub fn without_ycbcr(format: Format) -> Format {
    match format.model {
        ColourModel::YCbCr => Format { model: ColourModel::Rgb, subsampling: Subsampling::NONE, ..format },
        _ => format,
    }
}

/// Grey with alpha as RGB with alpha, for outputs that have no other alpha.
pub fn without_grey_alpha(format: Format) -> Format {
    if format.components() == 2 { Format { model: ColourModel::Rgb, ..format } } else { format }
}

/// Makes each thread's packer a copy of `pack`.
pub fn copies(
    pack: impl FnMut(&Frame, i64) -> Result<Packed> + Clone + Send + 'static,
) -> impl Fn() -> Result<Packer> {
    move || Ok(Box::new(pack.clone()) as Packer)
}
