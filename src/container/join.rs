//! Putting the parts of a job together, with no decoding or coding.

use std::{
    fs::File,
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use bytes::Bytes;

use super::{
    error::{Error, Mismatch, Result, require},
    output::{Measured, WriteOptions},
    read::{self, Codestreams},
    resume::{
        Records,
        part::{Manifest, Part, Piece},
    },
    writer::Writer,
};
use crate::picture::{AudioBlock, AudioTrack, Pcm};

/// Writes the movie that a single run would have, from all of a job's parts in any order. Calls
/// `progress` with the frames written so far, and returns the movie's size in bytes.
pub fn join(parts: &[PathBuf], output: &Path, overwrite: bool, mut progress: impl FnMut(u64)) -> Result<u64> {
    let identity = |path: &Path| path.metadata().ok().map(|about| (about.dev(), about.ino()));
    let is_part = identity(output).is_some_and(|own| parts.iter().any(|part| identity(part) == Some(own)));
    require!(!is_part, OutputIsPart(output.into()));
    let mut parts =
        parts.iter().map(|path| Ok((&**path, Manifest::read(path)?))).collect::<Result<Vec<_>>>()?;
    parts.sort_by_key(|(_, manifest)| manifest.label.part.index);
    check(&parts)?;
    let Manifest { label: first, description, checksums, .. } = &parts[0].1;
    let options = WriteOptions {
        overwrite,
        strict: first.strict,
        no_checksums: checksums.is_none(),
        ..WriteOptions::default()
    };
    require!(Writer::check_name(output, &options)?.is_resumable(), NotMovie);
    let origin = checksums.as_ref().map(|checksums| checksums.origin.clone()).unwrap_or_default();
    let mut writer =
        Writer::create_with(output, description, &options, Records { origin, ..Records::default() })?;
    // Where each track's sound so far ends. A strict file's sound begins with its first frame.
    let mut ends = vec![first.strict.then_some(0); description.audio.len()];
    let mut frames = 0;
    for (path, Manifest { label, sound_starts, pieces, checksums, .. }) in &parts {
        let first_frame = frames;
        let unreadable = |cause| Error::UnreadablePart { path: path.into(), cause };
        let damaged = |cause: read::Error| unreadable(io::Error::other(cause));
        let mut file = File::open(path).map_err(unreadable)?;
        for (track, start) in
            sound_starts.iter().enumerate().filter_map(|(track, start)| Some((track, (*start)?)))
        {
            let start =
                start.saturating_add(label.sound_origins[track]).saturating_sub(first.sound_origins[track]);
            let end = ends[track].replace(start).unwrap_or(start);
            require!(start == end || first.strict && start > end, SoundGap { path: path.into(), track });
            write_silence(&mut writer, track, &description.audio[track], end..start)?;
        }
        for &piece in pieces {
            let (Piece::Frame(offset, size, _) | Piece::Sound(offset, size, _)) = piece;
            let mut data = read::read_at(&mut file, offset, size).map_err(damaged)?;
            if let Some(damage) = checksums.as_ref().and_then(|checksums| checksums.check_at(offset, &data)) {
                return Err(Error::DamagedPart { path: path.into(), damage: damage.into() });
            }
            match piece {
                Piece::Frame(.., duration) => {
                    let sample = Bytes::from(data);
                    let codestream = Codestreams::find(&sample).map_err(damaged)?.fields[0];
                    let sample_checksum =
                        checksums.as_ref().and_then(|sums| sums.frame(frames - first_frame)?.samples);
                    let measured = Measured { sample_checksum, ..Measured::default() };
                    writer.write_measured(sample.slice_ref(codestream), duration, measured)?;
                    frames += 1;
                    progress(frames);
                }
                Piece::Sound(.., track) => {
                    let (format, start) = (&description.audio[track], ends[track].unwrap_or(0));
                    data.chunks_exact_mut(format.pcm.bytes()).for_each(<[u8]>::reverse);
                    ends[track] = Some(start.saturating_add((data.len() / format.block_align()) as i64));
                    writer.write_audio(&AudioBlock { track, start, data })?;
                }
            }
        }
    }
    writer.finish()
}

fn write_silence(
    writer: &mut Writer,
    track: usize,
    format: &AudioTrack,
    time: std::ops::Range<i64>,
) -> Result<()> {
    time.clone().step_by(format.rate as usize).try_for_each(|start| {
        let len = (time.end - start).min(format.rate.into()) as usize * format.block_align();
        writer.write_audio(&AudioBlock {
            track,
            start,
            data: vec![if format.pcm == Pcm::U8 { 0x80 } else { 0 }; len],
        })
    })
}

/// Refuses anything but each part of one job, once. They must be in order.
fn check(parts: &[(&Path, Manifest)]) -> Result<()> {
    require!(!parts.is_empty(), NoParts);
    let compare_neighbours = |mismatch: fn(&Manifest, &Manifest) -> Option<Mismatch>| {
        parts.iter().zip(&parts[1..]).try_for_each(|((one, a), (other, b))| {
            mismatch(a, b)
                .map_or(Ok(()), |how| Err(Error::MismatchedParts { paths: [one.into(), other.into()], how }))
        })
    };
    compare_neighbours(|Manifest { label: a, .. }, Manifest { label: b, .. }| {
        let Part { index, count } = a.part;
        match () {
            _ if a.source != b.source => Some(Mismatch::Source),
            _ if a.settings != b.settings => Some(Mismatch::Settings),
            _ if count != b.part.count => Some(Mismatch::Division(count, b.part.count)),
            _ => (a.part == b.part).then_some(Mismatch::Repeated { index, count }),
        }
    })?;
    let count = parts[0].1.label.part.count;
    let is_missing =
        |index: &u32| parts.binary_search_by_key(index, |(_, part)| part.label.part.index).is_err();
    // Twenty are enough for a message.
    let first: Vec<_> = (1..=count).filter(is_missing).take(20).collect();
    require!(first.is_empty(), MissingParts { first, count });
    compare_neighbours(|a, b| {
        let shape = |part: &Manifest| (part.description.video.format, part.description.video.timescale);
        if shape(a) != shape(b) || a.description.audio != b.description.audio {
            return Some(Mismatch::Format);
        }
        let duration = |piece: &Piece| if let Piece::Frame(.., ticks) = *piece { ticks.into() } else { 0i64 };
        let end = a.label.start.saturating_add(a.pieces.iter().map(duration).sum());
        (end != b.label.start).then_some(Mismatch::Gap)
    })
}
