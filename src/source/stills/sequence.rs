//! Numbered images, each read and decoded whole by one of several threads.

use std::{
    collections::VecDeque,
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use crossbeam_channel::{Sender, unbounded};
use ffmpeg_next::{Packet, codec::Id, ffi::AVPixelFormat, packet::Flags};

use crate::{
    pool::OrderedPool,
    source::{
        demux::{Demuxer, main_picture},
        describe::Container,
        error::{Error, Result, refusal},
        ffi::{DeferredPacket, Memory, StreamFacts},
        options::Options,
        pictures::{
            choice::open_still_decoder,
            interface::{CodedPicture, Picture, PictureDecoder, Received},
            pixels,
            raw::FirstPicture,
        },
        reader::{Clock, Event, Header, Reader, TimedPicture, chosen_rate},
    },
};

/// What came of one file.
#[derive(Default)]
struct Outcome {
    picture: Option<Picture>,
    damage: Option<String>,
    refusal: Option<Error>,
}

pub(crate) struct Sequence {
    /// It comes before `outcomes`, since it must be dropped first.
    requests: Sender<PathBuf>,
    outcomes: OrderedPool<Outcome>,
    /// The files that are yet to be asked for, and how many have been but are not yet taken.
    files: std::vec::IntoIter<PathBuf>,
    pending: usize,
    /// How many may be pending.
    window: Box<dyn Fn() -> usize + Send>,
    first: Option<Outcome>,
    skip: usize,
    next: usize,
    end: usize,
    events: VecDeque<Event>,
}

impl Sequence {
    pub fn open(files: Vec<PathBuf>, options: &Options, memory: &Memory) -> Result<(Self, Header)> {
        if options.raw.is_some() {
            return Err(refusal!(
                "--raw-size is for one headerless file, and the input is an image sequence"
            ));
        }
        let skip =
            if options.filter.is_none() { options.frames.start.min(files.len() as u64) as usize } else { 0 };
        let demuxer = Demuxer::open(&files[skip.min(files.len() - 1)], options, memory)?;
        let stream = main_picture(demuxer.input())?;
        if stream.frames() > 1 || !(demuxer.is_images() || demuxer.is(&["gif", "fits"])) {
            return Err(refusal!("{} is not a still image; give each video as an input", files[0].display()));
        }
        let facts = StreamFacts::of(demuxer.input(), &stream);
        let is_plain = stream.parameters().id() == Id::DPX
            && facts.format == AVPixelFormat::AV_PIX_FMT_GBRP10LE as i32
            && !options.is_filtered();
        // A thread holds the file, and a picture besides if that must be decoded.
        let bytes = pixels::frame_bytes(&facts) / 6 * if is_plain { 4 } else { 9 };
        let count = options.decoding_threads(bytes).min(files.len() - skip);
        let first = FirstPicture::default();
        let decoders = (0..count)
            .map(|_| open_still_decoder(&stream, &facts, &first, options, memory))
            .collect::<Result<Vec<_>>>()?;
        let (requests, queue) = unbounded::<PathBuf>();
        let outcomes =
            OrderedPool::start("mj2-decoder", decoders, queue.into_iter(), |decoder, path, results| {
                results.send(decode(&path, &mut **decoder));
            });
        let shared = memory.clone();
        let mut sequence = Self {
            requests,
            outcomes: outcomes.map_err(Error::unreadable)?,
            files: Vec::from(&files[skip..]).into_iter(),
            pending: 0,
            window: Box::new(move || if is_plain { shared.read_ahead(count) } else { count }),
            first: None,
            skip,
            next: 0,
            end: files.len(),
            events: VecDeque::new(),
        };
        // After one plain file, the others need no decoding.
        sequence.first = sequence.next_outcome(if is_plain { 1 } else { count });
        let mut notes = Vec::new();
        let rate = chosen_rate(
            options.fps,
            sequence.first.as_ref().and_then(|first| first.picture.as_ref()?.tags.frame_rate),
            &mut notes,
        );
        let header = Header {
            clock: Clock::counting(rate),
            container: Container::of(demuxer.input(), &stream),
            audio: Vec::new(),
            frames: Some(files.len() as u64),
            files,
            notes,
        };
        Ok((sequence, header))
    }

    fn next_outcome(&mut self, window: usize) -> Option<Outcome> {
        for path in self.files.by_ref().take(window.saturating_sub(self.pending)) {
            self.requests.send(path).ok()?;
            self.pending += 1;
        }
        self.pending = self.pending.checked_sub(1)?;
        self.outcomes.receive(true)?.ok()
    }
}

impl Reader for Sequence {
    fn next(&mut self) -> Result<Option<Event>> {
        while self.events.is_empty() && self.next < self.end {
            let pts = self.next as i64;
            let picture = |picture| Event::Picture(TimedPicture { picture, pts, duration: Some(1) });
            if self.next >= self.skip {
                let outcome = self.first.take().or_else(|| self.next_outcome((self.window)()));
                let outcome = outcome.ok_or(Error::ThreadStopped)?;
                outcome.refusal.map_or(Ok(()), Err)?;
                self.events.extend(outcome.damage.map(Event::Damage));
                self.events.extend(outcome.picture.map(Some).map(picture));
            } else {
                self.events.push_back(picture(None));
            }
            self.next += 1;
        }
        Ok(self.events.pop_front())
    }

    fn stop_pictures(&mut self) {
        self.end = self.next;
    }
}

fn decode(path: &Path, decoder: &mut dyn PictureDecoder) -> Outcome {
    let mut packet = Packet::empty();
    packet.set_flags(Flags::KEY);
    let (mut damage, mut picture) = (None, None);
    let decode = || {
        let file = File::open(path).map_err(Error::unreadable)?;
        let len = file.metadata().map_err(Error::unreadable)?.len() as usize;
        let deferred = Some(DeferredPacket { len, file: Arc::new(file), offset: 0 });
        decoder.send(Some(CodedPicture { packet, deferred, fault: None }))?;
        loop {
            match decoder.receive()? {
                Received::Picture(decoded) => {
                    damage = damage.take().or(decoded.damage);
                    picture.get_or_insert(decoded.picture);
                }
                Received::Lost(cause) => _ = damage.get_or_insert(cause),
                Received::NeedsInput => decoder.send(None)?,
                Received::End => return Ok(()),
            }
        }
    };
    let mut refusal = decode().err();
    if let Some(Error::Unreadable(cause)) = refusal.take_if(|error| matches!(error, Error::Unreadable(_))) {
        damage = Some(cause.to_string());
    }
    decoder.restart();
    let damage = damage.or_else(|| picture.is_none().then(|| "it holds no picture".into()));
    Outcome { picture, damage: damage.map(|cause| format!("{}: {cause}", path.display())), refusal }
}
