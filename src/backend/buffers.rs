//! A pool of host memory for frames and codestreams, pinned when the device is a GPU.

use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut, Range},
    sync::Arc,
};

use bytemuck::Pod;
use parking_lot::Mutex;

use crate::error::{Error, Result};

/// Memory that is aligned to 64 bytes.
pub(super) type Allocation = Box<dyn DerefMut<Target = [u8]> + Send + Sync>;

const SMALLEST_CLASS: usize = 1 << 16;

/// Allocations are never given back while the pool lives: pinning costs half a second per GiB, and
/// unpinning stalls the GPU. They come in few sizes, so the pool stays near its peak use.
pub(super) struct BufferPool {
    allocate: Box<dyn Fn(usize) -> Result<Allocation> + Send + Sync>,
    idle: Mutex<BTreeMap<usize, Vec<Allocation>>>,
    /// The end of every allocation, by its start.
    extents: Mutex<BTreeMap<usize, usize>>,
}

impl BufferPool {
    pub fn new(allocate: impl Fn(usize) -> Result<Allocation> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { allocate: Box::new(allocate), idle: Mutex::default(), extents: Mutex::default() })
    }

    pub fn take(self: &Arc<Self>, len: usize) -> Result<HostBuffer> {
        // Eight classes for each doubling.
        let unit = len.max(SMALLEST_CLASS).checked_next_power_of_two().ok_or_else(|| too_large(len))? / 16;
        let class = len.max(SMALLEST_CLASS).next_multiple_of(unit);
        let idle =
            self.idle.lock().range_mut(class..=class.saturating_mul(2)).find_map(|(_, idle)| idle.pop());
        let memory = match idle {
            Some(memory) => memory,
            None => {
                let memory = (self.allocate)(class)?;
                let extent = memory.as_ptr_range();
                self.extents.lock().insert(extent.start.addr(), extent.end.addr());
                memory
            }
        };
        Ok(HostBuffer { memory: Some(memory), len, pool: self.clone() })
    }

    /// Whether `bytes` lie within one allocation of this pool.
    pub fn holds(&self, bytes: &[u8]) -> bool {
        let range = bytes.as_ptr_range();
        self.extents
            .lock()
            .range(..=range.start.addr())
            .next_back()
            .is_some_and(|(_, &end)| range.end.addr() <= end)
    }
}

fn too_large(len: usize) -> Error {
    Error::OutOfMemory(format!("the host cannot give {len} bytes"))
}

const LINE: usize = 64;

/// Zeroed items that start on a cache line, so that no vector straddles two. Their pages are touched
/// only when they are used.
#[derive(Default)]
pub(super) struct Aligned<T> {
    padded: Vec<T>,
    items: Range<usize>,
}

impl<T: Pod> Aligned<T> {
    /// For rows and other small arrays, whose allocation is not expected to fail.
    pub fn small(len: usize) -> Self {
        Self::within(bytemuck::zeroed_vec(len + LINE), len)
    }

    pub fn zeroed(len: usize) -> Result<Self> {
        let padded = bytemuck::try_zeroed_vec(len.saturating_add(LINE));
        Ok(Self::within(padded.map_err(|()| too_large(len.saturating_mul(size_of::<T>())))?, len))
    }

    fn within(padded: Vec<T>, len: usize) -> Self {
        let start = padded.as_ptr().addr().wrapping_neg() % LINE / size_of::<T>();
        Self { padded, items: start..start + len }
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.padded[self.items.clone()]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.padded[self.items.clone()]
    }
}

/// Ordinary memory, for a pool with no GPU.
pub(super) fn heap_allocation(len: usize) -> Result<Allocation> {
    Ok(Box::new(Aligned::<u8>::zeroed(len)?))
}

/// Memory from [`Device::allocate`](crate::Device::allocate), which returns to its pool when dropped.
///
/// It is aligned to 64 bytes, and holds whatever its last user left in it. Fill it and hand it to
/// [`Bytes::from_owner`](crate::Bytes::from_owner) to make a frame that is never copied on the host.
pub struct HostBuffer {
    /// `None` only while being dropped.
    memory: Option<Allocation>,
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
