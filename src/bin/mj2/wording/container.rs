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
        FloatSound { .. } => "add --audio-bits 24 to round them, or write a .mov file, which keeps them",
        VariableRate { rate, .. } => {
            return Some(format!(
                "{error}; add --filter fps={rate} to repeat and drop frames, or write a .mov file, which keeps their times"
            ));
        }
        StrictQuickTime(_) | StrictMxf(_) => "leave out --strict",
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
