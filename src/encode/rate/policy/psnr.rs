//! Searches for a PSNR, from the measured error of decoded frames.
//!
//! The error that the wavelet coefficients predict leaves out rounding, clipping and the overlap of
//! the bands. So blocks are cut at a predicted error, which each measurement corrects.

/// A frame is done when its error is between this share of the goal and all of it: 0.25 dB.
pub(super) const WINDOW: f64 = 0.944;
/// The share that each round aims at, near the middle of that window.
pub(super) const AIM: f64 = 0.975;
/// Most frames take one to three rounds. After this many, the best so far is taken.
const MOST_ROUNDS: u32 = 24;
/// One round changes the predicted error by at most this factor, which is one bit-plane.
const MOST_CORRECTION: f64 = 4.0;
/// After this many overshoots the error is taken to jump over the window, as a small picture's does.
const OVERSHOOTS: u32 = 4;
/// The size then changes by a fifth of a plane, since with other steps the error jumps elsewhere.
const STEP_SHIFT: f64 = 0.87;

/// A round that met the goal.
#[derive(Clone, Copy)]
struct Attempt {
    size: f64,
    predicted_error: f64,
    measured_error: f64,
}

#[derive(Clone)]
pub(super) struct PsnrSearch {
    /// The largest squared error that reaches the PSNR.
    pub goal: f64,
    /// Where the next round cuts its blocks.
    pub predicted_error: f64,
    /// The one with the largest error, and so the fewest bytes.
    best: Option<Attempt>,
    /// Whether the last round missed the goal.
    missed: Option<bool>,
    /// Each one halves the later corrections, in decibels.
    overshoots: u32,
    rounds: u32,
}

impl PsnrSearch {
    pub fn new(goal: f64) -> Self {
        Self { goal, predicted_error: AIM * goal, best: None, missed: None, overshoots: 0, rounds: 0 }
    }

    /// Whether the rounds are used up, and there is no earlier one to go back to.
    pub fn has_failed(&self) -> bool {
        self.rounds >= MOST_ROUNDS + u32::from(self.best.is_some())
    }

    /// Takes the error that a quantiser of `size` gave. Returns the size to try next, if any.
    pub fn correct(&mut self, size: f64, error: f64) -> Option<f64> {
        let misses = error > self.goal;
        self.rounds += 1;
        if !misses && (error >= WINDOW * self.goal || self.rounds > MOST_ROUNDS) {
            return None;
        }
        if !misses && self.best.is_none_or(|best| error > best.measured_error) {
            self.best = Some(Attempt { size, predicted_error: self.predicted_error, measured_error: error });
        }
        if let (Some(best), MOST_ROUNDS..) = (self.best, self.rounds) {
            self.predicted_error = best.predicted_error;
            return Some(best.size);
        }
        if self.missed.replace(misses) == Some(!misses) {
            self.overshoots += 1;
        }
        let shift = if self.overshoots == OVERSHOOTS { STEP_SHIFT } else { 1.0 };
        self.overshoots %= OVERSHOOTS;
        let undamped = (AIM * self.goal / error).clamp(1.0 / MOST_CORRECTION, MOST_CORRECTION);
        let correction = (0..self.overshoots).fold(undamped, |factor, _| factor.sqrt());
        self.predicted_error *= correction;
        Some(size * shift * correction.sqrt())
    }
}
