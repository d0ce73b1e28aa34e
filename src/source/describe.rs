//! How the picture is to be shown, from the first frame and from the container.

use ffmpeg_next::{
    Rational, Stream,
    ffi::AVColorRange,
    format::context::Input,
    frame::{self, side_data::Type as OnFrame},
    packet::side_data::Type as OnStream,
};

use super::{
    ffi::{self, Descriptor, StreamFacts, Tags},
    pictures::{
        jpeg2000,
        pixels::{self, Pixels},
    },
    reader::known,
};
use crate::{
    Colour, ColourModel,
    picture::{ChromaSiting, Description, FieldOrder, LightLevel, MasteringDisplay, Timecode, VideoTrack},
};

const UNSPECIFIED: i32 = Colour::UNSPECIFIED as i32;

/// What the container says about the picture.
pub(super) struct Container {
    pub facts: StreamFacts,
    side_data: Vec<(OnStream, Vec<u8>)>,
    timecode: Option<String>,
    /// Whether the decoder will take YCbCr for RGB.
    pub mislabelled: bool,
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
            mislabelled: jpeg2000::is_taken_for_rgb(stream, &facts),
            decoded_model: None,
        }
    }

    /// Gives a decoded picture the tags that only the container has, so that filters see them too.
    pub fn complete(&mut self, image: &mut frame::Video) {
        let (own, stated) = (Tags::of(image), self.facts.tags);
        let code = |own, stated| if matches!(own, 0 | UNSPECIFIED) && stated != 0 { stated } else { own };
        let tags = Tags {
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
        let pixel_aspect = known(self.facts.pixel_aspect).unwrap_or(image.aspect_ratio());
        ffi::set_picture_tags(image, tags, pixel_aspect);
        if self.decoded_model.is_none() {
            self.decoded_model = Descriptor::of(image).map(pixels::model);
        }
    }

    /// Fills in how `image`, the first chosen frame, is shown. `elapsed` is the seconds before it.
    pub fn describe(
        &self,
        video: &mut VideoTrack,
        image: &frame::Video,
        pixels: &Pixels,
        filtered: bool,
        elapsed: f64,
    ) {
        let on_frame = |kind| image.side_data(kind).map(|data| data.data().to_vec());
        let on_stream =
            |kind| self.side_data.iter().find(|(found, _)| *found == kind).map(|(_, data)| data.clone());
        let Rational(num, den) = known(image.aspect_ratio()).unwrap_or(Rational(1, 1));
        video.pixel_aspect = crate::Rational::new(num as u32, den as u32);
        video.colour = self.colour(Tags::of(image), pixels);
        video.chroma_siting = chroma_siting(Tags::of(image).chroma_location);
        video.field_order = match (image.is_interlaced(), image.is_top_first()) {
            (true, true) => FieldOrder::TopFirst,
            (true, false) => FieldOrder::BottomFirst,
            (false, _) if filtered => FieldOrder::Progressive,
            (false, _) => self.facts.field_order,
        };
        let matrix = on_stream(OnStream::DisplayMatrix).or(on_frame(OnFrame::DisplayMatrix));
        video.matrix = matrix.and_then(|data| integers(&data)).unwrap_or(VideoTrack::UPRIGHT);
        // A profile describes the components that the file had.
        let kind = |model| (model == ColourModel::Grey, model == ColourModel::Xyz);
        if self.decoded_model.map(kind) == Some(kind(pixels.format.model)) {
            video.icc_profile = on_frame(OnFrame::IccProfile).or(on_stream(OnStream::ICC_PROFILE));
        }
        // A filter that maps HDR to another curve leaves the HDR metadata behind, where it is untrue.
        if !filtered || i32::from(video.colour.transfer) == self.facts.tags.transfer {
            let display =
                on_frame(OnFrame::MasteringDisplayMetadata).or(on_stream(OnStream::MasteringDisplayMetadata));
            let level = on_frame(OnFrame::ContentLightLevel).or(on_stream(OnStream::ContentLightLevel));
            video.mastering = display.and_then(|data| mastering_display(&data));
            video.light_level = level.and_then(|data| integers(&data)).map(|[content, average]| LightLevel {
                max_content: content as u16,
                max_frame_average: average as u16,
            });
        }
        video.timecode = self.timecode(image, video.frame_rate, elapsed);
    }

    fn colour(&self, tags: Tags, pixels: &Pixels) -> Colour {
        let implied = Description::new(pixels.format, crate::Rational::new(1, 1)).video.colour;
        // Codes 0 and 3 are reserved, but for the matrix 0 of RGB.
        let code = |code: i32| {
            u8::try_from(code).ok().filter(|code| !matches!(code, 0 | 3)).unwrap_or(Colour::UNSPECIFIED)
        };
        let mut colour = Colour { primaries: code(tags.primaries), transfer: code(tags.transfer), ..implied };
        let model = pixels.format.model;
        if model == ColourModel::Xyz {
            return implied;
        }
        if self.decoded_model == Some(ColourModel::Xyz) {
            // What swscale converts X'Y'Z' to: BT.709's primaries and a power of 2.2.
            (colour.primaries, colour.transfer) = (1, 4);
        }
        if model == ColourModel::YCbCr {
            let from_rgb =
                !self.mislabelled && matches!(self.decoded_model, Some(ColourModel::Rgb | ColourModel::Xyz));
            // Unless told otherwise, swscale makes YCbCr with the matrix of BT.601.
            colour.matrix =
                Some(code(tags.matrix)).filter(|&code| code != Colour::UNSPECIFIED || !from_rgb).unwrap_or(6);
            colour.full_range = pixels.descriptor.name().starts_with("yuvj");
        }
        if tags.range != AVColorRange::AVCOL_RANGE_UNSPECIFIED as i32
            && !pixels.descriptor.name().starts_with("yuvj")
        {
            colour.full_range = tags.range == AVColorRange::AVCOL_RANGE_JPEG as i32;
        }
        colour
    }

    fn timecode(&self, image: &frame::Video, rate: crate::Rational, elapsed: f64) -> Option<Timecode> {
        let Some(start) = &self.timecode else {
            return Timecode::parse(image.metadata().get("timecode")?, rate);
        };
        Some(Timecode::parse(start, rate)?.after(elapsed, rate))
    }
}

/// From an `AVChromaLocation`.
fn chroma_siting(location: i32) -> Option<ChromaSiting> {
    let places = [(0, 1), (1, 1), (0, 0), (1, 0), (0, 2), (1, 2)];
    places.get(usize::try_from(location - 1).ok()?).map(|&(x, y)| ChromaSiting { x, y })
}

/// The first `N` fields of a C structure of 32-bit integers.
fn integers<const N: usize>(data: &[u8]) -> Option<[i32; N]> {
    Some(data.as_chunks().0.first_chunk::<N>()?.map(i32::from_ne_bytes))
}

/// From an `AVMasteringDisplayMetadata`: ten ratios (red, green, blue, white, least and most light), two flags.
fn mastering_display(data: &[u8]) -> Option<MasteringDisplay> {
    let fields: [i32; 22] = integers(data)?;
    let ratio = |index: usize, unit: f64| {
        (f64::from(fields[2 * index]) / f64::from(fields[2 * index + 1]) * unit).round()
    };
    let point = |index: usize| [2 * index, 2 * index + 1].map(|index| ratio(index, 50_000.0) as u16);
    (fields[20] != 0 || fields[21] != 0).then(|| MasteringDisplay {
        chromaticities: [1, 2, 0, 3].map(point),
        min_luminance: ratio(8, 10_000.0) as u32,
        max_luminance: ratio(9, 10_000.0) as u32,
    })
}
