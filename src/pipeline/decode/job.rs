//! One input, decoded into one output.

use std::{
    num::NonZero,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use crossbeam_channel::bounded;

use super::{
    error::{Error, Result},
    formats::{
        self,
        plan::{Packed, Packer, Plan},
    },
    items::{Item, Items},
    kind::Kind,
    muxer::Muxer,
    note::Note,
};
use crate::{
    cancel::Cancellation,
    container::{
        self, Pattern, WriteOptions,
        fixity::Checksums,
        plain::PlainFiles,
        read::{self, Entry, Movie, Reader},
    },
    decode::{DecodedBy, DecoderOptions, Picture},
    device::Device,
    error::Shortage,
    picture::{Description, Format, Rational},
    pipeline::{error::Error as JobError, input_state::InputState},
    pool::{OrderedPool, Results},
    source::{self, FrameRange},
};

/// One input and its output. Build one with [`Job::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job {
    /// A movie, a folder or pattern of numbered files, or a file of codestreams.
    pub input: PathBuf,
    /// A name that picks a [`Kind`]. Stills need a pattern such as `%06d.tif`, unless there is one frame.
    pub output: PathBuf,
    /// The kind of output, in place of the one that its name picks.
    pub kind: Option<Kind>,
    /// Whether an existing output may be replaced.
    pub overwrite: bool,
    /// The frames to give, with their sound.
    pub frames: FrameRange,
    /// As [`DecoderOptions::reduce`].
    pub reduce: u8,
    /// As [`DecoderOptions::layers`].
    pub layers: Option<NonZero<u16>>,
    /// A constant frame rate, in place of the input's timing.
    pub fps: Option<Rational>,
    /// Whether to leave out the sound.
    pub no_audio: bool,
    /// Whether to decode what can be of an input that does not match its checksums.
    pub ignore_checksums: bool,
    cancel: Cancellation,
}

/// How far a job has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The frames that have been written.
    pub frames: u64,
    /// All that are to be.
    pub total: u64,
}

/// What a finished job did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The frames that were written.
    pub frames: u64,
    /// Those of them that the GPU's kernels decoded.
    pub frames_by_kernels: u64,
    /// The format of the decoded pictures.
    pub decoded: Format,
    /// The sound tracks that were written.
    pub sound_tracks: usize,
    /// The size of all files.
    pub bytes: u64,
    /// What the user should know, losses above all.
    pub notes: Vec<Note>,
}

enum Sink {
    Files(PlainFiles),
    Movie(Box<Muxer>),
}

/// A picture in the output's form, with what its decoder said.
type Ready = (Packed, DecodedBy, Vec<String>);

impl Job {
    /// All frames and sound, at full size and quality, replacing no file.
    pub fn new(input: impl Into<PathBuf>, output: impl Into<PathBuf>) -> Self {
        Self {
            input: input.into(),
            output: output.into(),
            kind: None,
            overwrite: false,
            frames: FrameRange::default(),
            reduce: 0,
            layers: None,
            fps: None,
            no_audio: false,
            ignore_checksums: false,
            cancel: Cancellation::default(),
        }
    }

    /// A handle that stops this job, and its clones, from any thread. The run then ends as after any failure.
    pub fn cancellation(&self) -> Cancellation {
        self.cancel.clone()
    }

    /// Decodes and writes. `progress` is called after each frame.
    pub fn run(&self, device: &Device, mut progress: impl FnMut(Progress)) -> Result<Summary> {
        let kind =
            self.kind.or(Kind::of(&self.output)).ok_or_else(|| Error::UnknownKind(self.output.clone()))?;
        let identity = |path: &Path| path.metadata().ok().map(|about| (about.dev(), about.ino()));
        if identity(&self.output).is_some_and(|output| identity(&self.input) == Some(output)) {
            return Err(JobError::OutputIsInput(self.output.clone()).into());
        }
        let (state, mut notes) = (InputState::of(&self.input), Vec::new());
        let (items, description, total) = self.open(kind, device, &mut notes)?;
        let Plan { stream, mut header, new_packer, description: written } =
            formats::plan(kind, &description, device, &mut notes)?;
        let mut sink = match stream {
            Some(stream) => {
                Sink::Movie(Muxer::create(&self.output, kind, stream, &written, self.overwrite)?.into())
            }
            None => Sink::Files(self.create_files(kind, &written, total)?),
        };
        let (decoded, sound_tracks) = (description.video.format, description.audio.len());
        let mut summary = Summary { frames: 0, frames_by_kernels: 0, decoded, sound_tracks, bytes: 0, notes };

        /// The most memory for frames between the decoder and the disk. Each takes up to 8 bytes a sample.
        const WAITING_BYTES: usize = 4 << 30;
        let waiting = (WAITING_BYTES / (8 * decoded.samples())).clamp(2, 2 * device.threads() + 2);
        let packers = (0..device.threads().min(waiting).min(total as usize)).map(|_| new_packer());
        let packers = packers.collect::<Result<Vec<_>>>()?;
        let (take_place, places) = bounded(waiting);
        let items = items.take_while(move |_| take_place.send(()).is_ok());
        let mut pool = OrderedPool::start("mj2-packer", packers, items, pack)
            .map_err(|error| crate::error::Error::from(Shortage::Threads(error.to_string())))?;
        // This is dropped before the pool, which frees a thread that waits for a place.
        let places = places;
        while let Some(item) = pool.receive(true) {
            if self.cancel.is_cancelled() {
                return Err(JobError::Cancelled.into());
            }
            match item.map_err(|_| container::Error::WritersStopped)?? {
                Item::Sound(block) => match &mut sink {
                    Sink::Files(files) => files.write_audio(&block)?,
                    Sink::Movie(muxer) => muxer.write_audio(&block)?,
                },
                Item::Frame { number, span, picture: (mut packed, decoded_by, warnings) } => {
                    if let Packed::Bytes(parts) = &mut packed
                        && !header.is_empty()
                    {
                        parts.insert(0, std::mem::take(&mut header));
                    }
                    sink.write_frame(packed, span)?;
                    summary.count(number, decoded_by, warnings);
                    progress(Progress { frames: summary.frames, total });
                }
            }
            _ = places.recv();
        }
        if summary.frames != total {
            return Err(JobError::FrameCount { read: total, written: summary.frames }.into());
        }
        state.check_unchanged()?;
        summary.bytes = match sink {
            Sink::Files(files) => files.finish()?,
            Sink::Movie(muxer) => muxer.finish()?,
        };
        Ok(summary)
    }

    /// Gives what is to be written, its description and the number of its frames.
    fn open(&self, kind: Kind, device: &Device, notes: &mut Vec<Note>) -> Result<(Items, Description, u64)> {
        let unreadable = |cause| Error::Unreadable { path: self.input.clone(), cause };
        let (opened, checksums) = match source::find_sequence(&self.input).map_err(JobError::from)? {
            Some(files) => (Movie::open_numbered(&files), Checksums::of_numbered(&files)),
            None => (Movie::open(&self.input), Checksums::of_movie(&self.input)),
        };
        let (movie, store) = opened.map_err(|cause| unreadable(cause.into()))?;
        let options =
            DecoderOptions { reduce: self.reduce, layers: self.layers, ..DecoderOptions::default() };
        let mut reader = Reader::new(movie, store, &options, device).map_err(unreadable)?;
        if !self.ignore_checksums {
            let checked =
                checksums.map_err(Into::into).and_then(|checksums| reader.heed_checksums(checksums));
            checked.map_err(|cause| unreadable(cause.into()))?;
        }
        let (count, start) = (reader.frame_count(), self.frames.start);
        let frames = start..self.frames.end.unwrap_or(count).min(count);
        if frames.is_empty() {
            return Err(Error::range_past_end(self.frames, count));
        }
        notes
            .extend(self.frames.end.filter(|&end| end > count).map(|_| Note::RangePastEnd { frames: count }));
        notes.extend(left_out(reader.movie(), self.no_audio));
        let has_sound = !self.no_audio && !reader.sound_spans().is_empty();
        if let Some(rate) = self.fps.map(Rational::in_lowest_terms) {
            let is_bound = has_sound && reader.movie().is_timed;
            if rate.num.min(rate.den) == 0 || is_bound && reader.frame_rate() != Some(rate) {
                return Err(Error::FrameRate);
            }
            reader.set_frame_rate(rate);
        }
        let needs_rate = kind.is_movie() || kind == Kind::Y4m || has_sound && frames != (0..count);
        notes.extend((needs_rate && count > 1 && reader.frame_rate().is_none()).then_some(Note::RateAssumed));
        reader.expect(frames.clone());
        let mut description =
            reader.description(start).map_err(|cause| Error::Frame { frame: start, cause })?;
        if self.no_audio || self.output == Path::new("-") {
            notes.extend(has_sound.then_some(Note::SoundLeftOut));
            description.audio.clear();
        }
        if let Some((track, _)) = reader.movie().video().filter(|_| self.fps.is_some()) {
            // Chapters stay with their frames when those are shown at another rate.
            let stretch =
                reader.time(count) as f64 / f64::from(description.video.timescale) / track.seconds();
            description.catalogue.retime(|time| (time as f64 * stretch).round() as i64);
        }
        let total = frames.end - start;
        let items = Items::new(reader, self.input.clone(), &mut description, frames, !kind.is_movie(), notes);
        let mistimed =
            items.first_mistimed(description.video.frame_rate.as_f64()).filter(|_| !kind.is_movie());
        notes.extend(mistimed.map(|frame| Note::TimingLost { frame }));
        Ok((items, description, total))
    }

    fn create_files(&self, kind: Kind, description: &Description, frames: u64) -> Result<PlainFiles> {
        let FrameRange { start: first_number, end: end_number } = self.frames;
        let options =
            WriteOptions { overwrite: self.overwrite, first_number, end_number, ..WriteOptions::default() };
        Ok(match Pattern::parse(&self.output).filter(|_| kind != Kind::Y4m) {
            Some(pattern) => PlainFiles::numbered(pattern, description, &options)?,
            None if kind.is_still() && frames > 1 => {
                let extension = self.output.extension().unwrap_or_default().to_string_lossy().into();
                return Err(container::Error::NotNumbered { extension }.into());
            }
            None => PlainFiles::single(&self.output, description, self.overwrite)?,
        })
    }
}

/// What a movie has that a [`Reader`] does not give.
fn left_out(movie: &Movie, no_audio: bool) -> impl Iterator<Item = Note> {
    let is_unread = |track: &&read::Track| match &track.entry {
        Entry::Sound(sound) => sound.pcm.is_none() && !no_audio,
        Entry::Timecode(_) => false,
        _ => true,
    };
    // The picture track is among them.
    let others = movie.tracks.iter().filter(is_unread).count() - 1;
    let is_edited = movie.video().is_some_and(|(video, _)| {
        let shown: Vec<_> = video.edits.iter().filter(|edit| edit.media_time.is_some()).collect();
        let period = video.seconds() / video.sample_count() as f64;
        let hides_end = |edit: &read::Edit| {
            edit.duration > 0
                && (edit.duration + 1) as f64 / f64::from(movie.timescale) < video.seconds() - period
        };
        shown.len() > 1 || shown.iter().any(|edit| edit.media_time != Some(0) || hides_end(edit))
    });
    [(others > 0).then_some(Note::TracksLeftOut(others)), is_edited.then_some(Note::EditsIgnored)]
        .into_iter()
        .flatten()
}

fn pack(packer: &mut Packer, item: Result<Item<Picture>>, results: &Results<Result<Item<Ready>>>) {
    results.send(item.and_then(|item| match item {
        Item::Sound(block) => Ok(Item::Sound(block)),
        Item::Frame { number, span, picture } => {
            let packed = packer(&picture.frame, span[0])?;
            Ok(Item::Frame { number, span, picture: (packed, picture.decoded_by, picture.warnings) })
        }
    }));
}

impl Sink {
    fn write_frame(&mut self, packed: Packed, span: [i64; 2]) -> Result<()> {
        match (self, packed) {
            (Self::Files(files), Packed::Bytes(parts)) => Ok(files.write_frame(parts)?),
            (Self::Movie(muxer), Packed::Packet(packet)) => muxer.write_packet(packet, span),
            (Self::Movie(muxer), Packed::Picture(picture)) => muxer.write_picture(Some((picture, span))),
            _ => unreachable!("a plan has a stream exactly if its packers make packets or pictures"),
        }
    }
}

impl Summary {
    fn count(&mut self, number: u64, decoded_by: DecodedBy, warnings: Vec<String>) {
        self.frames += 1;
        self.frames_by_kernels += u64::from(decoded_by == DecodedBy::Kernels);
        match (self.notes.last_mut(), warnings.into_iter().next()) {
            (_, None) => {}
            (Some(Note::Doubtful { frames, .. }), _) => *frames += 1,
            (_, Some(message)) => self.notes.push(Note::Doubtful { frames: 1, first: number, message }),
        }
    }
}
