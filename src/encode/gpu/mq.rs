//! Part 1's block coder on the GPU (cuda/encode/modelling.cu and mq.cu).
//!
//! Blocks claim their room from two pools as they are modelled. A block that finds none writes
//! nothing; the pools then grow to the need that the launch counted, and it runs again.

use super::{
    arguments::{CodingArgs, MQ_THREADS, PoolUse},
    coding::{Coding, MOST_PLACES},
    shared::{MODULE, Shared, lap},
};
use crate::{
    codestream::Wavelet,
    encode::{
        backend::{CodedBlock, FrameCoding, Pass, StageTimer, least_cleanup_gain},
        plan::BlockSet,
    },
    error::{Result, Shortage},
    gpu::{Stream, View, WARP},
};

pub(super) fn code(
    coding: &mut Coding,
    shared: &Shared,
    stream: &mut Stream,
    coefficients: View<u32>,
    set: BlockSet,
    jobs: &[FrameCoding],
    timer: &mut StageTimer,
) -> Result<()> {
    let plan = &*shared.plan;
    coding.results = None;
    coding.block_count = plan.blocks(set).len();
    let items = coding.block_count * jobs.len();
    // The table holds the pools' use, then each job's frame, then each job's multipliers.
    let frames = size_of::<PoolUse>() / size_of::<u32>();
    let mut table = vec![0u32; frames];
    table.extend(jobs.iter().map(|job| job.frame as u32));
    table.extend(
        jobs.iter().flat_map(|job| &job.quantiser.multipliers).map(|multiplier| multiplier.to_bits()),
    );
    stream.reserve_table(&mut coding.jobs, table.len())?;
    // A lane owns 32 columns of one stripe.
    let log_strips = plan.style.block.width.div_ceil(32).ilog2();
    let log_lanes = log_strips + (plan.style.block.height / 4).ilog2();
    let model = match (plan.style.wavelet, plan.notes_passes()) {
        (Wavelet::Irreversible, _) => "model_lossy",
        (Wavelet::Reversible, true) => "model_layered",
        (Wavelet::Reversible, false) => "model_lossless",
    };
    let stages =
        if set == BlockSet::Sample { ["sampling"; 3] } else { ["modelling", "MQ coding", "download"] };

    let mut records = shared.buffers.take(size_of::<PoolUse>() + items * size_of::<CodedBlock>())?;
    let used = loop {
        let [chunks, passes] =
            [coding.pool.len(), coding.passes.len()].map(|len| MOST_PLACES.min(len as u64));
        let arguments = CodingArgs {
            coefficients: coefficients.pointer(),
            frame_words: plan.geometry.words as u64,
            blocks: shared.tables.of(set).blocks.pointer(),
            frames: coding.jobs.slice(frames..).pointer(),
            multipliers: coding.jobs.slice(frames + jobs.len()..).cast().pointer(),
            tables: shared.tables.mq.pointer(),
            coded: coding.coded.slice(..items).pointer(),
            passes: coding.passes.pointer(),
            pool: coding.pool.pointer(),
            used: coding.jobs.view().cast().pointer(),
            capacity: PoolUse { chunks, passes },
            block_count: coding.block_count as u32,
            job_count: jobs.len() as u32,
            band_count: plan.geometry.bands.len() as u32,
            log_strips,
            log_lanes,
            notes_passes: plan.notes_passes().into(),
            least_gain: least_cleanup_gain(plan, set),
            padding: 0,
        };
        stream.write(coding.jobs.view(), &table)?;
        stream.launch(&MODULE, model, [items.div_ceil(WARP >> log_lanes), 1, 1], WARP, &arguments)?;
        lap(stream, timer, stages[0])?;
        stream.launch(&MODULE, "mq", [items.div_ceil(MQ_THREADS), 1, 1], MQ_THREADS, &arguments)?;
        lap(stream, timer, stages[1])?;
        let (coded, used) = records.split_at_mut(items * size_of::<CodedBlock>());
        stream.download(&mut [(coding.jobs.view().cast(), used), (coding.coded.view().cast(), coded)])?;
        let used: PoolUse = bytemuck::pod_read_unaligned(used);
        if used.chunks <= chunks && used.passes <= passes {
            break used;
        }
        if used.chunks.max(used.passes) > MOST_PLACES {
            return Err(Shortage::Launch.into());
        }
        // An eighth more than a full batch of such frames needs, so that the next ones fit too.
        let ample = |need: u64| need as usize * shared.room_for(jobs.len()) / jobs.len() * 9 / 8;
        stream.reserve_amply(&mut coding.pool, used.chunks as usize, ample(used.chunks))?;
        stream.reserve_amply(&mut coding.passes, used.passes as usize, ample(used.passes))?;
    };

    let mut passes = shared.buffers.take(used.passes as usize * size_of::<Pass>())?;
    if !passes.is_empty() {
        stream.download(&mut [(coding.passes.view().cast(), &mut passes)])?;
    }
    coding.results = Some((records, passes));
    timer.lap(stages[2]);
    Ok(())
}
