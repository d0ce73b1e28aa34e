//! What a decoder's picture must meet.

use super::{
    coded::{Coded, CodedFrame},
    difference::difference_png,
    finding::{Finding, Objection},
};
use crate::{Format, Rate, check::compare};

/// How far short of `Rate::Psnr` a frame may fall, in dB.
const PSNR_SLACK: f64 = 0.3;

/// How near to OpenJPEG's a decoder's lossy picture must be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Agreement {
    /// It puts each coefficient in the middle of its interval too, so only rounding differs.
    Close,
    /// It may put them anywhere in the interval, as T.800 E.1.1 allows, which can double the error.
    Loose,
}

/// What the rounding of the 9/7 may cost, in codes. OpenJPEG's gains have only about 14 bits.
fn rounding(depth: u32) -> u16 {
    1 + (1u32 << depth >> 13) as u16
}

/// Gets each frame's samples from `decode`, and finds the lowest PSNR if all are within bounds.
pub(super) fn assess(
    coded: &Coded,
    agreement: Agreement,
    mut decode: impl FnMut(&CodedFrame) -> Result<Vec<Vec<u16>>, Objection>,
) -> Finding {
    let mut lowest = f64::INFINITY;
    for (index, frame) in coded.frames.iter().enumerate() {
        let psnr = decode(frame).and_then(|picture| assess_frame(coded, agreement, frame, &picture));
        lowest = lowest.min(psnr.map_err(|objection| objection.in_frame(index))?);
    }
    Ok(lowest.is_finite().then_some(lowest))
}

fn assess_frame(
    coded: &Coded,
    agreement: Agreement,
    frame: &CodedFrame,
    picture: &[Vec<u16>],
) -> Result<f64, Objection> {
    let format = &coded.format;
    let object = |reason: String, expected: &[Vec<u16>]| {
        Err(Objection::Wrong { reason, difference: Some(difference_png(format, expected, picture)) })
    };
    let error = compare(format, &frame.source, picture)?;
    if coded.case.is_lossless() {
        return match error.first_mismatch {
            Some(first) => {
                object(format!("{first}; the largest error is {}", error.largest()), &frame.source)
            }
            None => Ok(f64::INFINITY),
        };
    }
    let reference = frame.reference.as_ref().map(|reference| &reference.samples[..]);
    let floor = match (agreement, reference) {
        (Agreement::Loose, Some(reference)) => {
            widened(format, compare(format, &frame.source, reference)?.squared_error(), 2.0)
        }
        _ => psnr_floor(coded, frame),
    };
    let psnr = error.psnr();
    if psnr < floor {
        return object(format!("the PSNR is {psnr:.2} dB, under the bound of {floor:.2}"), &frame.source);
    }
    if let (Agreement::Close, Some(reference)) = (agreement, reference) {
        let (gap, allowed) = (compare(format, reference, picture)?.largest(), rounding(format.depth));
        if gap > allowed {
            return object(
                format!("a sample is {gap} codes from OpenJPEG's; the bound is {allowed}"),
                reference,
            );
        }
    }
    Ok(psnr)
}

/// The highest of the case's own bound, its target, and what the encoder said that it reached.
fn psnr_floor(coded: &Coded, frame: &CodedFrame) -> f64 {
    let target = match coded.case.config.settings.rate {
        Rate::Psnr(target) => target - PSNR_SLACK,
        _ => 0.0,
    };
    // The encoder's figure may come from the wavelet domain, which knows nothing of the picture's edges.
    coded.case.min_psnr.max(target).max(widened(&coded.format, frame.claimed_error, 1.5))
}

/// The PSNR of `factor` times the RMS error that `squared_error` stands for, plus rounding.
fn widened(format: &Format, squared_error: f64, factor: f64) -> f64 {
    let rms = (squared_error / format.samples() as f64).sqrt();
    20.0 * (format.peak() / (factor * rms + f64::from(rounding(format.depth)))).log10()
}
