//! What a file's headers state and FFmpeg does not pass on, or not in every version.

use std::io::{Read, Seek, SeekFrom};

use ffmpeg_next::{Stream, codec::Id, format::context::Input};

use super::matroska;
use crate::{
    container::{
        mxf::{Kind, Mxf, raster::display_window},
        read::{self, Entry, VideoEntry},
        window::Window,
    },
    source::{ffi, inventory::omissions::is_moving_picture, labels::movie_tracks},
};

#[derive(Clone, Default)]
pub(super) struct Headers {
    /// The sample entry of a movie, or the boxes of a JP2 file.
    pub entry: VideoEntry,
    pub window: Option<Window>,
    /// The frames in a nominal second of an MXF file's timecode.
    pub timecode_base: Option<u32>,
    /// Whether an MXF file has an item for each field, which FFmpeg would give as a frame.
    pub has_field_items: bool,
    /// Whether an OpenEXR image has pixels outside its display window, which is all that FFmpeg gives.
    pub has_overscan: bool,
}

impl Headers {
    /// Headers that cannot be parsed state nothing. Whether the file is damaged is for the demuxer to say.
    pub fn of(input: &Input, stream: &Stream) -> Self {
        let Some(mut file) = ffi::reread(input) else { return Self::default() };
        let index = input.streams().take(stream.index()).filter(is_moving_picture).count();
        let mut headers = Self::default();
        match input.format().name().split(',').next() {
            Some("mov") => {
                let track = movie_tracks(input).into_iter().find(|track| track.id == stream.id() as u32);
                if let Some(Entry::Video(entry)) = track.map(|track| track.entry) {
                    headers.entry = *entry;
                }
            }
            Some("matroska") => headers.window = matroska::window(&mut file, index),
            Some("mxf") => {
                let Ok(mxf) = Mxf::read_header(&mut file) else { return headers };
                headers.timecode_base =
                    mxf.timecode.and_then(|(timecode, _)| Some(timecode.rate?.as_f64().round() as u32));
                if let Some(track) = mxf.tracks.iter().filter(|track| track.kind == Kind::Picture).nth(index)
                {
                    headers.has_field_items = track.has_field_elements();
                    headers.window = display_window(&track.descriptor);
                    if stream.parameters().id() == Id::JPEG2000 {
                        headers.entry = VideoEntry::from_descriptor(&track.descriptor, &[]);
                    }
                }
            }
            _ if stream.parameters().id() == Id::JPEG2000 => {
                headers.entry = still(&mut file).unwrap_or_default()
            }
            _ if stream.parameters().id() == Id::EXR => {
                headers.has_overscan = has_overscan(&mut file) == Some(true)
            }
            _ => {}
        }
        headers
    }
}

/// The start of an image file, which has its header. The largest real ICC profiles have 3 MB.
fn start(file: &mut (impl Read + Seek)) -> Option<Vec<u8>> {
    let len = file.seek(SeekFrom::End(0)).ok()?;
    read::read_at(file, 0, len.min(4 << 20)).ok()
}

fn still(file: &mut (impl Read + Seek)) -> Option<VideoEntry> {
    VideoEntry::from_still(&start(file)?).ok()?
}

fn has_overscan(file: &mut (impl Read + Seek)) -> Option<bool> {
    let header = start(file)?;
    // An attribute is its name, type and size, and then the left, top, right and bottom edges.
    let window = |name: &str| {
        let head = format!("{name}\0box2i\0\x10\0\0\0");
        let at = header.windows(head.len()).position(|bytes| bytes == head.as_bytes())? + head.len();
        Some(header[at..].as_chunks().0.first_chunk::<4>()?.map(i32::from_le_bytes))
    };
    let (data, shown) = (window("dataWindow")?, window("displayWindow")?);
    Some((0..2).any(|axis| data[axis] < shown[axis] || data[axis + 2] > shown[axis + 2]))
}
