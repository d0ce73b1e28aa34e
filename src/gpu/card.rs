//! An opened GPU, and the one budget for its memory.
#![allow(unsafe_code)]

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{
    buffers::BufferPool,
    cuda,
    driver::{Address, Driver, Module},
};
use crate::error::{NoGpu, Result};

/// The uses among which a GPU's free memory is divided. The twentieth that they leave is for the
/// driver, for NVDEC's own surfaces, and for pools that outgrow their estimates.
#[derive(Clone, Copy)]
pub(crate) enum Share {
    /// The batches that are being coded.
    Batches,
    /// Frames that have been read or decoded onto the GPU, and wait for their batch.
    #[cfg(feature = "ffmpeg")]
    WaitingFrames,
}

/// A CUDA device, or the emulator that stands in for one in tests. Clones share it.
#[derive(Clone)]
pub(crate) struct Gpu {
    pub(super) driver: Arc<dyn Driver>,
    /// The bytes in its live allocations.
    held: Arc<AtomicUsize>,
    /// The host memory that it copies from and to.
    pub host_buffers: Arc<BufferPool>,
}

impl Gpu {
    pub fn open(ordinal: usize) -> Result<Self, NoGpu> {
        cuda::open(ordinal).map(Self::new)
    }

    #[cfg(feature = "emulator")]
    pub fn emulated() -> Self {
        Self::new(super::emulator::open())
    }

    fn new(driver: Arc<dyn Driver>) -> Self {
        Self { driver, held: Arc::default(), host_buffers: BufferPool::shared() }
    }

    pub fn name(&self) -> &str {
        self.driver.name()
    }

    /// Its number among the CUDA devices.
    pub fn ordinal(&self) -> usize {
        self.driver.ordinal()
    }

    /// For other libraries: makes its context current on this thread, and returns that `CUcontext`.
    #[cfg(feature = "ffmpeg")]
    pub fn bind(&self) -> Result<*mut std::ffi::c_void> {
        self.driver.bind()
    }

    /// Compiles a module now, which its first launch would otherwise wait for.
    pub fn load(&self, module: &Module) -> Result<()> {
        self.driver.load(module)
    }

    /// The bytes that one use may plan to take, of those that are free now.
    pub fn budget(&self, share: Share) -> Result<usize> {
        let percent = match share {
            Share::Batches => 80,
            #[cfg(feature = "ffmpeg")]
            Share::WaitingFrames => 15,
        };
        Ok(self.driver.free_memory()? / 100 * percent)
    }

    pub fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    /// Pins `bytes`, if they are the pool's.
    pub fn pin(&self, bytes: &[u8]) {
        // SAFETY: the pool drops each pin before it unmaps the pages.
        self.host_buffers.pin_once(bytes, |addresses| unsafe { self.driver.pin(addresses) });
    }

    pub(super) fn allocate(&self, len: usize) -> Result<Allocation> {
        let address = self.driver.allocate(len)?;
        self.held.fetch_add(len, Relaxed);
        Ok(Allocation { address, len, gpu: self.clone() })
    }

    /// Whether one is a clone of the other.
    #[cfg(feature = "ffmpeg")]
    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.held, &other.held)
    }
}

/// Bytes of a GPU's memory, which are freed when this is dropped.
pub(super) struct Allocation {
    pub address: Address,
    pub len: usize,
    pub gpu: Gpu,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: this is one whole allocation, and the views of it have ended.
        unsafe { self.gpu.driver.free(self.address, self.len) };
        self.gpu.held.fetch_sub(self.len, Relaxed);
    }
}
