//! How much worse than our own measurement a frame may come out of a real decoder.
//!
//! The 9/7 wavelet has no exact inverse, and decoders round its constants. That shows in deep pictures
//! at a high PSNR: OpenJPEG gave 98 dB for a 16-bit test card that an exact decoder gives 120 dB. So a
//! high PSNR counts as reached only with room for such a decoder.

use crate::{encode::rate::interface::Energies, picture::Format};

/// OpenJPEG scales each high-pass axis by 1.625732422 in place of 2 / K, which is off by this share.
const WAVELET_ERROR: f64 = 3.3e-5;
/// Decoders take green with the five digits 0.34413 and 0.71414, which moves it by this share of the chroma.
const COLOUR_ERROR: f64 = 5e-6;
/// Up to this PSNR in dB, those errors cost about 0.02 dB at most, and no room is left.
const UNAFFECTED_PSNR: f64 = 60.0;
/// Up to this depth they move no sample by half a code, so they show only by tipping its rounding.
const SHALLOW: u32 = 12;
/// Under this mean squared error nearly all samples are exact, and the others are off by one.
const MOSTLY_EXACT: f64 = 0.1;

/// The squared error that rounded constants add to a frame, before its samples are rounded.
pub(super) fn deviation(energies: Energies) -> f64 {
    WAVELET_ERROR.powi(2) * energies.detail + COLOUR_ERROR.powi(2) * energies.chroma
}

/// Whether a frame with this squared error is so good that decoders matter.
pub(super) fn matter_at(format: &Format, squared_error: f64) -> bool {
    format.psnr(squared_error) > UNAFFECTED_PSNR + 1e-6
}

/// A cautious estimate of a decoder's squared error, from ours and the frame's [`deviation`].
pub(super) fn decoded_error(format: &Format, squared_error: f64, deviation: f64) -> f64 {
    let samples = format.samples() as f64;
    let (mean, deviation) = (squared_error / samples, deviation / samples);
    // The deviation counts twice since it gathers at edges. The last term allows for its leaning the same
    // way as the coding error, as it does where samples clip.
    let grown = |variance: f64| variance + 2.0 * deviation + 0.5 * (variance * deviation).sqrt();
    let added = if format.depth > SHALLOW || mean > MOSTLY_EXACT { grown(mean) } else { mean };
    // Noise of variance v tips about exp(-1 / 8v) of the samples, so a little more tips many more.
    let tipped = if mean < 1.0 { (-0.125 / grown(0.125 / mean.recip().ln())).exp() } else { 0.0 };
    samples * added.max(tipped)
}
