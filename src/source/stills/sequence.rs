//! Numbered files, or the images in one file or pipe, as frames.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    decoding::{Decoders, Outcome},
    images::{Images, Kind},
    listing::Listing,
    several,
    sound::SequenceSound,
    still::Reading,
    store::Store,
};
use crate::container::fixity::{Checksums, Scope};
use crate::source::{
    clock::Clock,
    demux,
    error::{Error, Result, StillError},
    ffi::{Memory, Opened},
    notes::Note,
    options::Options,
    pictures::interface::TimedPicture,
    reader::{Event, Header, Reader},
};

pub(crate) struct Sequence {
    decoders: Decoders,
    sound: SequenceSound,
    /// The seconds that a frame lasts.
    period: f64,
    /// The frames before the first that is decoded.
    passed: u64,
    /// Outcomes that were taken early, for the frame rate.
    first: VecDeque<Outcome>,
    /// The place of the next image, and how many before it have given a picture.
    next: u64,
    pictures: u64,
    /// The first picture that is not wanted, unless a filter decides that.
    end: Option<u64>,
    is_stopped: bool,
    events: VecDeque<Event>,
}

/// The format of a single input, if it has a reader here.
pub(crate) fn kind_of(opened: &Opened, path: &Path, options: &Options) -> Result<Option<Kind>> {
    let kind = || {
        several::refuse_parts(&opened.head)?;
        let Some(len) = opened.len else { return Ok(Kind::of(&opened.head)) };
        let store = Store::of_file(opened.file.clone(), len);
        if options.filter.is_none() {
            several::refuse_channels(&store)?;
        }
        Kind::of_file(&store)
    };
    if options.raw.is_some() { Ok(None) } else { kind().or_else(|fault| fault.in_file(path).map(|_| None)) }
}

/// The frames of `path`, which stands for `files`, if it is read here. The count is never too high.
pub(crate) fn count_frames(path: &Path, files: &[PathBuf], options: &Options) -> Result<Option<u64>> {
    let reading = Reading::new(options, &Memory::default());
    if files != [path] {
        return Ok(Listing::of_files(files, 0, options.decoding_threads(0), &reading)?.frames);
    }
    let opened = demux::open(path, options)?;
    kind_of(&opened, path, options)?
        .map(|kind| Ok(images_in(opened, kind, &reading, options)?.count() as u64))
        .transpose()
}

impl Sequence {
    /// Numbered files, in their order.
    pub fn open(files: Vec<PathBuf>, options: &Options, memory: &Memory) -> Result<(Self, Header)> {
        if options.raw.is_some() {
            return Err(StillError::NotHeaderless.into());
        }
        let (mut reading, sound) =
            (Reading::new(options, memory), SequenceSound::open(&files[0], options, memory)?);
        reading.checksums = Checksums::of_numbered(&files).map_err(Error::unreadable)?.map(Arc::new);
        // Each frame is checked by the thread that decodes it.
        let scope = if options.no_audio { Scope::AllButFramesAndSound } else { Scope::AllButFrames };
        let damage = reading.checksums.iter().flat_map(|checksums| checksums.find_damage(scope, drop)).next();
        let listing =
            Listing::of_files(&files, frames_to_skip(options), options.decoding_threads(0), &reading)?;
        let (mut sequence, header) = Self::start(listing, sound, files, reading, options)?;
        sequence.events.extend(damage.map(|damage| Event::Damage(damage.to_string())));
        Ok((sequence, header))
    }

    /// One file or pipe, of the kind that [`kind_of`] found.
    pub fn open_single(
        opened: Opened,
        kind: Kind,
        path: &Path,
        options: &Options,
        memory: &Memory,
    ) -> Result<(Self, Header)> {
        let reading = Reading::new(options, memory);
        let listing =
            Listing::of_images(path, images_in(opened, kind, &reading, options)?, frames_to_skip(options));
        Self::start(listing, SequenceSound::default(), vec![path.into()], reading, options)
    }

    fn start(
        listing: Listing,
        sound: SequenceSound,
        mut files: Vec<PathBuf>,
        mut reading: Reading,
        options: &Options,
    ) -> Result<(Self, Header)> {
        let Listing { images, passed, frames } = listing;
        let cores = options.decoding_threads(0);
        let threads =
            frames.map_or(1, |frames| frames.saturating_sub(passed).clamp(1, cores as u64) as usize);
        (reading.shares_cores, reading.is_pipe) = (2 * threads < cores, frames.is_none());
        let (mut decoders, mut first) =
            (Decoders::start(images, threads, reading, options)?, VecDeque::new());
        while first.back().is_none_or(|last: &Outcome| last.picture.is_none() && options.tolerate_errors)
            && let Some(outcome) = decoders.next()?
        {
            first.push_back(outcome);
        }
        let mut notes =
            Vec::from_iter(first.iter().flat_map(|outcome| &outcome.notes).cloned().map(Note::Still));
        let picture = first.back().and_then(|outcome| outcome.picture.as_ref());
        // With no picture the job is about to fail, and a doubt about the sound would hide the reason.
        let sound = if picture.is_some() { sound } else { SequenceSound::default() };
        let stated_rate = picture.and_then(|picture| picture.tags.frame_rate);
        let rate = sound.frame_rate(frames.unwrap_or(0), stated_rate, options, &mut notes)?;
        files.extend(sound.files());
        let (container, audio) = (decoders.container.clone(), sound.tracks.clone());
        let sequence = Self {
            decoders,
            sound,
            period: rate.invert().into(),
            passed,
            first,
            next: 0,
            pictures: 0,
            end: options.frames.end.filter(|_| options.filter.is_none()),
            is_stopped: false,
            events: VecDeque::new(),
        };
        Ok((sequence, Header { clock: Clock::counting(rate), container, audio, frames, files, notes }))
    }

    fn read_picture(&mut self) -> Result<()> {
        let pts = self.next as i64;
        let timed = |picture| Event::Picture(TimedPicture { picture, pts, duration: Some(1) });
        let outcome = (self.next >= self.passed)
            .then(|| self.first.pop_front().map_or_else(|| self.decoders.next(), |first| Ok(Some(first))));
        match outcome {
            Some(Ok(Some(Outcome { picture, damage, .. }))) => {
                self.pictures += u64::from(picture.is_some());
                self.events.extend(damage.map(Event::Damage));
                self.events.extend(picture.map(Some).map(timed));
            }
            Some(Ok(None)) => self.is_stopped = true,
            // The frame after the wanted ones only tells where they end, so it need not be readable.
            Some(Err(error)) if self.end != Some(self.pictures) => return Err(error),
            _ => {
                self.pictures += 1;
                self.events.push_back(timed(None));
            }
        }
        self.next += 1;
        Ok(())
    }
}

impl Reader for Sequence {
    fn next(&mut self) -> Result<Option<Event>> {
        while self.events.is_empty() {
            let time = if self.is_stopped { f64::INFINITY } else { self.next as f64 * self.period };
            match (self.sound.read_before(time, &mut self.events)?, self.is_stopped) {
                (true, _) => {}
                (false, true) => break,
                (false, false) => self.read_picture()?,
            }
        }
        Ok(self.events.pop_front())
    }

    fn stop_pictures(&mut self) {
        self.is_stopped = true;
    }
}

/// The frames before the chosen ones that need no decoding.
fn frames_to_skip(options: &Options) -> u64 {
    // A frame that is lost to damage changes the numbers of those after it, which parts must agree on.
    let may_skip = options.filter.is_none() && !(options.seek && options.tolerate_errors);
    if may_skip { options.frames.start } else { 0 }
}

fn images_in(opened: Opened, kind: Kind, reading: &Reading, options: &Options) -> Result<Images> {
    match opened.len {
        Some(len) => Ok(Images::in_file(kind, Store::of_file(opened.file, len), reading)),
        None => Images::in_pipe(kind, opened, reading).map_err(|cause| {
            if options.cancel.is_cancelled() { Error::Cancelled } else { Error::unreadable(cause) }
        }),
    }
}
