//! One writer for every kind of output.

use std::{
    io::{self, Write},
    path::Path,
};

use bytes::Bytes;

use super::{
    error::{Error, Result, require},
    files::staging::{link_target, refuse_existing},
    movie::{Dialect, Movie},
    mxf::Programme,
    output::{Measured, OutputKind, WriteOptions},
    resume::Records,
    stills::numbered::NumberedFiles,
};
use crate::{
    encode::Packet,
    picture::{AudioBlock, Description},
};

/// Writes codestreams and sound as they come. Files get their names only in [`Writer::finish`];
/// dropping the writer before that removes them.
pub struct Writer {
    sink: Sink,
    /// Each sound track's block alignment.
    sound: Vec<usize>,
    frames: u64,
}

enum Sink {
    Movie(Box<Movie>),
    Mxf(Box<Programme>),
    Numbered(Box<NumberedFiles>),
    Stdout { bytes: u64 },
}

impl Writer {
    /// Refuses at once what [`Writer::create`] would refuse for the name alone.
    pub fn check_name(path: &Path, options: &WriteOptions) -> Result<OutputKind> {
        let kind = OutputKind::of(path)?;
        if kind.is_movie() {
            refuse_existing(path, options.overwrite)?;
        }
        Ok(kind)
    }

    /// Begins the output that `path` names.
    pub fn create(path: &Path, description: &Description, options: &WriteOptions) -> Result<Self> {
        Self::create_with(path, description, options, Records::default())
    }

    pub(crate) fn create_with(
        path: &Path,
        description: &Description,
        options: &WriteOptions,
        records: Records,
    ) -> Result<Self> {
        check(description)?;
        let movie =
            |dialect| Movie::create(&link_target(path), description, dialect, options, records).map(Box::new);
        let numbered =
            |pattern, brand| NumberedFiles::create(pattern, brand, description, options).map(Box::new);
        let sink = match Self::check_name(path, options)? {
            OutputKind::Mj2 if options.strict => Sink::Movie(movie(Dialect::Strict)?),
            OutputKind::Mj2 => Sink::Movie(movie(Dialect::Mj2)?),
            OutputKind::QuickTime => {
                require!(!options.strict, StrictQuickTime(path.into()));
                Sink::Movie(movie(Dialect::QuickTime)?)
            }
            OutputKind::Mxf => {
                require!(!options.strict, StrictMxf(path.into()));
                Sink::Mxf(Programme::create(&link_target(path), description, options.overwrite)?.into())
            }
            OutputKind::Codestreams(pattern) => Sink::Numbered(numbered(pattern, None)?),
            OutputKind::Jp2(pattern) => Sink::Numbered(numbered(pattern, Some(b"jp2 "))?),
            OutputKind::Jph(pattern) => Sink::Numbered(numbered(pattern, Some(b"jph "))?),
            OutputKind::Stdout => {
                require!(description.audio.is_empty(), SoundOnStdout);
                Sink::Stdout { bytes: 0 }
            }
        };
        Ok(Self {
            sink,
            sound: description.audio.iter().map(|track| track.block_align()).collect(),
            frames: 0,
        })
    }

    /// Adds a frame that lasts `duration` ticks of the video's timescale.
    pub fn write_frame(&mut self, codestream: Bytes, duration: u32) -> Result<()> {
        self.write_measured(codestream, duration, Measured::default())
    }

    /// As [`Writer::write_frame`], and records the packet's [`sample_checksum`](crate::Packet::sample_checksum).
    pub fn write_packet(&mut self, packet: Packet, duration: u32) -> Result<()> {
        let Packet { data, squared_error, sample_checksum, .. } = packet;
        self.write_measured(data, duration, Measured { squared_error, sample_checksum })
    }

    /// Adds the next frame of the journal, which must last `duration`. Gives its bytes and squared error.
    #[cfg(feature = "ffmpeg")]
    pub(crate) fn keep_frame(&mut self, duration: u32) -> Result<(u64, f64)> {
        let Sink::Movie(movie) = &mut self.sink else {
            return Err(Error::NotMovie);
        };
        self.frames += 1;
        movie.keep_frame(duration).map(|frame| (frame.bytes, frame.squared_error))
    }

    /// As [`Writer::write_frame`], with what is to be recorded of the frame.
    pub(crate) fn write_measured(
        &mut self,
        codestream: Bytes,
        duration: u32,
        measured: Measured,
    ) -> Result<()> {
        let frame = self.frames;
        self.frames += 1;
        match &mut self.sink {
            Sink::Movie(movie) => movie.write_frame(codestream, duration, measured),
            Sink::Mxf(programme) => programme.write_frame(codestream, duration),
            Sink::Numbered(files) => files.write_frame(codestream, measured.sample_checksum),
            Sink::Stdout { bytes } => {
                *bytes += codestream.len() as u64;
                let mut out = io::stdout().lock();
                let written = out.write_all(&codestream).and_then(|()| out.flush());
                written.map_err(Error::io(Path::new("to standard output"), Some(frame)))
            }
        }
    }

    /// Adds sound. Tracks are interleaved in the order of the calls.
    pub fn write_audio(&mut self, block: &AudioBlock) -> Result<()> {
        require!(
            self.sound.get(block.track).is_some_and(|&align| block.data.len().is_multiple_of(align)),
            PartialSamples { track: block.track, bytes: block.data.len() }
        );
        match &mut self.sink {
            Sink::Movie(movie) => movie.write_audio(block),
            Sink::Mxf(programme) => programme.write_audio(block),
            Sink::Numbered(files) => files.write_audio(block),
            Sink::Stdout { .. } => Ok(()),
        }
    }

    /// Completes, syncs and names the output. Returns its size in bytes.
    pub fn finish(self) -> Result<u64> {
        require!(self.frames > 0, NoFrames);
        match self.sink {
            Sink::Movie(movie) => movie.finish(),
            Sink::Mxf(programme) => programme.finish(),
            Sink::Numbered(files) => files.finish(),
            Sink::Stdout { bytes } => Ok(bytes),
        }
    }
}

fn check(Description { video, audio, .. }: &Description) -> Result<()> {
    video.format.check().map_err(Error::Format)?;
    let terms = [video.frame_rate, video.pixel_aspect].map(|ratio| ratio.num.min(ratio.den));
    require!(video.timescale > 0 && !terms.contains(&0), ZeroRatio);
    for track in audio {
        require!(
            track.rate > 0 && (1..=1024).contains(&track.channels),
            SoundFormat { channels: track.channels, rate: track.rate }
        );
    }
    Ok(())
}
