//! The nominal frame rate of a stored track.

use std::collections::BTreeMap;

use crate::{container::read::track::Track, picture::Rational};

/// The rates of film and television, the commoner first.
fn usual_rates() -> impl Iterator<Item = Rational> {
    let ntsc = [24, 30, 48, 60, 120].map(|whole| Rational::new(whole * 1000, 1001));
    [24, 25, 30, 48, 50, 60, 16, 18, 100, 120].map(|whole| Rational::new(whole, 1)).into_iter().chain(ntsc)
}

/// The usual rate at which `frames` last closest to `seconds`, if that is within `slack` seconds.
pub(super) fn lasting(frames: u64, seconds: f64, slack: f64) -> Option<Rational> {
    let miss = |rate: &Rational| (frames as f64 / rate.as_f64() - seconds).abs();
    usual_rates().filter(|rate| miss(rate) <= slack).min_by(|a, b| miss(a).total_cmp(&miss(b)))
}

/// The rate that most frames have, or the usual one whose times have been rounded to the track's ticks.
pub(super) fn nominal(track: &Track) -> Rational {
    let mut counts = BTreeMap::<u32, u64>::new();
    for &(count, ticks) in track.durations.iter().filter(|&&(count, ticks)| count > 0 && ticks > 0) {
        *counts.entry(ticks).or_default() += u64::from(count);
    }
    let commonest = counts.iter().rev().max_by_key(|&(_, count)| count).map_or(1, |(&ticks, _)| ticks);
    let is_rounded = counts.len() == 2 && counts.keys().all(|ticks| ticks.abs_diff(commonest) <= 1);
    let usual = lasting(track.sample_count(), track.seconds(), 2.0 / f64::from(track.timescale));
    usual.filter(|_| is_rounded).unwrap_or(Rational::new(track.timescale, commonest).in_lowest_terms())
}
