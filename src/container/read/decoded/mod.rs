//! A file's frames, decoded, and its sound.

pub(crate) mod channels;
pub(super) mod error;
pub(crate) mod queue;
mod rate;
mod sound;

use std::{ops::Range, path::Path};

use bytes::Bytes;

use self::{
    error::{FrameError, Result},
    queue::{CodedFrame, FrameQueue},
    sound::StoredSound,
};
use super::{Movie, entry::Entry, error::Error, samples::Sample, store::Store};
use crate::{
    container::fixity::{Checksums, Damage, Scope},
    decode::{DecoderOptions, Picture},
    device::Device,
    picture::{AudioBlock, ColourModel, Description, FieldOrder, Format, Rational, Subsampling},
};

/// Gives decoded frames by index, and sound by sample. It needs no FFmpeg.
///
/// Frames that are asked for in order are decoded ahead, many at once. Two fields come woven into one
/// frame, and a palette comes looked up; such frames cannot have [`DecoderOptions::on_gpu`].
///
/// ```no_run
/// use mj2enc::{Device, DeviceOptions, container::read::Reader, decode::DecoderOptions};
///
/// let device = Device::open(&DeviceOptions::default())?;
/// let mut reader = Reader::open("film.mj2".as_ref(), &DecoderOptions::default(), &device)?;
/// println!("{}", reader.frame(100)?.format);
/// for picture in reader.frames(0..48) {
///     let picture = picture?;
///     let samples = picture.frame.to_samples(&picture.format, &picture.layout)?;
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Reader {
    movie: Movie,
    store: Store,
    checksums: Option<Checksums>,
    options: DecoderOptions,
    device: Device,
    samples: Vec<Sample>,
    timescale: u32,
    frame_rate: Option<Rational>,
    sound: Vec<StoredSound>,
    queue: FrameQueue,
    /// The index of the oldest frame in the queue.
    next: u64,
    /// The frames that have been asked for in a row.
    run: u64,
    /// Those that the caller has said it will ask for.
    expected: Range<u64>,
    /// The frame before `next`, with its field order if it was two fields.
    latest: Option<(Picture, Option<FieldOrder>)>,
    /// The file's tags, once a frame has told its format.
    tags: Option<Description>,
}

impl Reader {
    /// Opens what [`Movie::open`] does, and holds it to any checksums that it has.
    pub fn open(path: &Path, options: &DecoderOptions, device: &Device) -> Result<Self> {
        let (movie, store) = Movie::open(path)?;
        let mut reader = Self::new(movie, store, options, device)?;
        reader.heed_checksums(Checksums::of_movie(path).map_err(Error::Io)?)?;
        Ok(reader)
    }

    /// Checks the file's index now, and from now on each frame and stretch of sound that is read.
    pub fn heed_checksums(&mut self, checksums: Option<Checksums>) -> Result<(), Error> {
        self.checksums = checksums;
        refuse(
            self.checksums.iter().flat_map(|sums| sums.find_damage(Scope::AllButFramesAndSound, drop)).next(),
        )
    }

    /// Reads a movie that is open already, such as one from [`Movie::open_numbered`].
    pub fn new(movie: Movie, store: Store, options: &DecoderOptions, device: &Device) -> Result<Self> {
        let (video, entry) = movie.video().ok_or(Error::NoPicture)?;
        let sound = movie.tracks.iter().filter_map(|track| {
            let Entry::Sound(entry) = &track.entry else { return None };
            let delay = track.start(movie.timescale) - video.start(movie.timescale);
            StoredSound::new(track, entry, delay).filter(|_| u16::try_from(entry.channels).is_ok())
        });
        let frame_rate = if movie.is_timed {
            Some(rate::nominal(video))
        } else {
            /// The seconds by which a sound file may be longer or shorter than its pictures.
            const SLACK: f64 = 0.05;
            let sound = movie.tracks.iter().find(|track| matches!(track.entry, Entry::Sound(_)));
            sound.and_then(|sound| rate::lasting(video.sample_count(), sound.seconds(), SLACK))
        };
        Ok(Self {
            samples: video.samples().collect(),
            timescale: video.timescale,
            frame_rate,
            sound: sound.collect(),
            queue: FrameQueue::new(options, device, entry.field_order())?,
            options: options.clone(),
            device: device.clone(),
            movie,
            store,
            checksums: None,
            next: 0,
            run: 0,
            expected: 0..0,
            latest: None,
            tags: None,
        })
    }

    /// The file's index.
    pub fn movie(&self) -> &Movie {
        &self.movie
    }

    /// The number of frames.
    pub fn frame_count(&self) -> u64 {
        self.samples.len() as u64
    }

    /// The nominal frames per second. Files that are no movie have one only if the length of their sound
    /// implies it, and otherwise count as 24.
    pub fn frame_rate(&self) -> Option<Rational> {
        self.frame_rate
    }

    /// Gives every frame the same duration, in place of the file's timing. The rate must not be zero.
    pub fn set_frame_rate(&mut self, rate: Rational) {
        (self.frame_rate, self.movie.is_timed) = (Some(rate), false);
    }

    fn rate_and_timescale(&self) -> (Rational, u32) {
        let rate = self.frame_rate.unwrap_or(Rational::new(24, 1));
        (rate, if self.movie.is_timed { self.timescale } else { rate.num })
    }

    /// When a frame begins, in ticks of the description's timescale. Past the last, it is when that ends.
    pub fn time(&self, index: u64) -> u64 {
        if !self.movie.is_timed {
            return index.min(self.frame_count()) * u64::from(self.rate_and_timescale().0.den);
        }
        let end = self.samples.last().map_or(0, |last| last.time.saturating_add(last.duration.into()));
        self.samples.get(index as usize).map_or(end, |sample| sample.time)
    }

    /// The tracks, as a file that begins with frame `first` would record them. That frame is decoded.
    pub fn description(&mut self, first: u64) -> Result<Description> {
        let format = self.frame(first)?.format;
        let (mut description, (rate, timescale)) = (self.tags(format)?.clone(), self.rate_and_timescale());
        let (video, reduce) = (&mut description.video, self.options.reduce.min(16));
        if video.format.model != format.model {
            video.colour = Description::new(format, rate).video.colour;
        }
        (video.format, video.frame_rate, video.timescale) = (format, rate, timescale);
        match self.latest.as_ref().and_then(|&(_, order)| order) {
            Some(order) => video.field_order = order,
            // The wavelet blends the two fields of a frame that was coded whole.
            None if reduce > 0 => video.field_order = FieldOrder::Progressive,
            None => {}
        }
        if let Some(aperture) = &mut video.clean_aperture {
            let [(_, across), (_, down)] = &mut aperture.offset;
            for den in [&mut aperture.width.den, &mut aperture.height.den, across, down] {
                *den = den.saturating_mul(1 << reduce);
            }
        }
        let elapsed = self.time(first) as f64 / f64::from(timescale);
        video.timecode = video.timecode.map(|timecode| timecode.after(elapsed, rate));
        Ok(description)
    }

    fn tags(&mut self, coded: Format) -> Result<&Description> {
        let tags = self.tags.take().map_or_else(|| self.movie.description(&mut self.store, coded), Ok)?;
        Ok(self.tags.insert(tags))
    }

    /// One frame, counted from 0.
    pub fn frame(&mut self, index: u64) -> Result<Picture> {
        if index >= self.frame_count() {
            return Err(FrameError::PastEnd { frames: self.frame_count() });
        }
        let latest = self.latest.take().filter(|_| index + 1 == self.next);
        let latest = latest.map_or_else(|| self.decode(index), Ok)?;
        let mut picture = self.latest.insert(latest).0.clone();
        let (format, stated) = (picture.format, self.tags(picture.format)?.video.format.model);
        let is_open = format.subsampling == Subsampling::NONE && self.options.model.is_none();
        if is_open && ![format.model, stated].contains(&ColourModel::Grey) {
            picture.format.model = stated;
        }
        Ok(picture)
    }

    /// Says which frames will be asked for in order, so that decoding runs ahead at once and stops with them.
    pub fn expect(&mut self, frames: Range<u64>) {
        self.expected = frames;
    }

    /// The frames of `range` that the file has, in order.
    pub fn frames(&mut self, range: Range<u64>) -> impl Iterator<Item = Result<Picture>> + Send {
        self.expect(range.clone());
        (range.start..range.end.min(self.frame_count())).map(|index| self.frame(index))
    }

    fn decode(&mut self, index: u64) -> Result<(Picture, Option<FieldOrder>)> {
        if (self.next..=self.next + self.queue.len() as u64).contains(&index) {
            (self.next..index).for_each(|_| drop(self.queue.receive()));
        } else if self.queue.len() > 0 {
            let order = self.movie.video().map_or(FieldOrder::Progressive, |(_, entry)| entry.field_order());
            self.queue = FrameQueue::new(&self.options, &self.device, order)?;
        }
        self.run = if index == self.next { self.run + 1 } else { 1 };
        // A caller that picks single frames should not pay for those that follow them.
        let guess = index.saturating_add(self.run.saturating_pow(2));
        let end = if self.expected.contains(&index) { self.expected.end } else { guess };
        for ahead in index + self.queue.len() as u64..end.min(self.frame_count()) {
            if ahead > index && self.queue.is_full() {
                break;
            }
            let frame = self.read(ahead);
            self.queue.send(frame)?;
        }
        self.next = index + 1;
        self.queue.receive().expect("the frame has been sent")
    }

    fn read(&mut self, index: u64) -> Result<CodedFrame> {
        use std::io::{Read, Seek, SeekFrom};
        let sample = self.samples[index as usize];
        let mut bytes = self.device.allocate(sample.size as usize)?;
        self.store.seek(SeekFrom::Start(sample.offset)).map_err(Error::Io)?;
        self.store.read_exact(&mut bytes).map_err(Error::Io)?;
        refuse(self.checksums.as_ref().and_then(|checksums| checksums.check_frame(index, &bytes)))?;
        CodedFrame::parse(&Bytes::from_owner(bytes), None)
    }

    /// Where each track of [`Description::audio`] begins and ends, in samples after the first frame.
    pub fn sound_spans(&self) -> Vec<Range<i64>> {
        self.sound.iter().map(StoredSound::span).collect()
    }

    /// The samples of `range` that a track has. It panics if there is no such track.
    pub fn sound(&mut self, track: usize, range: Range<i64>) -> Result<AudioBlock, Error> {
        let first = self.sound[track].span().start;
        let start = range.start.max(first);
        let wanted = start.abs_diff(first)..range.end.max(start).abs_diff(first);
        refuse(self.checksums.as_mut().and_then(|checksums| checksums.check_sound(track + 1, wanted)))?;
        Ok(AudioBlock { track, start, data: self.sound[track].read(&mut self.store, range)? })
    }
}

fn refuse(damage: Option<Damage>) -> Result<(), Error> {
    damage.map_or(Ok(()), |damage| Err(Error::Checksum(damage.into())))
}
