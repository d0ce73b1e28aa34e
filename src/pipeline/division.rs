//! Which frames a part has, and what tells one job from another.

use std::time::SystemTime;

use super::{Error, Job};
use crate::{
    container::Part,
    source::{self, FrameRange, demux::survey},
};

impl Job {
    /// The frames of the whole job, before any filter and without decoding them.
    pub fn count_frames(&self) -> Result<u64, Error> {
        let FrameRange { start, end } = self.source.frames;
        let all = survey::count_frames(&self.input, &self.source)?;
        Ok(end.unwrap_or(u64::MAX).min(all).saturating_sub(start))
    }

    /// The last part runs to the job's end, so no frame is lost if the count is off.
    pub(super) fn frames_of(&self, Part { index, count }: Part) -> Result<FrameRange, Error> {
        let (frames, whole) = (self.count_frames()?, self.source.frames);
        if frames < count.into() {
            return Err(Error::TooFewFrames { frames, parts: count });
        }
        let bound =
            |index: u32| whole.start + (u128::from(frames) * u128::from(index) / u128::from(count)) as u64;
        Ok(FrameRange {
            start: bound(index - 1),
            end: if index == count { whole.end } else { Some(bound(index)) },
        })
    }

    /// Digests of the input, and of all else that shapes the output. They are the same on any machine.
    pub fn digests(&self) -> Result<[String; 2], Error> {
        let options = source::Options { threads: None, ..self.source.clone() };
        let choices = format!("{:?}", (env!("CARGO_PKG_VERSION"), &self.settings, options, self.strict));
        Ok([survey::fingerprint(&survey::files(&self.input)?)?, source::digest(choices.as_bytes())])
    }

    /// One line that changes with the job, and whenever a file of its input is written to.
    pub(super) fn journal_head(&self) -> Result<String, Error> {
        let modified = |path: &std::path::PathBuf| path.metadata().and_then(|about| about.modified()).ok();
        let latest: Option<SystemTime> = survey::files(&self.input)?.iter().filter_map(modified).max();
        let job = format!("{:?}", (self.digests()?, self.part, latest));
        Ok(format!("mj2 journal {}", source::digest(job.as_bytes())))
    }
}
