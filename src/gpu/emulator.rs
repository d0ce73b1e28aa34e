//! A [`Card`] for tests, which runs the kernels' own sources on the host (cuda/emulator.cpp).
#![allow(unsafe_code)]

use std::{
    alloc::{self, Layout},
    ffi::{CString, c_char},
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::{
    buffers::Pin,
    card::{Address, Card, Stream},
};
use crate::error::{Error, Result};

/// New memory is filled with this, so that a kernel cannot count on zeros.
const POISON: u8 = 0xFF;
/// Bytes after each buffer that must still be poison when it is freed.
const GUARD: usize = 256;

unsafe extern "C" {
    fn mj2_emulate(
        name: *const c_char,
        grid: &[u32; 3],
        threads: u32,
        arguments: *const u8,
        bytes: u64,
    ) -> bool;
}

pub(crate) fn open() -> Arc<dyn Card> {
    let number = |name| std::env::var(name).ok().and_then(|value| value.parse().ok());
    Arc::new(Emulator {
        free: number("MJ2_EMULATOR_MEMORY").unwrap_or(8 << 30).into(),
        launches: Launches {
            count: Arc::default(),
            failing: number("MJ2_EMULATOR_FAIL_AT").unwrap_or(usize::MAX),
        },
    })
}

struct Emulator {
    free: AtomicUsize,
    launches: Launches,
}

#[derive(Clone)]
struct Launches {
    count: Arc<AtomicUsize>,
    /// This one fails and, as on a real card, so does every later one.
    failing: usize,
}

fn layout(len: usize) -> Layout {
    Layout::from_size_align(len + GUARD, 256).expect("the size fitted the card")
}

impl Card for Emulator {
    fn name(&self) -> &str {
        "emulated GPU"
    }

    fn ordinal(&self) -> usize {
        0
    }

    fn free_memory(&self) -> Result<usize> {
        Ok(self.free.load(Relaxed))
    }

    fn allocate(&self, len: usize) -> Result<Address> {
        let taken = self.free.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(len));
        taken.map_err(|_| Error::OutOfMemory(format!("the GPU has no room for {len} bytes more")))?;
        // SAFETY: the layout's size is not zero.
        let start = unsafe { alloc::alloc(layout(len)) };
        assert!(!start.is_null(), "the host is out of memory");
        // SAFETY: that many bytes were just allocated.
        unsafe { start.write_bytes(POISON, len + GUARD) };
        Ok(start as Address)
    }

    fn free(&self, address: Address, len: usize) {
        // SAFETY: a buffer frees its own allocation once, and the guard is within it.
        unsafe {
            let guard = std::slice::from_raw_parts((address as *const u8).add(len), GUARD);
            if guard != [POISON; GUARD] {
                eprintln!("emulator: a kernel wrote past a buffer of {len} bytes");
                std::process::abort();
            }
            alloc::dealloc(address as *mut u8, layout(len));
        }
        self.free.fetch_add(len, Relaxed);
    }

    fn pin(&self, _: Range<usize>) -> Option<Pin> {
        None
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(self.launches.clone()))
    }
}

impl Stream for Launches {
    fn write(&mut self, to: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: callers keep addresses within a live buffer.
        unsafe { (to as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn upload(&mut self, copies: &[(Address, &[u8])]) -> Result<()> {
        copies.iter().try_for_each(|&(to, bytes)| self.write(to, bytes))
    }

    fn download(&mut self, copies: &mut [(Address, &mut [u8])]) -> Result<()> {
        for (from, bytes) in copies {
            // SAFETY: as in `write`.
            unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(*from as *const u8, bytes.len()) };
        }
        Ok(())
    }

    fn launch(&mut self, kernel: &str, grid: [u32; 3], threads: u32, arguments: &[u8]) -> Result<()> {
        if self.count.fetch_add(1, Relaxed) + 1 >= self.failing {
            return Err(Error::Gpu("an illegal memory access was injected".into()));
        }
        let name = CString::new(kernel).unwrap_or_default();
        let fits = grid[0] > 0 && grid[1..].iter().all(|count| (1..=65535).contains(count));
        // SAFETY: the kernel runs only if its arguments have this size, and they point into live buffers.
        let ran = fits
            && unsafe {
                mj2_emulate(name.as_ptr(), &grid, threads, arguments.as_ptr(), arguments.len() as u64)
            };
        ran.then_some(()).ok_or_else(|| {
            Error::Gpu(format!("no kernel {kernel} takes these arguments on a grid of {grid:?}"))
        })
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }
}
