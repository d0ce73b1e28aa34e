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
    sound::Sound,
};
use super::{Error, Result, header::Codestream};
use crate::{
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
    let first = Codestreams::find(&first).ok().and_then(|found| Codestream::parse(found.fields[0]).ok());

    let source = options.source.map(|(path, options)| {
        let lossy_audio_pcm = options.lossy_audio_pcm.or(sound::rounded_to(&movie));
        Expected::open(path, &source::Options { lossy_audio_pcm, ..options.clone() }, entry, first.as_ref())
    });
    let (source, expected) = source.transpose()?.unzip();
    let judge =
        Judge::new(entry, first.as_ref().map(|first| &first.size), expected, options, track.sample_count());

    let (report, done) = (Mutex::new(Report::new(track.sample_count(), judge.format())), AtomicU64::new(0));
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
