//! The HT block coder on the card (cuda/ht_cleanup.cu).
//!
//! Each block has a slot of its own in the pool, which the longest pass would fit.

use bytemuck::NoUninit;

use super::{
    Shared,
    coding::{CHUNK, Coding, MOST_PLACES},
};
use crate::{
    encode::{
        backend::{CodedBlock, FrameCoding, Pass, StageTimer},
        plan::{BlockSet, Plan},
        rounding::Rounding,
    },
    error::{Error, Result},
    gpu::card::{Address, Buffer, Queue},
};

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct HtArgs {
    coefficients: Address,
    frame_words: u64,
    blocks: Address,
    slots: Address,
    jobs: Address,
    tables: Address,
    coded: Address,
    passes: Address,
    pool: Address,
    block_count: u32,
    band_count: u32,
    job_words: u32,
    frame_chunks: u32,
    rounding: Rounding,
}

/// The size of each block's slot, in chunks. A quad takes at most 96 bits of MagSgn, 15 of VLC and 2
/// of MEL, and stuffing adds one in 15.
fn slot_sizes(plan: &Plan, set: BlockSet) -> impl Iterator<Item = u32> {
    plan.blocks(set).iter().map(|block| u32::from(block.width.div_ceil(2) * block.height.div_ceil(2)) + 1)
}

/// Where the slots of a set of blocks start within a frame's part of the pool.
#[derive(Default)]
pub(super) struct Slots {
    starts: Buffer,
    chunks: u32,
}

impl Slots {
    pub fn new(plan: &Plan, set: BlockSet, queue: &mut Queue) -> Result<Self> {
        let mut chunks = 0;
        let start = |size| {
            chunks += size;
            chunks - size
        };
        let starts: Vec<u32> = slot_sizes(plan, set).map(start).collect();
        Ok(Self { starts: queue.buffer_with(&starts)?, chunks })
    }
}

/// The bytes that a frame takes of the pool, the passes and the records.
pub(super) fn shares(plan: &Plan) -> [usize; 3] {
    let sets = [BlockSet::Sample, BlockSet::All];
    let chunks = sets.map(|set| slot_sizes(plan, set).sum::<u32>() as usize);
    let blocks = sets.map(|set| plan.blocks(set).len());
    let blocks = blocks[0].max(blocks[1]);
    [chunks[0].max(chunks[1]) * CHUNK, blocks * size_of::<Pass>(), blocks * size_of::<CodedBlock>()]
}

impl Coding {
    pub fn run_ht(
        &mut self,
        Shared { plan, tables, buffers, .. }: &Shared,
        queue: &mut Queue,
        coefficients: Address,
        set: BlockSet,
        jobs: &[FrameCoding],
        timer: &mut StageTimer,
    ) -> Result<()> {
        self.results = None;
        self.block_count = plan.blocks(set).len();
        let (items, slots) = (self.block_count * jobs.len(), tables.slots(set));
        if u64::from(slots.chunks) * jobs.len() as u64 > MOST_PLACES {
            return Err(Error::OutOfMemory("the blocks of one launch would take over 64 GiB".into()));
        }
        let drops = jobs.iter().any(|job| !job.dropped_planes.is_empty());
        let job_words = 1 + plan.geometry.bands.len() + if drops { self.block_count.div_ceil(4) } else { 0 };
        let mut table = Vec::with_capacity(jobs.len() * job_words);
        for (count, job) in (1..).zip(jobs) {
            table.push(job.frame as u32);
            table.extend(job.quantiser.multipliers.iter().map(|multiplier| multiplier.to_bits()));
            let start = table.len();
            table.resize(count * job_words, 0);
            bytemuck::cast_slice_mut(&mut table[start..])[..job.dropped_planes.len()]
                .copy_from_slice(&job.dropped_planes);
        }
        queue.reserve_table(&mut self.jobs, size_of_val(&table[..]))?;
        queue.write(self.jobs.address, &table)?;
        let arguments = HtArgs {
            coefficients,
            frame_words: plan.geometry.words as u64,
            blocks: tables.blocks(set).address,
            slots: slots.starts.address,
            jobs: self.jobs.address,
            tables: tables.look_ups.address,
            coded: self.coded.address,
            passes: self.passes.address,
            pool: self.pool.address,
            block_count: self.block_count as u32,
            band_count: plan.geometry.bands.len() as u32,
            job_words: job_words as u32,
            frame_chunks: slots.chunks,
            rounding: Rounding::new(plan),
        };
        let (kernel, passes) = if plan.notes_passes() { ("ht_lossy", items) } else { ("ht_lossless", 0) };
        let stages = if set == BlockSet::Sample { ["sampling"; 2] } else { ["HT coding", "download"] };
        queue.launch(kernel, [self.block_count, jobs.len(), 1], 32, &arguments)?;
        queue.lap(timer, stages[0])?;

        let mut records = buffers.take(items * size_of::<CodedBlock>())?;
        let mut passes = buffers.take(passes * size_of::<Pass>())?;
        let copies = &mut [(self.coded.address, &mut records[..]), (self.passes.address, &mut passes[..])];
        queue.download(&mut copies[..1 + usize::from(plan.notes_passes())])?;
        self.results = Some((records, passes));
        timer.lap(stages[1]);
        Ok(())
    }
}
