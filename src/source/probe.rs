//! An input that is open and described, before it is told where its frames go.

use std::{
    collections::HashSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{
    added_sound::AddedSound,
    demux::{self, Demuxer},
    error::{Error, Result},
    ffi::{self, Memory},
    media_file::MediaFile,
    notes::Note,
    options::{FrameRange, Options},
    oversize::Oversize,
    package::PackageReader,
    pictures::{choice::NvdecDecoders, samples::Samples, skipped},
    reader::{Header, Reader},
    stills::{
        numbering,
        sequence::{self, Sequence},
    },
    stream::Stream,
    timing::mean_rate,
};
use crate::{
    container::package::Package,
    encode::plan::Config,
    picture::{Description, FieldOrder, Format, Layout, Rational},
};

/// An input that has been decoded as far as its first chosen frame, which needs no device.
/// [`Source::new`](super::Source::new) goes on to read it.
pub struct ProbedInput {
    pub(super) path: PathBuf,
    pub(super) options: Options,
    pub(super) memory: Memory,
    pub(super) stream: Stream,
    pub(super) first: Samples,
    /// When the first chosen frame begins, in ticks after the first of all.
    start: i64,
    pub(super) description: Description,
    expected_frames: Option<u64>,
    pub(super) files: Vec<PathBuf>,
    pub(super) notes: Vec<Note>,
}

impl ProbedInput {
    /// Opens a file, a folder or pattern of numbered images, or `-` for standard input.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        match Self::open_with(path, options.clone()) {
            // A container may flag packets as key frames from which a decoder cannot start.
            Err(Error::KeyFramesMislead | Error::Damaged(_)) if options.seek && options.frames.start > 0 => {
                Self::open_with(path, Options { seek: false, ..options.clone() })
            }
            opened => opened,
        }
    }

    fn open_with(path: &Path, options: Options) -> Result<Self> {
        let (memory, range) = (Memory::default(), options.frames);
        let (reader, header) = open_reader(path, &options, &memory, None)?;
        let mut stream = Stream::new(reader, &header, &options, range.start, &memory)?;
        let (first, tags, start) = stream.peek()?;
        skipped::check_image_file(path, first.format, &options)?;
        let mut description = Description::new(first.format, stream.timeline.frame_rate);
        (description.audio, description.video.timescale) = (stream.sound.tracks(), stream.timeline.timescale);
        stream.describe_text(&mut description, start);
        let timeline = &stream.timeline;
        let elapsed = timeline.seconds(start) - timeline.seconds(0);
        let untrue = stream.container.describe(&mut description.video, &tags, &options, elapsed);
        if options.seek && range.start > 0 && stream.container.has_group_timecodes {
            // The count begins in the very first picture, which seeking has passed over.
            let frames = FrameRange { start: 0, end: Some(1) };
            let first = Self::open_with(path, Options { frames, ..options.clone() }).ok();
            let (timecode, rate) =
                (first.and_then(|first| first.description.video.timecode), timeline.frame_rate);
            description.video.timecode = timecode.map(|timecode| timecode.after(elapsed, rate));
        }
        let end = header.frames.filter(|_| options.filter.is_none()).into_iter().chain(range.end).min();
        Ok(Self {
            path: path.into(),
            options,
            memory,
            stream,
            first,
            start,
            description,
            expected_frames: end.map(|end| end.saturating_sub(range.start)),
            files: header.files,
            notes: header.notes.into_iter().chain(untrue).collect(),
        })
    }

    /// Reads the input again, without the samples of the first `passed` chosen frames.
    pub(super) fn reopen(&self, passed: u64, nvdec: Option<&NvdecDecoders>) -> Result<Stream> {
        let frames = FrameRange { start: self.options.frames.start + passed, ..self.options.frames };
        let mut options = Options { frames, ..self.options.clone() };
        if passed > 0 && options.seek {
            // Whether the key frames there can be trusted must be known before any frame is given out.
            options.seek = !matches!(
                Self::open_with(&self.path, options.clone()),
                Err(Error::KeyFramesMislead | Error::Damaged(_))
            );
        }
        let (reader, header) = open_reader(&self.path, &options, &self.memory, nvdec)?;
        Stream::new(reader, &header, &self.options, frames.start, &self.memory)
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

    /// The encoder's configuration for these frames in `format`, which is their own or a wider one, with
    /// default settings. The layout is final only in [`Source::config`](super::Source::config).
    pub fn config(&self, format: Format) -> Config {
        let (video, mut config) = (&self.description.video, Config::new(format));
        config.layout =
            if format == self.first.format { self.first.layout.clone() } else { Layout::planar(&format) };
        (config.colour, config.frame_rate) = (video.colour, video.frame_rate);
        (config.chroma_siting, config.pixel_aspect) = (video.chroma_siting, video.pixel_aspect);
        config.premultiplied_alpha = video.premultiplied_alpha;
        (config.clean_aperture, config.field_order, config.stereo) =
            (video.clean_aperture, video.field_order, video.stereo);
        config
    }

    /// The whole input's mean frame rate, if that is not its nominal one. A bit rate is to be shared out by it.
    ///
    /// This may read all of a file whose frames come unevenly and that has no index of their durations.
    pub fn mean_frame_rate(&self) -> Option<Rational> {
        let (container, nominal) = (&self.stream.container, self.description.video.frame_rate.as_f64());
        let is_near = |rate: f64| (rate / nominal - 1.0).abs() < 0.01;
        // The input's times are not the output's where the user has set another rate.
        if self.options.fps.is_some() || !is_near(container.facts.frame_rate.into()) {
            return None;
        }
        let of_packets = || {
            // Each field of an interlaced picture may have a packet of its own.
            if !container.may_vary_rate
                || container.facts.field_order != FieldOrder::Progressive
                || self.files != [&*self.path]
                || !self.path.is_file()
            {
                return None;
            }
            let demuxer = Demuxer::open(&self.path, &self.options, &self.memory).ok()?;
            mean_rate::of_packets(demuxer, container.stream)
        };
        container.indexed_rate.or_else(of_packets).filter(|mean| !is_near(mean.as_f64()))
    }

    /// The number of chosen frames, as far as the input's header tells.
    pub fn expected_frames(&self) -> Option<u64> {
        self.expected_frames
    }

    /// The files that are read; `-` stands for standard input.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Whether any of `paths` is, or links to, a file that is read.
    pub fn reads_any(&self, paths: &[PathBuf]) -> bool {
        let identity = |about: std::fs::Metadata| (about.dev(), about.ino());
        let others: HashSet<_> = paths.iter().filter_map(|path| path.metadata().ok()).map(identity).collect();
        let about = |path: &PathBuf| {
            if path == Path::new("-") { ffi::open_file(path)?.metadata() } else { path.metadata() }
        };
        !others.is_empty()
            && self
                .files
                .iter()
                .chain(&self.options.audio)
                .filter_map(|path| about(path).ok())
                .any(|own| others.contains(&identity(own)))
    }
}

fn open_reader(
    path: &Path,
    options: &Options,
    memory: &Memory,
    nvdec: Option<&NvdecDecoders>,
) -> Result<(Box<dyn Reader>, Header)> {
    let (mut reader, mut header) = open_input(path, options, memory, nvdec)?;
    if !options.audio.is_empty() {
        reader = Box::new(AddedSound::open(reader, &mut header, options, memory)?);
    }
    Ok((reader, header))
}

fn open_input(
    path: &Path,
    options: &Options,
    memory: &Memory,
    nvdec: Option<&NvdecDecoders>,
) -> Result<(Box<dyn Reader>, Header)> {
    fn boxed((reader, header): (impl Reader + 'static, Header)) -> (Box<dyn Reader>, Header) {
        (Box::new(reader), header)
    }
    if Package::is_named_by(path) {
        return PackageReader::open(path, options, memory).map(boxed);
    }
    if let Some(files) = numbering::find(path)? {
        return Sequence::open(files, options, memory).map(boxed);
    }
    if let Some(opened) = Oversize::open(path, options, memory)? {
        return Ok(boxed(opened));
    }
    let opened = demux::open(path, options)?;
    Ok(match sequence::kind_of(&opened, path, options)? {
        Some(kind) => boxed(Sequence::open_single(opened, kind, path, options, memory)?),
        None => boxed(MediaFile::open(opened, path, options, memory, nvdec)?),
    })
}
