//! Errors of whole jobs.

use std::error::Error;

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    use mj2enc::pipeline::Error::*;
    match error.downcast_ref()? {
        Source(cause) => Some(super::word(cause)),
        Encoder(cause) => Some(super::word(cause)),
        Output(cause) => Some(super::word(cause)),
        _ => None,
    }
}
