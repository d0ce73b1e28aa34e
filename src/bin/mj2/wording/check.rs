//! Errors of verification, conformance runs and benchmarks.

use std::error::Error;

use mj2enc::{bench, check, source};

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    match error.downcast_ref() {
        Some(check::Error::UnknownCase { .. }) => Some(format!("{error}; --list --full names them all")),
        Some(check::Error::Source(cause @ source::Error::Demux(_))) => Some(super::word(cause)),
        _ => Some(match error.downcast_ref()? {
            bench::Error::ResidentWithoutGpu { reason } => {
                let reason = reason.as_ref().map(|reason| format!(": {reason}"));
                format!("--resident needs the GPU back end{}", reason.unwrap_or_default())
            }
            bench::Error::QFactorWithoutPeer { reason } => {
                format!("--peer-quality needs nvJPEG2000: {reason}")
            }
            bench::Error::Encoder(error) => super::word(error),
            _ => return None,
        }),
    }
}
