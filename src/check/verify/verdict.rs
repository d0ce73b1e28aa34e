//! Whether a measured frame is close enough to its source. Nothing here decodes.

use super::{expected::Expected, fault::Fault, frames::Measurement};
use crate::{check::Comparison, picture::Format};

/// How much the root of the squared error may exceed the encoder's figure. That figure mostly comes from
/// the wavelet coefficients, and knows nothing of the picture's edges or of how the sub-bands overlap.
const REPORTED_MARGIN: f64 = 1.5;

/// What the caller demands of each frame.
pub(super) struct Demands {
    format: Format,
    /// How far rounding may move a sample, in codes.
    rounding: f64,
    /// How far a sample may be from the expected one even in a lossless file, in codes.
    tolerance: u16,
    min_psnr: Option<f64>,
    /// Whether the source was scaled or converted, which the GPU does in single precision.
    is_converted: bool,
}

impl Demands {
    pub fn new(expected: &Expected, min_psnr: Option<f64>) -> Self {
        let (format, is_converted) = (expected.format(), expected.conversion().is_some());
        Self {
            format,
            rounding: expected.rounding(),
            tolerance: expected.tolerance(),
            min_psnr,
            is_converted,
        }
    }

    /// Whether the GPU and the host can both be right in these squared errors of one frame. They have the
    /// same decoded samples, and the same source but for one code in each converted sample.
    pub fn are_same_error(&self, (on_gpu, on_host): (f64, f64)) -> bool {
        match self.is_converted {
            true => (on_gpu.sqrt() - on_host.sqrt()).powi(2) <= self.format.samples() as f64,
            false => on_gpu == on_host,
        }
    }

    /// Why the frame fails by itself. [`Demands::shows_lossless_file`] covers what other frames tell.
    pub fn fault(&self, measurement: &Measurement) -> Option<Fault> {
        let comparison = measurement.comparison.as_ref().filter(|it| it.largest() > self.tolerance)?;
        let (first, psnr) = (comparison.first_mismatch?, comparison.psnr());
        let fault = match self.min_psnr {
            Some(f64::INFINITY) => Some(Fault::NotExact { first }),
            Some(least) => (psnr < least).then_some(Fault::UnderFloor { psnr, least }),
            None if measurement.claims_lossless => Some(Fault::ReversibleNotExact { first, psnr }),
            None => measurement.unexplained.clone(),
        };
        fault.or_else(|| {
            let reported = measurement.reported_error?;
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
