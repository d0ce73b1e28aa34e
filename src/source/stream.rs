//! An input's events through the filter, onto the timeline, and cut to the chosen frames.

use std::collections::VecDeque;

use super::{
    clock::Clock,
    describe::Container,
    error::{Damage, Error, Result},
    ffi::Memory,
    inventory::omissions::Omission,
    notes::Note,
    options::Options,
    pictures::{
        filter::{Filter, Filtered},
        interface::{Content, Picture, TimedPicture},
        samples::Samples,
        tags::PictureTags,
    },
    reader::{Event, Header, Reader},
    sound::sync::Sound,
    timing::timeline::Timeline,
};
use crate::picture::{AudioBlock, Description};

/// The most faults that are listed one by one.
const MOST_DAMAGE: usize = 100_000;

/// A chosen frame, with its times in ticks.
pub(super) struct Chosen {
    /// `None` for one that an earlier run has coded.
    pub picture: Option<(Samples, PictureTags)>,
    pub number: u64,
    pub time: i64,
    pub duration: i64,
}

#[allow(clippy::large_enum_variant)]
pub(super) enum Output {
    Picture(Chosen),
    Sound(AudioBlock),
}

pub(super) struct Stream {
    reader: Box<dyn Reader>,
    pub filter: Option<Filter>,
    clock: Clock,
    options: Options,
    /// The first frame whose samples are wanted.
    first_wanted: u64,
    pub container: Container,
    pub timeline: Timeline,
    pub sound: Sound,
    pub damage: Vec<Damage>,
    /// The latest chosen frame, whose duration the next one will tell.
    latest: Option<Chosen>,
    ready: VecDeque<Chosen>,
    /// Pictures from the reader, and pictures placed on the timeline.
    read: u64,
    pub placed: u64,
    pictures_ended: bool,
    reader_ended: bool,
    /// Whether the input has text that the options leave out.
    lacks_text: bool,
}

impl Stream {
    /// Frames before `first_wanted` come without their samples.
    pub fn new(
        reader: Box<dyn Reader>,
        header: &Header,
        options: &Options,
        first_wanted: u64,
        memory: &Memory,
    ) -> Result<Self> {
        let Header { clock, ref container, ref audio, .. } = *header;
        Ok(Self {
            reader,
            filter: Filter::new(options, clock, container.facts.field_order, memory)?,
            clock,
            options: options.clone(),
            first_wanted,
            container: container.clone(),
            timeline: Timeline::new(clock),
            sound: Sound::new(audio, options, clock.frame_rate.invert().into()),
            damage: Vec::new(),
            latest: None,
            ready: VecDeque::new(),
            read: 0,
            placed: 0,
            pictures_ended: false,
            reader_ended: false,
            lacks_text: false,
        })
    }

    /// Reads up to the first chosen frame, and gives it with its time. It is still to come from `next`.
    pub fn peek(&mut self) -> Result<(Samples, PictureTags, i64)> {
        loop {
            if let Some(first) = self.ready.front().or(self.latest.as_ref())
                && let Some((samples, tags)) = first.picture.clone()
            {
                return Ok((samples, tags, first.time));
            }
            if self.pictures_ended {
                return Err(match (self.placed, self.damage.first()) {
                    (0, Some(damage)) => Error::NothingDecodes { cause: damage.cause.clone() },
                    (0, None) => Error::NoFrames,
                    (frames, _) => Error::RangePastEnd { range: self.options.frames, frames },
                });
            }
            self.step()?;
        }
    }

    pub fn next(&mut self) -> Result<Option<Output>> {
        loop {
            let ready = match self.ready.pop_front() {
                Some(chosen) => Some(Output::Picture(chosen)),
                None => self.sound.pop()?.map(Output::Sound),
            };
            if ready.is_some() || self.pictures_ended && (self.reader_ended || self.sound.is_complete()) {
                return Ok(ready);
            }
            self.step()?;
        }
    }

    /// Gives `description` the input's text, unless the options leave that out. Its first frame is at `start`.
    pub fn describe_text(&mut self, description: &mut Description, start: i64) {
        (description.catalogue, description.video.name) = self.reader.catalogue();
        description.catalogue.cut(self.timeline.seconds(start), f64::INFINITY);
        if self.options.no_metadata {
            self.lacks_text = !description.texts().is_empty();
            (description.catalogue, description.video.name) = Default::default();
            description.audio.iter_mut().for_each(|track| track.name = None);
        }
    }

    /// What the input has been found to hold that the outputs lack.
    pub fn omissions(&self) -> Vec<Omission> {
        let is_waived = |item: &Omission| {
            self.options.no_metadata && matches!(item, Omission::Stream { .. } | Omission::DolbyVision)
        };
        let (waived, others): (Vec<_>, Vec<_>) = self.reader.omissions().into_iter().partition(is_waived);
        let metadata = (self.lacks_text || !waived.is_empty()).then_some(Omission::Metadata);
        others.into_iter().chain(metadata).chain(self.sound.omissions()).collect()
    }

    /// What has been left out or mended so far, unless the options asked for it.
    pub fn notes(&self) -> impl Iterator<Item = Note> {
        let mut left_out = self.omissions();
        // The note on mending tells of overlaps.
        left_out.retain(|item| !item.was_asked_for() && !matches!(item, Omission::OverlappingSound { .. }));
        (!left_out.is_empty()).then_some(Note::LeftOut(left_out)).into_iter().chain(self.sound.notes())
    }

    fn step(&mut self) -> Result<()> {
        if self.options.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        if let Some(filter) = self.filter.as_mut().filter(|_| !self.pictures_ended) {
            match filter.receive().map_err(|error| error.at_frame(self.placed))? {
                Filtered::Picture(picture) => {
                    return self.place(picture);
                }
                Filtered::End => {
                    self.end_pictures(self.timeline.end(), !self.reader_ended);
                    return Ok(());
                }
                Filtered::NeedsInput => {}
            }
        }
        match self.reader.next().map_err(|error| error.at_frame(self.read))? {
            Some(Event::Picture(_)) if self.pictures_ended => {}
            Some(Event::Picture(picture)) => self.take_picture(picture)?,
            Some(Event::Sound(sound)) => self.sound.push(sound)?,
            Some(Event::UnlistedSound { time, is_piped }) => self.sound.push_unlisted(time, is_piped),
            Some(Event::Damage(cause)) => self.take_damage(cause)?,
            None => {
                self.reader_ended = true;
                match &mut self.filter {
                    _ if self.pictures_ended => {}
                    Some(filter) => filter.close()?,
                    None => self.end_pictures(self.timeline.end(), false),
                }
            }
        }
        Ok(())
    }

    fn take_picture(&mut self, mut timed: TimedPicture) -> Result<()> {
        self.read += 1;
        if let Some(picture) = &mut timed.picture {
            let (number, range) = (self.read - 1, self.options.frames);
            // Frames are chosen after the filter, which may give them other numbers.
            let is_chosen = self.options.filter.is_some()
                || (range.start..range.end.unwrap_or(u64::MAX)).contains(&number);
            self.container.complete(picture, number, is_chosen);
        }
        match &mut self.filter {
            Some(filter) if timed.picture.is_some() => filter.send(timed)?,
            _ => self.place(timed)?,
        }
        Ok(())
    }

    fn take_damage(&mut self, cause: String) -> Result<()> {
        // Every chosen frame is whole, and only the one after them was wanted, for its time.
        if !self.pictures_ended && self.options.frames.end == Some(self.placed) {
            self.end_pictures(self.timeline.end(), true);
            return Ok(());
        }
        let damage = Damage { frame: self.read, cause };
        if !self.options.tolerate_errors {
            return Err(Error::Damaged(damage));
        }
        if self.damage.len() < MOST_DAMAGE && self.damage.last().is_none_or(|last| last.frame != damage.frame)
        {
            self.damage.push(damage);
        }
        Ok(())
    }

    fn place(&mut self, timed: TimedPicture) -> Result<()> {
        if self.placed == 0 {
            self.timeline = Timeline::new(self.filter.as_ref().map_or(self.clock, |filter| filter.output));
        }
        let (number, time) = (self.placed, self.timeline.place(timed.pts, timed.duration));
        self.placed += 1;
        match timed.picture {
            _ if self.options.frames.end == Some(number) => self.end_pictures(time, true),
            picture if number >= self.options.frames.start => {
                let picture =
                    picture.filter(|_| number >= self.first_wanted).map(|Picture { content, tags }| {
                        match content {
                            Content::Samples(samples) => (samples, tags),
                            Content::ForFilter(_) => unreachable!(
                                "only a filtered input has such pictures, and its filter converts them"
                            ),
                        }
                    });
                self.release_latest(time);
                self.sound.advance(self.timeline.seconds(time));
                if number == self.options.frames.start {
                    self.sound.fix_formats(|time| self.reader.sound_formats(time))?;
                }
                self.latest = Some(Chosen { picture, number, time, duration: 0 });
            }
            _ => self.sound.pass(self.timeline.seconds(time)),
        }
        Ok(())
    }

    fn release_latest(&mut self, end: i64) {
        self.ready.extend(self.latest.take().map(|latest| Chosen { duration: end - latest.time, ..latest }));
    }

    /// The chosen frames end at `time`. If the input goes on, the sound is `cut` there too.
    fn end_pictures(&mut self, time: i64, cut: bool) {
        self.release_latest(time);
        self.sound.close(if cut { self.timeline.seconds(time) } else { f64::INFINITY });
        self.reader.stop_pictures();
        self.pictures_ended = true;
    }
}
