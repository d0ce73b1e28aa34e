//! The pictures and sound that a package's playlist plays.

use std::{collections::VecDeque, path::Path};

use ffmpeg_next::Rational;

use super::{
    clock::Clock,
    demux,
    error::{Error, Result, SoundError},
    ffi::Memory,
    inventory::omissions::{Omission, StreamKind},
    media_file::MediaFile,
    options::{FrameRange, Options},
    pictures::interface::TimedPicture,
    reader::{DecodedSound, Event, Header, Reader, chosen_rate},
    sound_format::SoundFormat,
};
use crate::{
    container::{
        package::{Clip, Package, TrackKind},
        read::{self, Entry, Movie, Run, Store},
    },
    picture::{ColourModel, Format},
};

pub(super) struct PackageReader {
    /// The picture's clips from the one that is being read.
    clips: VecDeque<Clip>,
    /// That clip's file, the clock of its pictures, and the playlist's frame at the clip's start.
    file: Option<(MediaFile, Clock)>,
    clip_start: u64,
    /// The frames that have been given, and those at the start that need no decoding.
    next: u64,
    passed: u64,
    period: f64,
    sound: Vec<SoundTrack>,
    store: Store,
    omissions: Vec<Omission>,
    options: Options,
    memory: Memory,
}

struct SoundTrack {
    format: SoundFormat,
    runs: VecDeque<Run>,
    /// The samples before the first of `runs`.
    position: u64,
}

impl PackageReader {
    pub fn open(path: &Path, options: &Options, memory: &Memory) -> Result<(Self, Header)> {
        let package = Package::open(path)?;
        let playlist = package.playlist()?;
        let (movie, mut store) = Movie::open_playlist(&package, &playlist).map_err(unreadable)?;
        let any_format = Format::new(1, 1, ColourModel::Grey, 8);
        let description = movie.description(&mut store, any_format).map_err(unreadable)?;
        let own_rate = description.video.frame_rate;
        let audio = if options.no_audio { Vec::new() } else { description.audio.clone() };
        if !audio.is_empty() && options.fps.is_some_and(|fps| fps.in_lowest_terms() != own_rate) {
            return Err(SoundError::LeftBehind { rate: own_rate }.into());
        }
        let rate = chosen_rate(
            options.fps,
            Some(Rational(own_rate.num as i32, own_rate.den as i32)),
            &mut Vec::new(),
        );
        let stored = movie
            .tracks
            .iter()
            .filter(|track| matches!(&track.entry, Entry::Sound(sound) if sound.pcm.is_some()));
        let sound = audio.iter().zip(stored).map(|(track, stored)| SoundTrack {
            format: SoundFormat { rate: track.rate, channels: track.channels, speakers: 0, pcm: track.pcm },
            runs: stored.runs.clone().into(),
            position: 0,
        });
        let others = playlist.tracks.iter().enumerate().filter_map(|(index, track)| {
            let kind = match track.kind {
                TrackKind::Text => StreamKind::Subtitles,
                TrackKind::Other => StreamKind::Data,
                _ => return None,
            };
            Some(Omission::Stream { index, kind, codec: None })
        });

        let clips: VecDeque<_> = package.clips(&playlist)?.swap_remove(0).into();
        let frames: u64 = clips.iter().map(length).sum();
        let passed = if options.filter.is_none() { options.frames.start.min(frames) } else { 0 };
        let mut reader = Self {
            clips,
            file: None,
            clip_start: 0,
            next: 0,
            passed,
            period: rate.invert().into(),
            sound: sound.collect(),
            store,
            omissions: others.chain((audio != description.audio).then_some(Omission::Sound)).collect(),
            options: Options { no_audio: true, fps: None, seek: false, ..options.clone() },
            memory: memory.clone(),
        };
        while reader.clips.len() > 1 && reader.clip_start + length(&reader.clips[0]) <= passed {
            reader.end_clip();
        }
        let Header { mut container, .. } = reader.open_clip()?;
        container.light_level = playlist.light_level;
        let (clock, files) = (Clock::counting(rate), package.files());
        Ok((reader, Header { clock, container, audio, frames: Some(frames), files, notes: Vec::new() }))
    }

    fn open_clip(&mut self) -> Result<Header> {
        let Clip { path, entry_point, .. } = self.clips.front().ok_or(Error::NoFrames)?;
        let start = entry_point + self.passed.saturating_sub(self.clip_start);
        let options = Options { frames: FrameRange { start, end: None }, ..self.options.clone() };
        let (file, header) =
            MediaFile::open(demux::open(path, &options)?, path, &options, &self.memory, None)?;
        self.file = Some((file, header.clock));
        Ok(header)
    }

    fn end_clip(&mut self) {
        self.clip_start += self.clips.pop_front().as_ref().map_or(0, length);
        self.file = None;
    }

    /// The next picture or damage, or `None` after the last.
    fn next_picture(&mut self) -> Result<Option<Event>> {
        let timed = |picture, frame: u64| {
            Event::Picture(TimedPicture { picture, pts: frame as i64, duration: Some(1) })
        };
        while let Some(clip) = self.clips.front() {
            let (entry_point, rate, end) = (clip.entry_point, clip.edit_rate, self.clip_start + length(clip));
            if self.next < self.passed {
                self.next += 1;
                return Ok(Some(timed(None, self.next - 1)));
            }
            let Some((file, clock)) = self.file.as_mut().filter(|_| self.next < end) else {
                if self.next < end {
                    drop(self.open_clip()?)
                } else {
                    self.end_clip()
                }
                continue;
            };
            match file.next()? {
                Some(Event::Picture(TimedPicture { picture, pts, .. })) => {
                    // Its time tells its place, even if damage has cost a frame before it.
                    let unit = (pts as f64 * f64::from(clock.time_base) * rate.as_f64()).round() as u64;
                    let frame =
                        unit.checked_sub(entry_point).map(|offset| self.clip_start.saturating_add(offset));
                    if let Some(frame) = frame.filter(|frame| (self.next..end).contains(frame)) {
                        self.next = frame + 1;
                        return Ok(Some(timed(picture, frame)));
                    }
                }
                Some(other) => return Ok(Some(other)),
                None => {
                    self.next = end;
                    return Ok(Some(Event::Damage(
                        "a track file has fewer frames than its playlist plays".into(),
                    )));
                }
            }
        }
        Ok(None)
    }

    /// A stretch of the track that is furthest behind, unless all have reached `time`, in seconds.
    fn sound_before(&mut self, time: f64) -> Result<Option<Event>> {
        /// Of the samples in one stretch: a tenth of a second.
        const MOST: u32 = 4800;
        let reached = |track: &SoundTrack| track.format.seconds(track.position as i64);
        let behind = self
            .sound
            .iter_mut()
            .enumerate()
            .filter(|(_, track)| !track.runs.is_empty() && reached(track) < time);
        let Some((index, track)) = behind.min_by(|a, b| reached(a.1).total_cmp(&reached(b.1))) else {
            return Ok(None);
        };
        let (time, run) = (Some(reached(track)), &mut track.runs[0]);
        let taken = Run { count: run.count.min(MOST), ..*run };
        (run.offset, run.count) = (run.offset + taken.bytes(), run.count - taken.count);
        track.runs.pop_front_if(|run| run.count == 0);
        track.position += u64::from(taken.count);
        let data = read::read_at(&mut self.store, taken.offset, taken.bytes()).map_err(unreadable)?;
        Ok(Some(Event::Sound(DecodedSound {
            track: index,
            format: track.format,
            time,
            data,
            is_rounded: false,
        })))
    }
}

impl Reader for PackageReader {
    fn next(&mut self) -> Result<Option<Event>> {
        if let Some(sound) = self.sound_before(self.next as f64 * self.period)? {
            return Ok(Some(sound));
        }
        self.next_picture()?.map_or_else(|| self.sound_before(f64::INFINITY), |event| Ok(Some(event)))
    }

    fn stop_pictures(&mut self) {
        self.clips.clear();
        self.file = None;
    }

    fn omissions(&self) -> Vec<Omission> {
        self.omissions.clone()
    }
}

fn length(clip: &Clip) -> u64 {
    clip.duration.unwrap_or(0)
}

fn unreadable(cause: read::Error) -> Error {
    Error::unreadable(std::io::Error::other(cause))
}
