//! Input through FFmpeg's libraries: any file, pipe or image sequence as timed frames and PCM sound.
//!
//! Opening a source takes over FFmpeg's log for the whole process, since much damage shows only there.

mod convert;
mod decode;
mod demux;
mod describe;
mod error;
mod ffi;
mod filter;
mod jpeg2000;
mod media_file;
mod numbering;
mod options;
mod pcm;
mod pixels;
mod reader;
mod sequence;
mod sound;
mod stream;
mod timeline;

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

pub use error::{Damage, Error};
pub(crate) use numbering::find as find_sequence;
pub use options::{FrameRange, Options, RawVideo};

use self::{
    convert::Converter,
    error::{Result, refusal},
    ffi::{Descriptor, Memory},
    media_file::MediaFile,
    pixels::Pixels,
    reader::{Header, Reader},
    sequence::Sequence,
    stream::{Chosen, Output, Stream},
};
use crate::{
    Config, Device, Format, Frame,
    container::{AudioBlock, Description},
};

/// A piece of the input. Sound comes near its pictures, in an order that is the same on every run.
#[derive(Debug)]
pub enum Item {
    /// The next frame.
    Video(TimedFrame),
    /// The next stretch of one sound track.
    Audio(AudioBlock),
}

/// A frame, and how long it is shown.
#[derive(Debug)]
pub struct TimedFrame {
    /// In the format and layout of [`Source::config`].
    pub frame: Frame,
    /// In ticks of the description's timescale.
    pub duration: u32,
}

/// An open input. It yields [`Item`]s, and nothing after an error.
pub struct Source {
    stream: Stream,
    converter: Converter,
    description: Description,
    range: FrameRange,
    expected_frames: Option<u64>,
    files: Vec<PathBuf>,
    notes: Vec<String>,
    ended: bool,
}

impl Source {
    /// Opens a file, a folder or pattern of numbered images, or `-` for standard input, and decodes as
    /// far as the first chosen frame.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        fn boxed((reader, header): (impl Reader + 'static, Header)) -> (Box<dyn Reader>, Header) {
            (Box::new(reader), header)
        }
        let memory = Memory::default();
        let (reader, header) = match find_sequence(path)? {
            Some(files) => boxed(Sequence::open(files, options, &memory)?),
            None => boxed(MediaFile::open(path, options, &memory)?),
        };
        let Header { clock, container, audio, frames, files, notes } = header;
        let mislabelled = container.mislabelled;
        if mislabelled && (options.filter.is_some() || options.pix_fmt.is_some()) {
            return Err(refusal!(
                "FFmpeg's filters would take this file's 4:4:4 YCbCr for RGB; encode it once with no options, \
                 and filter the result"
            ));
        }
        let mut stream = Stream::new(reader, clock, container, &audio, options)?;
        let (image, time) = stream.peek()?;
        let mut pixels = Pixels::of(&image)?;
        if mislabelled {
            pixels.format.model = crate::ColourModel::YCbCr;
        }
        let timeline = &stream.timeline;
        let mut description = Description { audio, ..Description::new(pixels.format, timeline.frame_rate) };
        description.video.timescale = timeline.timescale;
        let elapsed = timeline.seconds(time) - timeline.seconds(0);
        stream.container.describe(&mut description.video, &image, &pixels, options.filter.is_some(), elapsed);
        let full_range = description.video.colour.full_range;
        let range = options.frames;
        let end = frames.filter(|_| options.filter.is_none()).into_iter().chain(range.end).min();
        Ok(Self {
            stream,
            converter: Converter { format: pixels.format, pixels, full_range, memory },
            description,
            range,
            expected_frames: end.map(|end| end.saturating_sub(range.start)),
            files,
            notes,
            ended: false,
        })
    }

    /// The tracks, as a container should record them.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The encoder's configuration for these frames, with default settings.
    pub fn config(&self) -> Config {
        let video = &self.description.video;
        let mut config = Config::new(video.format);
        (config.layout, config.colour, config.frame_rate) =
            (self.converter.layout(), video.colour, video.frame_rate);
        (config.chroma_siting, config.pixel_aspect) = (video.chroma_siting, video.pixel_aspect);
        config
    }

    /// From now on, decodes into the device's own memory, which the encoder then need not copy.
    pub fn allocate_from(&mut self, device: &Device) {
        _ = self.converter.memory.set(device.clone());
    }

    /// Gives frames in a format with more bits or more rows of chroma, such as
    /// [`playable`](crate::container::playable) picks. Call it before [`Source::config`].
    pub fn widen_to(&mut self, format: Format) -> Result<()> {
        let own = self.converter.pixels.format;
        let subsampling =
            crate::Subsampling { y: format.subsampling.y.min(own.subsampling.y), ..own.subsampling };
        if format != (Format { depth: format.depth.max(own.depth), subsampling, ..own }) {
            return Err(refusal!("the input is {own}, which does not widen to {format}"));
        }
        format.check()?;
        (self.converter.format, self.description.video.format) = (format, format);
        Ok(())
    }

    /// The number of frames to come, as far as the input's header tells.
    pub fn expected_frames(&self) -> Option<u64> {
        self.expected_frames
    }

    /// Whether any of `paths` is, or links to, a file that this source reads.
    pub fn reads_any(&self, paths: &[PathBuf]) -> bool {
        let identity = |about: std::fs::Metadata| (about.dev(), about.ino());
        let others: std::collections::HashSet<_> =
            paths.iter().filter_map(|path| path.metadata().ok()).map(identity).collect();
        let about = |path: &PathBuf| {
            if path == Path::new("-") { demux::open_file(path)?.metadata() } else { path.metadata() }
        };
        !others.is_empty()
            && self
                .files
                .iter()
                .filter_map(|path| about(path).ok())
                .any(|own| others.contains(&identity(own)))
    }

    /// What the user should know about how the input has been read so far, a line each.
    pub fn notes(&self) -> Vec<String> {
        let short = self.range.end.filter(|&end| self.ended && self.stream.placed < end);
        let short = short
            .map(|_| format!("--frames {} ends past the input's {} frames", self.range, self.stream.placed));
        self.notes.iter().cloned().chain(self.stream.sound.notes()).chain(short).collect()
    }

    /// The faults that have been tolerated so far.
    pub fn damage(&self) -> &[Damage] {
        &self.stream.damage
    }

    /// The frames alone.
    pub fn frames(self) -> impl Iterator<Item = Result<Frame>> + Send {
        self.filter_map(|item| match item {
            Ok(Item::Video(timed)) => Some(Ok(timed.frame)),
            Ok(Item::Audio(_)) => None,
            Err(error) => Some(Err(error)),
        })
    }

    fn timed_frame(&self, Chosen { image, number, duration, .. }: Chosen) -> Result<TimedFrame> {
        let Pixels { descriptor, format, .. } = self.converter.pixels;
        if filter::shape(&image) != (format.width, format.height, Some(descriptor.code)) {
            let (width, height, name) = (format.width, format.height, descriptor.name());
            return Err(refusal!(
                "at frame {number}, the picture changes from {width}x{height} {name} to {}x{} {}; encode each \
                 stretch with --frames, or convert with --filter scale={width}:{height} --pix-fmt {name}",
                image.width(),
                image.height(),
                Descriptor::of(&image).map_or("?", Descriptor::name)
            ));
        }
        // Readers take longer durations for negative ones.
        let duration = i32::try_from(duration).map_err(|_| {
            let seconds = duration / i64::from(self.description.video.timescale);
            refusal!(
                "frame {number} lasts {seconds} s, which a file cannot record; --fps gives frames new times"
            )
        })?;
        let frame = self.converter.convert(&image).map_err(|error| refusal!("at frame {number}, {error}"))?;
        Ok(TimedFrame { frame, duration: duration as u32 })
    }
}

impl Iterator for Source {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Result<Item>> {
        if self.ended {
            return None;
        }
        let item = self.stream.next().transpose().map(|output| match output? {
            Output::Picture(chosen) => self.timed_frame(chosen).map(Item::Video),
            Output::Sound(block) => Ok(Item::Audio(block)),
        });
        self.ended = !matches!(item, Some(Ok(_)));
        item
    }
}
