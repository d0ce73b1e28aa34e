//! What an OP1a file keeps of a description's tags.

use super::{
    colour,
    raster::{display_window, with_raster},
    set::{Class, Set},
    sound::{Labels, stored_track},
    standard::Standard,
};
use crate::picture::{AudioTrack, Colour, ColourModel, Description, Speaker, VideoTrack};

/// The description that is read from a file which was written from `given`.
pub(crate) fn recorded(given: &Description) -> Description {
    let video = &given.video;
    let plain = Description::new(video.format, video.frame_rate).video;
    let default = Colour { full_range: video.colour.full_range, ..plain.colour };
    let mut colour = colour::from_labels(colour::labels(video.colour), default);
    if matches!(video.format.model, ColourModel::Rgb | ColourModel::Xyz) {
        colour.matrix = 0;
    }
    let window = display_window(&with_raster(Set::new(Class::OTHER), video, Standard::Archive));
    let siting = video.chroma_siting.and_then(|siting| colour::siting_code(siting, video.format.subsampling));
    let video = VideoTrack {
        colour,
        pixel_aspect: video.pixel_aspect,
        field_order: video.field_order,
        chroma_siting: siting.and_then(colour::siting),
        mastering: video.mastering,
        light_level: video.light_level,
        timecode: video.timecode,
        clean_aperture: window.and_then(|window| window.aperture(window.stored)),
        ..plain
    };
    let audio = given.audio.iter().map(|track| {
        let labels = Labels::of(track);
        let plain = AudioTrack::new(track.rate, track.channels, stored_track(track).pcm);
        AudioTrack { speakers: labels.speakers(), language: labels.language_code(), ..plain }
    });
    Description { video, audio: audio.collect(), catalogue: Default::default() }
}

/// Gives `kept` the tags of `given` that it has in other words: another code for the same, or whole pixels.
pub(crate) fn restore_equivalents(kept: &mut Description, given: &Description) {
    let (video, own) = (&given.video, &mut kept.video);
    let codes = [
        (&mut own.colour.primaries, video.colour.primaries),
        (&mut own.colour.transfer, video.colour.transfer),
        (&mut own.colour.matrix, video.colour.matrix),
    ];
    for ((own, given), label) in codes.into_iter().zip(colour::labels(video.colour)) {
        if label.is_some() || given == Colour::UNSPECIFIED {
            *own = given;
        }
    }
    own.chroma_siting = own.chroma_siting.and(video.chroma_siting);
    own.clean_aperture = own.clean_aperture.and(video.clean_aperture);
    for (own, given) in kept.audio.iter_mut().zip(&given.audio) {
        let known = |speakers: &[Speaker]| speakers.iter().filter(|&&it| it != Speaker::UNKNOWN).count();
        if known(&own.speakers) >= known(&given.speakers) {
            own.speakers.clone_from(&given.speakers);
        }
        own.language = own.language.take().and(given.language.clone());
    }
}
