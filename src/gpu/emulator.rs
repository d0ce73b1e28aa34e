//! A [`Driver`] for tests, which runs the kernels' own sources on the host (cuda/simt/emulator.cpp).
//!
//! A stream's work runs only when something waits for it. So code that lacks a wait or an event reads
//! old bytes every time, where on a GPU it would do so now and then.
#![allow(unsafe_code)]

use std::{
    alloc::{self, Layout},
    ffi::{CString, c_char, c_void},
    ops::Range,
    ptr,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use super::{
    buffers::Pin,
    driver::{Address, Driver, DriverEvent, DriverStream, Launch, Module},
};
use crate::error::{GpuFault, Result, Shortage};

/// New memory is filled with this, so that a kernel cannot count on zeros.
const POISON: u8 = 0xFF;
/// Bytes after each buffer that must still be poison when it is freed.
const GUARD: usize = 256;

unsafe extern "C" {
    fn mj2_find_kernel(
        name: *const c_char,
        argument_type: *const c_char,
        threads: u32,
    ) -> Option<&'static u8>;
    fn mj2_run_kernel(kernel: &u8, grid: &[u32; 3], threads: u32, arguments: *const u64);
}

pub(super) fn open() -> Arc<dyn Driver> {
    let number = |name| std::env::var(name).ok().and_then(|value| value.parse().ok());
    let range =
        |text: String| text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    Arc::new(Emulator {
        full: std::env::var("MJ2_EMULATOR_FULL").ok().and_then(range).unwrap_or_default(),
        allocations: 0.into(),
        free: number("MJ2_EMULATOR_MEMORY").unwrap_or(8 << 30).into(),
        good_launches: Arc::new(
            number("MJ2_EMULATOR_FAIL_AT").unwrap_or(usize::MAX).saturating_sub(1).into(),
        ),
        queues: Mutex::default(),
    })
}

struct Emulator {
    free: AtomicUsize,
    /// The allocations, counted from 0, that fail as if another program had filled the card.
    full: Range<usize>,
    allocations: AtomicUsize,
    /// How many more launches succeed. As on a real GPU, all fail after the first that does.
    good_launches: Arc<AtomicUsize>,
    queues: Mutex<Vec<Weak<Queue>>>,
}

/// The work of one stream that has not run yet.
#[derive(Default)]
struct Queue(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Queue {
    fn push(&self, work: impl FnOnce() + Send + 'static) {
        self.0.lock().push(Box::new(work));
    }

    fn run(&self) {
        self.0.lock().drain(..).for_each(|work| work());
    }
}

fn layout(len: usize) -> Layout {
    Layout::from_size_align(len + GUARD, 256).expect("the size fitted the card")
}

impl Driver for Emulator {
    fn name(&self) -> &str {
        "emulated GPU"
    }

    /// All emulators use the host's memory, which no real GPU can read.
    fn ordinal(&self) -> usize {
        usize::MAX
    }

    fn bind(&self) -> Result<*mut c_void> {
        Ok(ptr::null_mut())
    }

    fn load(&self, _: &Module) -> Result<()> {
        Ok(())
    }

    fn stream(&self) -> Result<Box<dyn DriverStream>> {
        let (queue, mut queues) = (Arc::<Queue>::default(), self.queues.lock());
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(&queue));
        Ok(Box::new(EmulatedStream { queue, good_launches: self.good_launches.clone() }))
    }

    fn free_memory(&self) -> Result<usize> {
        Ok(self.free.load(Relaxed))
    }

    fn allocate(&self, len: usize) -> Result<Address> {
        let has_room = !self.full.contains(&self.allocations.fetch_add(1, Relaxed));
        let taken =
            self.free.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(len).filter(|_| has_room));
        taken.map_err(|_| Shortage::Gpu { bytes: len })?;
        // SAFETY: the layout's size is not zero.
        let start = unsafe { alloc::alloc(layout(len)) };
        assert!(!start.is_null(), "the host is out of memory");
        // SAFETY: that many bytes were just allocated.
        unsafe { start.write_bytes(POISON, len + GUARD) };
        Ok(start as Address)
    }

    unsafe fn free(&self, address: Address, len: usize) {
        let queues = self.queues.lock().clone();
        queues.iter().filter_map(Weak::upgrade).for_each(|queue| queue.run());
        // SAFETY: this is a whole allocation, and the guard is within it.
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

    unsafe fn pin(&self, _: Range<usize>) -> Option<Pin> {
        None
    }
}

struct EmulatedStream {
    queue: Arc<Queue>,
    good_launches: Arc<AtomicUsize>,
}

impl DriverStream for EmulatedStream {
    fn handle(&self) -> *mut c_void {
        ptr::null_mut()
    }

    unsafe fn write(&mut self, to: Address, bytes: &[u8]) -> Result<()> {
        let bytes = bytes.to_vec();
        // SAFETY: `to` has room, and freeing it runs this first.
        self.queue.push(move || unsafe { ptr::copy(bytes.as_ptr(), to as *mut u8, bytes.len()) });
        Ok(())
    }

    unsafe fn read(&mut self, from: Address, bytes: &mut [u8]) -> Result<()> {
        self.queue.run();
        // SAFETY: `from` holds as many bytes.
        unsafe { ptr::copy(from as *const u8, bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    #[cfg(feature = "ffmpeg")]
    unsafe fn copy_rows(
        &mut self,
        from: (Address, usize),
        to: (Address, usize),
        size: crate::picture::PlaneSize,
    ) -> Result<()> {
        self.queue.push(move || {
            for y in 0..size.rows {
                let [from, to] = [from, to].map(|(first, stride)| (first as usize + y * stride) as *mut u8);
                // SAFETY: both sides hold this row, and freeing either runs this first.
                unsafe { ptr::copy(from, to, size.row_bytes) };
            }
        });
        Ok(())
    }

    unsafe fn launch(&mut self, launch: &Launch) -> Result<()> {
        let &Launch { kernel, grid, threads, .. } = launch;
        let counted = self.good_launches.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
        counted.map_err(|_| GpuFault::Injected)?;
        let [name, argument_type] = [kernel, launch.argument_type.rsplit(':').next().unwrap_or_default()]
            .map(|name| CString::new(name).unwrap_or_default());
        let fits = grid[0] > 0 && grid[1..].iter().all(|count| (1..=65535).contains(count));
        // SAFETY: both names end in a zero byte.
        let found = unsafe { mj2_find_kernel(name.as_ptr(), argument_type.as_ptr(), threads) };
        let found = found.filter(|_| fits).ok_or_else(|| GpuFault::Launch { kernel: kernel.into(), grid })?;
        let arguments: Vec<u64> = bytemuck::pod_collect_to_vec(launch.arguments);
        // SAFETY: the kernel takes this type, and freeing what it points to runs this first.
        self.queue.push(move || unsafe { mj2_run_kernel(found, &grid, threads, arguments.as_ptr()) });
        Ok(())
    }

    fn record(&mut self) -> Result<Box<dyn DriverEvent>> {
        Ok(Box::new(self.queue.clone()))
    }

    fn wait(&mut self) -> Result<()> {
        self.queue.run();
        Ok(())
    }

    #[cfg(feature = "ffmpeg")]
    fn spin(&mut self) -> Result<()> {
        self.wait()
    }
}

impl DriverEvent for Arc<Queue> {
    fn precede(&self, _: &dyn DriverStream) -> Result<()> {
        self.run();
        Ok(())
    }
}
