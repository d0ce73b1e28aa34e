//! The picture and sound files of a DCP or an IMF package, which hold one track each.

use std::path::Path;

use bytes::{Bytes, BytesMut};

use super::{
    file::{Extent, FileWriter},
    header::Header,
    index::Index,
    output::Output,
};
use crate::{
    container::{
        error::{Result, require},
        mxf::{
            klv::Head,
            labels, property,
            set::{Class, Set},
            sound::samples_before,
            standard::{Identity, Standard},
        },
    },
    picture::Rational,
};

/// How long a track file is expected to be.
///
/// Its first bytes state its duration and its footer's offset, so only with a forecast that comes
/// true can it be hashed as it is written. A wrong one costs no more than reading the file again.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Forecast {
    /// Frames, or for IMF's sound samples.
    pub units: u64,
    /// The size that codestreams come close to and do not pass, if they have one.
    pub frame_bytes: Option<u64>,
}

/// What a packing list and a playlist say of a track file.
#[derive(Clone, Debug)]
pub(crate) struct Finished {
    pub size: u64,
    pub sha1: [u8; 20],
    /// In edit units.
    pub duration: u64,
    /// As it stands in the file.
    pub descriptor: Set,
}

impl Finished {
    pub(super) fn publish(file: FileWriter, duration: u64) -> Result<Self> {
        let descriptor = file.header.descriptor(duration);
        let mut output = file.finish(duration)?;
        Ok(Self { sha1: output.sha1()?, size: output.publish()?, duration, descriptor })
    }
}

/// Writes a track file, which has a temporary name until it is finished and is removed if it is dropped.
pub(crate) struct TrackFile {
    file: FileWriter,
    wrapping: Wrapping,
}

enum Wrapping {
    Pictures,
    /// An item of `size` bytes for each frame, and the samples that do not fill one yet.
    SoundFrames {
        size: usize,
        waiting: BytesMut,
    },
    /// One item, whose head at `offset` states `stated` bytes, of samples with `align` bytes each.
    SoundClip {
        offset: u64,
        stated: u64,
        align: u64,
    },
}

impl TrackFile {
    /// Begins a file for the essence of a picture or sound `descriptor`.
    pub fn create(path: &Path, identity: &Identity, descriptor: Set, forecast: Forecast) -> Result<Self> {
        let units = forecast.units;
        let align = descriptor.get::<u64>(&property::BLOCK_ALIGN).unwrap_or(1).max(1);
        let (key, mut wrapping, unit_bytes, bytes) = match (descriptor.class, identity.standard) {
            (Class::WAVE_DESCRIPTOR, Standard::Imf) => {
                let (key, stated) = (labels::WAVE_CLIP_ELEMENT, units * align);
                let bytes = Head::long_bytes(key, stated).len() as u64 + stated;
                (key, Wrapping::SoundClip { offset: 0, stated, align }, Some(align), Some(bytes))
            }
            (Class::WAVE_DESCRIPTOR, _) => {
                let [samples, frames] = [&property::AUDIO_SAMPLE_RATE, &property::SAMPLE_RATE]
                    .map(|rate| descriptor.get(rate).unwrap_or(Rational::new(1, 1)));
                let size = samples_before(1, samples.num, frames).max(1) * align;
                let wrapping = Wrapping::SoundFrames { size: size as usize, waiting: BytesMut::new() };
                let item = Head::USUAL_SIZE + size;
                (labels::WAVE_FRAME_ELEMENT, wrapping, Some(item), Some(units * item))
            }
            _ => {
                // There is always room for the head of a fill item, so that any shortfall can be filled.
                let item = forecast.frame_bytes.map(|size| size.saturating_add(Head::LARGEST_SIZE));
                let bytes = item.map(|item| item.saturating_mul(units).saturating_add(Head::USUAL_SIZE));
                (labels::JPEG_2000_ELEMENT, Wrapping::Pictures, None, bytes)
            }
        };
        let (header, output) = (Header::of_track(identity, key, descriptor), Output::create(path, false)?);
        let index = Index::new(1, unit_bytes.map(|bytes| bytes as u32));
        let mut file = FileWriter::begin(output, header, index, bytes.map(|bytes| Extent { units, bytes }))?;
        if let Wrapping::SoundClip { offset, stated, .. } = &mut wrapping {
            *offset = file.output.len;
            file.output.append(Head::long_bytes(key, *stated), Bytes::new(), None)?;
        }
        Ok(Self { file, wrapping })
    }

    /// Adds one codestream, or any number of whole little-endian samples.
    pub fn write(&mut self, data: Bytes) -> Result<()> {
        match &mut self.wrapping {
            Wrapping::Pictures => write_unit(&mut self.file, data),
            Wrapping::SoundFrames { size, waiting } => {
                waiting.extend_from_slice(&data);
                while waiting.len() >= *size {
                    write_unit(&mut self.file, waiting.split_to(*size).freeze())?;
                }
                Ok(())
            }
            Wrapping::SoundClip { align, .. } => {
                let len = data.len() as u64;
                require!(len.is_multiple_of(*align), PartialSamples { track: 0, bytes: data.len() });
                self.file.index.push_alike(len / *align);
                self.file.output.append(Vec::new(), data, None)
            }
        }
    }

    /// Completes, syncs and names the file. Silence fills the last frame of a DCP's sound.
    pub fn finish(self) -> Result<Finished> {
        let Self { mut file, wrapping } = self;
        match wrapping {
            Wrapping::SoundFrames { size, mut waiting } if !waiting.is_empty() => {
                waiting.resize(size, 0);
                write_unit(&mut file, waiting.freeze())?;
            }
            Wrapping::SoundClip { offset, stated, align } if stated != file.index.duration() * align => {
                let head = Head::long_bytes(labels::WAVE_CLIP_ELEMENT, file.index.duration() * align);
                file.output.settle()?;
                file.output.write_at(offset, head.into())?;
            }
            _ => {}
        }
        let duration = file.index.duration();
        require!(duration > 0, NoFrames);
        Finished::publish(file, duration)
    }
}

/// Adds an edit unit of the file's only track.
pub(super) fn write_unit(file: &mut FileWriter, data: Bytes) -> Result<()> {
    let unit = file.index.duration();
    file.begin_unit(&[])?;
    file.output.append(Head::bytes(file.header.tracks[0].0, data.len() as u64), data, Some(unit))
}
