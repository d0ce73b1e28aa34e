//! Giving text tags, track names and chapters to FFmpeg's muxers.

use ffmpeg_next::{Dictionary, Error, format::context::Output};

use crate::picture::Catalogue;

/// FFmpeg's strings end at the first zero.
fn without_zeros(text: &str) -> String {
    text.replace('\0', "")
}

/// The tags that have a value.
pub(super) fn dictionary<'a>(
    tags: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
) -> Dictionary<'static> {
    let mut dictionary = Dictionary::new();
    for (name, value) in tags.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        dictionary.set(&without_zeros(name), &without_zeros(value));
    }
    dictionary
}

pub(super) fn describe(output: &mut Output, catalogue: &Catalogue) -> Result<(), Error> {
    output.set_metadata(dictionary(catalogue.tags.iter().map(|(name, text)| (&**name, Some(&**text)))));
    for (chapter, id) in catalogue.chapters.iter().zip(1..) {
        let end = chapter.end.max(chapter.start);
        output.add_chapter(id, (1, 1_000_000), chapter.start, end, without_zeros(&chapter.title))?;
    }
    Ok(())
}

/// Whether the muxers of QuickTime and MP4 must list tags by name, which fewer players read than their codes.
pub(super) fn needs_named_tags(catalogue: &Catalogue) -> bool {
    const CODED: [&str; 7] = ["title", "artist", "album", "date", "comment", "genre", "copyright"];
    /// QuickTime gives the length of a coded tag in 16 bits, and FFmpeg reads that as signed.
    const MOST_BYTES: usize = i16::MAX as usize;
    catalogue.tags.iter().any(|(name, text)| {
        let is_coded = CODED.contains(&&*name.to_lowercase()) && text.len() <= MOST_BYTES;
        !is_coded && name != Catalogue::CREATION_TIME
    })
}
