//! The boxes in which other readers look for text tags, the date, track names and chapters.

use crate::{
    container::{boxes::Boxes, catalogue},
    picture::{Catalogue, catalogue::microseconds},
};

/// The tags that have a code of their own in an `ilst` box.
const CODES: [(&str, &[u8; 4]); 11] = [
    ("title", b"\xA9nam"),
    ("artist", b"\xA9ART"),
    ("album_artist", b"aART"),
    ("album", b"\xA9alb"),
    ("composer", b"\xA9wrt"),
    ("comment", b"\xA9cmt"),
    ("date", b"\xA9day"),
    ("genre", b"\xA9gen"),
    ("copyright", b"cprt"),
    ("description", b"desc"),
    ("synopsis", b"ldes"),
];

/// The creation time in seconds since 1904, if a header's field can hold it exactly.
pub(super) fn header_date(catalogue: &Catalogue) -> Option<u32> {
    let text = catalogue.tag(Catalogue::CREATION_TIME)?.strip_suffix(".000000Z")?;
    let fields: Option<Vec<u16>> = text.split(['-', 'T', ':']).map(|field| field.parse().ok()).collect();
    // FFmpeg takes a time before 1970 to be counted from 1970. The field overflows in 2040.
    let [year @ 1970..2040, month @ 1..=12, day @ 1..=31, hour @ ..24, minute @ ..60, second @ ..60] =
        fields?[..]
    else {
        return None;
    };
    const DAYS_BEFORE_MONTH: [u32; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
    let years = u32::from(year) - 1904;
    let leap_days = (years + u32::from(month > 2)).div_ceil(4);
    let days = years * 365 + leap_days + DAYS_BEFORE_MONTH[usize::from(month) - 1] + u32::from(day) - 1;
    Some(((days * 24 + u32::from(hour)) * 60 + u32::from(minute)) * 60 + u32::from(second))
}

/// The children of `moov` that hold the catalogue. The picture begins `delay` seconds into the movie.
pub(super) fn write_catalogue(b: &mut Boxes, catalogue: &Catalogue, delay: f64) {
    let (mut coded, mut named) = (Vec::new(), Vec::new());
    let is_dated = header_date(catalogue).is_some();
    for (name, text) in &catalogue.tags {
        match CODES.iter().find(|(known, _)| name.eq_ignore_ascii_case(known)) {
            Some(&(_, code)) => coded.push((*code, text)),
            None if is_dated && name.eq_ignore_ascii_case(Catalogue::CREATION_TIME) => {}
            None => named.push((name, text)),
        }
    }
    // These come first, since FFmpeg takes every code after a `keys` box for a number in it.
    if !coded.is_empty() || !catalogue.chapters.is_empty() {
        b.add(b"udta", |b| {
            if !coded.is_empty() {
                b.full(b"meta", 0, 0, |b| {
                    b.full(b"hdlr", 0, 0, |b| _ = b.u32(0).bytes(b"mdirappl").zeros(9));
                    items(b, coded.into_iter());
                });
            }
            if !catalogue.chapters.is_empty() {
                chapter_list(b, catalogue, microseconds(delay));
            }
        });
    }
    if !named.is_empty() {
        // QuickTime's form of this box has no version and flags.
        b.add(b"meta", |b| {
            b.full(b"hdlr", 0, 0, |b| _ = b.u32(0).bytes(b"mdta").zeros(13));
            b.table(b"keys", &named, |b, (name, _)| _ = b.leaf(b"mdta", name.as_bytes()));
            items(b, (1u32..).zip(&named).map(|(number, &(_, text))| (number.to_be_bytes(), text)));
        });
    }
}

fn items<'a>(b: &mut Boxes, items: impl Iterator<Item = ([u8; 4], &'a String)>) {
    const UTF_8: u32 = 1;
    b.add(b"ilst", |b| {
        for (code, text) in items {
            b.add(&code, |b| _ = b.full(b"data", 0, UTF_8, |b| _ = b.u32(0).bytes(text.as_bytes())));
        }
    });
}

/// Whether `chpl`, which counts chapters and the bytes of a title in one byte each, holds all of them.
#[cfg(feature = "ffmpeg")]
pub(crate) fn fits_chapter_list(catalogue: &Catalogue) -> bool {
    catalogue.chapters.len() <= 255 && catalogue.chapters.iter().all(|chapter| chapter.title.len() <= 255)
}

fn chapter_list(b: &mut Boxes, catalogue: &Catalogue, delay: i64) {
    let listed = &catalogue.chapters[..catalogue.chapters.len().min(255)];
    b.full(b"chpl", 1, 0, |b| {
        b.u32(0).bytes(&[listed.len() as u8]);
        for chapter in listed {
            // A chapter that begins with the picture takes in any sound before that. The unit is 100 ns.
            let start = if chapter.start > 0 { chapter.start.saturating_add(delay) } else { 0 };
            let title = leading(&chapter.title, 255);
            b.u64(start.saturating_mul(10) as u64).bytes(&[title.len() as u8]).bytes(title);
        }
    });
}

/// As many whole characters from the start of `text` as fit in `most` bytes.
pub(super) fn leading(text: &str, most: usize) -> &[u8] {
    let end = (0..=most.min(text.len())).rfind(|&end| text.is_char_boundary(end));
    &text.as_bytes()[..end.unwrap_or(0)]
}

/// A track's `udta` box, if it has a name or, as the picture track does, carries a catalogue.
pub(super) fn write_track_data(b: &mut Boxes, name: Option<&str>, carried: Option<&Catalogue>) {
    let carried = carried.filter(|catalogue| !catalogue.is_empty());
    if name.is_some() || carried.is_some() {
        b.add(b"udta", |b| {
            name.into_iter().for_each(|name| _ = b.leaf(b"name", name.as_bytes()));
            carried.into_iter().for_each(|carried| catalogue::write(b, carried));
        });
    }
}

/// A name as `hdlr` holds it: after its length in QuickTime, and before a zero otherwise.
pub(super) fn handler_name(name: &str, is_quicktime: bool) -> Vec<u8> {
    if is_quicktime {
        let name = leading(name, 255);
        [&[name.len() as u8], name].concat()
    } else {
        [name.as_bytes(), &[0]].concat()
    }
}
