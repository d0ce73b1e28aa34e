//! Errors of still images and sequences.

use std::error::Error;

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    _ = error;
    None
}
