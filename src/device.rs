//! The hardware that encoders run on, opened once and shared.

use std::{
    num::NonZero,
    sync::{Arc, OnceLock},
};

use fearless_simd::Level;
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, NoGpu, Result, Setting, Shortage},
    gpu::{Buffer, BufferPool, BusSpeed, Gpu, HostBuffer, Stream, View, bus},
    picture::{Frame, Plane, PlaneData},
};

const MAX_THREADS: usize = 1024;

/// Where to encode. Every back end writes the same bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// The GPU if there is a usable one, and otherwise the CPU. The CPU also codes any frames for which
    /// the GPU turns out to have no memory.
    #[default]
    Auto,
    /// An NVIDIA GPU of compute capability 7.5 or later. An encoder waits if other programs take its memory.
    Gpu,
    /// All of the CPU's cores.
    Cpu,
    /// For tests: the CUDA sources, run slowly on the host. `MJ2_EMULATOR_MEMORY` sets the bytes on
    /// its card, and `MJ2_EMULATOR_FAIL_AT` the launch, from 1, that fails. `MJ2_EMULATOR_FULL`, such as
    /// `5..9`, gives the allocations that find no room. With `MJ2_EMULATOR_AS_GPU`, it stands in for the GPU.
    #[cfg(feature = "emulator")]
    Emulator,
}

/// Which hardware to open. Build one with `..DeviceOptions::default()`.
#[derive(Clone, Debug, Default)]
pub struct DeviceOptions {
    /// The back end.
    pub backend: Backend,
    /// CPU threads, 1 to 1024; one for each core unless set.
    pub threads: Option<usize>,
    /// The CUDA devices that share the batches; the first one unless set.
    pub gpus: Vec<usize>,
    /// The most bytes to take of each GPU, of which 0.7 GB are left to its driver. It never changes the output.
    ///
    /// Unless it is set, work is planned for 8 GB, and takes more only where that is much faster: for a frame that
    /// needs more, and up to 16 GB for an [`Encoder`](crate::Encoder) that is sent frames on the card.
    pub gpu_memory: Option<usize>,
}

/// An opened back end. Opening a GPU takes a third of a second; clones and encoders then share it.
#[derive(Clone)]
pub struct Device {
    shared: Arc<Shared>,
    /// Empty on the CPU back end.
    gpus: Arc<[Gpu]>,
}

/// What a device has in common with its portions.
struct Shared {
    backend: Backend,
    name: String,
    fallback_reason: Option<String>,
    threads: ThreadPool,
    buffers: Arc<BufferPool>,
    /// For the first GPU. It is made at the start, since a full card may have no room for another.
    downloads: Option<Mutex<Stream>>,
    may_use_cpu: bool,
    on_wait: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

impl Device {
    /// Opens the back end that `options` ask for.
    pub fn open(options: &DeviceOptions) -> Result<Self> {
        let count =
            options.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get));
        Setting::Threads.check_range(count as f64, 1.0, MAX_THREADS as f64)?;
        let ordinals = if options.gpus.is_empty() { &[0][..] } else { &options.gpus }.iter();
        let cap = options.gpu_memory;
        let (backend, gpus, fallback_reason): (_, Vec<_>, _) = match options.backend {
            Backend::Cpu => (Backend::Cpu, Vec::new(), None),
            #[cfg(feature = "emulator")]
            backend if backend == Backend::Emulator || std::env::var_os("MJ2_EMULATOR_AS_GPU").is_some() => {
                (Backend::Emulator, ordinals.map(|_| Gpu::emulated_with(cap)).collect(), None)
            }
            _ => match ordinals.map(|&ordinal| Gpu::open(ordinal, cap)).collect() {
                Ok(gpus) => (Backend::Gpu, gpus, None),
                Err(reason) if options.backend == Backend::Auto => {
                    (Backend::Cpu, Vec::new(), Some(reason.to_string()))
                }
                Err(reason) => return Err(Error::NoGpu(reason)),
            },
        };
        let threads =
            ThreadPoolBuilder::new().num_threads(count).thread_name(|index| format!("mj2-cpu-{index}"));
        let threads = threads.build().map_err(|error| Shortage::Threads(error.to_string()))?;
        let name = match backend {
            Backend::Cpu => cpu_name(count),
            _ => gpus.iter().map(Gpu::name).collect::<Vec<_>>().join(" and "),
        };
        let buffers = BufferPool::shared();
        let downloads = gpus.first().map(Stream::new).transpose()?.map(Mutex::new);
        let (may_use_cpu, on_wait) = (options.backend == Backend::Auto && !gpus.is_empty(), OnceLock::new());
        let shared =
            Shared { backend, name, fallback_reason, threads, buffers, downloads, may_use_cpu, on_wait };
        Ok(Self { shared: shared.into(), gpus: gpus.into() })
    }

    /// The same hardware for one of `count` jobs that run at once, with its part of the GPU memory that this
    /// device may take. What it holds does not count towards this device's cap.
    pub fn portion(&self, count: usize) -> Result<Self> {
        let gpus = self.gpus.iter().map(|gpu| gpu.portion(count)).collect::<Result<_>>()?;
        Ok(Self { shared: self.shared.clone(), gpus })
    }

    /// The bytes that it plans to take of any GPU, at most; `None` on the CPU back end.
    #[cfg(feature = "ffmpeg")]
    pub(crate) fn gpu_cap(&self) -> Option<usize> {
        self.gpus.iter().map(Gpu::planned).min()
    }

    /// The back end that was opened; never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.shared.backend
    }

    /// The GPU's name, or the CPU's threads and instruction set.
    pub fn name(&self) -> &str {
        &self.shared.name
    }

    /// Why [`Backend::Auto`] did not take the GPU.
    pub fn fallback_reason(&self) -> Option<&str> {
        self.shared.fallback_reason.as_deref()
    }

    /// The number of CPU threads.
    pub fn threads(&self) -> usize {
        self.shared.threads.current_num_threads()
    }

    /// A buffer for a frame, which a GPU can read at the full speed of the bus.
    pub fn allocate(&self, len: usize) -> Result<HostBuffer> {
        let buffer = self.shared.buffers.take(len)?;
        // One pin serves every GPU.
        self.gpus.iter().take(1).for_each(|gpu| gpu.pin(&buffer));
        Ok(buffer)
    }

    /// Copies a frame into the memory of the first GPU.
    pub fn upload(&self, frame: &Frame) -> Result<Frame> {
        let gpu = self.gpus.first().ok_or(Error::NoGpu(NoGpu::CpuBackend))?;
        let mut stream = Stream::new(gpu)?;
        let upload = |plane: &Plane| {
            let bytes = plane.host_bytes()?;
            let buffer = Buffer::new(gpu, bytes.len().max(1))?;
            stream.upload(&[(buffer.view(), bytes)])?;
            let data = PlaneData::Gpu(buffer.into_plane_bytes()).slice(0..bytes.len());
            Ok(Plane { data, stride: plane.stride })
        };
        Ok(Frame { planes: frame.planes.iter().map(upload).collect::<Result<_>>()? })
    }

    /// The same frame in host memory. Planes in the memory of the first GPU are copied.
    pub fn download(&self, frame: &Frame) -> Result<Frame> {
        let download = |plane: &Plane| {
            let PlaneData::Gpu(data) = &plane.data else { return Ok(plane.clone()) };
            let mut stream = self.shared.downloads.as_ref().ok_or(Error::NoGpu(NoGpu::CpuBackend))?.lock();
            let mut bytes = vec![0; data.size()];
            let view = View::of_plane(data, stream.gpu())?;
            stream.download(&mut [(view, &mut bytes)])?;
            Ok(Plane::new(bytes, plane.stride))
        };
        Ok(Frame { planes: frame.planes.iter().map(download).collect::<Result<_>>()? })
    }

    /// Has `report` called, on an encoder's thread, whenever that begins to wait for a GPU's memory. Only the
    /// first that a device is given counts.
    pub fn on_wait(&self, report: impl Fn() + Send + Sync + 'static) {
        self.shared.on_wait.get_or_init(|| Box::new(report));
    }

    pub(crate) fn announce_wait(&self) {
        self.shared.on_wait.get().inspect(|report| report());
    }

    /// Whether the CPU may stand in for a GPU that has no memory.
    pub(crate) fn may_use_cpu(&self) -> bool {
        self.shared.may_use_cpu
    }

    /// Doubles the cap on each GPU's memory unless the user has set it, and says whether it did.
    pub(crate) fn raise_default_cap(&self) -> bool {
        self.gpus.iter().filter(|gpu| gpu.raise_default_cap()).count() > 0
    }

    /// Times copies to and from the first GPU; `None` on the CPU back end.
    pub fn measure_bus(&self) -> Result<Option<BusSpeed>> {
        self.gpus.first().map(bus::measure).transpose()
    }

    /// The bytes of GPU memory that this device's encoders and frames hold.
    pub fn gpu_memory(&self) -> usize {
        self.gpus.iter().map(Gpu::held).sum()
    }

    /// None on the CPU back end.
    pub(crate) fn gpus(&self) -> &[Gpu] {
        &self.gpus
    }

    /// A way to read frames of about this size straight onto the GPU. There is none with several GPUs,
    /// since any of them may get a frame.
    #[cfg(feature = "ffmpeg")]
    pub(crate) fn uploader(&self, frame_bytes: usize) -> Option<Arc<crate::gpu::ChunkedUploader>> {
        let [gpu] = self.gpus() else { return None };
        crate::gpu::ChunkedUploader::new(gpu, frame_bytes)
    }

    /// Runs `work` so that its parallel parts use this device's threads.
    pub(crate) fn on_threads<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.shared.threads.install(work)
    }

    /// Does `work` for each item on this device's threads, in the order in which callers come.
    ///
    /// In a parallel iterator, a thread that waits for part of one call takes on another caller's whole
    /// call, and the first cannot end before that has.
    pub(crate) fn map_in_turn<T: Send, R: Send>(
        &self,
        items: impl ExactSizeIterator<Item = T>,
        work: impl Fn(T) -> R + Sync,
    ) -> impl Iterator<Item = R> {
        let mut results: Vec<Option<R>> = (0..items.len()).map(|_| None).collect();
        let work = &work;
        self.shared.threads.in_place_scope(|scope| {
            for (item, result) in items.zip(&mut results) {
                scope.spawn(move |_| *result = Some(work(item)));
            }
        });
        results.into_iter().flatten()
    }
}

fn cpu_name(threads: usize) -> String {
    let level = format!("{:?}", Level::new());
    let level = level.split('(').next().unwrap_or_default().to_uppercase();
    format!("{threads} thread{}, {level}", if threads == 1 { "" } else { "s" })
}
