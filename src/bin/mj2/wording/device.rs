//! Errors of opening and using a device.

use std::error::Error;

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    _ = error;
    None
}
