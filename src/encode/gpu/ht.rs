//! The HT block coder on the GPU (cuda/encode/ht_cleanup.cu).
//!
//! Each block has a slot of its own in the pool, which the longest pass would fit.

use super::{
    arguments::HtArgs,
    coding::{Coding, MOST_PLACES},
    shared::{MODULE, Shared, lap},
};
use crate::{
    encode::{
        backend::{CodedBlock, FrameCoding, Pass, StageTimer},
        plan::BlockSet,
        rounding::Rounding,
    },
    error::{Result, Shortage},
    gpu::{Stream, View, WARP},
};

pub(super) fn code(
    coding: &mut Coding,
    Shared { plan, tables, buffers, .. }: &Shared,
    stream: &mut Stream,
    coefficients: View<u32>,
    set: BlockSet,
    jobs: &[FrameCoding],
    timer: &mut StageTimer,
) -> Result<()> {
    coding.results = None;
    coding.block_count = plan.blocks(set).len();
    let (items, blocks) = (coding.block_count * jobs.len(), tables.of(set));
    let chunks = blocks.slot_chunks as usize * jobs.len();
    if chunks as u64 > MOST_PLACES {
        return Err(Shortage::Launch.into());
    }
    let drops = jobs.iter().any(|job| !job.block_tasks.is_empty());
    let job_words = 1 + plan.geometry.bands.len() + if drops { coding.block_count.div_ceil(4) } else { 0 };
    let mut table = Vec::with_capacity(jobs.len() * job_words);
    for (count, job) in (1..).zip(jobs) {
        table.push(job.frame as u32);
        table.extend(job.quantiser.multipliers.iter().map(|multiplier| multiplier.to_bits()));
        let start = table.len();
        table.resize(count * job_words, 0);
        bytemuck::cast_slice_mut(&mut table[start..])[..job.block_tasks.len()]
            .copy_from_slice(&job.block_tasks);
    }
    stream.reserve_table(&mut coding.jobs, table.len())?;
    stream.write(coding.jobs.view(), &table)?;
    let arguments = HtArgs {
        coefficients: coefficients.pointer(),
        frame_words: plan.geometry.words as u64,
        blocks: blocks.blocks.pointer(),
        slots: blocks.slots.pointer(),
        jobs: coding.jobs.pointer(),
        tables: tables.ht.pointer(),
        coded: coding.coded.slice(..items).pointer(),
        passes: coding.passes.slice(..items).pointer(),
        pool: coding.pool.slice(..chunks).pointer(),
        block_count: coding.block_count as u32,
        band_count: plan.geometry.bands.len() as u32,
        job_words: job_words as u32,
        frame_chunks: blocks.slot_chunks,
        rounding: Rounding::new(plan),
    };
    let (kernel, passes) = if plan.notes_passes() { ("ht_lossy", items) } else { ("ht_lossless", 0) };
    let stages = if set == BlockSet::Sample { ["sampling"; 2] } else { ["HT coding", "download"] };
    stream.launch(&MODULE, kernel, [coding.block_count, jobs.len(), 1], WARP, &arguments)?;
    lap(stream, timer, stages[0])?;

    let mut records = buffers.take(items * size_of::<CodedBlock>())?;
    let mut passes = buffers.take(passes * size_of::<Pass>())?;
    stream.download(&mut [
        (coding.coded.view().cast(), &mut records),
        (coding.passes.view().cast(), &mut passes),
    ])?;
    coding.results = Some((records, passes));
    timer.lap(stages[1]);
    Ok(())
}
