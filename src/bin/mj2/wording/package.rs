//! Errors and notes of packages.

use std::error::Error;

use mj2enc::pipeline::{
    self,
    package::{PackageError, PackageNote, SubtitleError},
};

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    error.downcast_ref().and_then(word_error).or_else(|| error.downcast_ref().and_then(word_note))
}

fn word_error(error: &PackageError) -> Option<String> {
    use PackageError::*;
    let advice = match error {
        Job(cause) => return Some(super::word(cause)),
        Stem { path, cause } => return Some(format!("{}: {}", path.display(), super::word(cause))),
        CinemaRate(rate) => {
            let nearest = if rate.num.is_multiple_of(25) && rate.den == 1 { 25 } else { 24 };
            format!("--filter fps={nearest} drops or repeats frames to make it so")
        }
        SpeedChange { played, .. } => format!("--filter fps={played} drops or repeats frames instead"),
        RateOf4k(_) => "use --fit flat or scope for 2K, or for 25 frames a second --play-at 24".into(),
        Interlaced => "deinterlace it with --filter bwdif=0, or if both fields are of one instant, use --filter setfield=prog".into(),
        Rotated => "turn it with a filter, such as --filter transpose=clock, or keep it as it is stored with --filter null".into(),
        UnevenTiming { rate, .. } => format!("--filter fps={rate} evens them out"),
        OutsideApp2e { filter: Some(filter), .. } => format!("convert it with --filter {filter}"),
        NotWrappable { .. } => "--recode codes all frames again".into(),
        AmbiguousSound { example, .. } => format!("name them in that order, as in --channels {example}"),
        ChannelCount { .. } => "give --channels a name, or - to leave it out, for each".into(),
        AccessChannel => "leave it out with - in --channels, or give it a track of its own with /C".into(),
        Subtitles { cause: SubtitleError::MissingGlyph { .. }, .. } => "give --font one that has".into(),
        Subtitles { cause: SubtitleError::NotEncodedIn(_), .. } => "name its encoding with --subtitle-encoding".into(),
        _ => return None,
    };
    Some(format!("{error}; {advice}"))
}

fn word_note(note: &PackageNote) -> Option<String> {
    use PackageNote::*;
    let advice = match note {
        // The advice for other outputs, to write a movie, is of no use here.
        Job(pipeline::Note::Unrecorded(_)) => return None,
        Job(cause) => return Some(super::word(cause)),
        Only2k(25) => "--play-at 24 keeps 4K, and slows picture and sound",
        NearBitRateLimit(_) => "--bitrate 230M stays under that",
        AssumedColour(_) => "--filter setparams=... states others",
        SoundLeftOut(_) => "--channels chooses another",
        MarkerAtEnd(label) => return Some(format!("{note}; --marker {label}=FRAME puts it right")),
        SubtitleEncoding(_) => "--subtitle-encoding names another",
        SubtitleLanguage => "--subtitle-language states it",
        _ => return None,
    };
    Some(format!("{note}; {advice}"))
}
