//! Interleaving conformed tracks into the sound files of a package.

use std::ops::Range;

use rayon::prelude::*;

use super::{SAMPLE_BYTES, SAMPLE_RATE, channels::Mix, conform::Spool, samples_in};
use crate::{
    container::{
        mxf::{self, Forecast, TrackFile},
        package::{
            Standard,
            write::{destination::Destination, lists::TrackAsset},
        },
    },
    picture::{AudioTrack, Pcm, Rational},
    pipeline::{
        self,
        package::{
            error::{PackageError, Result},
            job::PackageJob,
        },
    },
};

/// A track file for each mix in each of the reels, whose frames are `ranges`.
pub(crate) fn reels(
    job: &PackageJob,
    destination: &Destination,
    mixes: &[Mix],
    spools: &[Option<Spool>],
    ranges: &[Range<u64>],
    rate: Rational,
) -> Result<Vec<TrackAsset>> {
    let write = |(mix, frames): (&Mix, &Range<u64>)| {
        let (new, slots) = (destination.new_track("pcm"), mix.slots(job.standard));
        let track = AudioTrack::new(SAMPLE_RATE, slots.len() as u16, Pcm::S24);
        let descriptor =
            mxf::sound_descriptor(&new.identity, &track, rate, &mix.labels(job.standard, &job.title));
        let [start, end] = [frames.start, frames.end].map(|frame| samples_in(frame, rate));
        let units = if job.standard == Standard::Dcp { frames.end - frames.start } else { end - start };
        let mut file =
            TrackFile::create(&new.path, &new.identity, descriptor, Forecast { units, frame_bytes: None })?;
        let origins: Vec<_> = slots.into_iter().map(|slot| mix.origin(slot?)).collect();
        for start in (start..end).step_by(SAMPLE_RATE as usize) {
            if job.source.cancel.is_cancelled() {
                return Err(pipeline::Error::Cancelled.into());
            }
            let count = (end - start).min(SAMPLE_RATE.into()) as usize;
            let mut second = vec![[0; SAMPLE_BYTES]; count * origins.len()];
            for (track, spool) in
                spools.iter().enumerate().filter_map(|(track, spool)| Some((track, spool.as_ref()?)))
            {
                let bytes = spool.read(start, count).map_err(PackageError::writing(&job.output))?;
                for (slot, origin) in origins.iter().enumerate() {
                    let Some(origin) = origin.filter(|origin| origin.track == track) else { continue };
                    let samples = bytes.as_chunks().0.chunks_exact(spool.channels);
                    second
                        .chunks_exact_mut(origins.len())
                        .zip(samples)
                        .for_each(|(to, from)| to[slot] = from[origin.channel]);
                }
            }
            file.write(second.into_flattened().into())?;
        }
        Ok(new.finished(file.finish()?))
    };
    let files: Vec<_> = mixes.iter().flat_map(|mix| ranges.iter().map(move |range| (mix, range))).collect();
    files.into_par_iter().map(write).collect()
}
