//! Sound from separate files, added to any input so that it begins with the input's first frame.

use std::collections::VecDeque;

use super::{
    error::{Result, SoundError, StillNote},
    ffi::Memory,
    inventory::omissions::Omission,
    notes::Note,
    options::Options,
    reader::{Event, Header, Reader},
    sound_format::SoundFormat,
    stills::sound::SequenceSound,
};
use crate::picture::Catalogue;

/// The lengths of picture and sound may differ by this many seconds with no word of it. A header's count
/// of frames may be a guess.
const CLOSE: f64 = 0.5;

pub(super) struct AddedSound {
    input: Box<dyn Reader>,
    files: SequenceSound,
    /// The input's own tracks, which come first.
    own_tracks: usize,
    /// The seconds in a unit of the pictures' timestamps.
    time_base: f64,
    /// When the first picture begins, in seconds on the input's clock.
    origin: Option<f64>,
    /// The files are read up to this many seconds before the input goes on.
    wanted: f64,
    has_input_ended: bool,
    events: VecDeque<Event>,
}

impl AddedSound {
    /// Opens the files of [`Options::audio`], and adds their tracks to `header`.
    pub fn open(
        input: Box<dyn Reader>,
        header: &mut Header,
        options: &Options,
        memory: &Memory,
    ) -> Result<Self> {
        let mut files = SequenceSound::default();
        // Each file is wanted whole, whatever is chosen of the input.
        let reading = Options { no_audio: false, frames: Default::default(), seek: false, ..options.clone() };
        for path in &options.audio {
            let unreadable = |cause: String| SoundError::UnreadableFile { path: path.clone(), cause }.into();
            let tracks = files.tracks.len();
            let seconds = files.add(path, &reading, memory, unreadable)?;
            if files.tracks.len() == tracks {
                return Err(unreadable("it holds no sound".into()));
            }
            let pictures = header.frames.map(|frames| frames as f64 / f64::from(header.clock.frame_rate));
            let pictures = pictures.filter(|pictures| (pictures - seconds).abs() > CLOSE);
            let note = pictures.map(|pictures| StillNote::SoundLength { sound: seconds, pictures });
            header.notes.extend(note.map(Note::Still));
        }
        let own_tracks = header.audio.len();
        header.audio.extend_from_slice(&files.tracks);
        Ok(Self {
            input,
            files,
            own_tracks,
            time_base: header.clock.time_base.into(),
            origin: None,
            wanted: f64::NEG_INFINITY,
            has_input_ended: false,
            events: VecDeque::new(),
        })
    }
}

impl Reader for AddedSound {
    fn next(&mut self) -> Result<Option<Event>> {
        loop {
            if let Some(mut event) = self.events.pop_front() {
                if let Event::Sound(sound) = &mut event {
                    sound.track += self.own_tracks;
                    sound.time = sound.time.map(|time| time + self.origin.unwrap_or(0.0));
                }
                return Ok(Some(event));
            }
            if self.files.read_before(self.wanted, &mut self.events)? {
                continue;
            }
            if self.has_input_ended {
                return Ok(None);
            }
            let Some(event) = self.input.next()? else {
                (self.has_input_ended, self.wanted) = (true, f64::INFINITY);
                continue;
            };
            if let Event::Picture(picture) = &event {
                let time = picture.pts as f64 * self.time_base;
                self.wanted = time - *self.origin.get_or_insert(time);
            }
            return Ok(Some(event));
        }
    }

    fn stop_pictures(&mut self) {
        self.input.stop_pictures();
    }

    fn sound_formats(&mut self, time: f64) -> Result<Vec<Option<SoundFormat>>> {
        self.input.sound_formats(time)
    }

    fn catalogue(&self) -> (Catalogue, Option<String>) {
        self.input.catalogue()
    }

    fn omissions(&self) -> Vec<Omission> {
        self.input.omissions()
    }
}
