//! The number of frames, and their times.

use super::{fault::Fault, report::Report};
use crate::container::read::{self, Movie, Track};

/// In seconds. Matroska, for one, rounds times to the millisecond.
pub(super) const TIME_SLACK: f64 = 0.001;

/// Counts the source's frames, and compares the time at which each ends.
pub(super) struct Timing {
    /// In seconds; `None` if the file has no timing.
    stored_tick: Option<f64>,
    source_tick: f64,
    source_ticks: u64,
    stored: u64,
    /// Whether the file has one frame rate, so that a frame can only be in the place nearest to its time.
    is_mxf: bool,
    /// How often the last frame may be repeated.
    held: u64,
    source_frames: u64,
    first_fault: Option<(u64, Fault)>,
}

impl Timing {
    pub fn new(movie: &Movie, track: &Track, source_timescale: u32, is_package: bool) -> Self {
        // At 29.97 and 59.94, an IMF package is filled up to a multiple of five frames.
        let is_filled = is_package && matches!(track.timescale, 30000 | 60000);
        Self {
            stored_tick: (movie.is_timed && !is_package).then(|| 1.0 / f64::from(track.timescale)),
            source_tick: 1.0 / f64::from(source_timescale),
            source_ticks: 0,
            stored: track.sample_count(),
            is_mxf: movie.is_mxf(),
            held: if is_filled { 4 } else { 0 },
            source_frames: 0,
            first_fault: None,
        }
    }

    pub fn add(&mut self, duration: u32, sample: Option<&read::Sample>) {
        self.source_ticks += u64::from(duration);
        if let (Some(sample), Some(tick), None) = (sample, self.stored_tick, &self.first_fault) {
            let end = sample.time.saturating_add(sample.duration.into()) as f64 * tick;
            let due = self.source_ticks as f64 * self.source_tick;
            let slack = match self.is_mxf {
                // No frame follows the last, so its end moves none.
                true if self.source_frames + 1 == self.stored => f64::INFINITY,
                true => f64::from(sample.duration) * tick / 2.0,
                false => TIME_SLACK,
            };
            self.first_fault =
                ((end - due).abs() > slack).then_some((self.source_frames, Fault::Timing { end, due }));
        }
        self.source_frames += 1;
    }

    pub fn finish(self, report: &mut Report) {
        let Self { stored, source_frames, .. } = self;
        if !(source_frames..=source_frames + self.held).contains(&stored) {
            report.fail(Some(stored.min(source_frames)), vec![Fault::FrameCount { stored, source_frames }]);
        }
        self.first_fault.into_iter().for_each(|(frame, fault)| report.fail(Some(frame), vec![fault]));
    }
}
