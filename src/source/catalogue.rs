//! An input's text tags, track names and chapters, without the facts about its codec and container.

use ffmpeg_next::{DictionaryRef, Rescale, Stream, format::context::Input, media, rescale::TIME_BASE};

use crate::{
    container::{fits_chapter_list, read},
    picture::{Catalogue, Chapter},
};

/// Tags that tell how the input was stored, and would be untrue of a copy. The timecode is kept another way.
const OF_STORAGE: [&str; 20] = [
    "encoder",
    "major_brand",
    "minor_version",
    "compatible_brands",
    "duration",
    "timecode",
    "handler_name",
    "vendor_id",
    "operational_pattern_ul",
    "uid",
    "generation_uid",
    "material_package_umid",
    "company_name",
    "product_name",
    "product_version",
    "product_version_num",
    "product_uid",
    "toolkit_version_num",
    "application_platform",
    "software",
];

/// Parts of the names that writers give every track, in small letters.
const OF_HANDLERS: [&str; 9] = [
    "handler",
    "videohandle",
    "soundhandle",
    "core media ",
    "gopro ",
    " media track",
    "iso media file",
    "mainconcept ",
    "gpac",
];

/// FFmpeg passes on bytes as the file has them. Those that are not UTF-8 are read as Latin-1, which loses none.
fn text(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), String::from)
}

fn tag(tags: &DictionaryRef, name: &str) -> Option<String> {
    tags.get(name).map(|value| text(value.as_bytes())).filter(|value| !value.is_empty())
}

/// What a person has named a track. `headers` are those of the input, if it is a movie.
pub(super) fn track_name(stream: &Stream, headers: &[read::Track]) -> Option<String> {
    let is_own = |name: &String| !OF_HANDLERS.iter().any(|part| name.to_lowercase().contains(part));
    let header = headers.iter().find(|header| header.id == stream.id() as u32);
    let stated = header.and_then(|header| header.name.clone()).or_else(|| tag(&stream.metadata(), "title"));
    stated.or_else(|| tag(&stream.metadata(), "handler_name").filter(is_own))
}

/// Whether a stream holds nothing but the titles of a movie's chapters. FFmpeg lists such text as data.
pub(super) fn is_chapter_text(input: &Input, stream: &Stream, headers: &[read::Track]) -> bool {
    let is_text = |header: &read::Track| matches!(&header.handler.0, b"text" | b"sbtl");
    input.nb_chapters() > 0
        && stream.parameters().medium() == media::Type::Data
        && headers.iter().any(|header| header.id == stream.id() as u32 && is_text(header))
}

/// The chapters' times are on the clock of the input's own timestamps.
pub(super) fn of(input: &Input, picture: &Stream, headers: &[read::Track]) -> Catalogue {
    let (mut catalogue, tags) = (Catalogue::default(), input.metadata());
    for (name, value) in tags.iter().map(|(name, value)| (text(name.as_bytes()), text(value.as_bytes()))) {
        // FFmpeg lists a tag that has a language twice, as `title` and `title-eng`.
        let is_repeat = name.rsplit_once('-').is_some_and(|(plain, language)| {
            language.len() == 3 && tag(&tags, plain).as_ref() == Some(&value)
        });
        if !(value.is_empty() || is_repeat || OF_STORAGE.contains(&&*name.to_lowercase())) {
            catalogue.tags.insert(name, value);
        }
    }
    for name in [Catalogue::REEL_NAME, Catalogue::CREATION_TIME] {
        if catalogue.tag(name).is_none() {
            let value = input.streams().find_map(|stream| tag(&stream.metadata(), name));
            catalogue.tags.extend(value.map(|value| (name.into(), value)));
        }
    }
    // Of a movie that this program wrote, FFmpeg may see only a part of the chapters.
    let own = headers.iter().map(|header| &header.catalogue).find(|own| !fits_chapter_list(own));
    if let Some(own) = own {
        let delay = picture.start_time().max(0).rescale(picture.time_base(), TIME_BASE);
        catalogue.chapters.clone_from(&own.chapters);
        catalogue.retime(|time| time.saturating_add(delay));
        return catalogue;
    }
    catalogue.chapters.extend(input.chapters().map(|chapter| {
        let [start, end] =
            [chapter.start(), chapter.end()].map(|time| time.rescale(chapter.time_base(), TIME_BASE));
        Chapter::new(start, end.max(start), tag(&chapter.metadata(), "title").unwrap_or_default())
    }));
    catalogue.chapters.sort_by_key(|chapter| chapter.start);
    catalogue
}
