//! Errors and notes of decoding jobs.

use std::error::Error;

use mj2enc::{
    container::read::{Error::Checksum, FrameError},
    decode::Error::TooFewLevels,
    pipeline::decode::{Error::*, Kind, Note},
};

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    let advice = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Note::ConvertedToRgb(_)), _) => "a .mkv, .y4m or .raw file keeps them",
        (Some(Note::XyzAsRgb), _) => "a .mp4 file has the colours for a monitor",
        (Some(Note::TimingLost { .. }), _) => "a .mkv or .mov file keeps it",
        (Some(Note::SoundCut { .. }), _) => "a .mkv or .mov file keeps them",
        (Some(Note::RateAssumed), _) => "--fps gives another",
        (Some(Note::SoundLeftOut), _) => "--no-audio silences this warning",
        (_, Some(Job(cause))) => return Some(super::word(cause)),
        (_, Some(CannotHold { format, .. })) if format.signed => "write .raw, or .tif unless it is YCbCr",
        (_, Some(CannotHold { kind: Kind::Y4m, .. })) => "write .mkv, or add --raw for the bare planes",
        (_, Some(CannotHold { .. } | Matrix(_))) => "write .mkv or .raw",
        (_, Some(FormatChanges { .. })) => "decode each stretch on its own with --frames",
        (_, Some(FrameRate)) => "leave out --fps, or add --no-audio",
        (_, Some(Frame { cause: FrameError::Decode(TooFewLevels { .. }), .. })) => "give a smaller --reduce",
        (
            _,
            Some(
                Frame { cause: FrameError::Read(Checksum(_)), .. }
                | Unreadable { cause: FrameError::Read(Checksum(_)), .. },
            ),
        ) => "`mj2 verify` lists all the damage, and --ignore-checksums decodes in spite of it",
        _ => return None,
    };
    Some(format!("{error}; {advice}"))
}
