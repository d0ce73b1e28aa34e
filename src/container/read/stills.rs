//! Frames outside any movie: numbered files, one JP2 file, or codestreams one after another.

use std::{
    io::{Read, Seek},
    ops::Range,
    path::PathBuf,
};

use bytes::Buf;

use super::{
    Movie, START,
    entry::{Entry, VideoEntry},
    error::{Error, FourCc, Result},
    read_at,
    samples::Run,
    store::Store,
    track::Track,
    wav,
};
use crate::container::stills::sound_files;
use crate::picture::VideoTrack;

/// A file for each frame, with the WAV files that the encoder puts beside them.
pub(super) fn numbered(files: &[PathBuf], store: &mut Store) -> Result<Movie> {
    let frames = files.iter().map(|path| store.add(path).map_err(Into::into).and_then(frame));
    let mut movie = untimed(frames.collect::<Result<_>>()?, store)?;
    for path in sound_files(&files[0]) {
        let (offset, len) = store.add(&path)?;
        let sound = wav::read(store, offset, len).map_err(|error| Error::InFile(path.clone(), error.into()));
        let (entry, run) = sound?;
        let id = movie.tracks.len() as u32 + 1;
        let rate = entry.rate as u32;
        movie.tracks.push(Track::plain(id, *b"soun", *b"WAVE", Entry::Sound(entry), rate, vec![run]));
    }
    Ok(Movie { len: store.len(), ..movie })
}

/// The frames of a file that is no movie; `None` if it is not of these kinds either.
pub(super) fn single(file: &mut (impl Read + Seek), len: u64) -> Result<Option<Movie>> {
    let head = read_at(file, 0, len.min(24))?;
    let frames = match (head.get(4..8), head.get(20..)) {
        _ if head.starts_with(&START) => split(file, 0..len)?,
        (Some(b"jP  "), Some(b"jp2 " | b"jph " | b"jpx ")) => vec![frame((0, len))?],
        _ => return Ok(None),
    };
    untimed(frames, file).map(|movie| Some(Movie { len, ..movie }))
}

pub(super) fn frame((offset, len): (u64, u64)) -> Result<Run> {
    Ok(Run { offset, size: len.try_into().map_err(|_| Error::FrameTooLarge)?, count: 1 })
}

/// Finds where each codestream in `range` ends. The last takes all that cannot be told apart.
pub(super) fn split(file: &mut (impl Read + Seek), mut range: Range<u64>) -> Result<Vec<Run>> {
    let mut frames = Vec::new();
    while let Some(end) = codestream_end(file, range.clone())? {
        if !read_at(file, end, 4)?.starts_with(&START) {
            break;
        }
        frames.push(frame((range.start, end - range.start))?);
        range.start = end;
    }
    frames.push(frame((range.start, range.end - range.start))?);
    Ok(frames)
}

/// Where the codestream that begins `range` ends, if its lengths tell and there is room for more after it.
pub(super) fn codestream_end(file: &mut (impl Read + Seek), range: Range<u64>) -> Result<Option<u64>> {
    const SOT: u16 = 0xFF90;
    const EOC: u16 = 0xFFD9;
    let mut position = range.start + 2;
    while position + 10 <= range.end {
        let mut head = &read_at(file, position, 10)?[..];
        position += match (head.get_u16(), head.get_u16(), head.get_u16(), head.get_u32()) {
            (EOC, ..) => return Ok(Some(position + 2)),
            (SOT, _, _, part_len @ 14..) => part_len.into(),
            (0xFF50..SOT, segment_len, ..) => 2 + u64::from(segment_len),
            _ => break,
        };
    }
    Ok(None)
}

fn untimed(frames: Vec<Run>, file: &mut (impl Read + Seek)) -> Result<Movie> {
    let first = frames.first().ok_or(Error::NoFiles)?;
    let sample = read_at(file, first.offset, first.size.into())?;
    let entry = VideoEntry::from_still(&sample)?;
    let codec = if entry.is_some() { *b"jp2 " } else { *b"j2c " };
    let entry = entry.unwrap_or_default();
    let track = Track::plain(1, *b"vide", codec, Entry::Video(entry.into()), 1, frames);
    Ok(Movie {
        len: 0,
        brands: Vec::new(),
        timescale: 1,
        is_timed: false,
        tracks: vec![track],
        flaws: Vec::new(),
    })
}

impl Track {
    /// A track whose samples last one tick each.
    pub(super) fn plain(
        id: u32,
        handler: [u8; 4],
        codec: [u8; 4],
        entry: Entry,
        timescale: u32,
        runs: Vec<Run>,
    ) -> Self {
        Self {
            id,
            handler: FourCc(handler),
            codec: FourCc(codec),
            entry,
            timescale,
            matrix: VideoTrack::UPRIGHT,
            enabled: true,
            alternate_group: 0,
            language: None,
            name: None,
            catalogue: Default::default(),
            display_size: (0.0, 0.0),
            edits: Vec::new(),
            durations: runs.iter().map(|run| (run.count, 1)).collect(),
            runs,
            fragment_defaults: (0, 0),
        }
    }
}
