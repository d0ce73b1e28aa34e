//! Frames outside any movie: numbered files, one JP2 file, or codestreams one after another.

use std::{
    io::{Read, Seek},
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
        _ if head.starts_with(&START) => split(file, len)?,
        (Some(b"jP  "), Some(b"jp2 " | b"jph " | b"jpx ")) => vec![frame((0, len))?],
        _ => return Ok(None),
    };
    untimed(frames, file).map(|movie| Some(Movie { len, ..movie }))
}

fn frame((offset, len): (u64, u64)) -> Result<Run> {
    Ok(Run { offset, size: len.try_into().map_err(|_| Error::FrameTooLarge)?, count: 1 })
}

/// Finds where each codestream ends. The last takes all that cannot be told apart.
fn split(file: &mut (impl Read + Seek), len: u64) -> Result<Vec<Run>> {
    const SOT: u16 = 0xFF90;
    const EOC: u16 = 0xFFD9;
    let (mut frames, mut start, mut position) = (Vec::new(), 0, 2);
    while position + 10 <= len {
        let mut head = &read_at(file, position, 10)?[..];
        let next_starts = head[2..].starts_with(&START);
        position += match (head.get_u16(), head.get_u16(), head.get_u16(), head.get_u32()) {
            (EOC, ..) if next_starts => {
                frames.push(frame((start, position + 2 - start))?);
                start = position + 2;
                4
            }
            (SOT, _, _, part_len @ 14..) => part_len.into(),
            (0xFF50..SOT, segment_len, ..) => 2 + u64::from(segment_len),
            _ => break,
        };
    }
    frames.push(frame((start, len - start))?);
    Ok(frames)
}

fn untimed(frames: Vec<Run>, file: &mut (impl Read + Seek)) -> Result<Movie> {
    let first = frames.first().ok_or(Error::NoFiles)?;
    let sample = read_at(file, first.offset, first.size.into())?;
    let entry = VideoEntry::from_still(&sample)?;
    let codec = if entry.is_some() { *b"jp2 " } else { *b"j2c " };
    let entry = entry.unwrap_or_default();
    let track = Track::plain(1, *b"vide", codec, Entry::Video(entry.into()), 1, frames);
    Ok(Movie { len: 0, brands: Vec::new(), timescale: 1, is_timed: false, tracks: vec![track] })
}

impl Track {
    /// A track whose samples last one tick each.
    fn plain(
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
            display_size: (0.0, 0.0),
            edits: Vec::new(),
            durations: runs.iter().map(|run| (run.count, 1)).collect(),
            runs,
            fragment_defaults: (0, 0),
        }
    }
}
