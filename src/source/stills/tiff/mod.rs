//! TIFF: which of a file's directories are frames.

mod chunks;
mod compression;
mod directory;
pub(super) mod page;

use std::collections::HashSet;

use tiff::tags::Tag;

use self::{
    directory::{Fields, Flavour},
    page::Page,
};
use super::{
    fault::{Result, damaged, unsupported},
    store::Store,
};

/// MetaMorph's field with an entry for each plane of a stack.
const METAMORPH_PLANES: Tag = Tag::Unknown(33629);
const DNG_VERSION: Tag = Tag::Unknown(50706);

pub(super) fn has_signature(head: &[u8]) -> bool {
    Flavour::of(head).is_some()
}

/// Whether this is a camera's raw file in the DNG format, which is left to FFmpeg.
pub(super) fn is_dng(store: &Store) -> bool {
    let first = Fields::open(store).and_then(|mut fields| fields.go_to(fields.first()?).map(|_| fields));
    first.is_ok_and(|fields| fields.count(DNG_VERSION) > 0)
}

/// Adds a file's frames to `pages`, as far as they can be found. Gives the bytes that the file takes.
pub(super) fn list(store: &Store, pages: &mut Vec<Page>) -> Result<u64> {
    let mut fields = Fields::open(store)?;
    let (mut next, mut seen, mut end) = (Some(fields.first()?), HashSet::new(), 0);
    let (before, mut reduced, mut stated) = (pages.len(), Vec::new(), 0);
    while let Some(offset) = next {
        if !seen.insert(offset) {
            return Err(damaged!("its pages form a loop"));
        }
        end = end.max(fields.go_to(offset)?);
        next = fields.next();
        let (offsets, lens) = chunks::places(&mut fields)?;
        let data_end =
            offsets.iter().zip(lens).map(|(offset, len)| offset.saturating_add(len)).max().unwrap_or(0);
        end = end.max(data_end);
        let page = Page::find(&mut fields, offset)?;
        if is_reduced(&mut fields)? {
            reduced.push(page);
        } else if fields.number(Tag::NewSubfileType, 0)? & 4 != 0 {
            return Err(unsupported!("TIFF with a transparency mask on a page of its own"));
        } else {
            pages.push(page);
        }
        if seen.len() == 1 {
            // A program that copies one page out of a stack keeps the description, and writes the directory last.
            let is_stack = fields.count(METAMORPH_PLANES) > 0
                || offsets.first() > Some(&offset) && data_end < store.len();
            stated = if is_stack { stated_planes(&mut fields)? } else { 0 };
        }
        for child in fields.numbers(Tag::SubIfd)? {
            fields.go_to(child)?;
            if !is_reduced(&mut fields)? {
                return Err(unsupported!(
                    "TIFF with full-size images in subdirectories, as in cameras' raw files,"
                ));
            }
        }
    }
    match pages.len() - before {
        // With nothing that they could be copies of, these are the pictures.
        0 => pages.append(&mut reduced),
        // The planes follow the first with no directories of their own.
        1 if stated > 1 => {
            let first = pages[before].clone();
            for index in 1..stated {
                pages.push(first.plane_of_stack(index)?);
            }
        }
        count if (count as u64) < stated => {
            return Err(damaged!("it has {count} of the {stated} pages that it states"));
        }
        _ => {}
    }
    Ok(end)
}

/// Whether a directory holds a thumbnail, or another smaller copy of a page.
fn is_reduced(fields: &mut Fields) -> Result<bool> {
    Ok(fields.number(Tag::NewSubfileType, 0)? & 1 != 0 || fields.number(Tag::SubfileType, 1)? == 2)
}

/// The number of planes in an ImageJ or MetaMorph stack; 0 for other files.
fn stated_planes(fields: &mut Fields) -> Result<u64> {
    let description = fields.bytes(Tag::ImageDescription)?;
    let description = String::from_utf8_lossy(&description);
    if description.starts_with("{\"shape\"") && description.contains("\"truncated\": true") {
        return Err(unsupported!("a stack in the truncated form of tifffile"));
    }
    Ok(page::imagej_value(&description, "images").unwrap_or(fields.count(METAMORPH_PLANES)))
}
