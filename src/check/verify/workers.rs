//! Measuring several frames at once.

use std::{num::NonZero, thread};

use super::{
    fault::Fault,
    frames::{FramePair, FrameReader, Measurement},
    report::Report,
    verdict::Demands,
};
use crate::{
    check::Result,
    codestream::PacketReader,
    container::read::{self, Store, Track},
    picture::Frame,
    pool::OrderedPool,
};

/// The frames to decode at once, and the threads for each.
pub(super) fn share_threads(threads: Option<usize>, pixels: u64, track: &Track) -> (usize, usize) {
    /// What decoding may take at once. Past it, threads share frames.
    const MEMORY: u64 = 3 << 30;
    /// For three components: OpenJPEG's two copies of 32 bits, and ours of the file and the source.
    /// The wavelet's planes take the place of OpenJPEG's.
    const BYTES_PER_PIXEL: u64 = 3 * 16;
    let threads = threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get));
    let fitting = MEMORY / pixels.saturating_mul(BYTES_PER_PIXEL).max(1);
    let workers = (fitting.min(track.sample_count()) as usize).min(threads).max(1);
    (workers, threads.div_ceil(workers))
}

/// The threads that measure frames. Their results are judged in order, on the caller's thread.
pub(super) struct FrameChecks<'a, P> {
    // Declared before the pool, whose threads end only once this is dropped.
    queue: crossbeam_channel::Sender<FramePair>,
    pool: OrderedPool<Measurement>,
    demands: Option<Demands<'a>>,
    progress: P,
    sent: u64,
    judged: u64,
}

impl<'a, P: Fn(u64)> FrameChecks<'a, P> {
    pub fn start(
        reader: FrameReader,
        workers: usize,
        demands: Option<Demands<'a>>,
        progress: P,
    ) -> Result<Self> {
        let (queue, pairs) = crossbeam_channel::bounded(1);
        let workers = (0..workers).map(|_| PacketReader::default());
        let pool =
            OrderedPool::start("verify", workers, pairs.into_iter(), move |packets, pair, results| {
                results.send(reader.measure(&pair, packets));
            })?;
        Ok(Self { queue, pool, demands, progress, sent: 0, judged: 0 })
    }

    pub fn add(
        &mut self,
        store: &mut Store,
        sample: &read::Sample,
        source: Option<Frame>,
        report: &mut Report,
    ) {
        let reported =
            self.demands.as_ref().and_then(|demands| demands.reported_errors.get(self.sent as usize));
        let bytes = read::read_at(store, sample.offset, sample.size.into());
        // The workers hold the other end until the pool is dropped, and outlive a panic.
        _ = self.queue.send(FramePair { bytes, source, reported_error: reported.copied() });
        self.sent += 1;
        self.judge(false, report);
    }

    pub fn finish(mut self, report: &mut Report) {
        self.judge(true, report);
    }

    fn judge(&mut self, waits: bool, report: &mut Report) {
        while self.judged < self.sent
            && let Some(result) = self.pool.receive(waits)
        {
            let mut measurement = result
                .unwrap_or_else(|_| Measurement { faults: vec![Fault::Internal], ..Default::default() });
            if let Some(demands) = &self.demands {
                measurement.faults.extend(demands.fault(self.judged, &measurement));
                report.is_lossless |= demands.shows_lossless_file(&measurement);
            }
            report.add_frame(self.judged, measurement);
            self.judged += 1;
            (self.progress)(self.judged);
        }
    }
}
