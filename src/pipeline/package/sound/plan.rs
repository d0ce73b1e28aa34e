//! Where a package's sound comes from, and which mixes it forms.

use std::path::{Path, PathBuf};

use crossbeam_channel::Receiver;

use super::{
    channels::{Mix, Role},
    conform::{Conformer, Spool},
    mapping::{self, NamedTrack},
};
use crate::{
    container::package::Standard,
    picture::AudioBlock,
    pipeline::package::{
        error::{PackageError, Result},
        job::PackageJob,
        note::PackageNote,
        picture::PicturePlan,
    },
    source::Stem,
};

pub(crate) struct SoundPlan {
    /// The stems, or else the input alone. Mixes count their tracks in this order.
    pub inputs: Vec<SoundInput>,
    /// A DCP has exactly one, which may be silent.
    pub mixes: Vec<Mix>,
}

/// A file that has sound.
pub(crate) struct SoundInput {
    /// `None` for the input, whose sound comes along with its pictures.
    stem: Option<(PathBuf, Stem)>,
    /// `None` for a track that no mix uses.
    tracks: Vec<Option<NamedTrack>>,
    /// How much faster it is to play.
    speed: f64,
}

impl SoundPlan {
    pub fn new(job: &PackageJob, picture: &mut PicturePlan) -> Result<Self> {
        let mut inputs =
            job.stems.iter().map(|path| open_stem(path, job, picture)).collect::<Result<Vec<_>>>()?;
        if inputs.is_empty() {
            let named = |(track, number): (&_, u32)| {
                Some(NamedTrack {
                    name: format!("sound track {number}"),
                    file_stem: None,
                    track: Clone::clone(track),
                })
            };
            let tracks = picture.input.description().audio.iter().zip(1..).map(named).collect();
            inputs.push(SoundInput { stem: None, tracks, speed: speed(picture) });
        }
        let tracks: Vec<_> = inputs.iter().flat_map(|input| &input.tracks).flatten().cloned().collect();
        let is_cinema = job.standard == Standard::Dcp;
        let (mut mixes, others) = match &job.channels {
            Some(map) => (mapping::stated(&tracks, map)?, Vec::new()),
            None => mapping::evident(&tracks, is_cinema)?,
        };
        if is_cinema && mixes.len() > 1 {
            return Err(PackageError::SeveralMixes(mixes.len()));
        }
        if !is_cinema && mixes.iter().any(|mix| mix.origin(Role::Hi).or(mix.origin(Role::Vi)).is_some()) {
            return Err(PackageError::AccessChannel);
        }
        let notes = mixes.iter().map(|mix| PackageNote::Mix {
            soundfield: mix.soundfield_name(),
            channels: describe(mix, &tracks),
        });
        picture
            .notes
            .extend(notes.chain(others.iter().map(|mix| PackageNote::SoundLeftOut(describe(mix, &tracks)))));
        // Cinema servers expect a sound track, and IMF's core constraints demand one.
        if mixes.is_empty() {
            mixes.push(Mix::default());
            picture.notes.push(PackageNote::Silent);
        }
        for mix in &mut mixes {
            mix.language = job.language.clone().or(mix.language.take());
        }
        for (index, track) in inputs.iter_mut().flat_map(|input| &mut input.tracks).enumerate() {
            track.take_if(|_| {
                mixes.iter().flat_map(|mix| &mix.channels).all(|(_, origin)| origin.track != index)
            });
            if let Some(rate) =
                track.as_ref().map(|used| used.track.rate).filter(|rate| !(4000..=768_000).contains(rate))
            {
                return Err(PackageError::SampleRate(rate));
            }
        }
        Ok(Self { inputs, mixes })
    }
}

fn speed(picture: &PicturePlan) -> f64 {
    picture.rate.as_f64() / picture.video().frame_rate.as_f64()
}

fn open_stem(path: &Path, job: &PackageJob, picture: &mut PicturePlan) -> Result<SoundInput> {
    let mut stem = Stem::open(path, &job.source).map_err(PackageError::in_stem(path))?;
    let (name, range) = (path.display().to_string(), job.source.frames);
    // A mix for the cinema is often delivered at 24 already, for a picture that is still at 23.976.
    let (own, played) = (picture.video().frame_rate.as_f64(), picture.rate.as_f64());
    let frames =
        picture.input.expected_frames().filter(|_| range.end.is_none()).map(|frames| frames + range.start);
    let is_as_long =
        |rate: f64| frames.is_some_and(|frames| (stem.seconds() * rate - frames as f64).abs() < 0.5);
    let fits = is_as_long(played) && !is_as_long(own);
    picture.notes.extend(fits.then(|| PackageNote::StemFits(name.clone())));
    let time = |frame: u64| frame as f64 / if fits { played } else { own };
    stem.choose(time(range.start), range.end.map(time));

    let all = stem.tracks();
    let file_stem =
        path.file_stem().filter(|_| all.len() == 1).map(|name| name.to_string_lossy().into_owned());
    let tracks = all
        .into_iter()
        .map(|track| Some(NamedTrack { name: name.clone(), file_stem: file_stem.clone(), track }));
    let speed = if fits { 1.0 } else { speed(picture) };
    Ok(SoundInput { tracks: tracks.collect(), stem: Some((path.into(), stem)), speed })
}

/// As in `L,R from a.wav; C from b.wav`.
fn describe(mix: &Mix, tracks: &[NamedTrack]) -> String {
    let parts = mix.channels.chunk_by(|a, b| a.1.track == b.1.track).map(|own| {
        let roles: Vec<_> = own.iter().map(|(role, _)| role.name()).collect();
        format!("{} from {}", roles.join(","), tracks[own[0].1.track].name)
    });
    Vec::from_iter(parts).join("; ")
}

impl SoundInput {
    /// Conforms each track that is used into a nameless file in `folder`. `own` gives the input's sound.
    pub fn conform(self, own: Receiver<AudioBlock>, folder: &Path) -> Result<Vec<Option<Spool>>> {
        let begin = |track: Option<NamedTrack>| {
            track.map(|track| Conformer::new(track, self.speed, folder)).transpose()
        };
        let conformers = self.tracks.into_iter().map(begin).collect::<Result<Vec<_>, _>>();
        let mut conformers = conformers.map_err(PackageError::writing(folder))?;
        let mut push = |block: AudioBlock| {
            let pushed =
                conformers[block.track].as_mut().map_or(Ok(()), |conformer| conformer.push(&block.data));
            pushed.map_err(PackageError::writing(folder))
        };
        match self.stem {
            Some((path, mut stem)) => {
                stem.try_for_each(|block| push(block.map_err(PackageError::in_stem(&path))?))?
            }
            None => own.into_iter().try_for_each(push)?,
        }
        let spools = conformers.into_iter().map(|conformer| conformer.map(Conformer::finish).transpose());
        spools.collect::<Result<_, _>>().map_err(PackageError::writing(folder))
    }
}
