//! A file of sound that the user names to go with some pictures.

use std::path::Path;

use super::{file::SoundFile, sync::Sound};
use crate::{
    cancel::Cancellation,
    picture::{AudioBlock, AudioTrack},
    source::{
        demux::Demuxer,
        error::{Error, Result, SoundError},
        ffi::Memory,
        options::Options,
        reader::Event,
    },
};

/// Yields each track's sound from the file's start, with any holes filled.
pub(crate) struct Stem {
    file: SoundFile,
    sound: Sound,
    /// The time of the file's start, and its length, in seconds.
    origin: f64,
    seconds: f64,
    cancel: Cancellation,
    has_ended: bool,
}

impl Stem {
    /// Of `options`, only the means of cancelling counts.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        /// How long a change of format may be at the start and still be passed over, in seconds.
        const PERIOD: f64 = 0.04;
        let options = Options { align_audio: true, cancel: options.cancel.clone(), ..Options::default() };
        if path.metadata().is_ok_and(|about| !about.is_file()) {
            return Err(Error::unreadable(std::io::Error::other("it is not a regular file")));
        }
        let (memory, cancel) = (Memory::default(), options.cancel.clone());
        let (demuxer, file) =
            (Demuxer::open(path, &options, &memory)?, SoundFile::open(path, &options, &memory)?);
        if file.tracks().is_empty() {
            return Err(SoundError::NoneInStem.into());
        }
        let streams = demuxer
            .input()
            .streams()
            .filter(|stream| stream.start_time() != ffmpeg_next::ffi::AV_NOPTS_VALUE);
        let starts = streams.map(|stream| stream.start_time() as f64 * f64::from(stream.time_base()));
        let origin = starts.reduce(f64::min).unwrap_or(0.0).max(0.0);
        let (sound, seconds) =
            (Sound::new(&file.tracks(), &options, PERIOD), demuxer.input().duration() as f64 / 1e6);
        Ok(Self { file, sound, origin, seconds, cancel, has_ended: false })
    }

    pub fn tracks(&self) -> Vec<AudioTrack> {
        self.file.tracks()
    }

    /// Its length, as far as the header tells.
    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    /// Says which stretch is wanted, in seconds. It must be called before the first block is taken.
    pub fn choose(&mut self, start: f64, end: Option<f64>) {
        self.sound.advance(self.origin + start);
        self.sound.close(self.origin + end.unwrap_or(f64::INFINITY));
    }

    fn next_block(&mut self) -> Result<Option<AudioBlock>> {
        loop {
            let block = self.sound.pop()?;
            if block.is_some() || self.has_ended || self.sound.is_complete() {
                return Ok(block);
            }
            match self.file.next()? {
                _ if self.cancel.is_cancelled() => return Err(Error::Cancelled),
                Some(Event::Sound(sound)) => self.sound.push(sound)?,
                Some(Event::Damage(cause)) => return Err(SoundError::DamagedStem(cause).into()),
                Some(_) => {}
                None => self.has_ended = true,
            }
        }
    }
}

impl Iterator for Stem {
    type Item = Result<AudioBlock>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_block().transpose()
    }
}
