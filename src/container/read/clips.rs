//! Stretches of several track files as one movie, as a playlist has them.

use std::fs::File;

use super::{
    Movie,
    entry::Entry,
    error::{Error, Result},
    samples::Run,
    store::Store,
    track::Track,
};
use crate::container::{
    mxf::samples_before,
    package::{Clip, Package, Playlist},
};

impl Movie {
    /// Opens the picture and the sound that a playlist plays.
    pub(crate) fn open_playlist(package: &Package, playlist: &Playlist) -> Result<(Self, Store)> {
        let (mut movie, store) = Self::open_clips(&package.clips(playlist)?)?;
        if let Some(Entry::Video(entry)) = movie.tracks.first_mut().map(|track| &mut track.entry) {
            let stated = playlist.light_level.map(|level| (level.max_content, level.max_frame_average));
            entry.light_levels = stated.or(entry.light_levels);
        }
        Ok((movie, store))
    }

    /// Opens a movie that has a track for each list of clips, which play one after another.
    pub(crate) fn open_clips(lists: &[Vec<Clip>]) -> Result<(Self, Store)> {
        let mut store = Store::default();
        let (brands, tracks, flaws) = Default::default();
        let mut whole = Self { len: 0, brands, timescale: 1, is_timed: true, tracks, flaws };
        // A file that plays many times is read once.
        let mut opened = std::collections::HashMap::new();
        for (id, clips) in (1..).zip(lists) {
            let mut joined: Option<Track> = None;
            for clip in clips {
                let in_file = |error: Error| Error::InFile(clip.path.clone(), error.into());
                if !opened.contains_key(&clip.path) {
                    opened.insert(&clip.path, whole.add_file(clip, &mut store).map_err(in_file)?);
                }
                let track = &opened[&clip.path];
                let empty = || Track { id, runs: Vec::new(), durations: Vec::new(), ..track.clone() };
                joined.get_or_insert_with(empty).append(track, clip).map_err(in_file)?;
            }
            whole.tracks.extend(joined);
        }
        Ok((Self { len: store.len(), ..whole }, store))
    }

    /// Gives the track of a clip's file, with offsets into `store`.
    fn add_file(&mut self, clip: &Clip, store: &mut Store) -> Result<Track> {
        let (start, _) = store.add(&clip.path)?;
        let movie = Self::read(&mut File::open(&clip.path)?)?;
        self.brands = movie.brands;
        self.flaws.extend(movie.flaws);
        let is_essence = |track: &Track| matches!(track.entry, Entry::Video(_) | Entry::Sound(_));
        let mut track = movie.tracks.into_iter().find(is_essence).ok_or(Error::NoPicture)?;
        track.runs.iter_mut().for_each(|run| run.offset += start);
        Ok(track)
    }
}

impl Track {
    /// Appends the stretch of `other` that a clip plays. All samples of `other` last equally long.
    fn append(&mut self, other: &Self, clip: &Clip) -> Result<()> {
        let is_alike = match (&self.entry, &other.entry) {
            (Entry::Video(own), Entry::Video(new)) => {
                (own.image_header, own.colour_space) == (new.image_header, new.colour_space)
            }
            (Entry::Sound(own), Entry::Sound(new)) => (own.channels, own.pcm) == (new.channels, new.pcm),
            _ => false,
        };
        if !is_alike || self.timescale != other.timescale {
            return Err(Error::UnlikeClips);
        }
        let ticks = other.durations.first().map_or(1, |&(_, ticks)| ticks.max(1));
        let sample = |unit| samples_before(unit, other.timescale, clip.edit_rate) / u64::from(ticks);
        let (first, count) = (sample(clip.entry_point), other.sample_count());
        let end = clip.duration.map_or(count, |units| sample(clip.entry_point.saturating_add(units)));
        if first.max(end) > count {
            return Err(Error::ClipPastEnd { end: first.max(end), count });
        }
        let mut position = 0;
        for run in &other.runs {
            let (from, to) = (first.max(position), end.min(position + u64::from(run.count)));
            if from < to {
                let (offset, count) =
                    (run.offset + (from - position) * u64::from(run.size), (to - from) as u32);
                self.runs.push(Run { offset, count, ..*run });
                self.durations.push((count, ticks));
            }
            position += u64::from(run.count);
        }
        Ok(())
    }
}
