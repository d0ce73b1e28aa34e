//! NVIDIA's nvJPEG2000: the settings worth trying, and a search in place of its missing byte target.

mod lane;

use bytes::Bytes;
use lane::NvJpeg2000;

use super::{Goal, Job};
use crate::{
    bench::{Outcome, Run, lanes::Lane, mean_bytes, measurement::count},
    check::nvjpeg2000::Api,
};

/// It codes one frame at a time on each stream, and needs about this many to fill a large card.
const STREAMS: usize = 16;

pub(super) fn version() -> Outcome<String> {
    Ok(Api::get()?.version()?.map(|part| part.to_string()).join("."))
}

/// Each setting in words, with its run.
pub(super) fn time(job: &Job, goal: &Goal) -> Vec<(String, Outcome<Run>)> {
    let threads = job.threads.min(STREAMS);
    let depth = STREAMS.div_ceil(threads);
    let large_block_depths = if matches!(goal, Goal::Lossless) { &[depth][..] } else { &[depth, 2 * depth] };
    let mut runs = Vec::new();
    for (block, depths) in [(32, &[depth][..]), (64, large_block_depths)] {
        let quality = match *goal {
            Goal::Lossless => Ok(None),
            Goal::QFactor { quality, .. } => Ok(Some(quality)),
            Goal::Bytes { mean, .. } => {
                quality_for(mean, |quality| Ok(mean_bytes(&encode(job, block, quality)?))).map(Some)
            }
        };
        let blocks = format!("{block}x{block} blocks");
        match quality {
            Err(error) => runs.push((blocks, Err(error))),
            Ok(quality) => runs.extend(depths.iter().map(|&depth| {
                let streams = format!("{} streams on {}", threads * depth, count(threads, "thread"));
                let factor = quality.map(|quality| format!(", Q-factor {quality:.1}")).unwrap_or_default();
                let run = job.race(threads, depth).run(|| NvJpeg2000::new(job, block, quality));
                (format!("{blocks}, {streams}{factor}"), run)
            })),
        }
    }
    runs
}

/// The clip's codestreams, untimed.
pub(super) fn encode(job: &Job, block: u32, quality: f64) -> Outcome<Vec<Bytes>> {
    let mut lane = NvJpeg2000::new(job, block, Some(quality))?;
    let frame = |frame| {
        lane.submit(frame)?;
        lane.collect().map(Bytes::copy_from_slice)
    };
    (0..job.clip.frames.len()).map(frame).collect()
}

/// The Q-factor whose size is within 1% of `target`, or else the largest found below it: fewer
/// bytes are less work, so a miss favours the peer.
fn quality_for(target: u64, bytes_at: impl Fn(f64) -> Outcome<u64>) -> Outcome<f64> {
    const HALVINGS: usize = 12;
    let (mut low, mut high) = (1.0, 100.0);
    for _ in 0..HALVINGS {
        let middle = f64::midpoint(low, high);
        match bytes_at(middle)? {
            bytes if bytes.abs_diff(target) <= target / 100 => return Ok(middle),
            bytes if bytes < target => low = middle,
            _ => high = middle,
        }
    }
    Ok(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_meets_the_target_or_stays_below_it() {
        let size = |quality: f64| (1e7 / (101.0 - quality)) as u64;
        let reached = |target| size(quality_for(target, |quality| Ok(size(quality))).unwrap());
        for target in [120_000, 900_000, 4_000_000] {
            assert!(reached(target).abs_diff(target) <= target / 100, "{} for {target}", reached(target));
        }
        assert_eq!(reached(1000), size(1.0));
        assert!(reached(1 << 40) > size(99.9));
    }
}
