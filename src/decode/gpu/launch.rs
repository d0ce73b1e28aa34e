//! A stream and its memory, which take some frames through the kernels in two steps.
//!
//! The first step decodes blocks, which is slow and needs many frames at once, but little memory for each.
//! The second makes coefficients and samples, which is quick and needs much memory for each. So the frames
//! take turns in the second step, and use the same memory for their coefficients.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{
    arguments::{BlockArgs, CodeTables, FrameRecord, Synthesis},
    kernels::{Grids, lap, run_stages, synthesise},
    plan::FramePlan,
    tables::TABLES,
};
use crate::{
    decode::request::Request,
    device::Device,
    encode::backend::StageTimer,
    error::Result,
    gpu::{Buffer, FramePool, Gpu, HostBuffer, Stream, View},
    picture::GpuBytes,
};

/// Pinning memory is slow, so frames are uploaded in runs of about this size.
const STAGING_BYTES: usize = 48 << 20;
/// Freeing memory stalls the GPU, so what must grow gets this many times what it needs, within its limit.
const GROWTH: usize = 64;

/// A frame that the kernels take.
#[derive(Clone, Copy)]
pub(super) struct PlannedFrame<'a> {
    pub request: &'a Request,
    pub plan: &'a FramePlan,
}

pub(super) struct Launcher {
    /// It comes first, so that it waits for its work before the buffers are dropped.
    stream: Stream,
    device: Device,
    pool: Arc<FramePool>,
    /// What `memory` may grow to, unless a single frame needs more. A decoder's launchers share it, so
    /// that a shortage in one makes them all give memory back.
    pub most_bytes: Arc<AtomicUsize>,
    /// The input of every frame that was started, then their scratch words, and then room for coefficients.
    memory: Buffer<u8>,
    limit_when_reserved: usize,
    coefficients_start: usize,
    staging: Option<HostBuffer>,
    tables: Buffer<CodeTables>,
    /// Those of the frames that were started, of which the first `finished` have been finished.
    records: Vec<FrameRecord>,
    finished: usize,
    frames: Buffer<FrameRecord>,
    damage: Buffer<u8>,
    levels: Buffer<Synthesis>,
}

impl Launcher {
    pub fn new(
        gpu: &Gpu,
        device: &Device,
        pool: Arc<FramePool>,
        most_bytes: Arc<AtomicUsize>,
    ) -> Result<Self> {
        let mut stream = Stream::new(gpu)?;
        Ok(Self {
            tables: stream.buffer_with(std::slice::from_ref(&*TABLES))?,
            stream,
            device: device.clone(),
            pool,
            most_bytes,
            memory: Buffer::default(),
            limit_when_reserved: 0,
            coefficients_start: 0,
            staging: None,
            records: Vec::new(),
            finished: 0,
            frames: Buffer::default(),
            damage: Buffer::default(),
            levels: Buffer::default(),
        })
    }

    /// Frees the memory of the frames that were started.
    pub fn release(&mut self) {
        self.memory = Buffer::default();
    }

    /// The same, if the limit has fallen since that memory was taken.
    pub fn release_surplus(&mut self) {
        if self.limit_when_reserved > self.most_bytes.load(Relaxed) {
            self.release();
        }
    }

    /// The first step.
    pub fn start(&mut self, frames: &[PlannedFrame], timer: &mut StageTimer) -> Result<()> {
        if frames.is_empty() {
            return Ok(());
        }
        self.reserve(frames)?;
        let (mut input, mut scratch) = (0, frames.iter().map(|frame| frame.plan.input_bytes()).sum());
        let records = frames.iter().enumerate().map(|(index, PlannedFrame { request, plan })| {
            let input = advance(&self.memory, &mut input, plan.input_bytes());
            let scratch = advance(&self.memory, &mut scratch, plan.scratch_bytes());
            plan.record(request, [input, scratch, self.damage.slice(index..=index)])
        });
        (self.records, self.finished) = (records.collect(), 0);
        self.stream.write(self.frames.view(), &self.records)?;
        self.stream.write(self.damage.view(), &vec![0; frames.len()])?;
        self.upload(frames, timer)?;
        let arguments = BlockArgs { frames: self.frames.pointer(), tables: self.tables.pointer() };
        run_stages(&mut self.stream, &grids(frames).serial_stages(), &arguments, timer)?;
        self.stream.wait()
    }

    fn reserve(&mut self, frames: &[PlannedFrame]) -> Result<()> {
        self.stream.reserve_table(&mut self.frames, frames.len())?;
        self.stream.reserve_table(&mut self.damage, frames.len())?;
        self.coefficients_start = frames.iter().map(|frame| frame.plan.block_bytes()).sum();
        let coefficients = frames.iter().map(|frame| frame.plan.coefficient_bytes());
        let least = self.coefficients_start + coefficients.clone().max().unwrap_or(0);
        self.release_surplus();
        let limit = self.most_bytes.load(Relaxed);
        self.limit_when_reserved = limit;
        let wanted = (self.coefficients_start + coefficients.sum::<usize>()).min(limit).max(least);
        self.stream.reserve_amply(&mut self.memory, wanted, limit.min(GROWTH * wanted))
    }

    fn upload(&mut self, mut frames: &[PlannedFrame], timer: &mut StageTimer) -> Result<()> {
        let mut place = 0;
        while !frames.is_empty() {
            let run = take_within(&mut frames, STAGING_BYTES, |frame| frame.plan.input_bytes());
            let bytes: usize = run.iter().map(|frame| frame.plan.input_bytes()).sum();
            let staging = match self.staging.take() {
                Some(staging) if staging.len() >= bytes => staging,
                // With a quarter to spare, frames that are larger than a run do not each take a new buffer.
                _ => self.device.allocate(STAGING_BYTES.max(bytes + bytes / 4).min(GROWTH * bytes))?,
            };
            let staging = &mut self.staging.insert(staging)[..bytes];
            let mut rest = &mut *staging;
            let inputs = run.iter().map(|frame| (frame, rest.split_off_mut(..frame.plan.input_bytes())));
            let write = |(frame, input): (&PlannedFrame, Option<&mut [u8]>)| {
                frame.plan.write_input(&frame.request.bytes, input.expect("the sum has room for each"));
            };
            self.device.map_in_turn(inputs, write).for_each(drop);
            timer.lap("gather bytes");
            self.stream.upload(&[(advance(&self.memory, &mut place, bytes), staging)])?;
            timer.lap("upload");
        }
        Ok(())
    }

    /// The second step, for the next of the frames that were started. It gives each one's planes, or
    /// `None` where the kernels found it damaged.
    pub fn finish(
        &mut self,
        frames: &[PlannedFrame],
        timer: &mut StageTimer,
    ) -> Result<Vec<Option<GpuBytes>>> {
        if frames.is_empty() {
            return Ok(Vec::new());
        }
        let first = self.finished;
        self.finished += frames.len();
        let samples = frames.iter().map(|frame| self.pool.take(frame.request.frame_bytes()));
        let samples = samples.collect::<Result<Vec<_>>>()?;
        // The wait comes even after an error, so that no kernel writes to frames that have been given back.
        let queued = self.queue_turns(first, frames, &samples, timer);
        self.stream.wait().and(queued)?;
        let mut damage = vec![0; frames.len()];
        self.stream.download(&mut [(self.damage.slice(first..), &mut damage)])?;
        Ok(samples.into_iter().zip(damage).map(|(bytes, damage)| (damage == 0).then_some(bytes)).collect())
    }

    fn queue_turns(
        &mut self,
        first: usize,
        mut frames: &[PlannedFrame],
        samples: &[GpuBytes],
        timer: &mut StageTimer,
    ) -> Result<()> {
        let (room, mut turns) = (self.memory.len() - self.coefficients_start, Vec::new());
        let records = &mut self.records[first..self.finished];
        let mut waiting = records.iter_mut().zip(samples);
        while !frames.is_empty() {
            let turn = grids(take_within(&mut frames, room, |frame| frame.plan.coefficient_bytes()));
            let mut place = self.coefficients_start;
            for (plan, (record, samples)) in turn.0.iter().zip(&mut waiting) {
                record.coefficients =
                    advance(&self.memory, &mut place, plan.coefficient_bytes()).cast().pointer();
                record.samples = View::of_plane(samples, self.stream.gpu())?.pointer();
            }
            turns.push((turn.wavelet_launches(), turn));
        }
        let levels: Vec<_> =
            turns.iter().flat_map(|turn| &turn.0).flat_map(|launch| &launch.1).copied().collect();
        self.stream.reserve_table(&mut self.levels, levels.len())?;
        let (mut frames, mut on_gpu) = (self.frames.view(), self.levels.view());
        self.stream.write(frames, records)?;
        self.stream.write(on_gpu, &levels)?;
        for (launches, turn) in &turns {
            let arguments = BlockArgs { frames: frames.pointer(), tables: self.tables.pointer() };
            run_stages(&mut self.stream, &turn.coefficient_stages(), &arguments, timer)?;
            for (kernel, levels) in launches {
                synthesise(&mut self.stream, kernel, levels, on_gpu, frames)?;
                on_gpu = on_gpu.slice(levels.len()..);
            }
            lap(&mut self.stream, timer, "wavelet and colour")?;
            frames = frames.slice(turn.0.len()..);
        }
        Ok(())
    }
}

fn grids<'a>(frames: &[PlannedFrame<'a>]) -> Grids<'a> {
    Grids(frames.iter().map(|frame| frame.plan).collect())
}

/// So many bytes from `place`, which moves past them.
fn advance<'a>(memory: &'a Buffer<u8>, place: &mut usize, bytes: usize) -> View<'a, u8> {
    *place += bytes;
    memory.slice(*place - bytes..*place)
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
