//! Choosing the container, the frame rate and the bit rate of a DCP, within SMPTE RDD 52 (Bv2.1).

use super::{
    error::{PackageError, Result},
    job::CinemaOptions,
    note::PackageNote,
    picture::PicturePlan,
};
use crate::{
    convert::fit::Fit,
    encode::plan::{Config, Rate},
    picture::{Rational, Size},
    profile::Profile,
};

const RATES: [u32; 3] = [24, 25, 48];
const CONTAINERS: [Fit; 4] = [Fit::Flat, Fit::Scope, Fit::Flat4k, Fit::Scope4k];
/// libdcp's verifier warns of every frame above this, since some servers stutter near the limit of 250.
pub(super) const QUIET_BITS: u64 = 230_000_000;

/// Completes `plan` for a DCP.
pub(super) fn choose(plan: &mut PicturePlan, options: &CinemaOptions) -> Result<()> {
    let input = plan.rate;
    let rate = playing_rate(input, options.frame_rate)?;
    plan.rate = Rational::new(rate, 1);
    plan.settings.profile = Some(Profile::Dci);
    if plan.settings.rate == Rate::Lossless {
        plan.settings.rate = Rate::Bitrate(QUIET_BITS);
    }
    let asked = plan.settings.fit.take();
    let wanted = asked.unwrap_or_else(|| plan.config().nearest_container());
    let index = CONTAINERS.iter().position(|known| known.size() == wanted.size());
    let container = match index.ok_or(PackageError::Container(wanted))? {
        2.. if rate != 24 && asked.is_some() => return Err(PackageError::RateOf4k(rate)),
        index @ 2.. if rate != 24 => {
            plan.notes.push(PackageNote::Only2k(rate));
            CONTAINERS[index - 2]
        }
        index => CONTAINERS[index],
    };
    plan.settings.fit = Some(container);
    plan.settings.fit = plan.config().placement().map(|_| container);
    plan.notes.push(PackageNote::Container { container, rate });
    plan.notes.extend((input != plan.rate).then_some(PackageNote::Retimed { input, played: plan.rate }));
    Ok(())
}

fn playing_rate(input: Rational, asked: Option<u32>) -> Result<u32> {
    /// Enough for 23.976 at 24, which nobody can see or hear.
    const UNNOTICED: f64 = 0.002;
    /// Enough for 25 at 24, which lowers the pitch by most of a semitone.
    const TOLERABLE: f64 = 0.05;
    let change = |rate: u32| (f64::from(rate) / input.as_f64() - 1.0).abs();
    match asked {
        None => {
            RATES.into_iter().find(|&rate| change(rate) < UNNOTICED).ok_or(PackageError::CinemaRate(input))
        }
        Some(rate) if !RATES.contains(&rate) => Err(PackageError::not_a(&rate.to_string(), "24, 25 or 48")),
        Some(played) if change(played) > TOLERABLE => Err(PackageError::SpeedChange { input, played }),
        Some(rate) => Ok(rate),
    }
}

/// The part of the container that the picture fills, in the even numbers that RDD 52 asks for.
pub(super) fn active_area(config: &Config) -> Size {
    let Some(placement) = config.placement() else { return config.coded_format().size() };
    let [width, height] = placement.spans.map(|span| (span.to.len() as u32).next_multiple_of(2));
    Size { width, height }
}
