//! Taking an input's codestreams as they are, if they keep the profile already.

use std::path::Path;

use bytes::Bytes;

use super::{
    error::{PackageError, Result},
    job::PackageJob,
    note::PackageNote,
    picture::PicturePlan,
};
use crate::{
    codestream::{Codestream, ImageSize},
    container::read::{self, Codestreams, Movie, Sample, Store},
    encode::plan::Settings,
    profile::{Profile, checker::Checker},
    source::{self, find_sequence},
};

/// The chosen frames of a JPEG 2000 input.
pub(super) struct StoredFrames {
    store: Store,
    samples: std::vec::IntoIter<Sample>,
    /// The input's number for the next frame.
    next: u64,
    checker: Checker,
    size: ImageSize,
}

impl StoredFrames {
    /// `None` if the input has to be coded. If it is JPEG 2000 all the same, `plan` gets a note that says why.
    pub fn open(job: &PackageJob, plan: &mut PicturePlan, profile: Profile) -> Option<Self> {
        let (movie, store) = open_movie(&job.input).filter(|_| !job.recode)?;
        let (track, _) = movie.video()?;
        let range = plan.reading.frames;
        let end = range.end.unwrap_or(u64::MAX);
        let samples: Vec<_> = track.samples().take(end as usize).skip(range.start as usize).collect();
        let (mut store, first) = (store, *samples.first()?);
        let first = read::read_at(&mut store, first.offset, first.size.into()).ok()?;
        let first = Codestream::parse(Codestreams::find(&first).ok()?.fields[0]).ok()?;
        let checker = Checker::new(profile, plan.rate, Some(&first));

        let findings = checker.check(&first);
        let is_changed = plan.reading.filter.is_some()
            || plan.reading.pix_fmt.is_some()
            || plan.config().coded_format() != plan.video().format
            || plan.settings.fit.is_some();
        let is_edited = track.edits.len() > 1 || track.start(movie.timescale) != 0.0;
        let reasons = [
            (Settings { fit: None, ..job.settings.clone() } != Settings::default())
                .then(|| "the coding was chosen".into()),
            findings.breaches.into_iter().chain(findings.warnings).next(),
            is_changed.then(|| "its pictures must change".into()),
            is_edited.then(|| "it has an edit list".into()),
            plan.reading.tolerate_errors.then(|| "damage is tolerated".into()),
        ];
        let reason = reasons.into_iter().flatten().next();
        plan.notes.push(reason.clone().map_or(PackageNote::Wrapped, PackageNote::CodedAgain));
        reason.is_none().then(|| Self {
            store,
            samples: samples.into_iter(),
            next: range.start,
            checker,
            size: first.size,
        })
    }

    /// How many are left.
    pub fn frames(&self) -> u64 {
        self.samples.len() as u64
    }

    /// The mean bytes of those.
    pub fn mean_bytes(&self) -> u64 {
        let bytes: u64 = self.samples.as_slice().iter().map(|sample| u64::from(sample.size)).sum();
        bytes.div_ceil(self.frames().max(1))
    }

    /// The codestream of a sample, or the rule that it breaks.
    fn codestream(&self, sample: &Bytes) -> Result<Bytes, String> {
        let found = Codestreams::find(sample).map_err(|error| error.to_string())?;
        let [bytes] = found.fields[..] else { return Err("it has two fields".into()) };
        let codestream = Codestream::parse(bytes).and_then(|parsed| parsed.check_lengths().map(|()| parsed));
        let codestream = codestream.map_err(|error| format!("its codestream is malformed: {error}"))?;
        let resized = (codestream.size != self.size).then(|| "its SIZ differs from the first frame's".into());
        let breach = self.checker.check(&codestream).breaches.into_iter().chain(resized).next();
        breach.map_or_else(|| Ok(sample.slice_ref(&bytes[..codestream.len])), Err)
    }
}

impl Iterator for StoredFrames {
    type Item = Result<Bytes>;

    fn next(&mut self) -> Option<Result<Bytes>> {
        let (sample, frame) = (self.samples.next()?, self.next);
        self.next += 1;
        Some(match read::read_at(&mut self.store, sample.offset, sample.size.into()) {
            Ok(bytes) => {
                self.codestream(&bytes.into()).map_err(|rule| PackageError::NotWrappable { frame, rule })
            }
            Err(error) => Err(source::Error::Unreadable(std::io::Error::other(error).into()).into()),
        })
    }
}

/// `None` for an input that is not of the kinds that hold JPEG 2000, or cannot be read twice.
fn open_movie(path: &Path) -> Option<(Movie, Store)> {
    match find_sequence(path).ok()? {
        Some(files) => Movie::open_numbered(&files).ok(),
        None => Movie::open(path).ok(),
    }
}
