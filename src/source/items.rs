//! An input that is being read: its frames, all in one format and layout, and its sound.

use std::{path::Path, sync::Arc};

use super::{
    error::{Damage, PictureError, Result},
    ffi::{Memory, NvdecEngines, UploadTarget},
    hardware,
    inventory::omissions::Omission,
    notes::Note,
    options::{Decoding, FrameRange, Options},
    pictures::{samples::Samples, tags::PictureTags, to_ffmpeg},
    probe::ProbedInput,
    stream::{Chosen, Output, Stream},
};
use crate::{
    device::Device,
    encode::plan::Config,
    picture::{AudioBlock, ColourModel, Description, Format, Frame, Subsampling},
};

/// A piece of the input. Sound comes near its pictures, in an order that is the same on every run.
#[derive(Debug)]
pub enum Item {
    /// The next frame.
    Video(TimedFrame),
    /// The next stretch of one sound track.
    Audio(AudioBlock),
}

/// What [`Source::step`] gives.
pub(crate) enum Step {
    Item(Item),
    /// One of the [`Delivery::passed_frames`], with its duration.
    Passed(u32),
}

/// A frame, and how long it is shown.
#[derive(Debug)]
#[non_exhaustive]
pub struct TimedFrame {
    /// In the format and layout of [`Source::config`].
    pub frame: Frame,
    /// In ticks of the description's timescale.
    pub duration: u32,
}

/// How a source gives its frames. Build one with `..Delivery::default()`.
#[derive(Clone, Copy, Default)]
pub struct Delivery<'a> {
    /// The device whose threads convert frames, in place of rayon's global ones.
    pub device: Option<&'a Device>,
    /// If this is set, frames may be in the memory of that device's GPU, and it says where they are decoded.
    pub on_gpu: Option<Decoding>,
    /// A format with more bits or more rows of chroma than the input's, such as
    /// [`playable`](crate::container::playable) picks.
    pub format: Option<Format>,
    /// So many of the chosen frames are passed over, while their sound is still given.
    pub passed_frames: u64,
}

/// An input that is being read. It yields [`Item`]s, and nothing after an error.
pub struct Source {
    stream: Stream,
    memory: Memory,
    /// The format of the input's first chosen frame, which all must have.
    own_format: Format,
    /// Whether that frame states the full range.
    is_full_range: bool,
    config: Config,
    description: Description,
    range: FrameRange,
    expected_frames: Option<u64>,
    decodes_on_gpu: bool,
    card: Option<Arc<NvdecEngines>>,
    notes: Vec<Note>,
    ended: bool,
}

impl Source {
    /// Opens an input, as [`ProbedInput::open`] does, for frames in host memory in their own format.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        Self::new(ProbedInput::open(path, options)?, &Delivery::default())
    }

    /// Begins to read.
    pub fn new(mut input: ProbedInput, delivery: &Delivery) -> Result<Self> {
        let own_format = input.first.format;
        let format = delivery.format.unwrap_or(own_format);
        check_wider(own_format, format)?;
        let (mut config, is_full_range) = (input.config(format), input.stream.peek()?.1.is_full_range());
        let (mut decodes_on_gpu, mut card) = (false, None);
        if delivery.passed_frames > 0 {
            input.stream = input.reopen(delivery.passed_frames, None)?;
        }
        if let Some(device) = delivery.device {
            _ = input.memory.device.set(device.clone());
        }
        let on_gpu = delivery.device.zip(delivery.on_gpu);
        if let Some((device, decoding)) = on_gpu.filter(|_| hardware::is_prores(&input)) {
            decodes_on_gpu = hardware::start_prores(&input, device, decoding, &config)?;
        } else if let Some((device, decoding)) = on_gpu.filter(|_| hardware::is_jpeg2000(&input)) {
            decodes_on_gpu = hardware::start_jpeg2000(&input, device, decoding, format)?;
        } else if let Some((device, decoding)) = on_gpu.filter(|_| format == own_format) {
            if delivery.passed_frames == 0
                && let Some(nvdec) = hardware::open(&input, device, decoding)?
            {
                (input.stream, config.layout, card, decodes_on_gpu) =
                    (nvdec.stream, nvdec.layout, nvdec.card, true);
            }
            if let Some(uploader) = device.uploader(format.samples() * format.depth.div_ceil(8) as usize) {
                _ = input.memory.upload_target.set(UploadTarget { uploader, layout: config.layout.clone() });
            }
        }
        input.description.video.format = format;
        Ok(Self {
            expected_frames: input.expected_frames(),
            stream: input.stream,
            memory: input.memory,
            own_format,
            is_full_range,
            config,
            description: input.description,
            range: input.options.frames,
            decodes_on_gpu,
            card,
            notes: input.notes,
            ended: false,
        })
    }

    /// The tracks, as a container should record them.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The encoder's configuration for these frames, with default settings.
    pub fn config(&self) -> Config {
        self.config.clone()
    }

    /// The number of chosen frames, as far as the input's header tells.
    pub fn expected_frames(&self) -> Option<u64> {
        self.expected_frames
    }

    /// Whether the pictures are decoded on the GPU.
    pub fn decodes_on_gpu(&self) -> bool {
        self.decodes_on_gpu
    }

    /// What the user should know about how the input has been read so far.
    pub fn notes(&self) -> Vec<Note> {
        let (range, frames) = (self.range, self.stream.placed);
        let short =
            range.end.filter(|&end| self.ended && frames < end).map(|_| Note::RangePastEnd { range, frames });
        let unjudged =
            self.card.as_ref().filter(|card| card.has_unjudged()).map(|_| Note::NvdecGaveNoVerdict);
        self.notes
            .iter()
            .cloned()
            .chain(self.stream.notes())
            .chain(self.stream.container.notes())
            .chain(short)
            .chain(unjudged)
            .collect()
    }

    /// What the input has been found to hold that the items lack, apart from [`Source::damage`] and what lies
    /// outside the chosen frames. The list is complete after the last item.
    pub fn omissions(&self) -> Vec<Omission> {
        self.stream.omissions()
    }

    /// Whether [`Options::pix_fmt`] or a filter has so far given a picture a format or range that cannot
    /// hold all of its samples.
    pub fn has_narrowed(&self) -> bool {
        self.stream.filter.as_ref().is_some_and(|filter| filter.has_narrowed)
    }

    /// The indexes of the sound tracks that [`Options::lossy_audio_pcm`] has so far rounded.
    pub fn rounded_sound(&self) -> Vec<usize> {
        self.stream.sound.rounded_tracks()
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
            Output::Picture(chosen) => {
                self.timed_frame(&chosen).map_err(|error| error.at_frame(chosen.number))
            }
            Output::Sound(block) => Ok(Step::Item(Item::Audio(block))),
        });
        self.ended = !matches!(step, Some(Ok(_)));
        step
    }

    fn timed_frame(&self, chosen: &Chosen) -> Result<Step> {
        // Readers take longer durations for negative ones.
        let seconds = chosen.duration / i64::from(self.description.video.timescale);
        let duration = i32::try_from(chosen.duration).map_err(|_| PictureError::TooLong { seconds })? as u32;
        let Some((samples, tags)) = &chosen.picture else { return Ok(Step::Passed(duration)) };
        self.check_unchanged(samples, tags)?;
        let Config { format, ref layout, colour, .. } = self.config;
        let frame = samples.widen(format, layout, colour.full_range, &self.memory)?;
        Ok(Step::Item(Item::Video(TimedFrame { frame, duration })))
    }

    fn check_unchanged(&self, samples: &Samples, tags: &PictureTags) -> Result<(), PictureError> {
        // Kernels take only pictures in the input's own format, and widen them as they decode.
        let is_widened = self.decodes_on_gpu
            && samples.format == self.config.format
            && samples.frame.planes[0].host_bytes().is_err();
        let (from, to) = (self.own_format, if is_widened { self.own_format } else { samples.format });
        match to {
            _ if from.model == ColourModel::YCbCr
                && from == to
                && tags.is_full_range() != self.is_full_range =>
            {
                Err(PictureError::RangeChanges)
            }
            _ if from == to => Ok(()),
            // A palette that is opaque for a while loses nothing by being given alpha.
            _ if tags.had_palette && from == (Format { alpha: true, ..to }) => Ok(()),
            _ if tags.had_palette && to == (Format { alpha: true, ..from }) => {
                Err(PictureError::PaletteGainsAlpha)
            }
            _ => {
                let name =
                    to_ffmpeg::nearest(from, &self.config.layout).map_or("", |nearest| nearest.0.name());
                Err(PictureError::FormatChanges { from, to, name })
            }
        }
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

fn check_wider(from: Format, to: Format) -> Result<()> {
    let subsampling = Subsampling { y: to.subsampling.y.min(from.subsampling.y), ..from.subsampling };
    let depth = if from.signed { from.depth } else { to.depth.max(from.depth) };
    if to != (Format { depth, subsampling, ..from }) {
        return Err(PictureError::NotWider { from, to }.into());
    }
    Ok(to.check()?)
}
