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
use crate::error::{NoGpu, Result, Shortage};

/// What a device plans to take of a card unless it is told otherwise. A job that reads and writes files is
/// no faster with more.
const DEFAULT_CAP: usize = 8_000_000_000;

/// The uses among which the available memory is divided. The twentieth that they leave is for NVDEC's own
/// surfaces, and for pools that outgrow their estimates.
#[derive(Clone, Copy)]
pub(crate) enum Share {
    /// The batches that are being coded.
    Batches,
    /// Frames that have been read or decoded onto the GPU, and wait for their batch.
    #[cfg(feature = "ffmpeg")]
    WaitingFrames,
}

impl Share {
    fn percent(self) -> usize {
        match self {
            Self::Batches => 70,
            #[cfg(feature = "ffmpeg")]
            Self::WaitingFrames => 25,
        }
    }
}

/// A CUDA device, or the emulator that stands in for one in tests. Clones share it.
#[derive(Clone)]
pub(crate) struct Gpu {
    pub(super) driver: Arc<dyn Driver>,
    account: Arc<Account>,
    /// The host memory that it copies from and to.
    pub host_buffers: Arc<BufferPool>,
}

struct Account {
    /// The bytes in the live allocations, which never exceed `cap`.
    held: AtomicUsize,
    cap: AtomicUsize,
    /// What budgets are made from. It is `cap` if the user has set that. By default it is half of it, since a
    /// need that outgrows its estimate would otherwise be met on the CPU, at a far greater cost in speed.
    planned: usize,
    is_default: bool,
}

impl Account {
    fn new(planned: usize, is_default: bool) -> Arc<Self> {
        let cap = if is_default { 2 * planned } else { planned };
        Arc::new(Self { held: 0.into(), cap: cap.into(), planned, is_default })
    }
}

impl Gpu {
    /// `cap` is the most bytes to take, the driver's own included.
    pub fn open(ordinal: usize, cap: Option<usize>) -> Result<Self, NoGpu> {
        if cap.is_some_and(|cap| cap <= cuda::CONTEXT_BYTES) {
            return Err(NoGpu::CapUnderDriver { least: cuda::CONTEXT_BYTES });
        }
        Ok(Self::new(cuda::open(ordinal)?, cap, cuda::CONTEXT_BYTES))
    }

    #[cfg(all(test, feature = "emulator"))]
    pub fn emulated() -> Self {
        Self::emulated_with(None)
    }

    #[cfg(feature = "emulator")]
    pub fn emulated_with(cap: Option<usize>) -> Self {
        Self::new(super::emulator::open(), cap, 0)
    }

    fn new(driver: Arc<dyn Driver>, cap: Option<usize>, driver_bytes: usize) -> Self {
        let account = Account::new(cap.unwrap_or(DEFAULT_CAP) - driver_bytes, cap.is_none());
        Self { driver, account, host_buffers: BufferPool::shared() }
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

    /// The bytes that one use may plan to take, of those that are free now and within [`Gpu::planned`].
    pub fn budget(&self, share: Share) -> Result<usize> {
        Ok(self.available(self.planned())? / 100 * share.percent())
    }

    /// The same, up to the cap itself.
    pub fn wide_budget(&self, share: Share) -> Result<usize> {
        Ok(self.available(self.cap())? / 100 * share.percent())
    }

    /// The bytes that all budgets together are made from.
    pub fn planned(&self) -> usize {
        self.account.planned
    }

    fn available(&self, cap: usize) -> Result<usize> {
        Ok(self.driver.free_memory()?.min(cap.saturating_sub(self.held())))
    }

    /// The same card with an account of its own, for one of `count` users of what is available.
    pub fn portion(&self, count: usize) -> Result<Self> {
        let planned = (self.available(self.planned())? / count.max(1)).max(1);
        Ok(Self { account: Account::new(planned, self.account.is_default), ..self.clone() })
    }

    pub fn held(&self) -> usize {
        self.account.held.load(Relaxed)
    }

    /// The most bytes that its allocations may hold.
    pub(super) fn cap(&self) -> usize {
        self.account.cap.load(Relaxed)
    }

    /// Doubles the cap if the user has not set it, and says whether it did.
    pub fn raise_default_cap(&self) -> bool {
        let double = |cap: usize| cap.checked_mul(2).filter(|_| self.account.is_default);
        self.account.cap.fetch_update(Relaxed, Relaxed, double).is_ok()
    }

    /// Pins `bytes`, if they are the pool's.
    pub fn pin(&self, bytes: &[u8]) {
        // SAFETY: the pool drops each pin before it unmaps the pages.
        self.host_buffers.pin_once(bytes, |addresses| unsafe { self.driver.pin(addresses) });
    }

    pub(super) fn allocate(&self, len: usize) -> Result<Allocation> {
        let held = &self.account.held;
        held.fetch_update(Relaxed, Relaxed, |held| held.checked_add(len).filter(|&sum| sum <= self.cap()))
            .map_err(|_| Shortage::GpuCap { bytes: len })?;
        let address = self.driver.allocate(len).inspect_err(|_| _ = held.fetch_sub(len, Relaxed))?;
        Ok(Allocation { address, len, gpu: self.clone() })
    }

    /// Whether one is a clone of the other.
    #[cfg(any(feature = "ffmpeg", feature = "openjpeg"))]
    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.account, &other.account)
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
        self.gpu.account.held.fetch_sub(self.len, Relaxed);
    }
}

#[cfg(all(test, feature = "emulator"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_cap_that_the_user_set_leaves_no_room_above_the_plan() {
        // Each plans on a million bytes.
        let (default, set) = (Gpu::emulated().portion(8000).unwrap(), Gpu::emulated_with(Some(1_000_000)));
        for (gpu, most) in [(default, 2_000_000), (set, 1_000_000)] {
            assert_eq!(gpu.budget(Share::Batches).unwrap(), 700_000);
            let _all = gpu.allocate(most).unwrap();
            assert_eq!(gpu.allocate(1).err(), Some(Shortage::GpuCap { bytes: 1 }.into()));
        }
    }
}
