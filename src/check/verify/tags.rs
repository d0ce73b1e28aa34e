//! What a file says of its tracks, against what the source says.

use super::{
    fault::{Caveat, Fault},
    report::Report,
};
use crate::{
    check::Result,
    container::{
        form::Form,
        read::{Movie, Store, Track, VideoEntry},
    },
    picture::{AudioTrack, Colour, ColourModel, Description, Format, VideoTrack},
    pipeline::retag,
};

/// Players choose their decoder by the sample entry's type, whatever the samples hold.
pub(super) fn check_codec(track: &Track, report: &mut Report) {
    /// The standard's own, those that stand for files outside a movie, and those of other writers.
    const JPEG_2000: [&[u8; 4]; 8] = [b"mjp2", b"j2ki", b"jp2 ", b"j2c ", b"MJ2C", b"LJ2C", b"LJ2K", b"IPJ2"];
    if !JPEG_2000.contains(&&track.codec.0) {
        report.fail(None, vec![Fault::Codec { codec: track.codec.to_string() }]);
    }
}

/// Fails each tag that the file has a place for and states otherwise, and lists those without a place.
///
/// Of the source's sound, only the `tracks_with_sound` are written.
pub(super) fn compare(
    movie: &Movie,
    store: &mut Store,
    source: &Description,
    tracks_with_sound: &[usize],
    report: &mut Report,
) -> Result<()> {
    let mut source = source.clone();
    let format = report.format().unwrap_or(source.video.format);
    retag(&mut source.video, format);
    source.audio = tracks_with_sound.iter().map(|&index| source.audio[index].clone()).collect();
    let (form, mut stored) = (Form::of(movie), movie.description(store, format)?);
    if stored.audio.len() != source.audio.len() {
        // That has failed already, and there is no telling which tracks to pair.
        (stored.audio, source.audio) = (Vec::new(), Vec::new());
    }
    // The size and the depth were held to each frame's codestream, and that to the source.
    let Format { model, alpha, .. } = stored.video.format;
    let stated = Format { model, alpha, ..format };
    let model = (stated != format).then(|| ("colour model", [format, stated].map(|it| it.to_string())));
    let wanted = form.recorded(&source);
    let mut tags = wanted.differences(&stored);
    if movie.video().is_some_and(|(_, entry)| is_of_first_version(entry, &stored.video)) {
        let untrue = untrue_tags(&stored, &wanted);
        let unrecorded = tags.extract_if(.., |it| !untrue.contains(&it.tag));
        report.caveats.extend(unrecorded.map(|it| Caveat::NotYetRecorded(it.tag)));
    }
    let tags = tags.into_iter().map(|it| (it.tag, it.values));
    for (tag, [expected, stored]) in model.into_iter().chain(tags) {
        report.fail(None, vec![Fault::Tag { tag, stored, expected }]);
    }
    if form == Form::Movie {
        source.catalogue.cut(0.0, movie.video().map_or(0.0, |(track, _)| track.seconds()));
        let stored = stored.texts();
        for (tag, expected) in source.texts() {
            match stored.iter().find(|(kind, _)| *kind == tag).map(|(_, text)| text.clone()) {
                // Files of version 0.1.0 and of other writers lack the box.
                None => report.caveats.push(Caveat::Unrecorded(tag)),
                Some(stored) if stored != expected => {
                    report.fail(None, vec![Fault::Tag { tag, stored, expected }])
                }
                Some(_) => {}
            }
        }
    }
    report.caveats.extend(form.omitted(&source).into_iter().map(Caveat::Unrecorded));
    Ok(())
}

/// Version 0.1.0 labelled every picture as sRGB, sYCC or sRGB grey in `jp2h`. Since then the flag UnkC is
/// set unless the tags say the same, and X'Y'Z' has a profile.
fn is_of_first_version(entry: &VideoEntry, stored: &VideoTrack) -> bool {
    const SRGB_CURVE: u8 = 13;
    let is_srgb = stored.colour.transfer == SRGB_CURVE && stored.colour.full_range;
    entry.colour_space.is_some()
        && (stored.format.model == ColourModel::Xyz || !entry.colour_unknown && !is_srgb)
}

/// The tags in which `stored` may contradict the source, since it states more than a file without them does.
fn untrue_tags(stored: &Description, wanted: &Description) -> Vec<&'static str> {
    let mut plain = Description::new(stored.video.format, stored.video.frame_rate);
    plain.audio =
        stored.audio.iter().map(|track| AudioTrack::new(track.rate, track.channels, track.pcm)).collect();
    // Where the source names no colour, that version wrote whatever FFmpeg assumes for its format.
    let [found, due, usual] = [stored, wanted, &plain].map(|it| it.video.colour);
    let is_harmless = |code: fn(Colour) -> u8| {
        [code(due), code(usual)].contains(&code(found)) || code(due) == Colour::UNSPECIFIED
    };
    if is_harmless(|it| it.primaries)
        && is_harmless(|it| it.transfer)
        && is_harmless(|it| it.matrix)
        && [due.full_range, usual.full_range].contains(&found.full_range)
    {
        plain.video.colour = found;
    }
    plain.differences(stored).into_iter().map(|it| it.tag).collect()
}
