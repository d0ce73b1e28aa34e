//! Sound kept in step with the pictures: gaps filled, overlaps dropped, and cut to the chosen frames.

pub(crate) mod pcm;

use std::collections::VecDeque;

use ffmpeg_next::frame;

use super::{
    Options,
    error::{Result, refusal},
};
use crate::picture::{AudioBlock, AudioTrack};

/// How far samples may drift from their timestamps before they are moved, in seconds: about a frame,
/// and well over the rounding of any container.
const TOLERANCE: f64 = 0.04;
/// The longest hole that is filled with silence, in seconds.
const LONGEST_GAP: f64 = 3600.0;

/// Sound or silence, with its ends in samples on the input's clock.
struct Stretch {
    track: usize,
    start: i64,
    end: i64,
    data: Option<Vec<u8>>,
}

struct Track {
    format: AudioTrack,
    /// Where the sound so far ends.
    received: Option<i64>,
    /// Where the blocks so far end.
    delivered: Option<i64>,
    /// Samples of silence put in, and of sound left out, to keep in step.
    filled: i64,
    dropped: i64,
}

impl Track {
    fn samples(&self, seconds: f64) -> i64 {
        (seconds.clamp(-1e9, 1e9) * f64::from(self.format.rate)).round() as i64
    }
}

pub(crate) struct Sound {
    tracks: Vec<Track>,
    waiting: VecDeque<Stretch>,
    /// Whether sound before the first frame is cut, and whether a late start is padded.
    cut_start: bool,
    pad_start: bool,
    /// Seconds at which the first chosen frame begins.
    origin: Option<f64>,
    /// Seconds up to which sound is known to be wanted.
    horizon: f64,
    /// Whether nothing past the horizon is wanted.
    closed: bool,
}

impl Sound {
    pub fn new(tracks: &[AudioTrack], options: &Options) -> Self {
        let track = |format: &AudioTrack| Track {
            format: format.clone(),
            received: None,
            delivered: None,
            filled: 0,
            dropped: 0,
        };
        Self {
            tracks: tracks.iter().map(track).collect(),
            waiting: VecDeque::new(),
            cut_start: options.frames.start > 0 || options.align_audio,
            pad_start: options.align_audio,
            origin: None,
            horizon: if options.frames.end.is_some() { f64::NEG_INFINITY } else { f64::INFINITY },
            closed: false,
        }
    }

    pub fn push(&mut self, index: usize, frame: &frame::Audio, time: Option<f64>) -> Result<()> {
        let track = &mut self.tracks[index];
        let mut data = pcm::interleave(frame, &track.format)?;
        let stated = time.map(|time| track.samples(time));
        let mut start = track.received.or(stated).unwrap_or(0);
        let drift = stated.map_or(0, |stated| stated - start);
        if drift.abs() > track.samples(LONGEST_GAP) {
            return Err(refusal!(
                "the timestamps of sound track {} jump by over an hour; use --no-audio",
                index + 1
            ));
        } else if drift > track.samples(TOLERANCE) {
            self.waiting.push_back(Stretch { track: index, start, end: start + drift, data: None });
            track.filled += drift;
            start += drift;
        } else if -drift > track.samples(TOLERANCE) {
            let count = frame.samples().min(-drift as usize);
            data.drain(..count * track.format.block_align());
            track.dropped += count as i64;
        }
        let end = start + (data.len() / track.format.block_align()) as i64;
        track.received = Some(end);
        self.waiting.push_back(Stretch { track: index, start, end, data: Some(data) });
        Ok(())
    }

    /// A time in seconds, in each track's samples.
    pub fn in_samples(&self, time: f64) -> Vec<i64> {
        self.tracks.iter().map(|track| track.samples(time)).collect()
    }

    /// A frame before the chosen ones begins at `time`.
    pub fn pass(&mut self, time: f64) {
        self.waiting.retain(|stretch| stretch.end > self.tracks[stretch.track].samples(time));
    }

    /// A chosen frame begins at `time`.
    pub fn advance(&mut self, time: f64) {
        self.origin.get_or_insert(time);
        self.horizon = self.horizon.max(time);
    }

    /// The chosen frames end at `time`; infinity keeps all the rest.
    pub fn close(&mut self, time: f64) {
        (self.horizon, self.closed) = (time, true);
    }

    /// Whether every track has reached the end of the chosen frames.
    pub fn is_complete(&self) -> bool {
        self.closed && self.tracks.iter().all(|track| track.received >= Some(track.samples(self.horizon)))
    }

    /// The next block that is ready, of at most a second unless the decoder's own was longer.
    pub fn pop(&mut self) -> Option<AudioBlock> {
        let origin = self.origin?;
        loop {
            let index = self.waiting.front()?.track;
            let track = &mut self.tracks[index];
            let (origin, horizon) = (track.samples(origin), track.samples(self.horizon));
            self.waiting.front().filter(|stretch| stretch.end <= horizon || self.closed)?;
            let stretch = self.waiting.pop_front()?;
            if self.pad_start && track.delivered.is_none() && stretch.start > origin {
                let padding = Stretch { track: index, start: origin, end: stretch.start, data: None };
                self.waiting.push_front(stretch);
                self.waiting.push_front(padding);
                track.delivered = Some(origin);
                continue;
            }
            let start = if self.cut_start { stretch.start.max(origin) } else { stretch.start };
            let mut end = stretch.end.min(horizon);
            if end <= start {
                continue;
            }
            let bytes = |samples: i64| samples as usize * track.format.block_align();
            let data = match stretch.data {
                Some(data) => data[bytes(start - stretch.start)..bytes(end - stretch.start)].to_vec(),
                None => {
                    end = end.min(start + i64::from(track.format.rate));
                    self.waiting.push_front(Stretch { start: end, data: None, ..stretch });
                    vec![pcm::silence(track.format.pcm); bytes(end - start)]
                }
            };
            track.delivered = Some(end);
            return Some(AudioBlock { track: index, start: start - origin, data });
        }
    }

    /// A line for each track that had to be mended.
    pub fn notes(&self) -> impl Iterator<Item = super::Note> {
        let mended = self.tracks.iter().zip(1..).filter(|(track, _)| track.filled + track.dropped > 0);
        mended.map(|(track, number)| {
            let [filled, dropped] =
                [track.filled, track.dropped].map(|count| count as f64 / f64::from(track.format.rate));
            super::Note::SoundMended { track: number, filled, dropped }
        })
    }
}
