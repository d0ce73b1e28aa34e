//! Sound kept in step with the pictures: gaps filled, overlaps dropped, and cut to the chosen frames.

use std::collections::VecDeque;

use super::pcm;
use crate::{
    picture::{AudioBlock, AudioTrack},
    source::{
        error::{Result, SoundError},
        inventory::omissions::Omission,
        notes::Note,
        options::Options,
        reader::DecodedSound,
        sound_format::SoundFormat,
    },
};

/// How far samples may drift from their timestamps before they are moved, in seconds: about a frame,
/// and well over the rounding of any container.
const TOLERANCE: f64 = 0.04;
/// The longest hole that is filled with silence, in seconds.
const LONGEST_GAP: f64 = 3600.0;

/// Sound or silence, with its ends in samples on the input's clock.
struct Stretch {
    track: usize,
    format: SoundFormat,
    start: i64,
    end: i64,
    data: Option<Vec<u8>>,
}

struct Track {
    description: AudioTrack,
    /// The format of the chosen frames' sound.
    format: SoundFormat,
    /// The format of the latest sound, and where it ends.
    received: Option<(SoundFormat, i64)>,
    has_begun: bool,
    is_rounded: bool,
    /// Seconds of silence put in, and of sound left out, to keep in step.
    filled: f64,
    dropped: f64,
    /// Seconds of sound in another format that were left out at the ends of the chosen frames.
    at_edges: f64,
}

/// Sound that no track can hold.
enum Misfit {
    Change { track: usize, to: SoundFormat },
    Unlisted { is_piped: bool },
    Overlap { track: usize },
}

pub(crate) struct Sound {
    tracks: Vec<Track>,
    waiting: VecDeque<Stretch>,
    /// The number of the first chosen frame, and a frame's usual length in seconds.
    first_frame: u64,
    period: f64,
    /// Whether sound is cut or padded to begin with the first frame, even if that is the input's first.
    aligns: bool,
    /// Whether sound may be left out where its timestamps overlap.
    drops_overlaps: bool,
    /// The tracks and times, in seconds, at which audible sound was left out although it may not be.
    overlaps: Vec<(usize, f64)>,
    /// Seconds at which the latest frame before the chosen ones begins.
    passed: f64,
    /// Seconds at which each chosen frame begins.
    frames: Vec<f64>,
    /// Seconds up to which sound is known to be wanted.
    horizon: f64,
    /// Whether nothing past the horizon is wanted.
    closed: bool,
    /// The first misfit and its time, until the frames have come far enough to tell which it is at.
    misfit: Option<(f64, Misfit)>,
}

impl Sound {
    pub fn new(tracks: &[AudioTrack], options: &Options, period: f64) -> Self {
        let track = |track: &AudioTrack| Track {
            description: track.clone(),
            format: SoundFormat { rate: track.rate, channels: track.channels, speakers: 0, pcm: track.pcm },
            received: None,
            has_begun: false,
            is_rounded: false,
            filled: 0.0,
            dropped: 0.0,
            at_edges: 0.0,
        };
        Self {
            tracks: tracks.iter().map(track).collect(),
            waiting: VecDeque::new(),
            first_frame: options.frames.start,
            period,
            aligns: options.align_audio,
            drops_overlaps: options.tolerate_errors,
            overlaps: Vec::new(),
            passed: f64::NEG_INFINITY,
            frames: Vec::new(),
            horizon: if options.frames.end.is_some() { f64::NEG_INFINITY } else { f64::INFINITY },
            closed: false,
            misfit: None,
        }
    }

    /// The tracks. They are final after [`Sound::fix_formats`].
    pub fn tracks(&self) -> Vec<AudioTrack> {
        self.tracks.iter().map(|track| track.description.clone()).collect()
    }

    /// The time whose sound decides the tracks. A change belongs to the first frame that begins no more than
    /// half a frame before it, so chosen frames that begin there may have that much of the earlier format.
    fn deciding_time(&self) -> f64 {
        match self.frames.first() {
            _ if self.first_frame == 0 => f64::NEG_INFINITY,
            Some(origin) => origin + self.period / 2.0,
            None => f64::INFINITY,
        }
    }

    /// Gives each track the format that it has at the first chosen frame, which has just come. `to_come` tells
    /// the formats of the sound after a time that has not been pushed yet.
    pub fn fix_formats(
        &mut self,
        to_come: impl FnOnce(f64) -> Result<Vec<Option<SoundFormat>>>,
    ) -> Result<()> {
        let time = self.deciding_time();
        let to_come = to_come(time)?;
        for (index, track) in self.tracks.iter_mut().enumerate() {
            let is_decisive =
                |stretch: &&Stretch| stretch.track == index && stretch.format.seconds(stretch.end) > time;
            let waiting = self.waiting.iter().find(is_decisive).map(|stretch| stretch.format);
            let Some(format) = waiting.or(to_come.get(index).copied().flatten()) else { continue };
            let (plain, description) = (format.track(), &mut track.description);
            if description.channels != plain.channels {
                description.speakers = plain.speakers;
            }
            (description.rate, description.channels, description.pcm) =
                (plain.rate, plain.channels, plain.pcm);
            track.format = format;
        }
        Ok(())
    }

    pub fn push(
        &mut self,
        DecodedSound { track: index, format, time, mut data, is_rounded }: DecodedSound,
    ) -> Result<()> {
        let track = &mut self.tracks[index];
        track.is_rounded |= is_rounded;
        let stated = time.map(|time| format.samples(time));
        let received = track.received.map(|(earlier, end)| {
            if earlier.rate == format.rate { end } else { format.samples(earlier.seconds(end)) }
        });
        let mut start = received.or(stated).unwrap_or(0);
        let drift = stated.map_or(0, |stated| stated - start);
        if drift.abs() > format.samples(LONGEST_GAP) {
            return Err(SoundError::Jumps { track: index + 1 }.into());
        } else if drift > format.samples(TOLERANCE) {
            // A pause before a change of format is the end of the earlier sound, and needs no filling.
            if track.received.is_some_and(|(earlier, _)| earlier.agrees_with(format)) {
                self.waiting.push_back(Stretch {
                    track: index,
                    format,
                    start,
                    end: start + drift,
                    data: None,
                });
                track.filled += format.seconds(drift);
            }
            start += drift;
        } else if -drift > format.samples(TOLERANCE) {
            let count = (data.len() / format.block_align()).min(-drift as usize);
            let is_audible =
                data.drain(..count * format.block_align()).any(|byte| byte != pcm::silence(format.pcm));
            if is_audible && !self.drops_overlaps {
                self.overlaps.push((index, format.seconds(start)));
            }
            track.dropped += format.seconds(count as i64);
        }
        let end = start + (data.len() / format.block_align()) as i64;
        track.received = Some((format, end));
        if end > format.samples(self.passed) {
            self.waiting.push_back(Stretch { track: index, format, start, end, data: Some(data) });
        }
        Ok(())
    }

    /// There is sound at `time` that belongs to no track.
    pub fn push_unlisted(&mut self, time: f64, is_piped: bool) {
        if time >= self.deciding_time() {
            self.misfit.get_or_insert((time, Misfit::Unlisted { is_piped }));
        }
    }

    /// A time in seconds, in each track's samples.
    pub fn in_samples(&self, time: f64) -> Vec<i64> {
        self.tracks.iter().map(|track| track.format.samples(time)).collect()
    }

    /// A frame before the chosen ones begins at `time`.
    pub fn pass(&mut self, time: f64) {
        self.passed = time;
        self.waiting.retain(|stretch| stretch.end > stretch.format.samples(time));
    }

    /// A chosen frame begins at `time`.
    pub fn advance(&mut self, time: f64) {
        self.frames.push(time);
        self.horizon = self.horizon.max(time);
    }

    /// The chosen frames end at `time`; infinity keeps all the rest.
    pub fn close(&mut self, time: f64) {
        (self.horizon, self.closed) = (time, true);
    }

    /// Whether every track has reached the end of the chosen frames.
    pub fn is_complete(&self) -> bool {
        let has_reached = |(format, end): (SoundFormat, i64)| end >= format.samples(self.horizon);
        self.closed && self.tracks.iter().all(|track| track.received.is_some_and(has_reached))
    }

    /// The next block that is ready, of at most a second unless the decoder's own was longer.
    pub fn pop(&mut self) -> Result<Option<AudioBlock>> {
        let block = self.next_block();
        // An overlap before the chosen frames takes nothing from them.
        if let Some(&origin) = self.frames.first()
            && let Some((track, time)) =
                self.overlaps.drain(..).find(|&(_, time)| time > origin || self.first_frame == 0)
        {
            self.misfit.get_or_insert((time, Misfit::Overlap { track }));
        }
        self.check_misfit().map(|()| block)
    }

    fn next_block(&mut self) -> Option<AudioBlock> {
        let (origin_time, deciding_time) = (*self.frames.first()?, self.deciding_time());
        loop {
            let (index, format) = self.waiting.front().map(|stretch| (stretch.track, stretch.format))?;
            let (origin, horizon) = (format.samples(origin_time), format.samples(self.horizon));
            self.waiting.front().filter(|stretch| stretch.end <= horizon || self.closed)?;
            let (stretch, track) = (self.waiting.pop_front()?, &mut self.tracks[index]);
            let start =
                if self.aligns || self.first_frame > 0 { stretch.start.max(origin) } else { stretch.start };
            let mut end = stretch.end.min(horizon);
            if !format.agrees_with(track.format) {
                track.at_edges += format.seconds((end - start).max(0));
                let time = format.seconds(start);
                // A change of rate in DV also adds a track, and is the better thing to tell of.
                let is_first = |(earlier, misfit): &(f64, Misfit)| {
                    matches!(misfit, Misfit::Unlisted { .. }) && time < earlier + self.period
                };
                if end > start
                    && format.seconds(stretch.end) > deciding_time
                    && self.misfit.as_ref().is_none_or(is_first)
                {
                    self.misfit = Some((time, Misfit::Change { track: index, to: format }));
                }
                continue;
            }
            if self.aligns && !std::mem::replace(&mut track.has_begun, true) && stretch.start > origin {
                let padding = Stretch { start: origin, end: stretch.start, data: None, ..stretch };
                self.waiting.push_front(stretch);
                self.waiting.push_front(padding);
                continue;
            }
            if end <= start {
                continue;
            }
            let bytes = |samples: i64| samples as usize * format.block_align();
            let data = match stretch.data {
                Some(data) => data[bytes(start - stretch.start)..bytes(end - stretch.start)].to_vec(),
                None => {
                    end = end.min(start + i64::from(format.rate));
                    self.waiting.push_front(Stretch { start: end, data: None, ..stretch });
                    vec![pcm::silence(format.pcm); bytes(end - start)]
                }
            };
            return Some(AudioBlock { track: index, start: start - origin, data });
        }
    }

    /// Fails once it is known which frame a misfit is at, unless that is the first after the chosen ones.
    fn check_misfit(&self) -> Result<()> {
        let Some((time, misfit)) = &self.misfit else { return Ok(()) };
        let before = self.frames.partition_point(|start| start + self.period / 2.0 < *time);
        if before == self.frames.len() && (!self.closed || self.horizon.is_finite()) {
            return Ok(());
        }
        let frame = (1..self.frames.len()).contains(&before).then_some(self.first_frame + before as u64);
        Err(match *misfit {
            Misfit::Change { track, to } => {
                SoundError::Changes { track: track + 1, frame, from: self.tracks[track].format, to }
            }
            Misfit::Overlap { track } => SoundError::Overlaps { track: track + 1, frame },
            Misfit::Unlisted { is_piped } => SoundError::BeginsLate { frame, is_piped },
        }
        .into())
    }

    /// A note for each track that had to be mended.
    pub fn notes(&self) -> impl Iterator<Item = Note> {
        let mended = self.tracks.iter().zip(1..).filter(|(track, _)| track.filled + track.dropped > 0.0);
        mended.map(|(&Track { filled, dropped, .. }, track)| Note::SoundMended { track, filled, dropped })
    }

    pub fn rounded_tracks(&self) -> Vec<usize> {
        (0..self.tracks.len()).filter(|&index| self.tracks[index].is_rounded).collect()
    }

    /// The sound that has been left out.
    pub fn omissions(&self) -> impl Iterator<Item = Omission> {
        self.tracks.iter().zip(1..).flat_map(|(&Track { dropped, at_edges, .. }, track)| {
            let overlap = (dropped > 0.0).then_some(Omission::OverlappingSound { track, seconds: dropped });
            overlap
                .into_iter()
                .chain((at_edges > 0.0).then_some(Omission::SoundAtEdge { track, seconds: at_edges }))
        })
    }
}
