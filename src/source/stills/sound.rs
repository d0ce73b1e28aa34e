//! The WAV files that lie with a sequence, as its sound.

use std::{
    collections::{BTreeMap, VecDeque},
    path::{Path, PathBuf},
};

use ffmpeg_next::Rational;

use super::numbering::{around_number, names_in};
use crate::{
    container::stills::sound_files,
    picture::{self, AudioTrack},
    source::{
        demux::Demuxer,
        error::{Error, Result, SoundDoubt, SoundError, StillError, StillNote},
        ffi::Memory,
        notes::Note,
        options::Options,
        reader::{DEFAULT_RATE, Event, chosen_rate},
        sound::file::SoundFile,
    },
};

/// How much the lengths may differ, in seconds, where they are all that tells the rate. The last packet of
/// compressed sound, which a WAV may have been made from, runs on by up to this.
const CLOSE: f64 = 0.05;
/// Where the rate is known, sound may be this much longer or shorter: by a leader, in seconds, or by a share
/// that is still well below the 4 % between 24 and 25 frames a second.
const LEADER: f64 = 1.0;
const SHARE: f64 = 0.01;
/// The rates of silent and sound film, television and their multiples, each with its NTSC twin from 24 up.
const USUAL_RATES: [i32; 10] = [24, 25, 30, 48, 50, 60, 16, 18, 100, 120];

struct Wav {
    path: PathBuf,
    file: SoundFile,
    /// The index of its first track among those of all files.
    first_track: usize,
    seconds: f64,
    /// When the latest sound that it gave begins, in seconds; infinite after its end.
    reached: f64,
}

/// Sound that begins with the first file of the sequence.
#[derive(Default)]
pub(crate) struct SequenceSound {
    wavs: Vec<Wav>,
    pub tracks: Vec<AudioTrack>,
}

impl SequenceSound {
    /// `frame` is any file of the sequence.
    pub fn open(frame: &Path, options: &Options, memory: &Memory) -> Result<Self> {
        let mut sound = Self::default();
        let found = match (!options.no_audio).then(|| find(frame)) {
            // The user has said which sound is meant.
            Some(Err(Error::Still(StillError::UnclearSound { .. }))) if !options.audio.is_empty() => {
                sound_files(frame)
            }
            found => found.transpose()?.unwrap_or_default(),
        };
        let is_given = |path: &Path| {
            options.audio.iter().any(|given| given.canonicalize().ok() == path.canonicalize().ok())
        };
        for path in found.iter().filter(|path| !is_given(path)) {
            let unreadable = |cause| StillError::UnreadableSound { path: path.clone(), cause }.into();
            sound.add(path, options, memory, unreadable)?;
        }
        Ok(sound)
    }

    /// Adds a file's tracks, and gives its length in seconds.
    pub fn add(
        &mut self,
        path: &Path,
        options: &Options,
        memory: &Memory,
        unreadable: impl Fn(String) -> Error,
    ) -> Result<f64> {
        if !path.metadata().map_err(|cause| unreadable(cause.to_string()))?.is_file() {
            return Err(unreadable("it is not a regular file".into()));
        }
        let options = &Options { raw: None, ..options.clone() };
        let open = || {
            Ok((
                Demuxer::open(path, options, memory)?.input().duration(),
                SoundFile::open(path, options, memory)?,
            ))
        };
        let (microseconds, file) = open().map_err(|error| match error {
            Error::Cancelled => error,
            _ => unreadable(error.to_string()),
        })?;
        let (first_track, seconds) = (self.tracks.len(), microseconds.max(0) as f64 / 1e6);
        self.tracks.extend(file.tracks());
        self.wavs.push(Wav { path: path.into(), file, first_track, seconds, reached: f64::NEG_INFINITY });
        Ok(seconds)
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.wavs.iter().map(|wav| wav.path.clone())
    }

    /// The rate of `frames` frames: the user's, or the `stated` one, or else the one that the sound's
    /// length gives. Fails where sound and picture would drift apart at that rate.
    pub fn frame_rate(
        &self,
        frames: u64,
        stated: Option<Rational>,
        options: &Options,
        notes: &mut Vec<Note>,
    ) -> Result<Rational> {
        let Some(sound) = self.wavs.iter().map(|wav| wav.seconds).reduce(f64::max) else {
            return Ok(chosen_rate(options.fps, stated, notes));
        };
        let pictures = |rate: Rational| frames as f64 / f64::from(rate);
        let misfit = |rate: Rational| (pictures(rate) - sound).abs();
        let fits = |rate: Rational| misfit(rate) <= LEADER.max(SHARE * sound);
        let public = |rate: Rational| picture::Rational::new(rate.0 as u32, rate.1 as u32);
        let doubt = |rate| {
            let cause = SoundDoubt::Length { sound, pictures: pictures(rate), rate: public(rate) };
            Err(StillError::UnclearSound { files: self.files().collect(), cause }.into())
        };
        if options.fps.is_none() && stated.is_none() {
            let ntsc = [24, 30, 48, 60, 120].map(|rate| Rational(1000 * rate, 1001));
            let rates = USUAL_RATES.map(|rate| Rational(rate, 1)).into_iter().chain(ntsc);
            let nearest =
                rates.min_by(|a, b| misfit(*a).total_cmp(&misfit(*b))).filter(|&rate| misfit(rate) <= CLOSE);
            let Some(rate) = nearest else { return doubt(DEFAULT_RATE) };
            notes.push(Note::Still(StillNote::RateFromSound { rate: public(rate) }));
            return Ok(rate);
        }
        let (rate, own) = (
            chosen_rate(options.fps, stated, notes),
            stated.map(|stated| chosen_rate(None, Some(stated), notes)),
        );
        match own.filter(|&own| misfit(own) <= CLOSE && misfit(own) < misfit(rate)) {
            Some(own) => Err(SoundError::LeftBehind { rate: public(own) }.into()),
            None if options.fps.is_none() && !fits(rate) => doubt(rate),
            None => {
                let note = StillNote::SoundLength { sound, pictures: pictures(rate) };
                notes.extend((misfit(rate) > CLOSE).then_some(Note::Still(note)));
                Ok(rate)
            }
        }
    }

    /// Reads on in the file that is furthest behind, unless all have reached `time`, in seconds. Says whether it did.
    pub fn read_before(&mut self, time: f64, events: &mut VecDeque<Event>) -> Result<bool> {
        let behind = self.wavs.iter_mut().filter(|wav| wav.reached < time);
        let Some(wav) = behind.min_by(|a, b| a.reached.total_cmp(&b.reached)) else { return Ok(false) };
        match wav.file.next()? {
            Some(Event::Sound(mut sound)) => {
                sound.track += wav.first_track;
                wav.reached = sound.time.unwrap_or(wav.reached);
                events.push_back(Event::Sound(sound));
            }
            Some(Event::Damage(cause)) => {
                events.push_back(Event::Damage(format!("{}: {cause}", wav.path.display())))
            }
            Some(other) => events.push_back(other),
            None => wav.reached = f64::INFINITY,
        }
        Ok(true)
    }
}

/// The WAV files of the sequence that `frame` is in: those that are named as this program names them,
/// or else the only one in its folder.
fn find(frame: &Path) -> Result<Vec<PathBuf>> {
    let folder = frame.parent().unwrap_or(Path::new("."));
    let mut names = names_in(folder)?;
    names.sort();
    let is_wav = |name: &&String| {
        let extension = Path::new(name).extension().unwrap_or_default();
        !name.starts_with('.')
            && ["wav", "bwf", "rf64", "w64"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    };
    let own_prefix =
        frame.file_name().and_then(|name| around_number(name.to_str()?)).map(|(prefix, _)| prefix);
    let prefixes = names.iter().filter_map(|name| Some((around_number(name)?.0, name)));
    let others: BTreeMap<_, _> = prefixes.filter(|(prefix, _)| Some(*prefix) != own_prefix).collect();
    let named = sound_files(frame);
    let claimed: Vec<_> =
        others.values().flat_map(|name| sound_files(&folder.join(name))).chain(named.clone()).collect();
    // `reel1.wav` is named for `reel1_0001.dpx`, and `reel10.wav` is not.
    let is_named_for = |name: &str, prefix: &str| {
        let stem = prefix.trim_end_matches(['_', '-', '.', ' ']);
        !stem.is_empty()
            && name.strip_prefix(stem).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    };
    let is_own = |name: &str| own_prefix.is_some_and(|prefix| is_named_for(name, prefix));
    let mut free: Vec<_> =
        names.iter().filter(is_wav).filter(|name| !claimed.contains(&folder.join(name))).collect();
    free.retain(|name| is_own(name) || !others.keys().any(|prefix| is_named_for(name, prefix)));
    let files = named.iter().cloned().chain(free.iter().map(|name| folder.join(name))).collect();
    let cause = match (&named[..], &free[..]) {
        (_, []) => return Ok(files),
        ([], [name]) if others.is_empty() || is_own(name) => return Ok(files),
        ([], [_]) => SoundDoubt::OtherSequences,
        _ => SoundDoubt::SeveralFiles,
    };
    Err(StillError::UnclearSound { files, cause }.into())
}
