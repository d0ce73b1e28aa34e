//! What a file says of its tracks, against what the source says.

use super::{
    fault::{Caveat, Fault},
    report::Report,
};
use crate::{
    check::Result,
    container::{
        form::Form,
        read::{Movie, Store, Track},
    },
    picture::{Description, Format},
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
    let tags = form.recorded(&source).differences(&stored).into_iter().map(|it| (it.tag, it.values));
    for (tag, [expected, stored]) in model.into_iter().chain(tags) {
        report.fail(None, vec![Fault::Tag { tag, stored, expected }]);
    }
    report.caveats.extend(form.omitted(&source).into_iter().map(Caveat::Unrecorded));
    Ok(())
}
