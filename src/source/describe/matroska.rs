//! The cropping of a Matroska track (RFC 9559, 15.1), which FFmpeg passes on only from 7.1.

use std::io::{Read, Seek, SeekFrom};

use crate::container::{mxf::klv::big_endian, window::Window};
use crate::{container::read::read_at, picture::CleanAperture};

const SEGMENT: u64 = 0x1853_8067;
const TRACKS: u64 = 0x1654_AE6B;
const TRACK_ENTRY: u64 = 0xAE;
const VIDEO: u64 = 0xE0;

/// The window of the `index`th video track, if it is cropped.
pub(super) fn window(file: &mut (impl Read + Seek), index: usize) -> Option<Window> {
    let tracks = find_tracks(file)?;
    let entries = children(&tracks).filter(|&(id, _)| id == TRACK_ENTRY);
    let (_, video) =
        entries.filter_map(|(_, entry)| children(entry).find(|&(id, _)| id == VIDEO)).nth(index)?;
    let field = |wanted| {
        children(video)
            .find(|&(id, _)| id == wanted)
            .and_then(|(_, body)| u32::try_from(big_endian(body)).ok())
    };
    let frame = [field(0xB0)?, field(0xBA)?];
    let [bottom, top, left, right] = [0x54AA, 0x54BB, 0x54CC, 0x54DD].map(|id| field(id).unwrap_or(0));
    let size =
        [frame[0].checked_sub(left)?.checked_sub(right)?, frame[1].checked_sub(top)?.checked_sub(bottom)?];
    // The display size is that of what is left after cropping.
    let display = [field(0x54B0).unwrap_or(size[0]), field(0x54BA).unwrap_or(size[1])];
    CleanAperture::rectangle(frame, [left, top], size).crops(frame).then_some(Window {
        stored: frame,
        corner: [left, top],
        size,
        display_aspect: Some(display),
    })
}

/// The body of the Tracks element, which an editor may have moved to after the clusters.
fn find_tracks(file: &mut (impl Read + Seek)) -> Option<Vec<u8>> {
    /// Far more than the set-up data of any real tracks.
    const LARGEST: u64 = 16 << 20;
    let (len, mut position) = (file.seek(SeekFrom::End(0)).ok()?, 0);
    loop {
        let head = read_at(file, position, len.checked_sub(position)?.min(12)).ok()?;
        let mut rest = &head[..];
        let (id, size) = header(&mut rest)?;
        position += (head.len() - rest.len()) as u64;
        match id {
            TRACKS => return read_at(file, position, size.min(LARGEST)).ok(),
            SEGMENT => {}
            _ => position += size,
        }
    }
}

/// The identifier and the body of each element in `bytes`.
fn children(mut bytes: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    std::iter::from_fn(move || {
        let (id, size) = header(&mut bytes)?;
        Some((id, bytes.split_off(..usize::try_from(size).ok()?)?))
    })
}

/// Takes an identifier and a size. Leading zeros give the length of each, and a one ends them.
fn header(bytes: &mut &[u8]) -> Option<(u64, u64)> {
    let mut take =
        || bytes.split_off(..=bytes.first()?.leading_zeros() as usize).filter(|field| field.len() <= 8);
    let (id, size) = (take()?, take()?);
    Some((big_endian(id), big_endian(size) & ((1 << (7 * size.len())) - 1)))
}
