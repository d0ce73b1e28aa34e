//! Tier-1 on the card (cuda/modelling.cu, cuda/mq.cu).
//!
//! Blocks claim their room from two pools as they are modelled. A block that finds none writes
//! nothing; the pools then grow to the need that the launch counted, and it runs again.

use bytemuck::{NoUninit, Pod, Zeroable};

use super::Shared;
use crate::{
    encode::{
        backend::{CodedBlock, CodedFrame, FrameCoding, Pass, StageTimer},
        constants::CODEWORD_SLACK,
        plan::{BlockSet, Coder, Plan, Wavelet},
    },
    error::{Error, Result},
    gpu::{
        HostBuffer,
        card::{Address, Buffer, Queue},
    },
};

/// The unit of the pool of symbols.
pub(super) const CHUNK: usize = 16;
/// Places in the pools are 32-bit numbers.
pub(super) const MOST_PLACES: u64 = u32::MAX as u64;
const MQ_THREADS: usize = 64;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct PoolUse {
    chunks: u64,
    passes: u64,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct CodingArgs {
    coefficients: Address,
    frame_words: u64,
    blocks: Address,
    frames: Address,
    multipliers: Address,
    look_ups: Address,
    coded: Address,
    passes: Address,
    pool: Address,
    used: Address,
    capacity: PoolUse,
    block_count: u32,
    job_count: u32,
    band_count: u32,
    /// A block's lanes, and those of them side by side, as powers of two.
    log_strips: u32,
    log_lanes: u32,
    notes_passes: u32,
    least_gain: u32,
    unused: u32,
}

#[derive(Default)]
pub(super) struct Coding {
    /// Symbols, and then the bytes that they become.
    pub pool: Buffer,
    pub passes: Buffer,
    /// The pools' use, each job's frame, and each job's multipliers.
    pub jobs: Buffer,
    pub coded: Buffer,
    pub block_count: usize,
    /// `coded`, which the pools' use may follow, and `passes` on the host.
    pub results: Option<(HostBuffer, HostBuffer)>,
}

impl Coding {
    /// The bytes that a typical frame takes of `pool`, `passes` and `coded`.
    fn shares(plan: &Plan) -> [usize; 3] {
        if plan.style.coder == Coder::Ht {
            return super::ht::shares(plan);
        }
        let planes =
            if plan.style.wavelet == Wavelet::Reversible { plan.format.depth as usize - 2 } else { 3 };
        let blocks = plan.geometry.blocks.len().max(plan.sample.blocks.len());
        let passes = if plan.notes_passes() { 3 * (planes + 2) * size_of::<Pass>() } else { 0 };
        let pool = plan.format.samples() * (2 * planes + 3) / 2 * 17 / 16
            + blocks * (CHUNK * (3 * planes + 4) + CODEWORD_SLACK as usize + passes);
        [pool, blocks * passes, blocks * size_of::<CodedBlock>()]
    }

    pub fn bytes_per_frame(plan: &Plan) -> usize {
        Self::shares(plan).iter().sum()
    }

    pub fn reserve(&mut self, shared: &Shared, queue: &mut Queue, frames: usize) -> Result<()> {
        let buffers = [&mut self.pool, &mut self.passes, &mut self.coded];
        buffers
            .into_iter()
            .zip(Self::shares(&shared.plan))
            .try_for_each(|(buffer, share)| queue.reserve(buffer, frames * share))
    }

    pub fn run(
        &mut self,
        shared: &Shared,
        queue: &mut Queue,
        coefficients: Address,
        set: BlockSet,
        jobs: &[FrameCoding],
        timer: &mut StageTimer,
    ) -> Result<()> {
        let plan = &*shared.plan;
        self.results = None;
        self.block_count = plan.blocks(set).len();
        let items = self.block_count * jobs.len();
        let mut table = vec![0u32; size_of::<PoolUse>() / 4];
        table.extend(jobs.iter().map(|job| job.frame as u32));
        table.extend(
            jobs.iter().flat_map(|job| &job.quantiser.multipliers).map(|multiplier| multiplier.to_bits()),
        );
        queue.reserve_table(&mut self.jobs, size_of_val(&table[..]))?;
        let frames = self.jobs.address + size_of::<PoolUse>() as u64;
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
            let places = |buffer: &Buffer, unit: usize| ((buffer.len / unit) as u64).min(MOST_PLACES);
            let capacity = PoolUse {
                chunks: places(&self.pool, CHUNK),
                passes: places(&self.passes, size_of::<Pass>()),
            };
            let arguments = CodingArgs {
                coefficients,
                frame_words: plan.geometry.words as u64,
                blocks: shared.tables.blocks(set).address,
                frames,
                multipliers: frames + 4 * jobs.len() as u64,
                look_ups: shared.tables.look_ups.address,
                coded: self.coded.address,
                passes: self.passes.address,
                pool: self.pool.address,
                used: self.jobs.address,
                capacity,
                block_count: self.block_count as u32,
                job_count: jobs.len() as u32,
                band_count: plan.geometry.bands.len() as u32,
                log_strips,
                log_lanes,
                notes_passes: plan.notes_passes().into(),
                least_gain: plan.least_cleanup_gain(set),
                unused: 0,
            };
            queue.write(self.jobs.address, &table)?;
            queue.launch(model, [items.div_ceil(32 >> log_lanes), 1, 1], 32, &arguments)?;
            queue.lap(timer, stages[0])?;
            queue.launch("mq", [items.div_ceil(MQ_THREADS), 1, 1], MQ_THREADS, &arguments)?;
            queue.lap(timer, stages[1])?;
            let (coded, used) = records.split_at_mut(items * size_of::<CodedBlock>());
            queue.download(&mut [(self.jobs.address, used), (self.coded.address, coded)])?;
            let used: PoolUse = bytemuck::pod_read_unaligned(used);
            if used.chunks <= capacity.chunks && used.passes <= capacity.passes {
                break used;
            }
            self.grow(shared, queue, used, jobs.len())?;
        };

        let mut passes = shared.buffers.take(used.passes as usize * size_of::<Pass>())?;
        if !passes.is_empty() {
            queue.download(&mut [(self.passes.address, &mut passes)])?;
        }
        self.results = Some((records, passes));
        timer.lap(stages[2]);
        Ok(())
    }

    fn grow(&mut self, shared: &Shared, queue: &mut Queue, need: PoolUse, jobs: usize) -> Result<()> {
        if need.chunks.max(need.passes) > MOST_PLACES {
            return Err(Error::OutOfMemory("the symbols of one launch would take over 64 GiB".into()));
        }
        let needs = [
            (&mut self.pool, need.chunks as usize * CHUNK),
            (&mut self.passes, need.passes as usize * size_of::<Pass>()),
        ];
        needs.into_iter().try_for_each(|(buffer, len)| {
            queue.reserve_amply(buffer, len, len / jobs * shared.room_for(jobs) / 8 * 9)
        })
    }

    /// Where a job's records are on the card.
    pub fn coded_address(&self, job: usize) -> Address {
        self.coded.address + (job * self.block_count * size_of::<CodedBlock>()) as u64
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
