//! Checking a job against its input, and making every choice that can be made before the first frame.

use std::{collections::HashSet, os::unix::fs::MetadataExt, path::PathBuf};

use super::{
    cinema,
    error::{PackageError, Result},
    imf,
    job::{CinemaOptions, PackageJob},
    note::PackageNote,
    picture::PicturePlan,
    reels,
    sound::plan::SoundPlan,
    subtitles::Subtitles,
    wrap::StoredFrames,
};
use crate::{
    container::package::{
        Standard,
        write::{destination::Destination, document::is_printable},
    },
    picture::{Rational, VideoTrack},
    pipeline::{self, Note, input_state::InputState, tags::retag},
    profile::Profile,
    source,
};

/// A job whose input is open and whose choices are made. It has written nothing yet.
pub struct OpenPackage {
    /// The job, with a flag for cancelling that is this run's own.
    pub(super) job: PackageJob,
    pub(super) picture: PicturePlan,
    /// The picture track as the package has it.
    pub(super) video: VideoTrack,
    /// The codestreams to wrap, unless the input is to be coded.
    pub(super) stored: Option<StoredFrames>,
    pub(super) sound: SoundPlan,
    pub(super) subtitles: Option<Subtitles>,
    pub(super) input_states: Vec<InputState>,
}

impl PackageJob {
    /// Opens the input, its stems and its subtitles, and checks all that can be. This needs no device.
    pub fn open(&self) -> Result<OpenPackage> {
        let mut job = self.clone();
        job.source.cancel = self.source.cancel.child();
        self.check_labels()?;
        let older = Destination::older_files(&self.output, self.overwrite)?;
        let input_states =
            [&self.input].into_iter().chain(&self.stems).map(|path| InputState::of(path)).collect();
        let no_audio = self.source.no_audio || !self.stems.is_empty();
        let reading = source::Options { no_audio, align_audio: true, ..job.source.clone() };
        let mut picture = PicturePlan::open(&self.input, reading, self.settings.clone())?;
        self.refuse_inputs_among(&older, picture.input.files())?;

        let (profile, colour) = match self.standard {
            Standard::Dcp => cinema::choose(&mut picture, &self.cinema).map(|()| (Profile::Dci, None))?,
            Standard::Imf => (Profile::Imf, Some(imf::choose(&mut picture, &self.input)?)),
        };
        let config = picture.config();
        config.check()?;
        let mut video = picture.video().clone();
        video.colour = colour.unwrap_or(video.colour);
        config.fit_tags(&mut video);
        retag(&mut video, config.coded_format());
        (video.frame_rate, video.timescale) = (picture.rate, picture.rate.num);
        let stored = StoredFrames::open(&job, &mut picture, profile);
        let mut notes: Vec<_> = config.notes().into_iter().map(Note::Config).collect();
        notes.extend(video.stereo.map(|_| Note::Unrecorded(vec!["3D packing"])));
        notes.extend(video.icc_profile.as_ref().map(|_| Note::Unrecorded(vec!["ICC profile"])));
        picture.notes.extend(notes.into_iter().map(PackageNote::Job));

        if self.standard == Standard::Dcp {
            self.check_frames_early(picture.input.expected_frames(), picture.rate)?;
        }
        let sound = SoundPlan::new(&job, &mut picture)?;
        let subtitles = Subtitles::open(&self.cinema, &mut picture)?;
        Ok(OpenPackage { job, picture, video, stored, sound, subtitles, input_states })
    }

    fn check_labels(&self) -> Result<()> {
        for (what, text) in [("title", &self.title), ("issuer", &self.issuer)] {
            if text.trim().is_empty() || !text.chars().all(is_printable) {
                return Err(PackageError::Unprintable(what));
            }
        }
        let CinemaOptions { territory, studio, facility, markers, .. } = &self.cinema;
        if self.standard != Standard::Dcp && self.cinema != CinemaOptions::default() {
            return Err(PackageError::OnlyForCinema);
        }
        let is_country =
            |code: &String| code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_alphabetic());
        if let Some(code) = territory.as_ref().filter(|code| !is_country(code)) {
            return Err(PackageError::not_a(code, "a country's two letters, such as US or FR"));
        }
        let is_code = |code: &String| {
            matches!(code.len(), 2..=4) && code.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        if let Some(code) = studio.iter().chain(facility).find(|code| !is_code(code)) {
            return Err(PackageError::not_a(code, "a code of 2 to 4 letters or digits"));
        }
        let mut labels = HashSet::new();
        let repeated = markers.iter().find(|marker| !labels.insert(marker.label));
        repeated.map_or(Ok(()), |marker| Err(PackageError::RepeatedMarker(marker.label)))
    }

    /// Refuses reels and markers that are wrong even if the header's count of frames is somewhat off.
    fn check_frames_early(&self, expected: Option<u64>, rate: Rational) -> Result<()> {
        let check = |frames| {
            reels::ranges(&self.cinema.reel_starts, frames, rate.num.into())?;
            self.cinema.check_markers(frames)
        };
        let Some(frames) = expected else { return check(u64::MAX) };
        // Some containers give only a duration, from which the count is a guess.
        check(frames.saturating_mul(2).saturating_add(rate.num.into())).or_else(|_| check(frames))
    }

    /// Refuses to replace a package that any of this job's files is part of.
    fn refuse_inputs_among(&self, older: &[PathBuf], pictures: &[PathBuf]) -> Result<()> {
        let identity = |path: &PathBuf| path.metadata().ok().map(|about| (about.dev(), about.ino()));
        let older: HashSet<_> = older.iter().filter_map(identity).collect();
        let mut inputs =
            pictures.iter().chain(&self.stems).chain(&self.cinema.subtitles).chain(&self.cinema.font);
        if !older.is_empty() && inputs.any(|path| identity(path).is_some_and(|file| older.contains(&file))) {
            return Err(pipeline::Error::OutputIsInput(self.output.clone()).into());
        }
        Ok(())
    }
}

impl CinemaOptions {
    pub(super) fn check_markers(&self, frames: u64) -> Result<()> {
        let late = self.markers.iter().find(|marker| marker.frame >= frames);
        late.map_or(Ok(()), |late| {
            Err(PackageError::MarkerPastEnd { label: late.label, frame: late.frame, frames })
        })
    }
}

impl OpenPackage {
    /// The number of frames, as far as the input's header tells.
    pub fn expected_frames(&self) -> Option<u64> {
        self.stored.as_ref().map(StoredFrames::frames).or(self.picture.input.expected_frames())
    }

    /// What has been chosen so far. The summary's notes begin with these.
    pub fn notes(&self) -> &[PackageNote] {
        &self.picture.notes
    }
}
