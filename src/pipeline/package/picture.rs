//! What is decided about the pictures of any package.

use std::path::Path;

use super::{
    error::{PackageError, Result},
    note::PackageNote,
};
use crate::{
    encode::plan::{Config, Settings},
    picture::{FieldOrder, Rational, VideoTrack},
    source::{self, ProbedInput},
};

/// The input, and how its frames become the package's.
pub(super) struct PicturePlan {
    pub input: ProbedInput,
    /// The user's options, with any filter that the package needs.
    pub reading: source::Options,
    pub settings: Settings,
    pub convert_to_rgb: bool,
    /// The frames a second at which the package plays.
    pub rate: Rational,
    pub notes: Vec<PackageNote>,
}

impl PicturePlan {
    /// Opens an input whose frames must be upright, progressive and evenly timed.
    pub fn open(path: &Path, reading: source::Options, settings: Settings) -> Result<Self> {
        let input = ProbedInput::open(path, &reading)?;
        let video = &input.description().video;
        if video.field_order != FieldOrder::Progressive {
            return Err(PackageError::Interlaced);
        }
        // A filter does not change the tag, so one is taken to have done the turning.
        let turning = |matrix: [i32; 9]| [0, 1, 3, 4].map(|at| matrix[at].signum());
        if turning(video.matrix) != turning(VideoTrack::UPRIGHT) && reading.filter.is_none() {
            return Err(PackageError::Rotated);
        }
        let rate = video.frame_rate.in_lowest_terms();
        let mut plan = Self { input, reading, settings, convert_to_rgb: false, rate, notes: Vec::new() };
        if plan.input.mean_frame_rate().is_some() {
            plan.add_filter(path, &format!("fps={rate}"))?;
            plan.notes.push(PackageNote::Evened(rate));
        }
        Ok(plan)
    }

    /// The input's picture track.
    pub fn video(&self) -> &VideoTrack {
        &self.input.description().video
    }

    /// Opens the input again with `filter` after any others.
    pub fn add_filter(&mut self, path: &Path, filter: &str) -> Result<()> {
        let earlier = self.reading.filter.take().map(|graph| graph + ",");
        self.reading.filter = Some(earlier.unwrap_or_default() + filter);
        self.reopen(path)
    }

    pub fn reopen(&mut self, path: &Path) -> Result<()> {
        self.input = ProbedInput::open(path, &self.reading)?;
        Ok(())
    }

    /// The encoder's configuration for the input.
    pub fn config(&self) -> Config {
        let (settings, frames) = (self.settings.clone(), self.input.config(self.video().format));
        Config { settings, convert_to_rgb: self.convert_to_rgb, frame_rate: self.rate, ..frames }
    }
}
