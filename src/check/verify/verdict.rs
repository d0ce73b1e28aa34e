//! Whether a measured frame is close enough to its source. Nothing here decodes.

use super::{fault::Fault, frames::Measurement};
use crate::{check::Comparison, picture::Format};

/// How much the root of the squared error may exceed the encoder's figure. That figure mostly comes from
/// the wavelet coefficients, and knows nothing of the picture's edges or of how the sub-bands overlap.
const REPORTED_MARGIN: f64 = 1.5;

/// What the caller demands of each frame.
pub(super) struct Demands<'a> {
    pub format: Format,
    /// How far rounding may move a sample, in codes.
    pub rounding: f64,
    /// How far a sample may be from the expected one even in a lossless file, in codes.
    pub tolerance: u16,
    pub min_psnr: Option<f64>,
    pub reported_errors: &'a [f64],
}

impl Demands<'_> {
    /// Why the frame fails by itself. [`Demands::shows_lossless_file`] covers what other frames tell.
    pub fn fault(&self, index: u64, measurement: &Measurement) -> Option<Fault> {
        let comparison = measurement.comparison.as_ref().filter(|it| it.largest() > self.tolerance)?;
        let (first, psnr) = (comparison.first_mismatch?, comparison.psnr());
        let fault = match self.min_psnr {
            Some(f64::INFINITY) => Some(Fault::NotExact { first }),
            Some(least) => (psnr < least).then_some(Fault::UnderFloor { psnr, least }),
            None if measurement.claims_lossless => Some(Fault::ReversibleNotExact { first, psnr }),
            None => measurement.unexplained.clone(),
        };
        fault.or_else(|| {
            let reported = *self.reported_errors.get(index as usize)?;
            let rms = |squared_error: f64| (squared_error / self.format.samples() as f64).sqrt();
            let bound =
                (REPORTED_MARGIN * rms(reported)).max(rms(reported) + rms(measurement.unresolved_error));
            (rms(comparison.squared_error()) > bound + self.rounding)
                .then(|| Fault::UnderReported { psnr, reported: self.format.psnr(reported) })
        })
    }

    /// Whether this frame makes the whole file a lossless one, in which no frame may differ, whatever
    /// its own header says.
    pub fn shows_lossless_file(&self, measurement: &Measurement) -> bool {
        self.min_psnr.is_none()
            && self.tolerance == 0
            && measurement.claims_lossless
            && measurement.comparison.as_ref().is_some_and(Comparison::is_exact)
    }
}
