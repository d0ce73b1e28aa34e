//! Errors of an input's pictures.

use std::error::Error;

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    _ = error;
    None
}
