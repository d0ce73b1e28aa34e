//! Uploads the plans of some frames, and runs every kernel once on them all.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::{
    arguments::{
        ASSEMBLY_PARTS, BlockArgs, CodeTables, FrameRecord, STRIP_COLUMNS, Synthesis, THREADS, WaveletArgs,
    },
    blocks::Blocks,
    plan::FramePlan,
    tables::TABLES,
};
use crate::{
    decode::request::Request,
    device::Device,
    encode::backend::StageTimer,
    error::Result,
    gpu::{Buffer, FramePool, Gpu, HostBuffer, Module, Stream, View, WARP, module},
    picture::GpuBytes,
};

pub(super) static MODULE: Module = module!("decode");

const BLOCK_WARPS: usize = THREADS / WARP;
/// Pinning memory is slow, so a launch is uploaded in parts of about this size.
const STAGING_BYTES: usize = 64 << 20;
/// Freeing memory stalls the GPU, so what must grow gets this many times what it needs, within its limit.
const GROWTH: usize = 16;
/// CUDA's limit on the rows of a grid.
const MOST_GRID_ROWS: usize = 65535;
/// A warp of the wavelet kernel reads four pairs of rows beyond its own, so its strip should be tall. But
/// a launch needs about so many warps to fill a large GPU, and gets short strips if it has fewer.
const TALL_STRIP_PAIRS: usize = 32;
const SHORT_STRIP_PAIRS: usize = 8;
const BUSY_WARPS: usize = 8192;

/// A frame that the kernels take.
#[derive(Clone, Copy)]
pub(super) struct PlannedFrame<'a> {
    pub request: &'a Request,
    pub plan: &'a FramePlan,
}

impl PlannedFrame<'_> {
    /// What it takes of a launcher's memory.
    pub fn bytes(&self) -> usize {
        self.plan.input_bytes() + self.plan.scratch_bytes()
    }
}

/// A stream, and the memory of the launch that runs on it.
pub(super) struct Launcher {
    /// It comes first, so that it waits for its work before the buffers are dropped.
    stream: Stream,
    device: Device,
    pool: Arc<FramePool>,
    /// What `memory` may grow to, unless a single frame needs more.
    pub most_bytes: usize,
    /// The input of every frame, and then the scratch words of every frame.
    memory: Buffer<u8>,
    staging: Option<HostBuffer>,
    tables: Buffer<CodeTables>,
    frames: Buffer<FrameRecord>,
    levels: Buffer<Synthesis>,
    damage: Buffer<u8>,
}

impl Launcher {
    pub fn new(gpu: &Gpu, device: &Device, most_bytes: usize) -> Result<Self> {
        let mut stream = Stream::new(gpu)?;
        Ok(Self {
            tables: stream.buffer_with(std::slice::from_ref(&*TABLES))?,
            stream,
            device: device.clone(),
            pool: FramePool::of(gpu),
            most_bytes,
            memory: Buffer::default(),
            staging: None,
            frames: Buffer::default(),
            levels: Buffer::default(),
            damage: Buffer::default(),
        })
    }

    /// Each frame's planes, or `None` where the kernels found it damaged.
    pub fn run(&mut self, frames: &[PlannedFrame], timer: &mut StageTimer) -> Result<Vec<Option<GpuBytes>>> {
        let need = frames.iter().map(PlannedFrame::bytes).sum();
        self.stream.reserve_amply(&mut self.memory, need, self.most_bytes.min(GROWTH * need))?;
        let samples = frames.iter().map(|frame| self.pool.take(frame.request.frame_bytes()));
        let samples = samples.collect::<Result<Vec<_>>>()?;
        // The wait comes even after an error, so that no kernel writes to frames that have been given back.
        let queued = self.queue(frames, &samples, timer);
        self.stream.wait().and(queued)?;
        let mut damage = vec![0; frames.len()];
        self.stream.download(&mut [(self.damage.view(), &mut damage)])?;
        Ok(samples.into_iter().zip(damage).map(|(bytes, damage)| (damage == 0).then_some(bytes)).collect())
    }

    fn queue(&mut self, frames: &[PlannedFrame], samples: &[GpuBytes], timer: &mut StageTimer) -> Result<()> {
        let launches = group_levels(frames);
        let levels: Vec<_> = launches.values().flatten().copied().collect();
        self.stream.reserve_table(&mut self.levels, levels.len())?;
        self.stream.write(self.levels.view(), &levels)?;
        self.write_records(frames, samples)?;
        self.upload(frames, timer)?;
        self.decode_blocks(frames, timer)?;
        let mut first = 0;
        for ((_, kernel, _), levels) in &launches {
            for levels in levels.chunks(MOST_GRID_ROWS) {
                self.synthesise(kernel, first, levels)?;
                first += levels.len();
            }
        }
        self.lap(timer, "wavelet and colour")
    }

    fn write_records(&mut self, frames: &[PlannedFrame], samples: &[GpuBytes]) -> Result<()> {
        self.stream.reserve_table(&mut self.frames, frames.len())?;
        self.stream.reserve_table(&mut self.damage, frames.len())?;
        let (mut input, mut scratch) = (0, frames.iter().map(|frame| frame.plan.input_bytes()).sum());
        let mut records = Vec::new();
        for (index, (frame, samples)) in frames.iter().zip(samples).enumerate() {
            let take = |start: &mut usize, bytes| {
                *start += bytes;
                self.memory.slice(*start - bytes..*start)
            };
            let views = [
                take(&mut input, frame.plan.input_bytes()),
                take(&mut scratch, frame.plan.scratch_bytes()),
                View::of_plane(samples, self.stream.gpu())?,
                self.damage.slice(index..=index),
            ];
            records.push(frame.plan.record(frame.request, views));
        }
        self.stream.write(self.frames.view(), &records)?;
        self.stream.write(self.damage.view(), &vec![0; frames.len()])
    }

    fn upload(&mut self, mut frames: &[PlannedFrame], timer: &mut StageTimer) -> Result<()> {
        let mut place = 0;
        while !frames.is_empty() {
            let part = take_within(&mut frames, STAGING_BYTES, |frame| frame.plan.input_bytes());
            let bytes: usize = part.iter().map(|frame| frame.plan.input_bytes()).sum();
            // Room for a quarter more keeps frames that outgrow the usual size from each taking a new buffer.
            let ample = STAGING_BYTES.max(bytes + bytes / 4).min(GROWTH * bytes);
            let staging = match self.staging.take() {
                Some(staging) if staging.len() >= bytes => staging,
                _ => self.device.allocate(ample)?,
            };
            let staging = &mut self.staging.insert(staging)[..bytes];
            let mut rest = &mut *staging;
            let inputs = part.iter().map(|frame| (frame, rest.split_off_mut(..frame.plan.input_bytes())));
            let write = |(frame, input): (&PlannedFrame, Option<&mut [u8]>)| {
                frame.plan.write_input(&frame.request.bytes, input.expect("the sum has room for each"));
            };
            self.device.map_in_turn(inputs, write).for_each(drop);
            timer.lap("gather bytes");
            self.stream.upload(&[(self.memory.slice(place..), staging)])?;
            timer.lap("upload");
            place += bytes;
        }
        Ok(())
    }

    fn decode_blocks(&mut self, frames: &[PlannedFrame], timer: &mut StageTimer) -> Result<()> {
        let most = |count: fn(&Blocks) -> usize| frames.iter().map(|frame| count(&frame.plan.blocks)).max();
        // The grids that give each item a lane, and a warp.
        let lanes = |count| [frames.len(), most(count).unwrap_or(0).div_ceil(THREADS), 1];
        let warps = |count| [most(count).unwrap_or(0).div_ceil(BLOCK_WARPS), frames.len(), 1];
        let has_styles = frames.iter().any(|frame| frame.plan.blocks.has_styles);
        let ebcot = if has_styles { "decode_ebcot_with_styles" } else { "decode_ebcot" };
        let assembly = [most(|blocks| blocks.ebcot_warps.len()).unwrap_or(0), frames.len(), ASSEMBLY_PARTS];
        let refined = |blocks: &Blocks| if blocks.has_refinement { blocks.ht.len() } else { 0 };
        let stages = [
            ("unstuff", "decode_unstuff", warps(|blocks| blocks.segments.len())),
            ("Part 1 blocks", ebcot, lanes(|blocks| blocks.ebcot.len())),
            ("bit-planes to coefficients", "decode_assemble", assembly),
            ("HT quads", "decode_ht_quads", lanes(|blocks| blocks.ht.len())),
            ("HT refinement", "decode_ht_refine", lanes(refined)),
            ("HT magnitudes", "decode_ht_samples", warps(|blocks| blocks.ht.len())),
            ("empty blocks", "decode_clear", warps(|blocks| blocks.empty.len())),
        ];
        let arguments = BlockArgs { frames: self.frames.pointer(), tables: self.tables.pointer() };
        for (stage, kernel, grid) in stages.into_iter().filter(|(.., grid)| !grid.contains(&0)) {
            self.stream.launch(&MODULE, kernel, grid, THREADS, &arguments)?;
            self.lap(timer, stage)?;
        }
        Ok(())
    }

    /// `levels` start at entry `first` of those on the GPU.
    fn synthesise(&mut self, kernel: &str, first: usize, levels: &[Synthesis]) -> Result<()> {
        let warps = |pairs| levels.iter().map(|level| strip_count(level, pairs)).max().unwrap_or(0);
        let is_busy = warps(TALL_STRIP_PAIRS) * levels.len() >= BUSY_WARPS;
        let pairs = if is_busy { TALL_STRIP_PAIRS } else { SHORT_STRIP_PAIRS };
        let (frames, own) = (self.frames.pointer(), self.levels.slice(first..).pointer());
        let arguments = WaveletArgs { frames, levels: own, strip_pairs: pairs as u32, padding: 0 };
        let grid = [warps(pairs).div_ceil(BLOCK_WARPS), levels.len(), 1];
        self.stream.launch(&MODULE, kernel, grid, THREADS, &arguments)
    }

    fn lap(&mut self, timer: &mut StageTimer, stage: &'static str) -> Result<()> {
        if timer.is_running() {
            self.stream.wait()?;
            timer.lap(stage);
        }
        Ok(())
    }
}

fn strip_count(level: &Synthesis, pairs: usize) -> usize {
    (level.x[1] as usize).div_ceil(STRIP_COLUMNS) * (level.y[1] as usize).div_ceil(2 * pairs)
}

/// The levels of each launch, in the order of the launches. A grid is as wide as its largest level needs,
/// so levels share one only if they are of a like size.
fn group_levels(frames: &[PlannedFrame]) -> BTreeMap<(Reverse<u8>, &'static str, u32), Vec<Synthesis>> {
    let mut launches = BTreeMap::<_, Vec<_>>::new();
    for (frame, planned) in (0..).zip(frames) {
        for level in &planned.plan.levels {
            let size = strip_count(&level.record, SHORT_STRIP_PAIRS).ilog(8);
            let launch = launches.entry((Reverse(level.remaining), level.kernel, size)).or_default();
            launch.push(Synthesis { frame, ..level.record });
        }
    }
    launches
}

/// Takes the first of `items`, and as many more as keep the sum of their sizes within `limit`.
pub(super) fn take_within<'a, T>(items: &mut &'a [T], limit: usize, size: impl Fn(&T) -> usize) -> &'a [T] {
    let mut sum = 0;
    let fits = |item: &&T| {
        sum += size(item);
        sum <= limit
    };
    let taken;
    (taken, *items) = items.split_at(items.iter().take_while(fits).count().max(1));
    taken
}
