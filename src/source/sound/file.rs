//! A file of sound alone, such as the WAV beside an image sequence.

use std::{collections::VecDeque, path::Path};

use ffmpeg_next::codec::Id;

use super::streams::SoundStreams;
use crate::{
    picture::AudioTrack,
    source::{demux::Demuxer, error::Result, ffi::Memory, options::Options, reader::Event},
};

pub(crate) struct SoundFile {
    demuxer: Demuxer,
    streams: SoundStreams,
    events: VecDeque<Event>,
    has_ended: bool,
}

impl SoundFile {
    pub fn open(path: &Path, options: &Options, memory: &Memory) -> Result<Self> {
        let options = Options { raw: None, ..options.clone() };
        let mut demuxer = Demuxer::open(path, &options, memory)?;
        let streams = SoundStreams::open(&mut demuxer, None, path, &options, memory)?;
        let indices: Vec<_> = streams.indices().collect();
        demuxer.select(&indices, Id::None);
        demuxer.account_for(&indices)?;
        Ok(Self { demuxer, streams, events: VecDeque::new(), has_ended: false })
    }

    pub fn tracks(&self) -> Vec<AudioTrack> {
        self.streams.tracks()
    }

    /// The next sound or damage, or `None` at the end. Tracks count from 0 within this file.
    pub fn next(&mut self) -> Result<Option<Event>> {
        while self.events.is_empty() && !self.has_ended {
            if self.streams.release(None, &mut self.events)? {
                continue;
            }
            if let Some(mut next) = self.demuxer.next()? {
                self.events.extend(next.fault.take().map(Event::Damage));
                self.streams.take(&self.demuxer, next, 0)?;
            } else {
                self.streams.finish(&mut self.events)?;
                self.events.extend(self.demuxer.settle()?.map(Event::Damage));
                self.has_ended = true;
            }
        }
        Ok(self.events.pop_front())
    }
}
