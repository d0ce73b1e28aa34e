//! Decoding every frame of a file, and comparing picture and sound with their source.

mod frames;
mod likeness;
mod report;
mod sound;

use std::{
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
    thread,
};

use parking_lot::Mutex;
pub use report::Report;

use self::{
    frames::{Expected, Job, Judge},
    report::ProfileResult,
    sound::Sound,
};
use super::{Error, Result, header::Codestream, profile::Checker};
use crate::{
    Denoise, Profile, Rational,
    container::read::{self, Codestreams, Movie, Store, Track},
    source::{self, Item, Source},
};

/// What to compare a file with.
#[derive(Clone, Debug, Default)]
pub struct Options<'a> {
    /// The input that the file was made from, and the options with which it was read. Without it,
    /// the frames are only decoded.
    pub source: Option<(&'a Path, &'a source::Options)>,
    /// The least PSNR of each frame in dB; infinity demands that all be exact. Unless it is set, a
    /// frame with the reversible wavelet must be exact, and any other must resemble its source.
    pub min_psnr: Option<f64>,
    /// The filter that the encode applied to the source.
    pub denoise: Option<Denoise>,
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
    let (track, entry) = movie.video().ok_or_else(|| Error::Unlike("it has no video track".into()))?;
    let first = track.samples().next().ok_or_else(|| Error::Unlike("it has no frames".into()))?;
    // A damaged first frame is found with the others.
    let first = read::read_at(&mut store, first.offset, first.size.into())?;
    let fields = Codestreams::find(&first).map(|found| found.fields).unwrap_or_default();
    let first = fields.first().and_then(|field| Codestream::parse(field).ok());

    let source = options.source.map(|(path, reading)| {
        let lossy_audio_pcm = reading.lossy_audio_pcm.or(sound::rounded_to(&movie));
        let reading = source::Options { lossy_audio_pcm, ..reading.clone() };
        Expected::open(path, &reading, options, entry, first.as_ref())
    });
    let (source, expected) = source.transpose()?.unzip();
    let mut judge =
        Judge::new(entry, first.as_ref().map(|first| &first.size), expected, options, track.sample_count());

    let mut report = Report::new(track.sample_count(), judge.format());
    if let Some(profile) = options.profile {
        let of_source = source.as_ref().map(|source| source.description().video.frame_rate);
        let known = options.frame_rate.or(usual_rate(track).filter(|_| movie.is_timed)).or(of_source);
        if known.is_none() {
            report.warn(None, "the file has no frame rate, so the caps are those for 24; give --fps".into());
        }
        let frame_rate @ Rational { num, den } = known.unwrap_or(Rational::new(24, 1));
        let rate = Rational::new(num.saturating_mul(fields.len().max(1) as u32), den);
        let checker = judge.checker.insert(Checker::new(profile, rate, first.as_ref()));
        report.profile =
            first.as_ref().map(|first| ProfileResult { variant: checker.variant(first), frame_rate });
    }

    let (report, done) = (Mutex::new(report), AtomicU64::new(0));
    let (queue, jobs) = crossbeam_channel::bounded::<Job>(1);
    thread::scope(|scope| {
        for jobs in std::iter::repeat_n(jobs, judge.workers) {
            let (judge, report, done, progress) = (&judge, &report, &done, &progress);
            scope.spawn(move || {
                for job in jobs {
                    let verdict = judge.examine(&job);
                    report.lock().add_frame(job.index, verdict);
                    progress(done.fetch_add(1, Ordering::Relaxed) + 1, track.sample_count());
                }
            });
        }
        // A send fails only if every worker has panicked, which the scope passes on.
        feed(&movie, track, &mut store, source, &report, move |job| drop(queue.send(job)))
    })?;
    Ok(report.into_inner().finish())
}

/// The rate that the longest run of frames has.
fn usual_rate(track: &Track) -> Option<Rational> {
    let &(_, ticks) = track.durations.iter().max()?;
    (ticks > 0 && track.timescale > 0).then(|| Rational::new(track.timescale, ticks))
}

/// Pairs each frame with the source's, and checks the timing and the sound on the way.
fn feed(
    movie: &Movie,
    track: &Track,
    store: &mut Store,
    source: Option<Source>,
    report: &Mutex<Report>,
    send: impl Fn(Job),
) -> Result<()> {
    let mut samples = (0..).zip(track.samples());
    let mut sound = Sound::new(movie, track, source.as_ref().map(|source| &source.description().audio[..]));
    if let Some(source) = source {
        let source_tick = 1.0 / f64::from(source.description().video.timescale);
        let (tick, mut source_ticks, mut frames) = (1.0 / f64::from(track.timescale), 0u64, 0);
        let mut mistimed = None;
        for item in source {
            match item? {
                Item::Audio(block) => sound.compare(store, &block)?,
                Item::Video(timed) => {
                    frames += 1;
                    source_ticks += u64::from(timed.duration);
                    let Some((index, sample)) = samples.next() else { continue };
                    let end = sample.time.saturating_add(sample.duration.into()) as f64 * tick;
                    let due = source_ticks as f64 * source_tick;
                    if movie.is_timed && (end - due).abs() > TIME_SLACK {
                        mistimed = mistimed.or(Some((index, end, due)));
                    }
                    let bytes = read::read_at(store, sample.offset, sample.size.into());
                    send(Job { index, bytes, source: Some(timed.frame) });
                }
            }
        }
        let stored = track.sample_count();
        if frames != stored {
            report.lock().fail(
                Some(frames.min(stored)),
                format!("the file has {stored} frames, and the source {frames}"),
            );
        }
        if let Some((index, end, due)) = mistimed {
            report
                .lock()
                .fail(Some(index), format!("it ends at {end:.4} s, and in the source at {due:.4} s"));
        }
    }
    for (index, sample) in samples {
        send(Job { index, bytes: read::read_at(store, sample.offset, sample.size.into()), source: None });
    }
    sound.finish(store, &mut report.lock())
}

/// In seconds. Matroska, for one, rounds times to the millisecond.
const TIME_SLACK: f64 = 0.001;
