//! Homes in on a PSNR, from the measured error of decoded frames.
//!
//! The error that the wavelet coefficients predict leaves out rounding, clipping and the overlap of
//! the bands. So the predicted error is only a knob, which each measurement corrects.

/// A frame is done when its error is between this share of the goal and all of it: 0.25 dB.
pub(super) const WINDOW: f64 = 0.944;
/// The share that each round aims at.
pub(super) const AIM: f64 = 0.975;
const MOST_ROUNDS: u32 = 24;

/// The two numbers that decide a frame's error.
#[derive(Clone, Copy)]
struct Knobs {
    /// The quantiser's size, in sample values.
    size: f64,
    /// The predicted squared error at which the blocks are cut.
    allowed: f64,
}

#[derive(Clone)]
pub(super) struct PsnrSearch {
    pub goal: f64,
    pub allowed: f64,
    /// The largest error so far that met the goal.
    best: Option<(f64, Knobs)>,
    was_short: Option<bool>,
    /// How many square roots to take of each correction. It rises when they overshoot.
    damping: u32,
    rounds: u32,
}

impl PsnrSearch {
    pub fn new(goal: f64) -> Self {
        Self { goal, allowed: AIM * goal, best: None, was_short: None, damping: 0, rounds: 0 }
    }

    /// Whether the rounds are used up, and none has met the goal.
    pub fn is_hopeless(&self) -> bool {
        self.best.is_none() && self.rounds >= MOST_ROUNDS
    }

    /// Takes the error that a quantiser of `size` gave. Returns the size to try next, if any.
    pub fn correct(&mut self, size: f64, error: f64) -> Option<f64> {
        let is_short = error > self.goal;
        self.rounds += 1;
        if !is_short && (error >= WINDOW * self.goal || self.rounds > MOST_ROUNDS) {
            return None;
        }
        if !is_short && self.best.is_none_or(|(best, _)| error > best) {
            self.best = Some((error, Knobs { size, allowed: self.allowed }));
        }
        if let (Some((_, best)), MOST_ROUNDS..) = (self.best, self.rounds) {
            self.allowed = best.allowed;
            return Some(best.size);
        }
        if self.was_short.replace(is_short) == Some(!is_short) {
            self.damping += 1;
        }
        // Still overshooting: the error jumps here, as a small picture's does. Other steps jump elsewhere.
        let phase = if self.damping > 3 { 0.87 } else { 1.0 };
        self.damping %= 4;
        let correction =
            (0..self.damping).fold((AIM * self.goal / error).clamp(0.25, 4.0), |factor, _| factor.sqrt());
        self.allowed *= correction;
        Some(size * phase * correction.sqrt())
    }
}
