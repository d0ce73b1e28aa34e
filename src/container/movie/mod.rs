//! Motion JPEG 2000 and QuickTime files: samples first, as they come, then the index.

mod entries;
mod index;
mod samples;
pub(super) mod text;

use std::{fs::File, iter, os::unix::fs::FileExt, path::Path, sync::Arc};

use bytes::Bytes;

use self::samples::Samples;
use super::{
    boxes::Boxes,
    error::{Error, Result, require},
    files::{
        staging::Staging,
        write_queue::{SYNC_INTERVAL, WriteQueue},
    },
    fixity::{
        checksum,
        movie::{Recorder, Slot, Stretch},
    },
    jp2,
    output::{Measured, WriteOptions},
    resume::{
        Records,
        journal::{Journal, Written},
        part::{Label, Manifest, Piece},
    },
};
use crate::{
    codestream::Rsiz,
    picture::{AudioBlock, ColourModel, Description, Pcm, Subsampling},
};

/// Which boxes a file may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// ISO/IEC 15444-3, and the boxes that players need to show the picture rightly.
    Mj2,
    /// ISO/IEC 15444-3 alone.
    Strict,
    QuickTime,
}

pub(super) struct Movie {
    queue: WriteQueue,
    staging: Staging,
    file: Arc<File>,
    target: Arc<Path>,
    description: Description,
    dialect: Dialect,
    /// What precedes the `jp2c` box in each sample.
    preamble: Vec<u8>,
    /// The boxes that begin the file.
    file_type: Vec<u8>,
    /// Where the 16 bytes of the `mdat` header go.
    mdat: u64,
    end: u64,
    video: Samples,
    sound: Vec<Sound>,
    timecode: Samples,
    journal: Option<Journal>,
    /// For a part: its label, and all that has been written.
    part: Option<(Label, Vec<Piece>)>,
    /// The checksums so far, and the place among them of all that precedes the samples.
    checksums: Option<(Recorder, Slot)>,
}

#[derive(Default)]
struct Sound {
    samples: Samples,
    /// The time of the first sample, in samples after the first frame.
    start: Option<i64>,
    /// Little-endian samples that do not fill a chunk yet.
    waiting: Vec<u8>,
}

impl Movie {
    pub fn create(
        target: &Path,
        description: &Description,
        dialect: Dialect,
        &WriteOptions { overwrite, no_checksums, .. }: &WriteOptions,
        Records { journal, label, origin }: Records,
    ) -> Result<Self> {
        let strict = dialect == Dialect::Strict;
        for track in description.audio.iter().filter(|_| strict) {
            require!(
                matches!(track.pcm, Pcm::U8 | Pcm::S16) && track.rate <= 0xFFFF,
                StrictSound { bits: 8 * track.pcm.bytes(), rate: track.rate }
            );
        }
        let video = &description.video;
        // FFmpeg takes three full-size components for RGB unless the sample itself says otherwise.
        let ambiguous =
            video.format.model == ColourModel::YCbCr && video.format.subsampling == Subsampling::NONE;
        let (staging, file) = match &journal {
            Some(journal) => {
                let file = journal.open_movie().map_err(Error::io(target, None))?;
                (Staging::kept(&journal.partial, overwrite), file)
            }
            None => Staging::file(target, overwrite)?,
        };
        let file_type = Boxes::build(|b| match dialect {
            Dialect::QuickTime => jp2::file_type(b, b"qt  "),
            Dialect::Mj2 | Dialect::Strict => {
                jp2::signature(b);
                jp2::file_type(b, b"mjp2");
            }
        });
        let mdat = (file_type.len() + if no_checksums { 0 } else { Recorder::pointer(0).len() }) as u64;
        let checksums = (!no_checksums).then(|| {
            let mut recorder = Recorder::new(origin);
            let header = recorder.add(Stretch::Header, mdat + 16);
            (recorder, header)
        });
        // An unfinished file says what it is, so that readers tell of a missing index.
        file.write_all_at(&file_type, 0).map_err(Error::io(target, None))?;
        let mut movie = Self {
            // Writes to one file mostly wait for each other, so a few threads are enough.
            queue: WriteQueue::new(4),
            staging,
            file: Arc::new(file),
            target: target.into(),
            description: description.clone(),
            dialect,
            preamble: if ambiguous && !strict { jp2::preamble(b"jp2 ", video, false) } else { Vec::new() },
            file_type,
            mdat,
            end: mdat + 16,
            checksums,
            video: Samples::default(),
            sound: description.audio.iter().map(|_| Sound::default()).collect(),
            timecode: Samples::default(),
            journal,
            part: label.map(|label| (label, Vec::new())),
        };
        if let Some(timecode) = video.timecode.filter(|_| !strict) {
            let offset = movie.append(timecode.frame.to_be_bytes().into(), Bytes::new(), Stretch::Other)?;
            movie.timecode.push_chunk(offset, 1, 4, 0)?;
        }
        Ok(movie)
    }

    pub fn write_frame(&mut self, mut codestream: Bytes, duration: u32, measured: Measured) -> Result<()> {
        let Measured { squared_error, sample_checksum } = measured;
        require!(duration > 0, NoDuration { frame: self.video.count });
        let mut head = jp2::codestream_head(&self.preamble, &codestream)?;
        let (size, bytes) = ((head.len() + codestream.len()) as u32, codestream.len() as u64);
        let format = self.description.video.format;
        // FFmpeg knows X'Y'Z' by nothing but a cinema profile in Rsiz.
        if format.model == ColourModel::Xyz
            && self.dialect != Dialect::Strict
            && Rsiz::of(&codestream) == Some(Rsiz::UNRESTRICTED)
        {
            let start = head.len();
            head.extend_from_slice(&codestream.split_to(Rsiz::END));
            Rsiz::cinema(format.width, format.height).set(&mut head[start..]);
        }
        let checksum = self.journal.as_ref().map_or(0, |_| checksum(&[&head, &codestream]));
        let frame = Written {
            offset: self.append(head, codestream, Stretch::Frame { sample_checksum })?,
            size,
            checksum,
            duration,
            bytes,
            squared_error,
            sample_checksum,
        };
        if let Some(commit) = self.journal.as_mut().and_then(|journal| journal.note(&frame, &self.file)) {
            self.queue.settle()?;
            self.queue.push(commit)?;
        }
        self.index_frame(frame)
    }

    /// Takes the next frame as an earlier run left it in the file.
    #[cfg(feature = "ffmpeg")]
    pub fn keep_frame(&mut self, duration: u32) -> Result<Written> {
        let frame = self.journal.as_mut().and_then(|journal| journal.earlier.pop_front());
        let frame = frame.filter(|frame| (frame.offset, frame.duration) == (self.end, duration)).ok_or_else(
            || Error::MisplacedFrame { output: self.target.to_path_buf(), frame: self.video.count },
        )?;
        self.end += u64::from(frame.size);
        if let Some((recorder, _)) = &mut self.checksums {
            let stretch = Stretch::Frame { sample_checksum: frame.sample_checksum };
            recorder.add(stretch, frame.size.into()).fill(frame.checksum);
        }
        self.index_frame(frame).map(|()| frame)
    }

    fn index_frame(&mut self, Written { offset, size, duration, .. }: Written) -> Result<()> {
        self.part.iter_mut().for_each(|(_, pieces)| pieces.push(Piece::Frame(offset, size.into(), duration)));
        self.video.push_chunk(offset, 1, size, duration)
    }

    pub fn write_audio(&mut self, block: &AudioBlock) -> Result<()> {
        require!(
            self.dialect != Dialect::Strict || *self.sound[block.track].start.get_or_insert(block.start) == 0,
            UnalignedSound
        );
        let track = &self.description.audio[block.track];
        // Chunks of this length keep the index small, and the sound near its pictures.
        let half_second = track.rate.div_ceil(2) as usize * track.block_align();
        let sound = &mut self.sound[block.track];
        sound.start.get_or_insert(block.start);
        sound.waiting.extend_from_slice(&block.data);
        if sound.waiting.len() >= half_second { self.flush_sound(block.track) } else { Ok(()) }
    }

    fn flush_sound(&mut self, index: usize) -> Result<()> {
        let track = &self.description.audio[index];
        let mut chunk = std::mem::take(&mut self.sound[index].waiting);
        if chunk.is_empty() {
            return Ok(());
        }
        chunk.chunks_exact_mut(track.pcm.bytes()).for_each(<[u8]>::reverse);
        let (count, size) = (chunk.len() / track.block_align(), track.block_align());
        let offset =
            self.append(chunk, Bytes::new(), Stretch::Sound { track: index, samples: count as u32 })?;
        let piece = Piece::Sound(offset, (count * size) as u64, index);
        self.part.iter_mut().for_each(|(_, pieces)| pieces.push(piece));
        self.sound[index].samples.push_chunk(offset, count as u64, size as u32, 1)
    }

    /// Queues two pieces for the end of the file, and returns where they begin.
    fn append(&mut self, head: Vec<u8>, body: Bytes, stretch: Stretch) -> Result<u64> {
        let offset = self.end;
        self.end += (head.len() + body.len()) as u64;
        let sync = offset / SYNC_INTERVAL != self.end / SYNC_INTERVAL;
        let (file, target) = (self.file.clone(), self.target.clone());
        let frame = (!body.is_empty()).then_some(self.video.count.into());
        let slot = self.checksums.as_mut().map(|(recorder, _)| recorder.add(stretch, self.end - offset));
        self.queue.push(move || {
            // One thread sums while another holds the file's lock.
            slot.into_iter().for_each(|slot| slot.fill(checksum(&[&head, &body])));
            let write = || {
                file.write_all_at(&head, offset)?;
                file.write_all_at(&body, offset + head.len() as u64)?;
                drop(body);
                if sync { file.sync_data() } else { Ok(()) }
            };
            write().map_err(Error::io(&target, frame))
        })?;
        Ok(offset)
    }

    pub fn finish(mut self) -> Result<u64> {
        (0..self.sound.len()).try_for_each(|index| self.flush_sound(index))?;
        self.queue.finish()?;
        let size = self.end - self.mdat;
        let mdat_header = Boxes::build(|b| match u32::try_from(size - 8) {
            Ok(size) => _ = b.leaf(b"free", &[]).u32(size).bytes(b"mdat"),
            Err(_) => _ = b.u32(1).bytes(b"mdat").u64(size),
        });
        let mut moov = index::moov(&self);
        if let Some((label, pieces)) = self.part.take() {
            let (description, sound_starts) =
                (self.description.clone(), self.sound.iter().map(|sound| sound.start).collect());
            let icc_profile = description.video.icc_profile.clone();
            moov.extend(
                Manifest { label, description, icc_profile, sound_starts, pieces, checksums: None }.to_box(),
            );
        }
        let mut header = [&self.file_type[..], &mdat_header].concat();
        if let Some((mut recorder, header_slot)) = self.checksums.take() {
            header.splice(
                self.file_type.len()..self.file_type.len(),
                Recorder::pointer(self.end + moov.len() as u64),
            );
            header_slot.fill(checksum(&[&header]));
            recorder.add(Stretch::Index, moov.len() as u64).fill(checksum(&[&moov]));
            // The oldest readers know `free`, and not `uuid`.
            moov.extend(recorder.list(if self.dialect == Dialect::Strict { b"free" } else { b"uuid" }));
        }
        // The index goes last: until the samples are on the disk, no reader can open the file.
        let complete = || {
            self.file.write_all_at(&header, 0)?;
            self.file.sync_data()?;
            self.file.write_all_at(&moov, self.end)?;
            self.file.sync_all()
        };
        complete().map_err(Error::io(&self.target, None))?;
        let rename = (self.staging.path().into(), self.target.to_path_buf());
        self.staging.publish(iter::once(rename))?;
        self.journal.iter().for_each(|journal| _ = std::fs::remove_file(&journal.path));
        Ok(self.end + moov.len() as u64)
    }
}
