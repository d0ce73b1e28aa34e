//! Errors of still images and sequences.

use std::error::Error;

use mj2enc::source::{self, SoundDoubt, StillError, StillProblem};

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    let source::Error::Still(cause) = error.downcast_ref()? else { return None };
    Some(match cause {
        StillError::Image { problem: StillProblem::Cmyk { nearest }, .. } => {
            format!("{error}; add --pix-fmt {nearest}")
        }
        StillError::Image { problem: StillProblem::ExtraChannels { .. }, .. } => {
            format!("{error}; any --filter, such as null, leaves them out")
        }
        StillError::NotHeaderless => {
            "--raw-size is for one headerless file, and the input is an image sequence".into()
        }
        StillError::UnclearSound { cause: SoundDoubt::Length { .. }, .. } => {
            format!(
                "{error}; --fps states the rate at which they belong together, and --no-audio leaves the sound out"
            )
        }
        StillError::UnclearSound { .. } => {
            format!("{error}; move away what does not belong, or add --no-audio to leave the sound out")
        }
        StillError::UnreadableSound { .. } => format!("{error}; add --no-audio to leave it out"),
        _ => return None,
    })
}
