//! The pool of host memory for frames and codestreams.

use std::{
    any::Any,
    collections::BTreeMap,
    ops::{Deref, DerefMut, Range},
    sync::{Arc, OnceLock, Weak},
};

use parking_lot::Mutex;

use super::pages::Pages;
use crate::error::{Result, Shortage};

/// Keeps memory pinned until it is dropped.
pub(crate) type Pin = Box<dyn Any + Send + Sync>;

/// Smaller buffers would each cost a mapping and a pin for little memory.
const SMALLEST_CLASS: usize = 1 << 16;

/// Allocations are never given back while the pool lives, since unpinning stalls the GPU. They come
/// in few sizes, so the pool stays near its peak use.
#[derive(Default)]
pub(crate) struct BufferPool {
    /// By their first address. They come first, so that they are unpinned before they are freed.
    extents: Mutex<BTreeMap<usize, Arc<Extent>>>,
    idle: Mutex<BTreeMap<usize, Vec<Pages<u8>>>>,
}

struct Extent {
    addresses: Range<usize>,
    pin: OnceLock<Option<Pin>>,
}

impl BufferPool {
    /// The pool of all sources and devices that are open. So a source can decode into it while a
    /// GPU is still starting.
    pub fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<BufferPool>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock();
        let pool = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&pool);
        pool
    }

    pub fn take(self: &Arc<Self>, len: usize) -> Result<HostBuffer> {
        // Sizes are rounded up to one of eight classes for each doubling, so that buffers can be used again.
        let unit =
            len.max(SMALLEST_CLASS).checked_next_power_of_two().ok_or(Shortage::Host { bytes: len })? / 16;
        let class = len.max(SMALLEST_CLASS).next_multiple_of(unit);
        let idle =
            self.idle.lock().range_mut(class..=class.saturating_mul(2)).find_map(|(_, idle)| idle.pop());
        let memory = match idle {
            Some(memory) => memory,
            None => {
                let memory = Pages::zeroed(class)?;
                let addresses = addresses(&memory);
                let extent = Extent { addresses: addresses.clone(), pin: OnceLock::new() };
                self.extents.lock().insert(addresses.start, extent.into());
                memory
            }
        };
        Ok(HostBuffer { memory: Some(memory), len, pool: self.clone() })
    }

    /// Whether `bytes` lie within one allocation of this pool.
    pub(crate) fn holds(&self, bytes: &[u8]) -> bool {
        self.extent_of(bytes).is_some()
    }

    /// Calls `pin` with the allocation that holds `bytes`, unless that has been done before.
    pub(crate) fn pin_once(&self, bytes: &[u8], pin: impl FnOnce(Range<usize>) -> Option<Pin>) {
        if let Some(extent) = self.extent_of(bytes) {
            extent.pin.get_or_init(|| pin(extent.addresses.clone()));
        }
    }

    fn extent_of(&self, bytes: &[u8]) -> Option<Arc<Extent>> {
        let (Range { start, end }, extents) = (addresses(bytes), self.extents.lock());
        let (_, extent) = extents.range(..=start).next_back()?;
        (end <= extent.addresses.end).then(|| extent.clone())
    }
}

fn addresses(bytes: &[u8]) -> Range<usize> {
    let start = bytes.as_ptr().expose_provenance();
    start..start + bytes.len()
}

/// Memory from [`Device::allocate`](crate::Device::allocate), which returns to its pool when dropped.
///
/// It is aligned to 64 bytes, and holds whatever its last user left in it. Fill it and hand it to
/// [`Bytes::from_owner`](crate::Bytes::from_owner) to make a frame that is never copied on the host.
pub struct HostBuffer {
    /// `None` only while being dropped.
    memory: Option<Pages<u8>>,
    len: usize,
    pool: Arc<BufferPool>,
}

impl Deref for HostBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.memory.as_ref().map_or(&[], |memory| &memory[..self.len])
    }
}

impl DerefMut for HostBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.memory.as_mut().map_or(&mut [], |memory| &mut memory[..self.len])
    }
}

impl AsRef<[u8]> for HostBuffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        if let Some(memory) = self.memory.take() {
            self.pool.idle.lock().entry(memory.len()).or_default().push(memory);
        }
    }
}
