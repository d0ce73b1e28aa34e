//! Errors and notes of whole jobs.

use std::error::Error;

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    use mj2enc::pipeline::{Error::*, Note};
    if let Some(note) = error.downcast_ref() {
        let advice = match note {
            Note::Source(cause) => return Some(super::word(cause)),
            Note::Config(cause) => return Some(super::word(cause)),
            Note::Widened(_) => "--strict keeps it as it is",
            Note::XyzShownAsRgb => "leave out --coder ht if that matters",
            Note::Unrecorded(_) => "a .mj2 or .mov file without --strict keeps all",
            Note::TimingLost { .. } => "a .mj2 or .mov file keeps it, and --filter fps=RATE evens it out",
            _ => return None,
        };
        return Some(format!("{note}; {advice}"));
    }
    match error.downcast_ref()? {
        Source(cause) => Some(super::word(cause)),
        Encoder(cause) => Some(super::word(cause)),
        Output(cause) => Some(super::word(cause)),
        _ => None,
    }
}
