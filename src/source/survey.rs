//! What can be learnt of an input without decoding it: its length, and whether it is the same as another.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::{
    demux::{Demuxer, input_name, main_picture},
    error::{DemuxError, Error, Result},
    ffi::{self, Memory},
    options::Options,
    oversize::Oversize,
    stills::{numbering, sequence},
};
use crate::container::package::Package;

/// The files of an input that can be read more than once.
pub(crate) fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if Package::is_named_by(path) {
        return Ok(Package::open(path)?.files());
    }
    let files = numbering::find(path)?.unwrap_or_else(|| vec![path.into()]);
    match files[0].metadata() {
        Ok(about) if about.is_file() && path != Path::new("-") => Ok(files),
        Err(cause) if path != Path::new("-") => {
            Err(DemuxError::CannotOpen { name: input_name(path), cause: cause.into() }.into())
        }
        _ => Err(DemuxError::PipeReadOnce.into()),
    }
}

/// The number of frames before any filter, by the container's index or its packets.
pub(crate) fn count_frames(path: &Path, options: &Options) -> Result<u64> {
    if Package::is_named_by(path) {
        return Ok(Package::open(path)?
            .playlist()?
            .picture()?
            .resources
            .iter()
            .map(|played| played.duration)
            .sum());
    }
    let (files, memory) = (files(path)?, Memory::default());
    if let Some(frames) = sequence::count_frames(path, &files, options)? {
        return Ok(frames);
    }
    if let Some((_, header)) = Oversize::open(path, options, &memory)? {
        return Ok(header.frames.unwrap_or(1));
    }
    let mut demuxer = Demuxer::open(path, options, &memory)?;
    let stream = main_picture(demuxer.input())?;
    let (index, codec, stated) = (stream.index(), stream.parameters().id(), stream.frames());
    let seconds = stream.duration() as f64 * f64::from(stream.time_base());
    // An edit list shortens the duration and not the index.
    if stated > 0 && demuxer.is(&["mov"]) && (seconds * f64::from(stream.rate())).round() as i64 == stated {
        return Ok(stated as u64);
    }
    demuxer.select(&[index], codec);
    demuxer.skim(codec, true);
    let packets = std::iter::from_fn(|| demuxer.next_packet());
    Ok(packets
        .filter(|packet| packet.stream() == index && packet.size() > 0 && !ffi::is_hidden(packet))
        .count() as u64)
}

/// A digest of the files' sizes and of 16 MiB from all over them, which any copy of them shares.
pub(crate) fn fingerprint(files: &[PathBuf]) -> Result<String> {
    const PIECES: u64 = 256;
    const PIECE: u64 = 1 << 16;
    let read = || -> io::Result<Vec<u8>> {
        let sizes: Vec<u64> =
            files.iter().map(|path| Ok(path.metadata()?.len())).collect::<io::Result<_>>()?;
        let mut sample: Vec<u8> = sizes.iter().flat_map(|size| size.to_le_bytes()).collect();
        let step = (sizes.iter().sum::<u64>() / PIECES).max(PIECE);
        let mut at = 0;
        for (path, size) in files.iter().zip(sizes) {
            while at < size {
                let mut piece = vec![0; PIECE.min(size - at) as usize];
                File::open(path)?.read_exact_at(&mut piece, at)?;
                sample.append(&mut piece);
                at += step;
            }
            at = if step == PIECE { 0 } else { at - size };
        }
        Ok(sample)
    };
    Ok(ffi::digest(&read().map_err(Error::unreadable)?))
}
