//! The threads and bounded queues between a sender of codestreams and a receiver of pictures.
//!
//! Each worker's thread takes the codestreams that are waiting, up to a batch. Codestreams may differ in
//! size, so batches and the window are measured in bytes as well as in frames.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use bytes::Bytes;
use crossbeam_channel::{Receiver, Sender, bounded, select_biased, unbounded};
use parking_lot::{Condvar, Mutex};

use super::{download::download, error::Result, options::DecoderOptions, picture::Picture, request::Request};
use crate::{
    encode::backend::StageTimer,
    error::{self as device_error, Error::Closed, Internal, Shortage},
    gpu::Stream,
    pool::{OrderedPool, Panicked, Results},
};

/// How long a batch that is not full waits for one more codestream.
const LINGER: Duration = Duration::from_micros(200);

/// Decodes batches, one at a time.
pub(super) trait Worker: Send {
    /// One result for each request.
    fn decode(&mut self, batch: &[Request], timer: &mut StageTimer) -> Vec<Result<Picture>>;
}

/// Bytes are those of [`Request::weight`]. A limit on them is passed by at most one frame.
#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    pub batch_frames: usize,
    pub batch_bytes: usize,
    /// The window is all that has been sent and not received.
    pub window_frames: usize,
    pub window_bytes: usize,
}

impl Limits {
    pub fn is_full_batch(&self, frames: usize, bytes: usize) -> bool {
        frames >= self.batch_frames || bytes >= self.batch_bytes
    }
}

#[derive(Default)]
struct Window {
    limits: Limits,
    /// The weight of each frame in it, oldest first.
    weights: VecDeque<usize>,
    bytes: usize,
    has_receiver: bool,
}

impl Window {
    fn is_full(&self) -> bool {
        let Limits { window_frames, window_bytes, .. } = self.limits;
        self.has_receiver && (self.weights.len() >= window_frames || self.bytes >= window_bytes.max(1))
    }
}

/// The condition is signalled when the window has room, or has lost its receiver.
type SharedWindow = Arc<(Mutex<Window>, Condvar)>;

/// The half of a [`Decoder`](super::Decoder) that takes codestreams. Dropping it ends the stream.
pub struct CodestreamSender {
    options: DecoderOptions,
    requests: Sender<Result<Request>>,
    window: SharedWindow,
}

impl CodestreamSender {
    pub(super) fn closed() -> Self {
        Self { options: DecoderOptions::default(), requests: bounded(0).0, window: Arc::default() }
    }

    /// Whether [`CodestreamSender::send`] would wait until a picture is received.
    pub fn is_full(&self) -> bool {
        self.window.0.lock().is_full()
    }

    /// Queues a codestream, and waits if the decoder is full.
    ///
    /// It fails with [`Error::Closed`](crate::Error::Closed) once the receiver is dropped.
    pub fn send(&mut self, codestream: impl Into<Bytes>) -> device_error::Result<()> {
        let request = Request::new(codestream.into(), &self.options);
        let weight = request.as_ref().map_or(0, Request::weight);
        let mut window = self.window.0.lock();
        self.window.1.wait_while(&mut window, |window| window.is_full());
        window.weights.push_back(weight);
        window.bytes += weight;
        drop(window);
        self.requests.send(request).map_err(|_| Closed)
    }
}

/// The half of a [`Decoder`](super::Decoder) that gives pictures, as an iterator that waits for each.
pub struct PictureReceiver {
    /// Pictures that were taken before the decoder was split. They have left the window.
    early: VecDeque<Result<Picture>>,
    window: SharedWindow,
    /// For pictures that are decoded on a GPU and wanted on the host.
    downloads: Option<Stream>,
    /// Dropping it stops the workers, so it comes before them.
    _alive: Sender<()>,
    workers: OrderedPool<Result<Picture>>,
}

impl PictureReceiver {
    pub(super) fn put_back(&mut self, pictures: VecDeque<Result<Picture>>) {
        self.early = pictures;
    }

    /// The next picture or error, if it is ready.
    pub fn try_next(&mut self) -> Option<Result<Picture>> {
        self.receive(false)
    }

    pub(super) fn receive(&mut self, waits: bool) -> Option<Result<Picture>> {
        if let Some(picture) = self.early.pop_front() {
            return Some(picture);
        }
        let mut picture = self.workers.receive(waits)?.unwrap_or_else(|Panicked| panicked());
        if let Some(stream) = &mut self.downloads {
            picture = picture.and_then(|picture| Ok(download(stream, picture)?));
        }
        let mut window = self.window.0.lock();
        window.bytes -= window.weights.pop_front().unwrap_or(0);
        self.window.1.notify_one();
        Some(picture)
    }
}

impl Iterator for PictureReceiver {
    type Item = Result<Picture>;

    fn next(&mut self) -> Option<Self::Item> {
        self.receive(true)
    }
}

impl Drop for PictureReceiver {
    fn drop(&mut self) {
        self.window.0.lock().has_receiver = false;
        self.window.1.notify_one();
    }
}

/// Makes a batch of the waiting codestreams whenever a worker is idle.
struct Batches {
    requests: Receiver<Result<Request>>,
    /// Is disconnected when nobody wants any more pictures.
    alive: Receiver<()>,
    limits: Limits,
}

impl Iterator for Batches {
    type Item = Vec<Result<Request>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut next = select_biased! {
            recv(self.alive) -> _ => None,
            recv(self.requests) -> request => request.ok(),
        };
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(request) = next.take() {
            bytes += request.as_ref().map_or(0, Request::weight);
            batch.push(request);
            if !self.limits.is_full_batch(batch.len(), bytes) {
                next = self.requests.recv_timeout(LINGER).ok();
            }
        }
        (!batch.is_empty()).then_some(batch)
    }
}

pub(super) fn start(
    options: &DecoderOptions,
    limits: Limits,
    workers: Vec<Box<dyn Worker>>,
    downloads: Option<Stream>,
) -> device_error::Result<(CodestreamSender, PictureReceiver)> {
    let ((sender, requests), (_alive, alive)) = (unbounded(), bounded(0));
    let workers =
        OrderedPool::start("mj2-decoder", workers, Batches { requests, alive, limits }, decode_batch)
            .map_err(|error| Shortage::Threads(error.to_string()))?;
    let window = Window { limits, has_receiver: true, ..Window::default() };
    let window = Arc::new((Mutex::new(window), Condvar::new()));
    let receiver =
        PictureReceiver { early: VecDeque::new(), window: window.clone(), downloads, _alive, workers };
    Ok((CodestreamSender { options: options.clone(), requests: sender, window }, receiver))
}

fn decode_batch(
    worker: &mut Box<dyn Worker>,
    batch: Vec<Result<Request>>,
    results: &Results<Result<Picture>>,
) {
    let faults: Vec<_> = batch.iter().map(|request| request.as_ref().err().cloned()).collect();
    let requests: Vec<_> = batch.into_iter().flatten().collect();
    // The pool would give one error for a whole batch, and each codestream must have its own.
    let decode = std::panic::AssertUnwindSafe(|| worker.decode(&requests, &mut StageTimer::default()));
    let mut pictures = std::panic::catch_unwind(decode).unwrap_or_default().into_iter();
    for fault in faults {
        results.send(fault.map_or_else(|| pictures.next().unwrap_or_else(panicked), Err));
    }
}

fn panicked() -> Result<Picture> {
    Err(device_error::Error::Internal(Internal::Panic("a worker")).into())
}
