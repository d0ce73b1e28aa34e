//! The chosen frames and their sound, in the order in which they are written.

use std::{ops::Range, path::PathBuf};

use super::{
    error::{Error, Result},
    note::Note,
};
use crate::{
    container::read::Reader,
    decode::Picture,
    picture::{AudioBlock, AudioTrack, Description, Format, Pcm, catalogue::microseconds},
};

/// A piece of the output. `P` is a picture, as it is decoded or in the output's form.
pub(super) enum Item<P> {
    /// `span` is when it begins and ends, in ticks of the output.
    Frame {
        number: u64,
        span: [i64; 2],
        picture: P,
    },
    Sound(AudioBlock),
}

struct Sound {
    track: AudioTrack,
    /// The track's index in the input.
    index: usize,
    /// The samples still to give, counted from the input's first frame, and the first that is not silence.
    rest: Range<i64>,
    stored_from: i64,
    /// The sample that is at time 0 of the output.
    origin: i64,
}

pub(super) struct Items {
    reader: Reader,
    path: PathBuf,
    format: Format,
    timescale: u32,
    frames: Range<u64>,
    /// The input's tick that is at time 0 of the output.
    origin: i64,
    sound: Vec<Sound>,
}

/// `value` ticks at `from` a second, as the nearest number of ticks at `to`.
fn rescale(value: i64, from: u32, to: u32) -> i64 {
    (2 * i128::from(value) * i128::from(to) + i128::from(from)).div_euclid(2 * i128::from(from)) as i64
}

impl Items {
    /// Removes from `description` the tracks that have no sound for `frames`. If `aligns`, sound is cut or
    /// padded to begin with the first frame; otherwise it keeps its own start.
    pub fn new(
        reader: Reader,
        path: PathBuf,
        description: &mut Description,
        frames: Range<u64>,
        aligns: bool,
        notes: &mut Vec<Note>,
    ) -> Self {
        /// A longer delay is no real one, and its silence could fill a disk. The WAV's writer refuses it.
        const MOST_SILENT_SECONDS: i64 = 3600;
        let (timescale, mut sound) = (description.video.timescale, Vec::new());
        let [start, end] = [frames.start, frames.end].map(|frame| reader.time(frame) as i64);
        for (index, (track, span)) in description.audio.drain(..).zip(reader.sound_spans()).enumerate() {
            let [first, last] = [start, end].map(|tick| rescale(tick, timescale, track.rate));
            // Sound before the first frame of all and after the last belongs to those frames.
            let mut from = if frames.start == 0 { span.start } else { span.start.max(first) };
            let to = if frames.end == reader.frame_count() { span.end } else { span.end.min(last) };
            let (number, samples) = (index + 1, from.abs_diff(first));
            if aligns
                && from < to
                && from != first
                && from - first <= MOST_SILENT_SECONDS * i64::from(track.rate)
            {
                notes.push(match from < first {
                    true => Note::SoundCut { track: number, samples },
                    false => Note::SoundPadded { track: number, samples },
                });
                from = first;
            }
            if from < to && track.rate > 0 {
                sound.push(Sound { track, index, rest: from..to, stored_from: span.start, origin: first });
            }
        }
        description.audio = sound.iter().map(|sound| sound.track.clone()).collect();
        // Where sound begins before the picture, all tracks move later, since files have no negative times.
        let lead = |sound: &Sound| {
            let ticks =
                (sound.origin - sound.rest.start) as f64 / f64::from(sound.track.rate) * f64::from(timescale);
            ticks.ceil() as i64
        };
        let lead = sound.iter().map(lead).fold(0, i64::max);
        let [from, to, delay] = [start, end, lead].map(|ticks| ticks as f64 / f64::from(timescale));
        description.catalogue.cut(from, to);
        description.catalogue.retime(|time| if time > 0 { time + microseconds(delay) } else { 0 });
        for sound in &mut sound {
            sound.origin -= rescale(lead, timescale, sound.track.rate);
        }
        Self {
            reader,
            path,
            format: description.video.format,
            timescale,
            frames,
            origin: start - lead,
            sound,
        }
    }

    /// The first frame that a constant `rate` would show half a period or more from its time.
    pub fn first_mistimed(&self, rate: f64) -> Option<u64> {
        let start = self.reader.time(self.frames.start);
        self.frames.clone().find(|&frame| {
            let periods = (self.reader.time(frame) - start) as f64 / f64::from(self.timescale) * rate;
            (periods - (frame - self.frames.start) as f64).abs() >= 0.5
        })
    }

    /// Up to a second of the sound that plays before the next frame ends, or of what is left after the last.
    fn next_sound(&mut self) -> Option<Result<AudioBlock>> {
        let until = (!self.frames.is_empty()).then(|| self.reader.time(self.frames.start + 1) as i64);
        let end = |sound: &Sound| {
            let until = until.map_or(i64::MAX, |tick| rescale(tick, self.timescale, sound.track.rate));
            sound.rest.end.min(until).min(sound.rest.start + i64::from(sound.track.rate))
        };
        let due = self.sound.iter().enumerate().filter(|(_, sound)| sound.rest.start < end(sound));
        let (track, sound) = due.min_by_key(|(_, sound)| sound.rest.start / i64::from(sound.track.rate))?;
        let (from, to) = (sound.rest.start, end(sound));
        let (start, silent) = (from - sound.origin, (sound.stored_from.clamp(from, to) - from) as usize);
        let silence =
            vec![if sound.track.pcm == Pcm::U8 { 0x80 } else { 0 }; silent * sound.track.block_align()];
        let stored = self.reader.sound(sound.index, from..to);
        self.sound[track].rest.start = to;
        Some(match stored {
            Ok(stored) => Ok(AudioBlock { track, start, data: [silence, stored.data].concat() }),
            Err(cause) => Err(Error::Unreadable { path: self.path.clone(), cause: cause.into() }),
        })
    }

    fn frame(&mut self, number: u64) -> Result<Item<Picture>> {
        let picture = self.reader.frame(number).map_err(|cause| Error::Frame { frame: number, cause })?;
        if picture.format != self.format {
            return Err(Error::FormatChanges { frame: number, from: self.format, to: picture.format });
        }
        let span = [number, number + 1].map(|frame| self.reader.time(frame) as i64 - self.origin);
        Ok(Item::Frame { number, span, picture })
    }
}

impl Iterator for Items {
    type Item = Result<Item<Picture>>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.next_sound() {
            Some(sound) => Some(sound.map(Item::Sound)),
            None => self.frames.next().map(|number| self.frame(number)),
        }
    }
}
