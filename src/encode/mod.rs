//! Frames in, codestreams out, with several batches under way at once.

pub(crate) mod backend;
mod batch;
pub(crate) mod constants;
pub(crate) mod cpu;
mod gpu;
mod ht_tables;
mod mq_table;
mod packet;
pub(crate) mod plan;
mod queues;
mod rate;
mod rounding;
pub(crate) mod sharing;

use std::{collections::VecDeque, sync::Arc};

use self::{batch::BatchCoder, sharing::Sharing};
pub use self::{
    packet::Packet,
    queues::{FrameSender, PacketReceiver},
    sharing::Shortfall,
};
use crate::{
    cancel::Cancellation,
    device::Device,
    encode::{
        backend::{BatchLimits, StageTime, StageTimer},
        plan::{Config, Plan},
    },
    error::{Error, Invalid, Result, ensure},
    picture::Frame,
};

/// Encodes a stream of frames: send frames, receive packets, flush.
///
/// Packets come in the order of their frames. After an error the encoder gives no more.
pub struct Encoder {
    /// `None` once flushed.
    sender: Option<FrameSender>,
    receiver: PacketReceiver,
    /// Packets that were taken to make room for a frame.
    early: VecDeque<Result<Packet>>,
    batch: usize,
}

impl Encoder {
    /// Checks `config`, and starts the encoder's threads.
    pub fn new(config: &Config, device: &Device) -> Result<Self> {
        Self::start(config, device, None)
    }

    /// For a job that reads files, with the flag that ends any wait for a GPU's memory.
    #[cfg(feature = "ffmpeg")]
    pub(crate) fn cancellable(config: &Config, device: &Device, stop: &Cancellation) -> Result<Self> {
        Self::start(config, device, Some(stop))
    }

    fn start(config: &Config, device: &Device, job: Option<&Cancellation>) -> Result<Self> {
        let plan = Arc::new(Plan::new(config)?);
        let (limits, coders, sharing) = create_coders(&plan, device, job)?;
        let (sender, receiver) = queues::start(&plan, limits, coders, sharing)?;
        Ok(Self { sender: Some(sender), receiver, early: VecDeque::new(), batch: limits.batch })
    }

    /// The most frames in one launch.
    pub fn batch(&self) -> usize {
        self.batch
    }

    /// What it has done so far about a shortage of GPU memory, if there was one.
    pub fn shortfall(&self) -> Option<Shortfall> {
        self.receiver.shortfall()
    }

    /// Queues a frame, and waits if the encoder is full. Finished packets wait in memory until they
    /// are received.
    pub fn send_frame(&mut self, frame: Frame) -> Result<()> {
        let sender = self.sender.as_mut().ok_or(Error::Closed)?;
        if sender.is_full() {
            self.early.extend(self.receiver.next());
        }
        match self.early.back() {
            Some(Err(error)) => Err(error.clone()),
            _ => sender.send(frame),
        }
    }

    /// Says that no more frames will come.
    pub fn flush(&mut self) {
        self.sender = None;
    }

    /// The next packet. Before [`Encoder::flush`], `None` means that it is not ready. After it, this
    /// waits, and `None` means that all have been received.
    pub fn receive_packet(&mut self) -> Result<Option<Packet>> {
        let waits = self.sender.is_none();
        self.early.pop_front().or_else(|| self.receiver.receive(waits)).transpose()
    }

    /// Sends `frames`, and returns every packet that has not been received.
    pub fn encode_all(mut self, frames: impl IntoIterator<Item = Frame>) -> Result<Vec<Packet>> {
        frames.into_iter().try_for_each(|frame| self.send_frame(frame))?;
        self.flush();
        std::iter::from_fn(|| self.receive_packet().transpose()).collect()
    }

    /// Two halves for two threads. The queues between them are bounded, so a slow receiver holds
    /// the sender back.
    pub fn split(mut self) -> (FrameSender, PacketReceiver) {
        self.receiver.put_back(self.early);
        (self.sender.unwrap_or_else(FrameSender::closed), self.receiver)
    }

    /// The time per frame of each stage, over one batch of `frames` with nothing overlapped.
    pub fn profile(config: &Config, device: &Device, frames: &[Frame]) -> Result<Vec<StageTime>> {
        let plan = Arc::new(Plan::new(config)?);
        ensure(!frames.is_empty(), Invalid::NoFrames)?;
        frames.iter().try_for_each(|frame| frame.check(&plan.planes))?;
        let (limits, mut coders, _) = create_coders(&plan, device, None)?;
        let mut coder = coders.swap_remove(0);
        let batch: Vec<Frame> = frames.iter().cycle().take(limits.batch).cloned().collect();
        // The first run allocates.
        coder
            .encode(0, batch.clone(), (), &mut StageTimer::default())
            .into_iter()
            .try_for_each(|packet| packet.map(drop))?;
        let mut timer = StageTimer::running();
        coder.encode(0, batch, (), &mut timer).into_iter().try_for_each(|packet| packet.map(drop))?;
        Ok(timer
            .stages
            .into_iter()
            .map(|stage| StageTime { time: stage.time / limits.batch as u32, ..stage })
            .collect())
    }
}

fn create_coders(
    plan: &Arc<Plan>,
    device: &Device,
    job: Option<&Cancellation>,
) -> Result<(BatchLimits, Vec<BatchCoder>, Arc<Sharing>)> {
    let (limits, workers) = match device.gpus() {
        [] => cpu::create_workers(plan, device),
        _ => gpu::create_workers(plan, device, job.is_some())?,
    };
    let sharing =
        Arc::new(Sharing::new(device, job.map(Cancellation::child).unwrap_or_default(), limits.frame_fits));
    let coder = |worker| BatchCoder::new(plan.clone(), device.clone(), worker, sharing.clone());
    Ok((limits, workers.into_iter().map(coder).collect(), sharing))
}
