//! How the source, the decoder and the workers share the GPU's memory.
//!
//! Each takes its memory only as it goes, and a frame that finds none is left to OpenJPEG, which is a
//! hundred times as slow. So their plans must not add up to more than there is.

use super::tile_sums::Wavelet;
use crate::convert::gpu::{Batch, Recipe};

/// While one waits for the GPU, the others read the packets of lossy frames.
const MOST_WORKERS: usize = 4;
/// Each batch waits its turn among the decoder's long kernels, so it should have several frames. More
/// memory is better spent on the decoder, whose speed grows with the frames that it holds.
const BATCH_BYTES: usize = 320 << 20;
const MOST_FRAMES: usize = 32;
/// The workers take one part in so many of the memory for batches.
const MEMORY_PARTS: usize = 4;
/// A source that is read straight onto the GPU runs about so many frames ahead.
const UPLOADED_FRAMES: usize = 32;

/// What the memory that a verification needs depends on.
#[derive(Clone, Copy)]
pub(in crate::check::verify) struct Workload {
    /// The number of frames, if it is known.
    pub frames: Option<u64>,
    /// The bytes of one decoded frame.
    pub frame_bytes: usize,
    /// Whether the first frame is coded as lossless ones are, which need no wavelet.
    pub is_lossless: bool,
    /// Whether the source is decoded on the GPU, which may take all the memory for waiting frames.
    pub decodes_source: bool,
}

pub(super) struct MemoryPlan {
    pub workers: usize,
    /// The most frames that a worker takes at a time.
    pub batch: usize,
    pub for_decoder: usize,
}

impl MemoryPlan {
    /// There is a `recipe` if there is a source. The budgets are the GPU's for batches and for waiting frames.
    pub fn new(workload: &Workload, recipe: Option<&Recipe>, [for_batches, for_waiting]: [usize; 2]) -> Self {
        // A worker holds the decoded frames of its batch, as well as the source's at each step.
        let per_frame = workload.frame_bytes.max(1) + recipe.map_or(0, Batch::bytes_per_frame);
        let for_wavelet = recipe.filter(|_| !workload.is_lossless).map_or(0, |it| Wavelet::bytes(&it.result));
        let (share, frames) =
            (for_batches / MEMORY_PARTS, workload.frames.map_or(usize::MAX, |all| all as usize));
        let workers = (share / (per_frame + for_wavelet)).min(frames).clamp(1, MOST_WORKERS);
        let batch_bytes = (share / workers).saturating_sub(for_wavelet).min(BATCH_BYTES);
        let batch = (batch_bytes / per_frame).min(frames).clamp(1, MOST_FRAMES);
        let source_bytes =
            recipe.map_or(0, |it| it.planes.iter().map(|plane| plane.row_bytes * plane.rows).sum());
        let ahead = if workload.decodes_source {
            for_waiting
        } else {
            for_waiting.min(UPLOADED_FRAMES * source_bytes)
        };
        // One more batch of source frames waits for a worker.
        let taken = workers * (batch * per_frame + for_wavelet) + batch * source_bytes + ahead;
        Self { workers, batch, for_decoder: (for_batches + for_waiting).saturating_sub(taken) }
    }
}
