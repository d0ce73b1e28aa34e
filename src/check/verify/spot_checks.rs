//! Keeps verification on the GPU independent. OpenJPEG decodes some of the same frames, and the host
//! compares them with frames that were read in software and converted in double precision.
//!
//! It takes the first frame, the last and the largest, and others while cores are idle.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use crossbeam_channel::{Sender, unbounded};
use parking_lot::Mutex;

use super::frames::{FramePair, Measurement, Measurer};
use crate::{
    check::{Error, Result},
    codestream::PacketReader,
    picture::{Format, Frame, Layout},
    pool::OrderedPool,
    source::{self, Delivery, FrameRange, ProbedInput, Source},
};

/// So the three frames that are always checked can be under way at once.
const MOST_WORKERS: usize = 3;
/// Further frames are taken only while the process has used less than this share of its cores' time.
const BUSY_SHARE: f64 = 0.75;
/// To read a frame again, the input's packets are skimmed up to it. Further frames may cause so many
/// passes in all, which keeps the time linear in the length of the film and spares slow disks.
const MOST_PASSES: u64 = 2;

/// An input that can be opened again, for one frame at a time.
pub(super) struct SoftwareSource {
    pub path: PathBuf,
    pub options: source::Options,
    /// The format in which its frames are compared.
    pub format: Format,
}

impl SoftwareSource {
    fn frame(&self, index: u64, threads: usize) -> Result<(Frame, Layout)> {
        let start = self.options.frames.start + index;
        let frames = FrameRange { start, end: Some(start + 1) };
        let options = source::Options {
            frames,
            seek: true,
            no_audio: true,
            audio: Vec::new(),
            threads: Some(threads),
            ..self.options.clone()
        };
        let delivery = Delivery { format: Some(self.format), ..Delivery::default() };
        let source = Source::new(ProbedInput::open(&self.path, &options)?, &delivery)?;
        let layout = source.config().layout;
        Ok((source.frames().next().unwrap_or(Err(source::Error::NoFrames))?, layout))
    }
}

/// A frame's number, and what OpenJPEG found in it.
pub(super) type SpotResult = (u64, Result<Measurement>);

struct Task {
    pair: FramePair,
    /// Whether the source's frame is to be read again, since the one that was given is the GPU's.
    rereads: bool,
}

/// How the workers are getting on.
#[derive(Default)]
struct Load {
    unfinished: usize,
    longest_task: Option<Duration>,
}

/// Picks the frames, from those that the GPU is given.
pub(super) struct Chooser {
    /// `None` once the last has been picked.
    tasks: Option<Sender<Task>>,
    load: Arc<Mutex<Load>>,
    workers: usize,
    cores: usize,
    frames: Option<u64>,
    began: (Instant, Duration),
    taken: BTreeSet<u64>,
    /// The frames that are skimmed for the sake of further ones.
    skimmed: u64,
    last: Option<Task>,
    largest: Option<Task>,
}

pub(super) struct SpotChecks {
    chooser: Arc<Mutex<Chooser>>,
    pool: OrderedPool<SpotResult>,
}

impl SpotChecks {
    /// `most_workers` is the number of frames that OpenJPEG has the memory and the `cores` for.
    pub fn start(
        measurer: &Arc<Measurer>,
        software: Option<SoftwareSource>,
        frames: Option<u64>,
        (most_workers, cores): (usize, usize),
    ) -> Result<Self> {
        let ((tasks, waiting), load) = (unbounded(), Arc::<Mutex<Load>>::default());
        let workers = most_workers.min(MOST_WORKERS);
        let (measurer, shared_load, threads) = (measurer.clone(), load.clone(), cores.div_ceil(workers));
        let measure = move |packets: &mut PacketReader, Task { pair, rereads }: &Task| {
            let read = software
                .as_ref()
                .filter(|_| *rereads)
                .map(|input| input.frame(pair.index, threads))
                .transpose()?;
            let given = pair.source.as_ref().map(|frame| (frame, None));
            let source = read.as_ref().map(|(frame, layout)| (frame, Some(layout))).or(given);
            Ok(measurer.measure(&pair.stored, source, threads, packets))
        };
        let readers = (0..workers).map(|_| PacketReader::default());
        let pool = OrderedPool::start(
            "mj2-openjpeg",
            readers,
            waiting.into_iter(),
            move |packets, task: Task, results| {
                let start = Instant::now();
                results.send((task.pair.index, measure(packets, &task)));
                let mut load = shared_load.lock();
                load.unfinished -= 1;
                load.longest_task = load.longest_task.max(Some(start.elapsed()));
            },
        )?;
        let chooser = Chooser {
            tasks: Some(tasks),
            load,
            workers,
            cores,
            frames,
            began: (Instant::now(), processor_time()),
            taken: BTreeSet::new(),
            skimmed: 0,
            last: None,
            largest: None,
        };
        Ok(Self { chooser: Arc::new(chooser.into()), pool })
    }

    pub fn chooser(&self) -> Arc<Mutex<Chooser>> {
        self.chooser.clone()
    }

    pub fn check_early(&self, pair: FramePair) {
        self.chooser.lock().take(Task { pair, rereads: true });
    }

    pub fn finish(mut self) -> Vec<SpotResult> {
        let mut chooser = self.chooser.lock();
        [chooser.last.take(), chooser.largest.take()]
            .into_iter()
            .flatten()
            .for_each(|task| chooser.take(task));
        chooser.tasks = None;
        drop(chooser);
        let results = std::iter::from_fn(|| self.pool.receive(true));
        results.map(|result| result.unwrap_or((0, Err(Error::Internal)))).collect()
    }
}

impl Drop for SpotChecks {
    fn drop(&mut self) {
        self.chooser.lock().tasks = None;
    }
}

impl Chooser {
    /// Looks at the next frames, which must come in order.
    pub fn consider<'a>(&mut self, pairs: impl Iterator<Item = &'a FramePair> + Clone) {
        let task = |pair: &FramePair| {
            let rereads = pair.source.as_ref().is_some_and(is_on_gpu);
            Task {
                pair: FramePair { source: pair.source.clone().filter(|_| !rereads), ..pair.clone() },
                rereads,
            }
        };
        for pair in pairs.clone() {
            if pair.index == 0 {
                self.take(task(pair));
            }
            if self.largest.as_ref().is_none_or(|largest| pair.stored.len() > largest.pair.stored.len()) {
                self.largest = Some(task(pair));
            }
        }
        let Some(pair) = pairs.last() else { return };
        self.last = Some(task(pair));
        let task = task(pair);
        let skimmed = self.skimmed + if task.rereads { pair.index } else { 0 };
        if skimmed <= MOST_PASSES * pair.index && self.has_time_to_spare(pair.index + 1) {
            self.skimmed = skimmed;
            self.take(task);
        }
    }

    fn take(&mut self, task: Task) {
        if let Some(tasks) = self.tasks.as_ref().filter(|_| self.taken.insert(task.pair.index)) {
            self.load.lock().unfinished += 1;
            _ = tasks.send(task);
        }
    }

    /// Whether one more frame would take only idle cores, and would end before the GPU's work does.
    fn has_time_to_spare(&self, frames_begun: u64) -> bool {
        let Load { unfinished, longest_task } = *self.load.lock();
        let elapsed = self.began.0.elapsed().as_secs_f64();
        let left =
            self.frames.map_or(f64::INFINITY, |all| elapsed * (all as f64 / frames_begun as f64 - 1.0));
        unfinished < self.workers
            && longest_task.is_some_and(|longest| longest.as_secs_f64() < left)
            && processor_time().saturating_sub(self.began.1).as_secs_f64()
                < BUSY_SHARE * self.cores as f64 * elapsed
    }
}

pub(super) fn is_on_gpu(frame: &Frame) -> bool {
    frame.planes.iter().any(|plane| plane.host_bytes().is_err())
}

/// That of all the process's threads together.
#[allow(unsafe_code)]
fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
