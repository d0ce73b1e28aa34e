//! Errors of opening and using a device.

use std::error::Error;

use mj2enc::Shortage;

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    match error.downcast_ref()? {
        mj2enc::Error::OutOfMemory(Shortage::Gpu { .. }) => {
            Some(format!("{error}; free some, or use --backend cpu"))
        }
        _ => None,
    }
}
