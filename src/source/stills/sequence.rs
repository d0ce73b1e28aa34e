//! Numbered images, each read and decoded whole by one of several threads.

use std::{
    collections::VecDeque,
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use ffmpeg_next::{Packet, codec::Id, ffi::AVPixelFormat, packet::Flags};

use crate::source::{
    Error, Options,
    demux::Demuxer,
    describe::Container,
    error::{Result, refusal},
    ffi::{DeferredPacket, Memory, StreamFacts},
    media_file::main_picture,
    pictures::{
        ffmpeg::{Lane, Pictures, Received, Shot, Template, Work},
        pixels,
    },
    reader::{Clock, Event, Header, Picture, Reader, chosen_rate},
};

/// What came of one file.
#[derive(Default)]
struct Outcome {
    shot: Option<Shot>,
    damage: Option<String>,
    refusal: Option<Error>,
    stated_rate: Option<ffmpeg_next::Rational>,
}

/// Threads that decode files in the order in which they are asked to.
struct Decoders {
    /// `None` only while being dropped.
    requests: Option<Sender<(PathBuf, Sender<Outcome>)>>,
    threads: Vec<thread::JoinHandle<()>>,
}

impl Decoders {
    fn start(lanes: Vec<Lane>) -> Self {
        let (requests, queue) = unbounded::<(PathBuf, Sender<Outcome>)>();
        let spawn = |mut lane: Lane| {
            let queue = queue.clone();
            thread::spawn(move || {
                queue.iter().for_each(|(path, answer)| _ = answer.send(decode(&path, &mut lane)))
            })
        };
        Self { requests: Some(requests), threads: lanes.into_iter().map(spawn).collect() }
    }

    fn ask(&self, path: &Path) -> Receiver<Outcome> {
        let (answer, outcome) = bounded(1);
        _ = self.requests.as_ref().map(|requests| requests.send((path.into(), answer)));
        outcome
    }
}

impl Drop for Decoders {
    /// No thread may be inside the GPU's driver when the program exits.
    fn drop(&mut self) {
        self.requests = None;
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

pub(crate) struct Sequence {
    decoders: Decoders,
    /// The files that are yet to be asked for, and the answers to those that have been.
    files: std::vec::IntoIter<PathBuf>,
    pending: VecDeque<Receiver<Outcome>>,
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
        let template = is_plain.then(Template::default);
        let lanes = (0..count).map(|_| Lane::open_plain(&stream, memory, template.clone()));
        let shared = memory.clone();
        let mut sequence = Self {
            decoders: Decoders::start(lanes.collect::<Result<_>>()?),
            files: Vec::from(&files[skip..]).into_iter(),
            pending: VecDeque::new(),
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
        let rate =
            chosen_rate(options.fps, sequence.first.as_ref().and_then(|first| first.stated_rate), &mut notes);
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
        let more = self.files.by_ref().take(window.saturating_sub(self.pending.len()));
        self.pending.extend(more.map(|path| self.decoders.ask(&path)));
        self.pending.pop_front()?.recv().ok()
    }
}

impl Reader for Sequence {
    fn next(&mut self) -> Result<Option<Event>> {
        while self.events.is_empty() && self.next < self.end {
            let pts = self.next as i64;
            let picture = |image, stored| Event::Picture(Picture { image, stored, pts, duration: Some(1) });
            if self.next >= self.skip {
                let outcome = self.first.take().or_else(|| self.next_outcome((self.window)()));
                let outcome =
                    outcome.ok_or_else(|| refusal!("the thread that decodes frame {pts} has stopped"))?;
                outcome.refusal.map_or(Ok(()), Err)?;
                self.events.extend(outcome.damage.map(Event::Damage));
                self.events.extend(outcome.shot.map(|shot| picture(Some(shot.image), shot.stored)));
            } else {
                self.events.push_back(picture(None, None));
            }
            self.next += 1;
        }
        Ok(self.events.pop_front())
    }

    fn stop_pictures(&mut self) {
        self.end = self.next;
    }
}

fn decode(path: &Path, lane: &mut Lane) -> Outcome {
    let mut packet = Packet::empty();
    packet.set_flags(Flags::KEY);
    let unread = File::open(path).and_then(|file| {
        Ok(DeferredPacket { len: file.metadata()?.len() as usize, file: Arc::new(file), offset: 0 })
    });
    let (mut damage, mut shot) = (None, None);
    let decode = || {
        match unread.and_then(|unread| lane.read(Work { packet, unread: Some(unread), fault: None })) {
            Ok(intake) => lane.take(intake)?,
            Err(cause) => damage = Some(cause.to_string()),
        }
        loop {
            match lane.receive()? {
                Received::Shot(mut next) => {
                    damage = damage.take().or(next.damage.take());
                    shot.get_or_insert(next);
                }
                Received::Lost(cause) => _ = damage.get_or_insert(cause),
                Received::Hungry => lane.send(None)?,
                Received::End => return Ok(()),
            }
        }
    };
    let refusal = decode().err();
    lane.decoder.restart();
    let damage = damage.or_else(|| shot.is_none().then(|| "it holds no picture".into()));
    let damage = damage.map(|cause| format!("{}: {cause}", path.display()));
    Outcome { shot, damage, refusal, stated_rate: lane.decoder.frame_rate() }
}
