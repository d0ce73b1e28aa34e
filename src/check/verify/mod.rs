//! Decoding every frame of a file, and comparing picture, sound and tags with their source.

mod expected;
mod fault;
mod frames;
mod quantisers;
mod report;
mod sound;
mod tags;
mod timing;
mod verdict;
mod wavelet;
mod workers;

use std::path::Path;

use self::{
    expected::Expected,
    fault::Caveat,
    frames::FrameReader,
    report::ProfileResult,
    sound::Sound,
    timing::Timing,
    verdict::Demands,
    workers::{FrameChecks, share_threads},
};
pub use self::{fault::Fault, report::Report};
use super::{Error, Result, profile::Checker};
use crate::{
    codestream::Codestream,
    container::read::{self, Codestreams, Track},
    convert::{Denoise, fit::Fit},
    picture::Rational,
    profile::Profile,
    source::{self, FrameRange, Item, Note, ProbedInput, Source},
};

/// What to compare a file with. Build one with `..Options::default()`.
#[derive(Clone, Debug, Default)]
pub struct Options<'a> {
    /// The input that the file was made from, and the options with which it was read. Without it,
    /// the frames are only decoded.
    pub source: Option<(&'a Path, &'a source::Options)>,
    /// The least PSNR of each frame in dB; infinity demands that all be exact. Unless it is set, every
    /// frame of a lossless file must be exact, and a lossy frame as close as its quantisers imply.
    pub min_psnr: Option<f64>,
    /// Each frame's squared error as the encoder reported it, to which the frame is then held.
    pub reported_errors: Option<&'a [f64]>,
    /// The filter that the encode applied to the source.
    pub denoise: Option<Denoise>,
    /// The size that the encode fitted the source to. For cinema, it is the file's unless set.
    pub fit: Option<Fit>,
    /// The profile whose rules every frame must keep.
    pub profile: Option<Profile>,
    /// For the profile's caps. Unless set, it is the file's, or else the source's, or else 24.
    pub frame_rate: Option<Rational>,
    /// All cores unless set.
    pub threads: Option<usize>,
}

/// Verifies anything that [`open`](super::open) takes.
///
/// `progress` gets the frames done and their total. An error means that the check could not be
/// made; what it finds is in the report.
pub fn verify(file: &Path, options: &Options, progress: impl Fn(u64, u64) + Sync) -> Result<Report> {
    let (movie, mut store) = super::open(file)?;
    let (track, entry) = movie.video().ok_or(Error::NoVideo)?;
    let first = track.samples().next().ok_or(Error::NoFrames)?;
    // A damaged first frame is found with the others.
    let first = read::read_at(&mut store, first.offset, first.size.into())?;
    let Codestreams { fields, jp2_header, .. } = Codestreams::find(&first).unwrap_or_default();
    let first = fields.first().and_then(|field| Codestream::parse(field).ok());

    let source = options.source.map(|(path, reading)| {
        let lossy_audio_pcm = reading.lossy_audio_pcm.or(sound::rounded_to(&movie));
        let input = ProbedInput::open(path, &source::Options { lossy_audio_pcm, ..reading.clone() })?;
        Expected::new(input, (options.denoise, options.fit), entry, first.as_ref())
    });
    let (mut source, expected) = source.transpose()?.unzip();
    let config = expected.as_ref().map(Expected::config).cloned();
    let demands = expected.as_ref().map(|expected| Demands {
        format: expected.format(),
        rounding: expected.rounding(),
        tolerance: expected.tolerance(),
        min_psnr: options.min_psnr,
        reported_errors: options.reported_errors.unwrap_or_default(),
    });
    let mut report = Report::new(track.sample_count(), expected.as_ref().map(Expected::format));
    report.caveats.extend(expected.as_ref().and_then(Expected::conversion));
    tags::check_codec(track, &mut report);

    let checker = options.profile.map(|profile| {
        let of_source = source.as_ref().map(|source| source.description().video.frame_rate);
        let known = options.frame_rate.or(usual_rate(track).filter(|_| movie.is_timed)).or(of_source);
        let frame_rate @ Rational { num, den } = known.unwrap_or(Rational::new(24, 1));
        let rate = Rational::new(num.saturating_mul(fields.len().max(1) as u32), den);
        let checker = Checker::new(profile, rate, first.as_ref());
        report.set_profile(
            first.as_ref().map(|first| ProfileResult { variant: checker.variant(first), frame_rate }),
            known.is_none(),
        );
        checker
    });

    let size = first.as_ref().map(|first| (first.size.width(), first.size.height()));
    let (width, height) = size.unwrap_or((entry.width.into(), entry.height.into()));
    let (workers, threads_each) = share_threads(options.threads, u64::from(width) * u64::from(height), track);
    let reader = FrameReader {
        entry: entry.clone(),
        jp2_header: jp2_header.map(Vec::from),
        expected,
        checker,
        bounds_by_quantisers: options.min_psnr.is_none() || options.reported_errors.is_some(),
        largest_frame: track.runs.iter().map(|run| run.size.into()).max().unwrap_or(0),
        threads_each,
    };
    let mut frames =
        FrameChecks::start(reader, workers, demands, |done| progress(done, track.sample_count()))?;
    let mut sound = Sound::new(&movie, track, source.as_ref().map(|source| &source.description().audio[..]));
    let mut samples = track.samples();
    if let Some(source) = &mut source {
        let mut timing = Timing::new(&movie, track, source);
        for item in &mut *source {
            match item? {
                Item::Audio(block) => sound.compare(&mut store, &block)?,
                Item::Video(timed) => {
                    let sample = samples.next();
                    timing.add(timed.duration, sample.as_ref());
                    sample.inspect(|sample| frames.add(&mut store, sample, Some(timed.frame), &mut report));
                }
            }
        }
        timing.finish(&mut report);
    }
    samples.for_each(|sample| frames.add(&mut store, &sample, None, &mut report));
    frames.finish(&mut report);
    let tracks_with_sound = sound.finish(&mut store, &mut report)?;
    if let Some((source, (_, reading))) = source.zip(options.source) {
        let mut description = source.description().clone();
        config.inspect(|config| config.fit_tags(&mut description.video));
        tags::compare(&movie, &mut store, &description, &tracks_with_sound, &mut report)?;
        report.caveats.extend(caveats(&source, reading, options));
    }
    Ok(report.finish())
}

/// How the input differs from what `source` gave of it.
fn caveats(source: &Source, reading: &source::Options, options: &Options) -> Vec<Caveat> {
    let damage = source.damage();
    let is_filtered = reading.filter.is_some() || reading.pix_fmt.is_some() || options.denoise.is_some();
    let chosen = [
        damage.first().map(|first| Caveat::Damage { count: damage.len() as u64, first: first.to_string() }),
        is_filtered.then_some(Caveat::Filtered),
        (reading.frames != FrameRange::default()).then_some(Caveat::Range(reading.frames)),
        reading.audio_pcm.filter(|_| !source.description().audio.is_empty()).map(|_| Caveat::SoundConverted),
    ];
    let notes = source.notes().into_iter().filter(|note| note.is_loss() && !matches!(note, Note::LeftOut(_)));
    let omissions = source.omissions().into_iter().map(Caveat::LeftOut);
    chosen.into_iter().flatten().chain(omissions).chain(notes.map(Caveat::Noted)).collect()
}

/// The rate that the longest run of frames has.
fn usual_rate(track: &Track) -> Option<Rational> {
    let &(_, ticks) = track.durations.iter().max()?;
    (ticks > 0 && track.timescale > 0).then(|| Rational::new(track.timescale, ticks))
}
