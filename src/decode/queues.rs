//! The threads and bounded queues between a sender of codestreams and a receiver of pictures.
//!
//! Each worker's thread takes the codestreams that are waiting, up to a batch. Codestreams may differ in
//! size, so batches and the window are measured in bytes as well as in frames.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use crossbeam_channel::{Receiver, Sender, bounded, select_biased, unbounded};
use parking_lot::{Condvar, Mutex};

use super::{
    download::download,
    error::{Error, Result},
    options::DecoderOptions,
    picture::Picture,
    request::Request,
    worker::{Limits, Outlet, Worker},
};
use crate::{
    encode::backend::StageTimer,
    error::{self as device_error, Error::Closed, Internal, Shortage},
    gpu::Stream,
    pool::{OrderedPool, Panicked, Results},
};

/// How long a batch that is not full waits for one more codestream.
const LINGER: Duration = Duration::from_micros(200);

#[derive(Default)]
struct Window {
    limits: Limits,
    /// The weight and the frame's bytes of each request in it, oldest first.
    sizes: VecDeque<(usize, usize)>,
    weight: usize,
    /// The bytes of all frames that have ever entered it, and of those that have left it.
    entered: usize,
    left: usize,
    has_receiver: bool,
}

impl Window {
    fn is_full(&self) -> bool {
        let Limits { window_frames, window_bytes, .. } = self.limits;
        self.has_receiver && (self.sizes.len() >= window_frames || self.weight >= window_bytes.max(1))
    }
}

/// The condition is signalled when a picture leaves the window, or it loses its receiver.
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
        let mut request = Request::new(codestream.into(), &self.options);
        let (weight, bytes) =
            request.as_ref().map_or((0, 0), |request| (request.weight(), request.frame_bytes()));
        let mut window = self.window.0.lock();
        self.window.1.wait_while(&mut window, |window| window.is_full());
        request.iter_mut().for_each(|request| request.bytes_before = window.entered);
        window.sizes.push_back((weight, bytes));
        window.weight += weight;
        window.entered += bytes;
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
        let (weight, bytes) = window.sizes.pop_front().unwrap_or_default();
        window.weight -= weight;
        window.left += bytes;
        self.window.1.notify_all();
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
        self.window.1.notify_all();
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
    let window = Window { limits, has_receiver: true, ..Window::default() };
    let window = Arc::new((Mutex::new(window), Condvar::new()));
    let workers = workers.into_iter().map(|worker| (worker, window.clone()));
    let workers =
        OrderedPool::start("mj2-decoder", workers, Batches { requests, alive, limits }, decode_batch)
            .map_err(|error| Shortage::Threads(error.to_string()))?;
    let receiver =
        PictureReceiver { early: VecDeque::new(), window: window.clone(), downloads, _alive, workers };
    Ok((CodestreamSender { options: options.clone(), requests: sender, window }, receiver))
}

/// Puts a worker's results among the errors of the codestreams whose headers were refused.
struct BatchOutlet<'a> {
    window: &'a SharedWindow,
    results: &'a Results<Result<Picture>>,
    /// For each codestream that has no result yet.
    refusals: VecDeque<Option<Error>>,
}

impl BatchOutlet<'_> {
    fn send_refusals(&mut self) {
        while let Some(Some(error)) = self.refusals.pop_front_if(|refusal| refusal.is_some()) {
            self.results.send(Err(error));
        }
    }
}

impl Outlet for BatchOutlet<'_> {
    fn wait_for_room(&mut self, request: &Request) -> bool {
        let mut window = self.window.0.lock();
        self.window.1.wait_while(&mut window, |window| {
            window.has_receiver && request.bytes_before - window.left > window.limits.ready_bytes
        });
        window.has_receiver
    }

    fn send(&mut self, picture: Result<Picture>) {
        self.refusals.pop_front();
        self.results.send(picture);
        self.send_refusals();
    }
}

fn decode_batch(
    (worker, window): &mut (Box<dyn Worker>, SharedWindow),
    batch: Vec<Result<Request>>,
    results: &Results<Result<Picture>>,
) {
    let refusals = batch.iter().map(|request| request.as_ref().err().cloned()).collect();
    let mut outlet = BatchOutlet { window, results, refusals };
    outlet.send_refusals();
    let requests: Vec<_> = batch.into_iter().flatten().collect();
    // The pool would give one error for a whole batch, and each codestream must have its own.
    if catch_unwind(AssertUnwindSafe(|| worker.decode(&requests, &mut outlet, &mut StageTimer::default())))
        .is_err()
    {
        while !outlet.refusals.is_empty() {
            outlet.send(panicked());
        }
    }
}

fn panicked() -> Result<Picture> {
    Err(device_error::Error::Internal(Internal::Panic("a worker")).into())
}
