//! Dividing the frames among reels, and writing each reel's picture track.

use std::{
    ops::Range,
    thread::{Scope, ScopedJoinHandle},
};

use bytes::Bytes;

use super::error::{PackageError, Result};
use crate::{
    container::{
        mxf::{self, Forecast, TrackFile},
        package::write::{
            destination::{Destination, NewTrack},
            lists::TrackAsset,
        },
    },
    picture::VideoTrack,
};

/// The frames of each reel. Every reel must have `least` of them.
pub(super) fn ranges(starts: &[u64], frames: u64, least: u64) -> Result<Vec<Range<u64>>> {
    let bounds = [&[0], starts, &[frames]].concat();
    let reel = |(index, pair): (usize, &[u64])| match pair[1].saturating_sub(pair[0]) {
        frames if frames < least => Err(PackageError::ShortReel { reel: index + 1, frames }),
        _ => Ok(pair[0]..pair[1]),
    };
    bounds.windows(2).enumerate().map(reel).collect()
}

/// The result of a thread, or its panic again.
pub(super) fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
}

/// Takes codestreams in order. A reel is finished on a thread of its own, while the next is written.
pub(super) struct PictureReels<'scope, 'env> {
    pub scope: &'scope Scope<'scope, 'env>,
    pub destination: &'env Destination,
    pub video: &'env VideoTrack,
    pub starts: &'env [u64],
    /// For all reels together.
    pub forecast: Forecast,
    pub open: Option<(NewTrack, TrackFile)>,
    pub finishing: Vec<ScopedJoinHandle<'scope, Result<TrackAsset>>>,
}

impl<'scope> PictureReels<'scope, '_> {
    pub fn write(&mut self, frame: u64, codestream: Bytes) -> Result<()> {
        if self.starts.contains(&frame) {
            self.close();
        }
        let (_, file) = match &mut self.open {
            Some(open) => open,
            None => {
                let new = self.destination.new_track("j2c");
                let descriptor = mxf::picture_descriptor(new.identity.standard, self.video, &codestream)?;
                let end = self.starts.get(self.finishing.len()).unwrap_or(&self.forecast.units);
                let forecast =
                    Forecast { units: end.saturating_sub(frame), frame_bytes: self.forecast.frame_bytes };
                let file = TrackFile::create(&new.path, &new.identity, descriptor, forecast)?;
                self.open.insert((new, file))
            }
        };
        Ok(file.write(codestream)?)
    }

    /// Ends the reel that is being written.
    pub fn close(&mut self) {
        if let Some((new, file)) = self.open.take() {
            self.finishing.push(self.scope.spawn(move || Ok(new.finished(file.finish()?))));
        }
    }
}
