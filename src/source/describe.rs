//! How the picture is to be shown, from the first frame and from the container.

use ffmpeg_next::{
    Rational, Stream, ffi::AVColorRange, format::context::Input, packet::side_data::Type as OnStream,
};

use super::{
    ffi::{StreamFacts, Tags},
    pictures::{
        interface::Picture,
        tags::{PictureTags, integers, known, light_level, mastering_display},
    },
};
use crate::picture::{
    ChromaSiting, Colour, ColourModel, Description, FieldOrder, Format, Timecode, VideoTrack,
};

const UNSPECIFIED: i32 = Colour::UNSPECIFIED as i32;

/// What the container says about the picture.
#[derive(Clone)]
pub(super) struct Container {
    pub facts: StreamFacts,
    side_data: Vec<(OnStream, Vec<u8>)>,
    timecode: Option<String>,
    /// The colour model that the decoder gives, before any filter.
    decoded_model: Option<ColourModel>,
}

impl Container {
    pub fn of(input: &Input, stream: &Stream) -> Self {
        let own = [
            stream.metadata().get("timecode").map(String::from),
            input.metadata().get("timecode").map(String::from),
        ];
        let others = input.streams().map(|other| other.metadata().get("timecode").map(String::from));
        let facts = StreamFacts::of(input, stream);
        Self {
            facts,
            side_data: stream.side_data().map(|data| (data.kind(), data.data().to_vec())).collect(),
            timecode: own.into_iter().chain(others).flatten().next(),
            decoded_model: None,
        }
    }

    /// Gives a decoded picture the tags that only the container has, so that filters see them too.
    pub fn complete(&mut self, picture: &mut Picture) {
        let (own, stated) = (picture.tags.colour, self.facts.tags);
        let code = |own, stated| if matches!(own, 0 | UNSPECIFIED) && stated != 0 { stated } else { own };
        picture.tags.colour = Tags {
            primaries: code(own.primaries, stated.primaries),
            transfer: code(own.transfer, stated.transfer),
            matrix: if own.matrix == UNSPECIFIED { stated.matrix } else { own.matrix },
            range: if own.range == 0 { stated.range } else { own.range },
            chroma_location: if own.chroma_location == 0 {
                stated.chroma_location
            } else {
                own.chroma_location
            },
        };
        picture.tags.pixel_aspect = known(self.facts.pixel_aspect).or(picture.tags.pixel_aspect);
        self.decoded_model = self.decoded_model.or_else(|| picture.model());
    }

    /// Fills in how the first chosen frame is shown, from its `tags`. `elapsed` is the seconds before it.
    pub fn describe(&self, video: &mut VideoTrack, tags: &PictureTags, filtered: bool, elapsed: f64) {
        let on_stream =
            |kind| self.side_data.iter().find(|(found, _)| *found == kind).map(|(_, data)| &data[..]);

        let Rational(num, den) = tags.pixel_aspect.unwrap_or(Rational(1, 1));
        video.pixel_aspect = crate::picture::Rational::new(num as u32, den as u32);
        video.colour = self.colour(tags.colour, video.format);
        video.chroma_siting = chroma_siting(tags.colour.chroma_location);
        video.field_order = tags.field_order.unwrap_or(if filtered {
            FieldOrder::Progressive
        } else {
            self.facts.field_order
        });
        video.matrix = on_stream(OnStream::DisplayMatrix)
            .and_then(integers)
            .or(tags.matrix)
            .unwrap_or(VideoTrack::UPRIGHT);
        // A profile describes the components that the file had.
        let kind = |model| (model == ColourModel::Grey, model == ColourModel::Xyz);
        if self.decoded_model.map(kind) == Some(kind(video.format.model)) {
            video.icc_profile = tags.icc_profile.clone().or(on_stream(OnStream::ICC_PROFILE).map(Vec::from));
        }
        // A filter that maps HDR to another curve leaves the HDR metadata behind, where it is untrue.
        if !filtered || i32::from(video.colour.transfer) == self.facts.tags.transfer {
            video.mastering =
                tags.mastering.or(on_stream(OnStream::MasteringDisplayMetadata).and_then(mastering_display));
            video.light_level =
                tags.light_level.or(on_stream(OnStream::ContentLightLevel).and_then(light_level));
        }
        video.timecode = self.timecode(tags, video.frame_rate, elapsed);
    }

    fn colour(&self, tags: Tags, format: Format) -> Colour {
        let implied = Description::new(format, crate::Rational::new(1, 1)).video.colour;
        // Codes 0 and 3 are reserved, but for the matrix 0 of RGB.
        let code = |code: i32| {
            u8::try_from(code).ok().filter(|code| !matches!(code, 0 | 3)).unwrap_or(Colour::UNSPECIFIED)
        };
        let mut colour = Colour { primaries: code(tags.primaries), transfer: code(tags.transfer), ..implied };
        let model = format.model;
        if model == ColourModel::Xyz {
            return implied;
        }
        if self.decoded_model == Some(ColourModel::Xyz) {
            // What swscale converts X'Y'Z' to: BT.709's primaries and a power of 2.2.
            (colour.primaries, colour.transfer) = (1, 4);
        }
        if model == ColourModel::YCbCr {
            let from_rgb = matches!(self.decoded_model, Some(ColourModel::Rgb | ColourModel::Xyz));
            // Unless told otherwise, swscale makes YCbCr with the matrix of BT.601.
            colour.matrix =
                Some(code(tags.matrix)).filter(|&code| code != Colour::UNSPECIFIED || !from_rgb).unwrap_or(6);
        }
        if tags.range != AVColorRange::AVCOL_RANGE_UNSPECIFIED as i32 {
            colour.full_range = tags.range == AVColorRange::AVCOL_RANGE_JPEG as i32;
        }
        colour
    }

    fn timecode(&self, tags: &PictureTags, rate: crate::Rational, elapsed: f64) -> Option<Timecode> {
        let Some(start) = &self.timecode else { return Timecode::parse(tags.timecode.as_deref()?, rate) };
        Some(Timecode::parse(start, rate)?.after(elapsed, rate))
    }
}

/// From an `AVChromaLocation`.
fn chroma_siting(location: i32) -> Option<ChromaSiting> {
    let places = [(0, 1), (1, 1), (0, 0), (1, 0), (0, 2), (1, 2)];
    places.get(usize::try_from(location - 1).ok()?).map(|&(x, y)| ChromaSiting { x, y })
}
