//! The user's filter graph and change of pixel format.

use ffmpeg_next::{Error, Rational, filter, frame};

use super::{
    from_ffmpeg::samples_of,
    interface::{Content, Picture},
    tags::{PictureTags, known},
    to_ffmpeg::image_of,
};
use crate::{
    picture::{ColourModel, FieldOrder, Format},
    source::{
        clock::Clock,
        error::{self, PictureError, Result},
        ffi::{self, Descriptor, Memory, Tags},
        options::Options,
        pictures::interface::TimedPicture,
    },
};

/// The size and the pixel format's code.
type Shape = (u32, u32, Option<i32>);

fn shape(image: &frame::Video) -> Shape {
    (image.width(), image.height(), Descriptor::of(image).map(|descriptor| descriptor.code))
}

#[allow(clippy::large_enum_variant)]
pub(crate) enum Filtered {
    Picture(TimedPicture),
    NeedsInput,
    End,
}

pub(crate) struct Filter {
    chain: String,
    /// Whether the chain can change timing, and not just the pixel format.
    is_users: bool,
    /// The container's, or that of pictures that FFmpeg did not decode.
    field_order: FieldOrder,
    /// Whether the chain names a pixel format other than X'Y'Z'.
    converts: bool,
    /// Whether the latest picture that went in was X'Y'Z'.
    is_xyz: bool,
    input: Clock,
    /// The clock of the pictures that come out. It is final once the first has gone in.
    pub output: Clock,
    graph: Option<Graph>,
    /// A picture of a new shape, with the time at which it ends. It waits while the graph for the old one is drained.
    waiting: Option<(frame::Video, i64)>,
    /// The tags of the latest picture that FFmpeg did not decode, since its frames lack some of them.
    own_tags: Option<PictureTags>,
    memory: Memory,
    /// Where the latest picture ends.
    end: i64,
    closed: bool,
    /// The format of the latest picture that went in, if a frame can hold it, and whether it has the full range.
    sent: Option<(Format, bool)>,
    /// Whether any picture has come out in a format or range that cannot hold all that went in.
    pub has_narrowed: bool,
}

struct Graph {
    filters: filter::Graph,
    shape: Shape,
}

impl Graph {
    fn input(&mut self) -> Result<filter::Context, Error> {
        self.filters.get("in").ok_or(Error::Bug)
    }

    fn output(&mut self) -> Result<filter::Context, Error> {
        self.filters.get("out").ok_or(Error::Bug)
    }
}

impl Filter {
    /// `None` if the options ask for no change. `field_order` is the container's.
    pub fn new(
        options: &Options,
        clock: Clock,
        field_order: FieldOrder,
        memory: &Memory,
    ) -> Result<Option<Self>> {
        let format = options
            .pix_fmt
            .as_deref()
            .map(ffi::check_pixel_format)
            .transpose()?
            .map(|name| format!("format={name}"));
        let steps = Vec::from_iter(options.filter.clone().into_iter().chain(format));
        let chain = steps.join(",");
        if chain.contains('\0') {
            return Err(PictureError::FilterFailed { chain, cause: "it has a zero byte in it".into() }.into());
        }
        let converts = chain
            .split([',', ';', ']'])
            .any(|step| step.trim().starts_with("format") && !step.contains("xyz12"));
        let is_users = options.filter.is_some();
        let filter = Self {
            chain,
            is_users,
            converts,
            is_xyz: false,
            field_order,
            input: clock,
            output: clock,
            graph: None,
            waiting: None,
            own_tags: None,
            memory: memory.clone(),
            end: 0,
            closed: false,
            sent: None,
            has_narrowed: false,
        };
        Ok((!steps.is_empty()).then_some(filter))
    }

    /// Call it only after [`Filtered::NeedsInput`].
    pub fn send(&mut self, timed: TimedPicture) -> Result<()> {
        let Some(picture) = timed.picture else { return Ok(()) };
        let exact = picture.format().filter(|_| !picture.tags.was_converted);
        self.sent = exact.map(|format| (format, picture.tags.is_full_range()));
        self.is_xyz = picture.model() == Some(ColourModel::Xyz);
        let Picture { mut content, tags } = picture;
        if self.passes_xyz_as_rgb() {
            let mut samples = match content {
                Content::ForFilter(image) => samples_of(image, &self.memory)?,
                Content::Samples(samples) => samples,
            };
            samples.format.model = ColourModel::Rgb;
            content = Content::Samples(samples);
        }
        let mut image = match content {
            Content::ForFilter(image) => image,
            Content::Samples(samples) => {
                image_of(&samples, self.own_tags.insert(tags.clone()), &self.memory)?
            }
        };
        self.field_order = tags.field_order.filter(|_| self.own_tags.is_some()).unwrap_or(self.field_order);
        tags.write_to(&mut image);
        image.set_pts(Some(timed.pts));
        self.feed(image, timed.pts.saturating_add(timed.duration.unwrap_or(self.input.period())))
    }

    /// Filters take X'Y'Z' for YCbCr, so that their black is green, or convert it to Rec. 709, which clips it.
    /// Told that it is RGB they do neither. That is right unless the user has asked for a conversion.
    fn passes_xyz_as_rgb(&self) -> bool {
        self.is_xyz && !self.converts
    }

    fn feed(&mut self, image: frame::Video, end: i64) -> Result<()> {
        let graph = match &mut self.graph {
            Some(graph) if graph.shape != shape(&image) => {
                self.end = image.pts().unwrap_or(self.end);
                self.waiting = Some((image, end));
                return self.close();
            }
            Some(graph) => graph,
            None => {
                let graph = ffi::explain(|| self.build(&image)).map_err(|cause| self.failure(&cause))?;
                self.graph.insert(graph)
            }
        };
        self.end = end;
        let sent = ffi::explain(|| graph.input()?.source().add(&image).or_else(allow_end));
        sent.map_err(|cause| self.failure(&cause))
    }

    /// Says that no picture follows.
    pub fn close(&mut self) -> Result<()> {
        self.closed = true;
        let Some(graph) = &mut self.graph else { return Ok(()) };
        let closed = ffi::explain(|| graph.input()?.source().close(self.end).or_else(allow_end));
        closed.map_err(|cause| self.failure(&cause))
    }

    pub fn receive(&mut self) -> Result<Filtered> {
        let mut image = frame::Video::empty();
        let received = match &mut self.graph {
            Some(graph) => graph.output().and_then(|mut output| output.sink().frame(&mut image)),
            None if self.closed => Err(Error::Eof),
            None => return Ok(Filtered::NeedsInput),
        };
        match received {
            Ok(()) => {
                let duration =
                    Some(image.packet().duration).filter(|&duration| duration > 0 && !self.is_users);
                let (pts, mut tags) = (image.pts().unwrap_or(0), PictureTags::of(&image));
                if let Some(own) = &self.own_tags {
                    let PictureTags { colour, pixel_aspect, field_order, had_palette, .. } = tags;
                    tags = PictureTags { colour, pixel_aspect, field_order, had_palette, ..own.clone() };
                }
                let mut samples = samples_of(image, &self.memory)?;
                if self.passes_xyz_as_rgb() {
                    samples.format.model = ColourModel::Xyz;
                }
                self.has_narrowed |= !self.sent.is_some_and(|(format, is_full)| {
                    Format { depth: format.depth.max(samples.format.depth), ..format } == samples.format
                        && (format.model != ColourModel::YCbCr || is_full == tags.is_full_range())
                });
                let picture = Picture { content: Content::Samples(samples), tags };
                Ok(Filtered::Picture(TimedPicture { picture: Some(picture), pts, duration }))
            }
            Err(Error::Other { errno: libc::EAGAIN }) if !self.closed => Ok(Filtered::NeedsInput),
            Err(Error::Eof | Error::Other { errno: libc::EAGAIN }) => {
                let Some((image, end)) = self.waiting.take() else { return Ok(Filtered::End) };
                (self.graph, self.closed) = (None, false);
                self.feed(image, end)?;
                self.receive()
            }
            Err(error) => Err(self.failure(&error.to_string())),
        }
    }

    fn build(&mut self, image: &frame::Video) -> Result<Graph, Error> {
        let (width, height, format) = shape(image);
        let Clock { time_base, frame_rate } = self.input;
        let aspect = known(image.aspect_ratio()).unwrap_or(Rational(1, 1));
        let mut arguments = format!(
            "video_size={width}x{height}:pix_fmt={}:time_base={time_base}:frame_rate={frame_rate}:pixel_aspect={aspect}",
            format.unwrap_or(-1)
        );
        // From FFmpeg 7, links carry the matrix and range, and conversions go by them.
        if filter::version() >> 16 >= 10 {
            let Tags { matrix, range, .. } = Tags::of(image);
            arguments += &format!(":colorspace={matrix}:range={range}");
        }
        let mut graph = filter::Graph::new();
        graph.add(&filter::find("buffer").ok_or(Error::FilterNotFound)?, "in", &arguments)?;
        let mut sink = graph.add(&filter::find("buffersink").ok_or(Error::FilterNotFound)?, "out", "")?;
        // Some decoders leave the field order out of their frames, where filters look for it.
        let first_step = match self.field_order {
            _ if self.chain.starts_with('[') => "",
            FieldOrder::Progressive => "",
            FieldOrder::TopFirst => "setfield=tff,",
            FieldOrder::BottomFirst => "setfield=bff,",
        };
        let chain = match self.is_xyz {
            true if !self.converts => format!(
                "{},format=gbrp12le",
                self.chain
                    .replace("xyz12be", "gbrp12le")
                    .replace("xyz12le", "gbrp12le")
                    .replace("xyz12", "gbrp12le")
            ),
            // The conversion comes first, so that the user's filters never see X'Y'Z'.
            true if self.is_users && !self.chain.starts_with('[') => format!("format=rgb48le,{}", self.chain),
            _ => self.chain.clone(),
        };
        graph.output("in", 0)?.input("out", 0)?.parse(&format!("{first_step}{chain}"))?;
        graph.validate()?;
        self.output = Clock {
            frame_rate: known(ffi::sink_frame_rate(&sink)).unwrap_or(frame_rate),
            time_base: known(sink.sink().time_base()).unwrap_or(time_base),
        };
        Ok(Graph { filters: graph, shape: shape(image) })
    }

    fn failure(&self, cause: &str) -> error::Error {
        PictureError::FilterFailed { chain: self.chain.clone(), cause: cause.into() }.into()
    }
}

/// A filter such as `trim` takes no more pictures once it has had enough.
fn allow_end(error: Error) -> Result<(), Error> {
    if error == Error::Eof { Ok(()) } else { Err(error) }
}
