//! How the picture is to be shown, from the first frame and from the container.

mod changes;
mod headers;
mod matroska;
mod timecode;

use ffmpeg_next::{
    Rational, Stream, codec::Id, ffi::AVColorRange, format::context::Input,
    packet::side_data::Type as OnStream,
};

use self::{changes::Changes, headers::Headers, timecode::StartTimecode};
use super::{
    ffi::{StreamFacts, Tags},
    notes::Note,
    options::Options,
    pictures::{
        interface::Picture,
        tags::{PictureTags, integers, known, light_level, mastering_display, stereo},
    },
    timing::mean_rate,
};
use crate::container::read::VideoEntry;
use crate::picture::{
    self, ChromaSiting, Colour, ColourModel, Description, FieldOrder, Format, Timecode, VideoTrack,
};

/// What the container says about the picture, and what the decoded pictures have said so far.
#[derive(Clone, Default)]
pub(super) struct Container {
    pub facts: StreamFacts,
    /// The index of the picture's stream.
    pub stream: usize,
    pub codec: Option<Id>,
    /// The mean frame rate, if there is an index of every frame's duration.
    pub indexed_rate: Option<picture::Rational>,
    /// Whether the container can give each frame a duration of its own.
    pub may_vary_rate: bool,
    /// Whether only the first picture of each group has a timecode, as in MPEG-2.
    pub has_group_timecodes: bool,
    /// What a playlist says of the light level, which then replaces any other.
    pub light_level: Option<picture::LightLevel>,
    side_data: Vec<(OnStream, Vec<u8>)>,
    headers: Headers,
    /// The pixel aspect that the container puts in place of the pictures' own.
    pixel_aspect: Option<Rational>,
    is_mxf: bool,
    timecode: Option<StartTimecode>,
    /// The timecode in the input's very first picture.
    first_timecode: Option<String>,
    /// The colour model and the size that the decoder gives, before any filter.
    decoded_model: Option<ColourModel>,
    decoded_size: Option<[u32; 2]>,
    /// The tags that the first chosen picture has before any filter. Filters pass on only FFmpeg's own.
    unfiltered: Option<PictureTags>,
    aspect_changes: Changes,
    field_changes: Changes,
}

impl Container {
    pub fn of(input: &Input, stream: &Stream) -> Self {
        let (facts, headers, format) =
            (StreamFacts::of(input, stream), Headers::of(input, stream), input.format());
        let timecode = StartTimecode::of(input, stream, headers.timecode_base, frame_rate(&facts));
        Self {
            facts,
            stream: stream.index(),
            codec: Some(stream.parameters().id()),
            indexed_rate: mean_rate::from_float(stream.avg_frame_rate().into())
                .filter(|_| format.name().starts_with("mov,") && stream.frames() > 1),
            may_vary_rate: format.name().split(',').any(|name| {
                ["mov", "matroska", "mpegts", "nut", "flv", "asf", "ogg", "ivf", "gif", "apng"]
                    .contains(&name)
            }),
            has_group_timecodes: stream.parameters().id() == Id::MPEG2VIDEO && timecode.is_none(),
            side_data: stream.side_data().map(|data| (data.kind(), data.data().to_vec())).collect(),
            headers,
            // Where it only repeats the first picture's, as it does in DV, later pictures keep their own.
            pixel_aspect: known(facts.pixel_aspect)
                .filter(|&stated| format.name() != "dv" && Some(stated) != known(facts.coded_pixel_aspect)),
            is_mxf: format.name() == "mxf",
            timecode,
            ..Self::default()
        }
    }

    /// Whether each packet is one field of a frame.
    pub fn has_field_packets(&self) -> bool {
        self.headers.has_field_items
    }

    /// What an MXF file's descriptor says of the components, which FFmpeg does not pass on.
    pub fn mxf_entry(&self) -> Option<VideoEntry> {
        self.is_mxf.then(|| self.headers.entry.clone())
    }

    /// Gives the input's picture `number` the tags that only the container has, so that filters see them too.
    pub fn complete(&mut self, picture: &mut Picture, number: u64, is_chosen: bool) {
        self.decoded_model = self.decoded_model.or_else(|| picture.model());
        self.decoded_size =
            picture.format().map(|format| [format.width, format.height]).or(self.decoded_size);
        let tags = &mut picture.tags;
        if number == 0 {
            self.first_timecode.clone_from(&tags.timecode);
        }
        if is_chosen {
            if let Some(Rational(num, den)) = tags.pixel_aspect {
                self.aspect_changes.see(number, format!("{num}:{den}"));
            }
            let order = match tags.field_order {
                Some(FieldOrder::TopFirst) => "top field first",
                Some(FieldOrder::BottomFirst) => "bottom field first",
                _ => "progressive",
            };
            self.field_changes.see(number, order.into());
            self.unfiltered.get_or_insert_with(|| tags.clone());
        }
        tags.colour = tags.colour.or(self.facts.tags);
        tags.pixel_aspect =
            self.stated_pixel_aspect().or(tags.pixel_aspect).or(known(self.facts.pixel_aspect));
    }

    fn stated_pixel_aspect(&self) -> Option<Rational> {
        let Some(size) = self.decoded_size else { return self.pixel_aspect };
        match self.headers.window.filter(|window| window.aperture(size).is_some()) {
            // FFmpeg works this out as if the whole frame had the display's shape.
            Some(window) => {
                window.pixel_aspect().map(|it| Rational(it.num as i32, it.den as i32)).or(self.pixel_aspect)
            }
            // FFmpeg has worked it out from the display's shape and the size of one field.
            None if self.is_mxf && size[1] == 2 * self.facts.size.1 => {
                known(self.facts.pixel_aspect).map(|aspect| aspect * Rational(2, 1))
            }
            None => self.pixel_aspect,
        }
    }

    /// The tags that have changed among the chosen pictures so far, and the pixels that no picture has.
    pub fn notes(&self) -> impl Iterator<Item = Note> {
        let overscan = self.headers.has_overscan.then_some(Note::OutsideDisplayWindow);
        [self.aspect_changes.note("pixel aspect"), self.field_changes.note("field order"), overscan]
            .into_iter()
            .flatten()
    }

    /// Fills in how the first chosen frame is shown, from its `tags`. `elapsed` is the seconds before it.
    /// Gives a note of what the user's filter has made untrue.
    pub fn describe(
        &self,
        video: &mut VideoTrack,
        tags: &PictureTags,
        options: &Options,
        elapsed: f64,
    ) -> Option<Note> {
        let on_stream =
            |kind| self.side_data.iter().find(|(found, _)| *found == kind).map(|(_, data)| &data[..]);
        let (entry, unfiltered) = (&self.headers.entry, self.unfiltered.as_ref().unwrap_or(tags));
        let filtered = options.filter.is_some();

        let Rational(num, den) = tags.pixel_aspect.unwrap_or(Rational(1, 1));
        video.pixel_aspect = picture::Rational::new(num as u32, den as u32);
        video.colour = self.colour(tags.colour, video.format);
        let in_entry =
            entry.chroma_offset.map(|(x, y)| ChromaSiting { x, y }).filter(|_| !options.is_filtered());
        video.chroma_siting = chroma_siting(tags.colour.chroma_location).or(in_entry);
        video.field_order = match (tags.field_order, self.facts.field_order) {
            (Some(order), _) => order,
            (None, _) if filtered => FieldOrder::Progressive,
            // FFmpeg does not read `orfo`, which is all that a strict file has, nor MXF's mixed fields.
            (None, FieldOrder::Progressive) if entry.original_fields.is_some() || self.is_mxf => {
                entry.field_order()
            }
            (None, stated) => stated,
        };
        video.matrix = on_stream(OnStream::DisplayMatrix)
            .and_then(integers)
            .or(tags.matrix)
            .unwrap_or(VideoTrack::UPRIGHT);
        // A profile describes the components that the file had.
        let kind = |model| (model == ColourModel::Grey, model == ColourModel::Xyz);
        if self.decoded_model.map(kind) == Some(kind(video.format.model)) {
            let in_entry = entry.icc.clone().filter(|_| !entry.is_xyz());
            video.icc_profile =
                tags.icc_profile.clone().or(on_stream(OnStream::ICC_PROFILE).map(Vec::from)).or(in_entry);
        }
        // A filter that maps to another curve leaves what was said of the old one behind, where it is untrue.
        if !filtered || tags.colour.transfer == unfiltered.colour.or(self.facts.tags).transfer {
            video.mastering =
                tags.mastering.or(on_stream(OnStream::MasteringDisplayMetadata).and_then(mastering_display));
            video.light_level = self
                .light_level
                .or(tags.light_level)
                .or(on_stream(OnStream::ContentLightLevel).and_then(light_level));
            video.dpx_colour = unfiltered.dpx_colour.or(entry.dpx_colour);
        }
        video.premultiplied_alpha =
            video.format.alpha && (unfiltered.premultiplied_alpha || entry.premultiplied_alpha);
        video.timecode = self.timecode(tags, video.frame_rate, options, elapsed);

        let size = [video.format.width, video.format.height];
        let decoded_size = self.decoded_size.unwrap_or(size);
        let aperture = entry.clean_aperture.filter(|aperture| aperture.crops(decoded_size));
        video.clean_aperture = aperture.or_else(|| self.headers.window?.aperture(decoded_size));
        video.stereo = entry.stereo.or(on_stream(OnStream::Stereo3d).and_then(stereo)).or(unfiltered.stereo);
        // Scaling leaves the parts of a picture where they are, and these filters do not.
        let moves_views = ["crop", "pad", "stereo3d", "transpose", "flip"]
            .iter()
            .any(|name| options.filter.as_ref().is_some_and(|filter| filter.contains(name)));
        let untrue = [
            video
                .clean_aperture
                .take_if(|shown| {
                    size != decoded_size || moves_views && shown.offset.iter().any(|&(num, _)| num != 0)
                })
                .map(|_| "the clean aperture"),
            video.stereo.take_if(|_| moves_views).map(|_| "the 3D packing"),
        ];
        let untrue: Vec<_> = untrue.into_iter().flatten().collect();
        (!untrue.is_empty()).then_some(Note::TagsUntrue(untrue))
    }

    fn colour(&self, tags: Tags, format: Format) -> Colour {
        let implied = Description::new(format, picture::Rational::new(1, 1)).video.colour;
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

    fn timecode(
        &self,
        tags: &PictureTags,
        rate: picture::Rational,
        options: &Options,
        elapsed: f64,
    ) -> Option<Timecode> {
        let own = tags.timecode.as_ref().filter(|_| !self.has_group_timecodes);
        let start = match (&self.timecode, own) {
            (Some(start), _) => {
                let is_retimed = options.fps.is_some() || options.filter.is_some();
                start.at(rate, frame_rate(&self.facts).filter(|_| is_retimed))?
            }
            (None, Some(own)) => return Timecode::parse(own, rate),
            (None, None) => {
                // With pulldown, the timecode counts the frames of the video that the film is shown as.
                let has_pulldown = rate == picture::Rational::new(24000, 1001)
                    && options.fps.is_none()
                    && frame_rate(&self.facts).is_some_and(|stated| stated.as_f64() > 29.0);
                Timecode::parse(
                    self.first_timecode.as_ref()?,
                    if has_pulldown { picture::Rational::new(30000, 1001) } else { rate },
                )?
            }
        };
        Some(start.after(elapsed, rate))
    }
}

fn frame_rate(facts: &StreamFacts) -> Option<picture::Rational> {
    known(facts.frame_rate).map(|Rational(num, den)| picture::Rational::new(num as u32, den as u32))
}

/// From an `AVChromaLocation`.
fn chroma_siting(location: i32) -> Option<ChromaSiting> {
    let places = [(0, 1), (1, 1), (0, 0), (1, 0), (0, 2), (1, 2)];
    places.get(usize::try_from(location - 1).ok()?).map(|&(x, y)| ChromaSiting { x, y })
}
