//! The threads and bounded queues between a sender of frames and a receiver of packets.
//!
//! Each worker's thread takes the frames that are waiting, up to a batch. So batches are small when
//! frames come slowly, and full when the encoder is the limit.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use crossbeam_channel::{Receiver, Sender, bounded, select_biased};

use super::{
    backend::{BatchLimits, StageTimer},
    batch::BatchCoder,
    packet::Packet,
    plan::Plan,
    sharing::{Sharing, Shortfall},
};
use crate::{
    error::{Error, Internal, Result, Shortage},
    picture::{Frame, PlaneSize},
    pool::{OrderedPool, Panicked, Results},
};

/// How long a batch that is not full waits for one more frame.
const LINGER: Duration = Duration::from_micros(200);

/// The most memory for finished packets that nobody has received. It holds a few batches of lossless UHD
/// frames, which keeps a GPU busy while a disk stalls.
const WINDOW_BYTES: usize = 1600 << 20;

/// The half of an [`Encoder`](super::Encoder) that takes frames. Dropping it ends the stream.
pub struct FrameSender {
    planes: Vec<PlaneSize>,
    frames: Sender<Frame>,
    /// Holds a token for each frame whose packet has not been received.
    window: Sender<()>,
}

impl FrameSender {
    pub(super) fn closed() -> Self {
        Self { planes: Vec::new(), frames: bounded(0).0, window: bounded(0).0 }
    }

    pub(super) fn is_full(&self) -> bool {
        self.window.is_full()
    }

    /// Queues a frame, and waits if the encoder is full.
    ///
    /// It fails with [`Error::Closed`] once the receiver has been given an error, or is dropped.
    pub fn send(&mut self, frame: Frame) -> Result<()> {
        if !self.planes.is_empty() {
            frame.check(&self.planes)?;
        }
        self.window.send(()).map_err(|_| Error::Closed)?;
        self.frames.send(frame).map_err(|_| Error::Closed)
    }
}

/// The half of an [`Encoder`](super::Encoder) that gives packets, as an iterator that waits for each.
pub struct PacketReceiver {
    /// Packets that were taken before the encoder was split. They hold no token of the window.
    early: VecDeque<Result<Packet>>,
    next_index: u64,
    /// `None` after an error. It comes before `workers`, since it must be dropped first.
    running: Option<Running>,
    workers: OrderedPool<Result<Packet>>,
    pub(crate) sharing: Arc<Sharing>,
}

impl Drop for PacketReceiver {
    fn drop(&mut self) {
        self.sharing.stop.cancel();
    }
}

/// Dropping this stops the workers and the sender.
struct Running {
    window: Receiver<()>,
    _alive: Sender<()>,
}

impl PacketReceiver {
    /// What the encoder has done so far about a shortage of GPU memory, if there was one.
    pub fn shortfall(&self) -> Option<Shortfall> {
        self.sharing.shortfall()
    }

    pub(super) fn put_back(&mut self, packets: VecDeque<Result<Packet>>) {
        self.early = packets;
    }

    pub(super) fn receive(&mut self, waits: bool) -> Option<Result<Packet>> {
        if let Some(packet) = self.early.pop_front() {
            return Some(packet);
        }
        let running = self.running.as_ref()?;
        let packet = self.workers.receive(waits)?.unwrap_or_else(|Panicked| {
            let cause = Box::new(Error::Internal(Internal::Panic("a worker")));
            Err(Error::Frame { index: self.next_index, cause })
        });
        _ = running.window.try_recv();
        self.next_index += 1;
        self.running.take_if(|_| packet.is_err());
        Some(packet)
    }
}

impl Iterator for PacketReceiver {
    type Item = Result<Packet>;

    fn next(&mut self) -> Option<Self::Item> {
        self.receive(true)
    }
}

/// Frames for one worker.
struct Batch {
    first_index: u64,
    frames: Vec<Frame>,
    permit: Permit,
}

/// Makes a batch of the waiting frames whenever a worker is idle.
struct Batches {
    frames: Receiver<Frame>,
    /// Is disconnected when nobody wants any more packets.
    alive: Receiver<()>,
    /// Holds a token for each [`Permit`].
    permits: (Sender<()>, Receiver<()>),
    next_index: u64,
    limits: BatchLimits,
}

impl Iterator for Batches {
    type Item = Batch;

    fn next(&mut self) -> Option<Batch> {
        self.permits.0.send(()).ok()?;
        let permit = Permit(self.permits.1.clone());
        let first = select_biased! {
            recv(self.alive) -> _ => None,
            recv(self.frames) -> frame => frame.ok(),
        }?;
        let is_on_host = first.planes.iter().any(|plane| plane.host_bytes().is_ok());
        let most = if is_on_host { self.limits.host_batch } else { self.limits.batch };
        let more = std::iter::from_fn(|| self.frames.recv_timeout(LINGER).ok());
        let frames: Vec<Frame> = std::iter::once(first).chain(more).take(most).collect();
        let first_index = self.next_index;
        self.next_index += frames.len() as u64;
        Some(Batch { first_index, frames, permit })
    }
}

/// A worker holds one from when it takes a batch until the back end has loaded those frames. There are
/// only a few, which bounds the memory of frames that are waiting.
struct Permit(Receiver<()>);

impl Drop for Permit {
    fn drop(&mut self) {
        _ = self.0.try_recv();
    }
}

/// How many frames may be between the sender and the receiver. A slow receiver turns them all into
/// packets, which may be as large as frames unless there is a cap.
fn window_size(plan: &Plan, limits: BatchLimits, workers: usize) -> usize {
    let affordable = WINDOW_BYTES / plan.codestream_bytes();
    ((workers + 2) * limits.batch).min(affordable.max(limits.loading + 1))
}

pub(super) fn start(
    plan: &Plan,
    limits: BatchLimits,
    coders: Vec<BatchCoder>,
    sharing: Arc<Sharing>,
) -> Result<(FrameSender, PacketReceiver)> {
    let (frame_sender, frames) = bounded(limits.host_batch);
    let (window_sender, window) = bounded(window_size(plan, limits, coders.len()));
    let (_alive, alive) = bounded(0);
    let batches = Batches { frames, alive, permits: bounded(limits.loading), next_index: 0, limits };
    let workers = OrderedPool::start("mj2-worker", coders, batches, code_batch)
        .map_err(|error| Shortage::Threads(error.to_string()))?;
    let running = Some(Running { window, _alive });
    let receiver = PacketReceiver { early: VecDeque::new(), next_index: 0, running, workers, sharing };
    Ok((FrameSender { planes: plan.planes.clone(), frames: frame_sender, window: window_sender }, receiver))
}

fn code_batch(coder: &mut BatchCoder, batch: Batch, results: &Results<Result<Packet>>) {
    for packet in coder.encode(batch.first_index, batch.frames, batch.permit, &mut StageTimer::default()) {
        results.send(packet);
    }
}
