//! The user's filter graph and change of pixel format.

use ffmpeg_next::{Error, Rational, filter, frame};

use super::pixels;
use crate::{
    picture::FieldOrder,
    source::{
        Options,
        error::{Result, refusal},
        ffi::{self, Descriptor, Tags},
        reader::{Clock, Picture, known},
    },
};

/// The size and the pixel format's code.
pub(crate) type Shape = (u32, u32, Option<i32>);

pub(crate) fn shape(image: &frame::Video) -> Shape {
    (image.width(), image.height(), Descriptor::of(image).map(|descriptor| descriptor.code))
}

pub(crate) enum Filtered {
    Picture(Picture),
    Hungry,
    End,
}

pub(crate) struct Filter {
    chain: String,
    /// Whether the chain can change timing, and not just the pixel format.
    is_users: bool,
    input: Clock,
    /// The clock of the pictures that come out. It is final once the first has gone in.
    pub output: Clock,
    graph: Option<Graph>,
    /// A picture of a new shape, which waits while the graph for the old one is drained.
    waiting: Option<Picture>,
    /// Where the latest picture ends.
    end: i64,
    closed: bool,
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
    pub fn new(options: &Options, clock: Clock, field_order: FieldOrder) -> Result<Option<Self>> {
        let format = options
            .pix_fmt
            .as_deref()
            .map(pixels::check_name)
            .transpose()?
            .map(|name| format!("format={name}"));
        let steps = Vec::from_iter(options.filter.clone().into_iter().chain(format));
        let chain = steps.join(",");
        if chain.contains('\0') {
            return Err(refusal!("the filter has a zero byte in it"));
        }
        // Some decoders leave the container's field order out of their frames, where filters look for it.
        let chain = match field_order {
            _ if chain.starts_with('[') => chain,
            FieldOrder::Progressive => chain,
            FieldOrder::TopFirst => format!("setfield=tff,{chain}"),
            FieldOrder::BottomFirst => format!("setfield=bff,{chain}"),
        };
        let is_users = options.filter.is_some();
        let filter = Self {
            chain,
            is_users,
            input: clock,
            output: clock,
            graph: None,
            waiting: None,
            end: 0,
            closed: false,
        };
        Ok((!steps.is_empty()).then_some(filter))
    }

    /// Call it only after [`Filtered::Hungry`].
    pub fn send(&mut self, mut picture: Picture) -> Result<()> {
        let Some(image) = &mut picture.image else { return Ok(()) };
        let graph = match &mut self.graph {
            Some(graph) if graph.shape != shape(image) => {
                self.end = picture.pts;
                self.waiting = Some(picture);
                return self.close();
            }
            Some(graph) => graph,
            None => {
                let graph = ffi::explain(|| self.build(image)).map_err(|cause| self.failure(&cause))?;
                self.graph.insert(graph)
            }
        };
        image.set_pts(Some(picture.pts));
        self.end = picture.pts.saturating_add(picture.duration.unwrap_or(self.input.period()));
        let sent = ffi::explain(|| graph.input()?.source().add(image).or_else(allow_end));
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
            None => return Ok(Filtered::Hungry),
        };
        match received {
            Ok(()) => {
                let duration =
                    Some(image.packet().duration).filter(|&duration| duration > 0 && !self.is_users);
                Ok(Filtered::Picture(Picture {
                    pts: image.pts().unwrap_or(0),
                    image: Some(image),
                    stored: None,
                    duration,
                }))
            }
            Err(Error::Other { errno: libc::EAGAIN }) if !self.closed => Ok(Filtered::Hungry),
            Err(Error::Eof | Error::Other { errno: libc::EAGAIN }) => {
                let Some(picture) = self.waiting.take() else { return Ok(Filtered::End) };
                (self.graph, self.closed) = (None, false);
                self.send(picture)?;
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
        graph.output("in", 0)?.input("out", 0)?.parse(&self.chain)?;
        graph.validate()?;
        self.output = Clock {
            frame_rate: known(ffi::sink_frame_rate(&sink)).unwrap_or(frame_rate),
            time_base: known(sink.sink().time_base()).unwrap_or(time_base),
        };
        Ok(Graph { filters: graph, shape: shape(image) })
    }

    fn failure(&self, cause: &str) -> crate::source::Error {
        refusal!("the filter `{}` failed: {cause}", self.chain)
    }
}

/// A filter such as `trim` takes no more pictures once it has had enough.
fn allow_end(error: Error) -> Result<(), Error> {
    if error == Error::Eof { Ok(()) } else { Err(error) }
}
