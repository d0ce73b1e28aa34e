//! The threads and bounded queues between a sender of frames and a receiver of packets.
//!
//! Each worker's thread takes the frames that are waiting, up to a batch. So batches are small when
//! frames come slowly, and full when the encoder is the limit.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread::{
        JoinHandle, {self},
    },
    time::Duration,
};

use crossbeam_channel::{Receiver, Sender, bounded, select_biased, unbounded};
use parking_lot::Mutex;

use super::{
    Packet,
    backend::{BatchLimits, StageTimer},
    batch::BatchCoder,
    plan::{Goal, Plan},
};
use crate::{
    error::{Error, Result},
    picture::{Frame, PlaneSize},
};

/// How long a batch that is not full waits for one more frame.
const LINGER: Duration = Duration::from_micros(200);

const WINDOW_BYTES: usize = 1600 << 20;

type Batch = Vec<Result<Packet>>;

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
    ready: VecDeque<Result<Packet>>,
    /// How many of `ready` have given their tokens back already.
    put_back: usize,
    /// `None` after an error.
    open: Option<Outlet>,
    threads: Vec<JoinHandle<()>>,
}

/// Dropping this stops the workers and the sender.
struct Outlet {
    /// Each batch's own channel, in the order of the frames.
    batches: Receiver<Receiver<Batch>>,
    current: Option<Receiver<Batch>>,
    window: Receiver<()>,
    _alive: Sender<()>,
}

impl PacketReceiver {
    pub(super) fn put_back(&mut self, mut packets: VecDeque<Result<Packet>>) {
        self.put_back = packets.len();
        packets.append(&mut self.ready);
        self.ready = packets;
    }

    pub(super) fn receive(&mut self, waits: bool) -> Option<Result<Packet>> {
        fn take<T>(channel: &Receiver<T>, waits: bool) -> Option<T> {
            if waits { channel.recv().ok() } else { channel.try_recv().ok() }
        }
        if self.put_back > 0 {
            self.put_back -= 1;
            return self.ready.pop_front();
        }
        let outlet = self.open.as_mut()?;
        if self.ready.is_empty() {
            if outlet.current.is_none() {
                outlet.current = take(&outlet.batches, waits);
            }
            self.ready = take(outlet.current.as_ref()?, waits)?.into();
            outlet.current = None;
        }
        let _ = outlet.window.try_recv();
        let packet = self.ready.pop_front()?;
        if packet.is_err() {
            self.open = None;
        }
        Some(packet)
    }
}

impl Iterator for PacketReceiver {
    type Item = Result<Packet>;

    fn next(&mut self) -> Option<Self::Item> {
        self.receive(true)
    }
}

impl Drop for PacketReceiver {
    fn drop(&mut self) {
        self.open = None;
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

/// Where workers take their frames, one worker at a time.
struct Inlet {
    frames: Receiver<Frame>,
    batches: Sender<Receiver<Batch>>,
    alive: Receiver<()>,
    next_index: u64,
    limits: BatchLimits,
}

impl Inlet {
    /// The first frame's index, the frames, and where their packets go.
    fn take(&mut self) -> Option<(u64, Vec<Frame>, Sender<Batch>)> {
        let first = select_biased! {
            recv(self.alive) -> _ => None,
            recv(self.frames) -> frame => frame.ok(),
        }?;
        let is_on_host = first.planes.iter().any(|plane| plane.host_bytes().is_ok());
        let most = if is_on_host { self.limits.host_batch } else { self.limits.batch };
        let more = std::iter::from_fn(|| self.frames.recv_timeout(LINGER).ok());
        let frames: Vec<Frame> = std::iter::once(first).chain(more).take(most).collect();
        let (packets, receiver) = bounded(1);
        self.batches.send(receiver).ok()?;
        self.next_index += frames.len() as u64;
        Some((self.next_index - frames.len() as u64, frames, packets))
    }
}

/// Leave to hold frames that are not yet loaded, which bounds the memory that frames take.
struct Permit<'a>(&'a Receiver<()>);

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let _ = self.0.try_recv();
    }
}

/// How many frames may be between the sender and the receiver. A slow receiver turns them all into
/// packets, which may be as large as frames unless there is a cap.
fn window_size(plan: &Plan, limits: BatchLimits, workers: usize) -> usize {
    let cap = if let Goal::Bytes(cap) = plan.target.goal { cap as usize } else { usize::MAX };
    let affordable = WINDOW_BYTES / plan.frame_bytes().min(cap);
    ((workers + 2) * limits.batch).min(affordable.max(limits.loading + 1))
}

pub(super) fn start(
    plan: &Plan,
    limits: BatchLimits,
    coders: Vec<BatchCoder>,
) -> Result<(FrameSender, PacketReceiver)> {
    let (frame_sender, frames) = bounded(limits.host_batch);
    let (window_sender, window) = bounded(window_size(plan, limits, coders.len()));
    let (batch_sender, batches) = unbounded();
    let (_alive, alive) = bounded(0);
    let inlet = Arc::new(Mutex::new(Inlet { frames, batches: batch_sender, alive, next_index: 0, limits }));
    let permits = bounded(limits.loading);
    let open = Some(Outlet { batches, current: None, window, _alive });
    let mut receiver = PacketReceiver { ready: VecDeque::new(), put_back: 0, open, threads: Vec::new() };
    for coder in coders {
        let (inlet, permits) = (inlet.clone(), permits.clone());
        let thread =
            thread::Builder::new().name("mj2-worker".into()).spawn(move || work(coder, &inlet, &permits));
        receiver.threads.push(thread.map_err(|error| Error::OutOfMemory(format!("no threads: {error}")))?);
    }
    Ok((FrameSender { planes: plan.planes.clone(), frames: frame_sender, window: window_sender }, receiver))
}

fn work(mut coder: BatchCoder, inlet: &Mutex<Inlet>, permits: &(Sender<()>, Receiver<()>)) {
    while permits.0.send(()).is_ok() {
        let permit = Permit(&permits.1);
        let Some((index, frames, packets)) = inlet.lock().take() else { return };
        let batch = catch_unwind(AssertUnwindSafe(|| {
            coder.encode(index, frames, permit, &mut StageTimer::default())
        }));
        let panicked = |_| {
            vec![Err(Error::Frame { index, cause: Box::new(Error::Internal("a worker panicked".into())) })]
        };
        let _ = packets.send(batch.unwrap_or_else(panicked));
    }
}
