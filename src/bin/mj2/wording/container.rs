//! Errors of writing and reading output files.

use std::error::Error;

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    _ = error;
    None
}
