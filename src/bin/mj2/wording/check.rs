//! Errors of verification, conformance runs and benchmarks.

use std::error::Error;

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    _ = error;
    None
}
