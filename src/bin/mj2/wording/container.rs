//! Errors of writing and reading output files.

use std::error::Error;

use mj2enc::container::{Error::*, Mismatch};

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    let advice = match error.downcast_ref()? {
        Exists(_) => "add -y to replace it",
        NotMovie => {
            "in place of --part or --resume, numbered files can be written in stretches with --frames"
        }
        OutsideRange(_) => {
            "-y replaces a whole sequence, so delete the older files first, or leave out -y to add a stretch to them"
        }
        StrictQuickTime(_) => "leave out --strict",
        StrictSound { .. } => "use --audio-bits 16 or --no-audio, or leave out --strict",
        SoundOnStdout => "add --no-audio to leave it out",
        TooManySamples => "encode it in stretches with --frames",
        MismatchedParts { how: Mismatch::Gap, .. } => {
            "encode the parts with --filter null, which counts frames by decoding them"
        }
        NotPart(path) => {
            let name = path.display();
            return Some(format!(
                "cannot join {name}: it was not made with --part, or is cut short or changed"
            ));
        }
        Format(cause) => return Some(super::word(cause)),
        _ => return None,
    };
    Some(format!("{error}; {advice}"))
}
