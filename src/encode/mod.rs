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

use std::{collections::VecDeque, sync::Arc};

use self::batch::BatchCoder;
pub use self::{
    packet::Packet,
    queues::{FrameSender, PacketReceiver},
};
use crate::{
    device::Device,
    encode::{
        backend::{BatchLimits, StageTime, StageTimer, Worker},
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
        let plan = Arc::new(Plan::new(config)?);
        let (limits, workers) = create_workers(&plan, device)?;
        let coders = workers.into_iter().map(|worker| BatchCoder::new(plan.clone(), device.clone(), worker));
        let (sender, receiver) = queues::start(&plan, limits, coders.collect())?;
        Ok(Self { sender: Some(sender), receiver, early: VecDeque::new(), batch: limits.batch })
    }

    /// The most frames in one launch.
    pub fn batch(&self) -> usize {
        self.batch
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
        let (limits, mut workers) = create_workers(&plan, device)?;
        let mut coder = BatchCoder::new(plan, device.clone(), workers.swap_remove(0));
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

fn create_workers(plan: &Arc<Plan>, device: &Device) -> Result<(BatchLimits, Vec<Box<dyn Worker>>)> {
    if device.gpus().is_empty() {
        Ok(cpu::create_workers(plan, device))
    } else {
        gpu::create_workers(plan, device)
    }
}
