//! Inputs that are JPEG 2000 already, some of which FFmpeg decodes wrongly with no error.

use ffmpeg_next::{Stream, codec};

use super::pixels;
use crate::{
    ColourModel,
    container::read::Codestreams,
    source::{
        error::{Result, refusal},
        ffi::{self, Descriptor, StreamFacts},
    },
};

/// libavcodec 61.19, of FFmpeg 7.1.
const FIRST_WITH_HT: u32 = 61 << 16 | 19 << 8;

pub(crate) fn check(sample: &[u8]) -> Result<()> {
    // What cannot be parsed is left for the decoder to name.
    let Ok(Codestreams { fields, .. }) = Codestreams::find(sample) else { return Ok(()) };
    if fields.len() > 1 {
        return Err(refusal!(
            "the input stores its two fields apart, and FFmpeg would decode only the first"
        ));
    }
    // Bit 14 of Rsiz, which follows SOC, SIZ and Lsiz.
    let is_ht = fields.iter().any(|field| field.get(6).is_some_and(|high| high & 0x40 != 0));
    if is_ht && codec::version() < FIRST_WITH_HT {
        return Err(refusal!(
            "the input is HTJ2K, which FFmpeg decodes wrongly before 7.1; build against a newer one"
        ));
    }
    Ok(())
}

/// Whether the sample entry says YCbCr, where the decoder, which never reads it, gives RGB.
pub(crate) fn is_taken_for_rgb(stream: &Stream, facts: &StreamFacts) -> bool {
    const SYCC: &[u8] = b"colr\x01\0\0\0\0\0\x12";
    stream.parameters().id() == codec::Id::JPEG2000
        && Descriptor::new(facts.format).map(pixels::model) == Some(ColourModel::Rgb)
        && ffi::extradata(stream).windows(SYCC.len()).any(|bytes| bytes == SYCC)
}
