//! The memory that either block coder fills, and its results on the host.

use super::{
    arguments::{CHUNK, Chunk},
    tables::slot_sizes,
};
use crate::{
    codestream::{Coder, Wavelet},
    encode::{
        backend::{CodedBlock, CodedFrame, Pass},
        constants::CODEWORD_SLACK,
        plan::{BlockSet, Plan},
    },
    error::Result,
    gpu::{Buffer, HostBuffer, Stream, View},
};

/// Places in the pools are 32-bit numbers.
pub(super) const MOST_PLACES: u64 = u32::MAX as u64;

#[derive(Default)]
pub(super) struct Coding {
    pub pool: Buffer<Chunk>,
    pub passes: Buffer<Pass>,
    /// What one launch is to do with each job.
    pub jobs: Buffer<u32>,
    pub coded: Buffer<CodedBlock>,
    pub block_count: usize,
    /// `coded`, which other bytes may follow, and `passes`.
    pub results: Option<(HostBuffer, HostBuffer)>,
}

impl Coding {
    /// The items that a typical frame takes of `pool`, `passes` and `coded`.
    fn shares(plan: &Plan) -> [usize; 3] {
        let [sample, all] = [BlockSet::Sample, BlockSet::All];
        let blocks = plan.blocks(sample).len().max(plan.blocks(all).len());
        if plan.style.coder == Coder::Ht {
            let chunks = |set| slot_sizes(plan, set).sum::<u32>() as usize;
            return [chunks(sample).max(chunks(all)), blocks, blocks];
        }
        // This follows `Room` in cuda/encode/pool.cuh, for a block with a typical number of bit-planes.
        let planes =
            if plan.style.wavelet == Wavelet::Reversible { plan.format.depth as usize - 2 } else { 3 };
        let passes = if plan.notes_passes() { 3 * (planes + 2) } else { 0 };
        let bytes = plan.format.samples() * (2 * planes + 3) / 2 * 17 / 16
            + blocks * (CHUNK * (3 * planes + 4) + CODEWORD_SLACK as usize + passes * size_of::<Pass>());
        [bytes.div_ceil(CHUNK), blocks * passes, blocks]
    }

    pub fn bytes_per_frame(plan: &Plan) -> usize {
        let [chunks, passes, blocks] = Self::shares(plan);
        chunks * CHUNK + passes * size_of::<Pass>() + blocks * size_of::<CodedBlock>()
    }

    pub fn reserve(&mut self, plan: &Plan, stream: &mut Stream, frames: usize) -> Result<()> {
        let [chunks, passes, blocks] = Self::shares(plan);
        stream.reserve(&mut self.pool, frames * chunks)?;
        stream.reserve(&mut self.passes, frames * passes)?;
        stream.reserve(&mut self.coded, frames * blocks)
    }

    /// A job's records on the GPU.
    pub fn records(&self, job: usize) -> View<'_, CodedBlock> {
        self.coded.view().part(job, self.block_count)
    }

    pub fn result(&self, job: usize) -> CodedFrame<'_> {
        let (records, passes) =
            self.results.as_ref().expect("results are read after a launch that succeeded");
        let bytes = self.block_count * size_of::<CodedBlock>();
        CodedFrame {
            blocks: bytemuck::cast_slice(&records[job * bytes..][..bytes]),
            passes: bytemuck::cast_slice(passes),
        }
    }
}
