//! Measuring many frames at once, on the host or on the GPU.

use std::sync::Arc;

use crossbeam_channel::{Sender, bounded};

use super::{
    frames::{FramePair, Measurement, Measurer},
    gpu::{self, GpuChecks, Workload},
    spot_checks::{SoftwareSource, SpotChecks, SpotResult},
    stored::StoredFrame,
};
use crate::{check::Result, codestream::PacketReader, device::Device, picture::Frame, pool::OrderedPool};

/// What there is to measure, and what with.
pub(super) struct Setup<'a> {
    pub measurer: Measurer,
    /// The device whose GPU decodes and compares. Without one, OpenJPEG decodes every frame.
    pub gpu: Option<&'a Device>,
    /// Where frames that come on the GPU can be had from a software decoder.
    pub software: Option<SoftwareSource>,
    pub threads: usize,
    /// In each frame.
    pub pixels: u64,
    pub workload: Workload,
    /// The fewest source frames that may wait to be measured.
    pub waiting_frames: usize,
}

impl Setup<'_> {
    /// The most frames that OpenJPEG may decode at once.
    fn host_workers(&self) -> usize {
        /// What decoding may take at once. Past it, threads share frames.
        const MEMORY: u64 = 3 << 30;
        /// For three components: OpenJPEG's two copies of 32 bits, and ours of the file and the source.
        /// The wavelet's planes take the place of OpenJPEG's.
        const BYTES_PER_PIXEL: u64 = 3 * 16;
        let fitting = MEMORY / self.pixels.saturating_mul(BYTES_PER_PIXEL).max(1);
        (fitting.min(self.workload.frames.unwrap_or(u64::MAX)) as usize).min(self.threads).max(1)
    }
}

/// The threads that measure frames. Measurements come out in order.
pub(super) struct FrameChecks {
    /// It comes before the threads, which end only once it is dropped.
    sources: Option<Sender<Option<Frame>>>,
    pool: OrderedPool<Result<Measurement>>,
    /// On the GPU, the thread that feeds the decoder. It ends once the pool has.
    _feeder: Option<OrderedPool<()>>,
    spot_checks: Option<SpotChecks>,
}

impl FrameChecks {
    /// Each of the `stored` frames is measured once its source has been added.
    pub fn start(setup: Setup, stored: impl Iterator<Item = StoredFrame> + Send + 'static) -> Result<Self> {
        let host_workers = setup.host_workers();
        let Setup { gpu, software, threads, workload, waiting_frames, .. } = setup;
        let measurer = Arc::new(setup.measurer);
        if let Some(workers) =
            gpu.map(|device| gpu::Workers::new(&measurer, device, &workload)).transpose()?.flatten()
        {
            let spot_checks =
                SpotChecks::start(&measurer, software, workload.frames, (host_workers, threads))?;
            let (sources, waiting) = bounded(waiting_frames.max(workers.batch));
            let GpuChecks { pool, feeder } = workers.start(stored, waiting, spot_checks.chooser())?;
            return Ok(Self {
                sources: Some(sources),
                pool,
                _feeder: Some(feeder),
                spot_checks: Some(spot_checks),
            });
        }
        let (sources, waiting) = bounded(waiting_frames);
        let (device, threads_each) = (gpu.cloned(), threads.div_ceil(host_workers));
        let readers = (0..host_workers).map(|_| PacketReader::default());
        let pool = OrderedPool::start(
            "mj2-verify",
            readers,
            waiting.into_iter().zip(stored),
            move |packets, (source, stored): (Option<Frame>, _), results| {
                results.send(measurer.measure_anywhere(
                    &stored,
                    source.as_ref(),
                    device.as_ref(),
                    threads_each,
                    packets,
                ));
            },
        )?;
        Ok(Self { sources: Some(sources), pool, _feeder: None, spot_checks: None })
    }

    /// Gives the next stored frame its source, if it has one, and waits if many are waiting.
    pub fn add(&self, source: Option<Frame>) {
        // The workers outlive a panic, so they have ended only if the stored frames have.
        if let Some(sources) = &self.sources {
            _ = sources.send(source);
        }
    }

    /// Has OpenJPEG begin on a frame whose turn has not come, and whose source it is to read for itself.
    pub fn check_early(&self, index: u64, stored: impl FnOnce() -> StoredFrame) {
        if let Some(spot_checks) = &self.spot_checks {
            spot_checks.check_early(FramePair { index, stored: stored().into(), source: None });
        }
    }

    /// Says that no more frames will be added.
    pub fn close(&mut self) {
        self.sources = None;
    }

    /// The next measurement. Until [`FrameChecks::close`], `None` means that it is not ready.
    pub fn receive(&mut self) -> Option<Result<Measurement>> {
        Some(self.pool.receive(self.sources.is_none())?.unwrap_or_else(|_| Ok(Measurement::of_panic())))
    }

    /// What OpenJPEG found beside the GPU. All measurements must have been received.
    pub fn spot_results(&mut self) -> Vec<SpotResult> {
        self.spot_checks.take().map(SpotChecks::finish).unwrap_or_default()
    }
}
