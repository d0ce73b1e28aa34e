//! How many software decoders a stream gets, and how they share the cores.

use ffmpeg_next::{Stream, codec::Id};

use super::{
    ffmpeg::{Lane, Pictures, Template},
    parallel::{Lanes, Pace},
    split_points::SplitPoints,
};
use crate::source::{
    Options,
    demux::is_uncompressed,
    error::Result,
    ffi::{Memory, Threads},
    options::frames_in_budget,
};

/// The threads on the slices of one frame. More cost ProRes time, while FFV1 needs them in long GOPs.
const PRORES_THREADS: usize = 2;
const FFV1_THREADS: usize = 8;
/// A lane may run this far ahead in FFV1, which FFmpeg writes in GOPs of 12 unless told otherwise.
const LONGEST_GOP: usize = 16;

/// What decides the crew, beside the codec.
pub(crate) struct Needs {
    pub frame_bytes: usize,
    /// Whether every frame decodes with no other.
    pub is_independent: bool,
    pub is_file: bool,
    /// Whether it is Y4M or has no header.
    pub is_bare: bool,
    /// Whether decoding begins at a key frame in the middle.
    pub starts_midway: bool,
}

pub(crate) fn open_decoder(
    stream: &Stream,
    needs: &Needs,
    options: &Options,
    memory: &Memory,
) -> Result<Box<dyn Pictures>> {
    let (codec, threads) = (stream.parameters().id(), options.decoding_threads(needs.frame_bytes));
    // FFmpeg's frame threads each idle until their frame is fetched, and give nothing until all are
    // fed. Lanes take their work from a queue, and share each frame among a few threads.
    let sliced = |most| Lane::open(stream, Threads::Slices(threads.min(most)), memory, None);
    let start = |count, open: &dyn Fn() -> Result<Lane>, cuts, pace| {
        let lanes = (0..count).map(|_| open()).collect::<Result<_>>()?;
        Ok(Box::new(Lanes::start(lanes, cuts, pace)) as Box<dyn Pictures>)
    };
    match codec {
        _ if is_uncompressed(codec) && needs.is_independent => {
            // Other containers have ways of their own with raw video, such as flipping it.
            let is_plain = codec == Id::V210 || needs.is_bare;
            let template = (is_plain && !options.is_filtered()).then(Template::default);
            let plain = || Lane::open_plain(stream, memory, template.clone());
            let (may_upload, shared) = (needs.is_file && template.is_some(), memory.clone());
            // A pipe's frames are not held back for others that may be long in coming.
            let otherwise = if needs.is_file { threads } else { 1 };
            let packets = Box::new(move || if may_upload { shared.read_ahead(threads) } else { otherwise });
            start(
                threads,
                &plain,
                SplitPoints::Everywhere,
                Pace { packets, at_first: 1, stretches: usize::MAX },
            )
        }
        Id::PRORES => {
            // Enough to keep the cores busy while a GPU starts.
            let packets = threads * 3 / 2;
            let pace = Pace::steady(packets, packets);
            start(threads.div_ceil(PRORES_THREADS), &|| sliced(PRORES_THREADS), SplitPoints::Everywhere, pace)
        }
        // A damaged slice is patched from the frame before, which only a lone decoder always has.
        Id::FFV1 if !options.tolerate_errors => {
            let packets = frames_in_budget(needs.frame_bytes).min(threads * LONGEST_GOP);
            start(threads, &|| sliced(FFV1_THREADS), SplitPoints::Ffv1, Pace::steady(packets, threads + 2))
        }
        _ => {
            let mut lane = Lane::open(stream, Threads::Frames(threads), memory, None)?;
            if needs.starts_midway {
                lane.decoder.forgive_start();
            }
            Ok(Box::new(lane))
        }
    }
}
