//! The one free list for frames that are read or decoded into a GPU's memory.
#![allow(unsafe_code)]

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{
    card::{Allocation, Gpu},
    driver::Address,
};
use crate::{
    error::{Result, Shortage, ensure},
    picture::GpuBytes,
};

/// Each allocation holds up many streams, so it is made for this many frames at once.
const MOST_FRAMES_IN_SLAB: usize = 16;
/// Large frames come fewer to a slab, so that little memory is taken that is never used.
const SLAB_BYTES: usize = 200 << 20;
/// Frames start on the boundary that an allocation would.
const ALIGNMENT: usize = 256;

/// Freeing stalls the whole GPU, so memory is kept until the pool and all its frames have been dropped.
pub(crate) struct FramePool {
    gpu: Gpu,
    slabs: Mutex<Vec<Allocation>>,
    /// Addresses and lengths.
    idle: Mutex<Vec<(Address, usize)>>,
}

/// A frame's place in a slab, which becomes idle when this is dropped.
struct Loan {
    place: (Address, usize),
    pool: Arc<FramePool>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.pool.idle.lock().push(self.place);
    }
}

impl FramePool {
    /// A pool for one user.
    pub fn new(gpu: &Gpu) -> Arc<Self> {
        Arc::new(Self { gpu: gpu.clone(), slabs: Mutex::default(), idle: Mutex::default() })
    }

    /// The pool that all of this GPU's readers and decoders share.
    pub fn of(gpu: &Gpu) -> Arc<Self> {
        static POOLS: Mutex<Vec<Weak<FramePool>>> = Mutex::new(Vec::new());
        let mut pools = POOLS.lock();
        pools.retain(|pool| pool.strong_count() > 0);
        pools.iter().filter_map(Weak::upgrade).find(|pool| pool.gpu.is(gpu)).unwrap_or_else(|| {
            let pool = Self::new(gpu);
            pools.push(Arc::downgrade(&pool));
            pool
        })
    }

    /// Memory for one frame, which holds whatever its last user left in it. The pool stops at half the
    /// GPU's cap, so that frames which wait cannot keep the encoder from taking them.
    pub fn take(self: &Arc<Self>, len: usize) -> Result<GpuBytes> {
        let room = len.max(1).next_multiple_of(ALIGNMENT);
        let mut slabs = self.slabs.lock();
        let place = loop {
            let mut idle = self.idle.lock();
            if let Some(index) = idle.iter().rposition(|place| place.1 == room) {
                break idle.swap_remove(index);
            }
            // Frames may come back while the allocation is made.
            drop(idle);
            let left = (self.gpu.cap() / 2).saturating_sub(slabs.iter().map(|slab| slab.len).sum());
            ensure(room <= left, Shortage::GpuCap { bytes: room })?;
            let count = (SLAB_BYTES.min(left) / room).clamp(1, MOST_FRAMES_IN_SLAB);
            let slab = self.gpu.allocate(count * room)?;
            self.idle.lock().extend((0..count).map(|index| (slab.address + (index * room) as u64, room)));
            slabs.push(slab);
        };
        let loan = Arc::new(Loan { place, pool: self.clone() });
        // SAFETY: the loan keeps the pool's slabs alive, and this place from being lent again.
        Ok(unsafe { GpuBytes::new(place.0, len, Some(self.gpu.ordinal()), loan) })
    }
}
