//! NVIDIA's nvJPEG2000: the settings worth trying, and a search in place of its missing byte target.

mod decoder;
mod encoder;

use bytes::Bytes;
use decoder::NvJpeg2000Decoder;
use encoder::NvJpeg2000;

use super::{PeerGoal, Workload, quality_for};
use crate::{
    Coder,
    bench::{
        Attempt, Run,
        decoding::{CodedClip, DecodeRun},
        mean_bytes,
        peer::timing::PeerCodec,
    },
    check::nvjpeg2000::Api,
    text::counted,
};

/// It codes one frame at a time on each stream, and needs about this many to fill a large card.
const STREAMS: usize = 16;

pub(super) fn version() -> Attempt<String> {
    Ok(Api::get()?.version()?.map(|part| part.to_string()).join("."))
}

/// Each setting in words, with its run.
pub(super) fn time(workload: &Workload, goal: &PeerGoal) -> Vec<(String, Attempt<Run>)> {
    let threads = workload.threads.min(STREAMS);
    let with = |threads: usize, streams: usize| (threads, streams.div_ceil(threads));
    let usual = with(threads, STREAMS);
    let settings = match (workload.coder, goal) {
        (Coder::Ht, _) => vec![(64, vec![usual, with(threads.div_ceil(2), STREAMS)])],
        (Coder::Ebcot, PeerGoal::Lossless) => vec![(32, vec![usual]), (64, vec![usual])],
        (Coder::Ebcot, _) => vec![(32, vec![usual]), (64, vec![usual, (threads, 2 * usual.1)])],
    };
    let mut runs = Vec::new();
    for (block, shapes) in settings {
        let quality = match *goal {
            PeerGoal::Lossless => Ok(None),
            PeerGoal::QFactor { quality, .. } => Ok(Some(quality)),
            PeerGoal::Bytes { mean, .. } => {
                quality_for(mean, |quality| Ok(mean_bytes(&encode(workload, block, quality)?))).map(Some)
            }
        };
        let blocks = format!("{block}x{block} blocks");
        match quality {
            Err(error) => runs.push((blocks, Err(error))),
            Ok(quality) => runs.extend(shapes.into_iter().map(|(threads, depth)| {
                let streams = format!("{} streams on {}", threads * depth, counted(threads, "thread"));
                let factor = quality.map(|quality| format!(", Q-factor {quality:.1}")).unwrap_or_default();
                let run = workload.timing(threads, depth).run(|| NvJpeg2000::new(workload, block, quality));
                (format!("{blocks}, {streams}{factor}"), run)
            })),
        }
    }
    runs
}

/// The same for its decoder, whose frames stay on the GPU if they are `resident`.
pub(super) fn time_decoding(
    workload: &Workload,
    coded: &CodedClip,
    resident: bool,
) -> Vec<(String, Attempt<DecodeRun>)> {
    let threads = workload.threads.min(STREAMS);
    let with = |streams: usize| {
        let depth = streams.div_ceil(threads);
        let new = || NvJpeg2000Decoder::new(coded, workload.gpu.ok_or("it needs a GPU")?, resident);
        let setting = format!("{} streams on {}", threads * depth, counted(threads, "thread"));
        (setting, workload.timing(threads, depth).run_decoders(new))
    };
    vec![with(STREAMS), with(2 * STREAMS)]
}

/// The clip's codestreams, untimed.
pub(super) fn encode(workload: &Workload, block: u32, quality: f64) -> Attempt<Vec<Bytes>> {
    NvJpeg2000::new(workload, block, Some(quality))?.encode_clip(workload.clip)
}
