//! What a sound track is for: its speakers, its language, and whether it is one of several alternatives.

use ffmpeg_next::{
    Stream,
    format::{context::Input, stream::Disposition},
    media,
};

use super::{catalogue::track_name, ffi};
use crate::{
    container::read::{self, Entry},
    picture::{AudioTrack, Speaker},
};

/// Gives `track` the labels of `stream`.
pub(super) fn with_labels(mut track: AudioTrack, input: &Input, stream: &Stream) -> AudioTrack {
    let movie = movie_tracks(input);
    let own = movie.iter().find(|own| own.id == stream.id() as u32);
    // FFmpeg before 7.0 keeps only the set of speakers, and not their order. Coded sound comes from
    // its decoder in FFmpeg's order, whatever the box says.
    track.speakers = match own.map(|own| &own.entry) {
        Some(Entry::Sound(entry)) if entry.pcm.is_some() && !entry.speakers.is_empty() => {
            entry.speakers.clone()
        }
        _ => ffi::channels(stream).into_iter().map(speaker).collect(),
    };
    if track.speakers.len() != usize::from(track.channels)
        || track.speakers.iter().all(|&each| each == Speaker::UNKNOWN)
    {
        track.speakers.clear();
    }
    (track.language, track.name) = (language(stream), track_name(stream, &movie));

    let sound: Vec<_> =
        input.streams().filter(|other| other.parameters().medium() == media::Type::Audio).collect();
    let is_default = |stream: &Stream| stream.disposition().contains(Disposition::DEFAULT);
    let default = sound.iter().find(|other| is_default(other));
    let plays = |other: &Stream| match default {
        // In a movie, the disposition is the track's own flag, and several tracks may play together.
        Some(_) if is_movie(input) => is_default(other),
        Some(default) => other.index() == default.index(),
        // With nothing said, tracks play together unless they are in another language than the first.
        None => language(other).is_none_or(|own| sound.iter().find_map(language) == Some(own)),
    };
    if sound.len() > 1 {
        track.enabled = plays(stream);
        let one_plays = sound.iter().filter(|other| plays(other)).count() == 1;
        track.alternate_group = own.map_or(one_plays.into(), |own| own.alternate_group);
    }
    track
}

fn language(stream: &Stream) -> Option<String> {
    stream.metadata().get("language").filter(|&code| code != "und").map(String::from)
}

/// The speaker of an `AVChannel`.
fn speaker(channel: i32) -> Speaker {
    Speaker(match channel as u32 {
        in_wav @ 0..18 => in_wav + 1,
        // Lt and Rt; the wide pair; the direct surrounds, which are at the sides; the second LFE.
        total @ (29 | 30) => total + 9,
        wide @ (31 | 32) => wide + 4,
        direct @ (33 | 34) => direct - 23,
        35 => 37,
        _ => return Speaker::UNKNOWN,
    })
}

fn is_movie(input: &Input) -> bool {
    input.format().name().starts_with("mov,")
}

/// The track headers of a QuickTime or ISO file.
pub(super) fn movie_tracks(input: &Input) -> Vec<read::Track> {
    let file = is_movie(input).then(|| ffi::reread(input)).flatten();
    file.and_then(|mut file| read::track_headers(&mut file).ok()).unwrap_or_default()
}
