//! Errors of an input's container and sound.

use std::error::Error;

use mj2enc::source::{self, DemuxError, SoundError};

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    match error.downcast_ref()? {
        source::Error::Demux(cause) => word_container(cause),
        source::Error::Sound(cause) => Some(word_sound(cause)),
        _ => None,
    }
}

fn word_container(error: &DemuxError) -> Option<String> {
    Some(match error {
        DemuxError::NoHeader { .. } => {
            format!("{error}; give --raw-size WxH and --raw-format, such as yuv420p")
        }
        DemuxError::PipeReadOnce => {
            "parts and --resume read the input again, which a pipe does not allow".into()
        }
        DemuxError::PicturesInTurn { .. } => {
            format!(
                "{error}; encode each recording on its own, or add --tolerate-errors to leave that stream out"
            )
        }
        DemuxError::FurtherPictures { .. } => format!("{error}; add --no-metadata to leave it out"),
        DemuxError::PipeCannotSeek => format!("{error}; give it as a file"),
        _ => return None,
    })
}

fn word_sound(error: &SoundError) -> String {
    match error {
        SoundError::LeftBehind { rate } => format!(
            "--fps would change the picture's speed from {}/{} frames a second and leave the sound behind; add \
             --no-audio, or use --filter fps=RATE to drop or repeat frames",
            rate.num, rate.den
        ),
        SoundError::UnreadableFile { .. } => error.to_string(),
        SoundError::Overlaps { .. } => format!("{error}; add --tolerate-errors to leave out the overlap"),
        SoundError::BeginsLate { is_piped: true, .. } => {
            format!("{error}; give the input as a file, which can be searched first, or add --no-audio")
        }
        SoundError::Changes { frame: Some(frame), .. }
        | SoundError::BeginsLate { frame: Some(frame), .. } => {
            format!("{error}; encode --frames ..{frame} and --frames {frame}.. apart, or add --no-audio")
        }
        _ => format!("{error}; add --no-audio to leave out the sound"),
    }
}
