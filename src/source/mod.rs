//! Input through FFmpeg's libraries: any file, pipe or image sequence as timed frames and PCM sound.
//!
//! Opening a source takes over FFmpeg's log for the whole process, since much damage shows only there.

mod decoder;
pub(crate) mod demux;
mod describe;
mod error;
mod ffi;
mod labels;
mod media_file;
mod options;
mod oversize;
mod pictures;
mod reader;
mod sound;
mod stills;
mod stream;
mod timing;

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use error::{Damage, Error};
pub(crate) use ffi::digest;
pub use options::{Decoding, FrameRange, Options, RawVideo};
pub(crate) use stills::numbering::find as find_sequence;
pub use stills::numbering::holds_images;

use self::{
    error::{Result, refusal},
    ffi::{Card, Descriptor, Memory},
    media_file::MediaFile,
    oversize::Oversize,
    pictures::{convert::Converter, filter, nvdec::Hardware, pixels::Pixels, raw::UploadTarget},
    reader::{Header, Reader},
    stills::sequence::Sequence,
    stream::{Chosen, Image, Output, Stream},
};
use crate::{
    Config, Device, Format, Frame,
    picture::{AudioBlock, Description},
};

/// A piece of the input. Sound comes near its pictures, in an order that is the same on every run.
#[derive(Debug)]
pub enum Item {
    /// The next frame.
    Video(TimedFrame),
    /// The next stretch of one sound track.
    Audio(AudioBlock),
}

/// What a source gives after [`Source::pass_over`].
pub(crate) enum Step {
    Item(Item),
    /// A frame with no samples, and its duration.
    Passed(u32),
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
    path: PathBuf,
    options: Options,
    stream: Stream,
    /// When the first chosen frame begins, in ticks after the first of all.
    start: i64,
    converter: Converter,
    /// The card that decodes, if one does.
    card: Option<Arc<Card>>,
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
        let memory = Memory::default();
        let (reader, header) = open_reader(path, options, &memory, None)?;
        let Header { clock, container, audio, frames, files, notes } = header;
        let mislabelled = container.mislabelled;
        if mislabelled && options.is_filtered() {
            return Err(refusal!(
                "FFmpeg's filters would take this file's 4:4:4 YCbCr for RGB; encode it once with no options, \
                 and filter the result"
            ));
        }
        let mut stream = Stream::new(reader, clock, container, &audio, options)?;
        let (Image { frame: image, stored }, time) = stream.peek()?;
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
            path: path.into(),
            options: options.clone(),
            stream,
            start: time,
            converter: Converter {
                format: pixels.format,
                pixels,
                stored: stored.map(|stored| stored.layout),
                full_range,
                memory,
            },
            card: None,
            description,
            range,
            expected_frames: end.map(|end| end.saturating_sub(range.start)),
            files,
            notes,
            ended: false,
        })
    }

    /// Reads the input again, without the samples of the first `passed` chosen frames.
    fn open_stream(&self, passed: u64, hardware: Option<&Hardware>) -> Result<Stream> {
        let frames = FrameRange { start: self.range.start + passed, ..self.range };
        let options = Options { frames, ..self.options.clone() };
        let (reader, header) = open_reader(&self.path, &options, &self.converter.memory, hardware)?;
        let mut stream = Stream::new(reader, header.clock, header.container, &header.audio, &self.options)?;
        stream.first_wanted = frames.start;
        Ok(stream)
    }

    /// Starts again, and gives the first `count` frames as [`Step::Passed`], with all else as before.
    pub(crate) fn pass_over(&mut self, count: u64) -> Result<()> {
        self.stream = self.open_stream(count, None)?;
        Ok(())
    }

    /// When the first chosen frame begins: in ticks after the input's first, and for each sound track in
    /// samples on the input's clock.
    pub(crate) fn start(&self) -> (i64, Vec<i64>) {
        (self.start, self.stream.sound.in_samples(self.stream.timeline.seconds(self.start)))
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

    /// From now on, frames that need converting take the device's threads, and not rayon's global ones.
    pub fn convert_on(&mut self, device: &Device) {
        _ = self.converter.memory.device.set(device.clone());
    }

    /// From now on, frames that need no decoder may be in the memory of the device's GPU.
    pub(crate) fn load_onto(&mut self, device: &Device) {
        let Converter { format, memory, .. } = &self.converter;
        let uploader = device.uploader(format.samples() * format.depth.div_ceil(8) as usize);
        if let Some((uploader, layout)) = uploader.zip(self.converter.direct()) {
            _ = memory.upload_target.set(UploadTarget { uploader, layout: layout.clone() });
        }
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
        let unjudged = self.card.as_ref().filter(|card| card.has_unjudged()).map(|_| {
            "NVDEC did not say whether these frames are intact; --decoder software notices more damage".into()
        });
        self.notes.iter().cloned().chain(self.stream.sound.notes()).chain(short).chain(unjudged).collect()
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

    /// The next step, or `None` at the end and after an error.
    pub(crate) fn step(&mut self) -> Option<Result<Step>> {
        if self.ended {
            return None;
        }
        let step = self.stream.next().transpose().map(|output| match output? {
            Output::Picture(chosen) => self.timed_frame(chosen),
            Output::Sound(block) => Ok(Step::Item(Item::Audio(block))),
        });
        self.ended = !matches!(step, Some(Ok(_)));
        step
    }

    fn timed_frame(&self, Chosen { image, number, duration, .. }: Chosen) -> Result<Step> {
        // Readers take longer durations for negative ones.
        let duration = i32::try_from(duration).map_err(|_| {
            let seconds = duration / i64::from(self.description.video.timescale);
            refusal!(
                "frame {number} lasts {seconds} s, which a file cannot record; --fps gives frames new times"
            )
        })? as u32;
        let Some(image) = image else { return Ok(Step::Passed(duration)) };
        let Pixels { descriptor, format, .. } = self.converter.pixels;
        let (width, height, code) = filter::shape(&image.frame);
        // Only some of FFmpeg's software decoders mark full range in the format's name.
        let plain = |code: Option<i32>| Some(Descriptor::new(code?)?.name().replace("yuvj", "yuv"));
        let is_same = code == Some(descriptor.code)
            || image.stored.is_some() && plain(code) == plain(Some(descriptor.code));
        if (width, height) != (format.width, format.height) || !is_same {
            let (name, new_name) =
                (descriptor.name(), Descriptor::of(&image.frame).map_or("?", Descriptor::name));
            let Format { width: old_width, height: old_height, .. } = format;
            return Err(refusal!(
                "at frame {number}, the picture changes from {old_width}x{old_height} {name} to {width}x{height} \
                 {new_name}; encode each stretch with --frames, or convert with --filter \
                 scale={old_width}:{old_height} --pix-fmt {name}"
            ));
        }
        let frame = self.converter.convert(&image).map_err(|error| refusal!("at frame {number}, {error}"))?;
        Ok(Step::Item(Item::Video(TimedFrame { frame, duration })))
    }
}

impl Iterator for Source {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Result<Item>> {
        std::iter::from_fn(|| self.step()).find_map(|step| match step {
            Ok(Step::Item(item)) => Some(Ok(item)),
            Ok(Step::Passed(_)) => None,
            Err(error) => Some(Err(error)),
        })
    }
}

fn open_reader(
    path: &Path,
    options: &Options,
    memory: &Memory,
    hardware: Option<&Hardware>,
) -> Result<(Box<dyn Reader>, Header)> {
    fn boxed((reader, header): (impl Reader + 'static, Header)) -> (Box<dyn Reader>, Header) {
        (Box::new(reader), header)
    }
    Ok(match find_sequence(path)? {
        Some(files) => boxed(Sequence::open(files, options, memory)?),
        None => match Oversize::open(path, options, memory)? {
            Some(opened) => boxed(opened),
            None => boxed(MediaFile::open(path, options, memory, hardware)?),
        },
    })
}
