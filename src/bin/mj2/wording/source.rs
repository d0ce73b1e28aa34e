//! Errors and notes of an input's pictures.

use std::error::Error;

use mj2enc::source::{self, Note, NvdecRefusal, PictureError};

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    if let Some(note) = error.downcast_ref() {
        return word_note(note);
    }
    Some(match error.downcast_ref()? {
        source::Error::Damaged(_) => format!("{error}; add --tolerate-errors to keep what can be decoded"),
        source::Error::Picture { cause, .. } => format!("{error}; {}", advice(cause)?),
        source::Error::RangePastEnd { range, frames } => {
            format!("--frames {range} starts past the input's {frames} frames")
        }
        source::Error::Nvdec(NvdecRefusal::Filtered) => {
            "cannot decode on the GPU: --filter and --pix-fmt work in host memory".into()
        }
        source::Error::Nvdec(NvdecRefusal::ToleratesErrors) => format!("{error}, as --tolerate-errors asks"),
        source::Error::Nvdec(_) => format!("{error}; add --decoder software"),
        source::Error::Encoder(cause) => super::word(cause),
        _ => return None,
    })
}

fn advice(cause: &PictureError) -> Option<String> {
    Some(match cause {
        PictureError::Float { nearest, .. } => format!(
            "--pix-fmt {nearest} rounds 0 to 1 to 16 bits and clips the rest, and --filter can apply a curve first"
        ),
        PictureError::FieldItems => "`mj2 decode` joins the fields, and its output can be encoded".into(),
        PictureError::Bayer { .. } => "add --pix-fmt rgb48le".into(),
        PictureError::TooDeep { nearest, .. } => format!("add --pix-fmt {nearest}"),
        PictureError::BeyondDepth { .. } => "headerless video can be read with a 16-bit --raw-format".into(),
        PictureError::FormatChanges { from, name, .. } => format!(
            "encode each stretch with --frames, or convert with --filter scale={}:{} --pix-fmt {name}",
            from.width, from.height
        ),
        PictureError::RangeChanges => {
            "encode each stretch with --frames, or convert with --filter scale=out_range=tv".into()
        }
        PictureError::PaletteGainsAlpha => "add --pix-fmt rgba".into(),
        PictureError::TooLong { .. } => "--fps gives frames new times".into(),
        PictureError::AlphaSkipped { .. } => {
            "a --pix-fmt without alpha, such as yuv420p, leaves it out".into()
        }
        _ => return None,
    })
}

fn word_note(note: &Note) -> Option<String> {
    Some(match note {
        Note::RateAssumed => format!("{note}; --fps sets another"),
        Note::RangePastEnd { range, frames } => {
            format!("--frames {range} ends past the input's {frames} frames")
        }
        Note::TagChanges { .. } => format!("{note}, so encode each stretch with --frames to keep them all"),
        Note::NvdecGaveNoVerdict => format!("{note}; --decoder software notices more damage"),
        _ => return None,
    })
}
