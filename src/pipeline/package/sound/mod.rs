//! The sound of a package: 24 bits at 48 kHz, exactly as long as the picture, each channel in its slot.

pub(super) mod channels;
pub(super) mod conform;
mod mapping;
pub(super) mod plan;
pub(super) mod write;

/// The only rate that every validator takes.
pub(super) const SAMPLE_RATE: u32 = 48_000;
const SAMPLE_BYTES: usize = 3;

/// The samples that this many frames last, rounded down.
fn samples_in(frames: u64, rate: crate::picture::Rational) -> u64 {
    frames * u64::from(SAMPLE_RATE) * u64::from(rate.den) / u64::from(rate.num)
}
