//! Copies and launches that run in order, and events that order one stream after another.
#![allow(unsafe_code)]

use bytemuck::NoUninit;

use super::{
    card::Gpu,
    driver::{DriverEvent, DriverStream, Launch, Module},
    memory::{Buffer, View},
};
use crate::error::Result;

/// The threads that run in step. Each is a lane.
pub(crate) const WARP: usize = 32;

/// Work that one GPU runs in order, and beside that of other streams. Dropping it waits for that work.
pub(crate) struct Stream {
    inner: Box<dyn DriverStream>,
    gpu: Gpu,
}

/// A point in one stream's work, for others to wait for.
pub(crate) struct Event(Box<dyn DriverEvent>);

impl Stream {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { inner: gpu.driver.stream()?, gpu: gpu.clone() })
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// For other libraries: its `CUstream`.
    #[cfg(feature = "ffmpeg")]
    pub fn handle(&self) -> *mut std::ffi::c_void {
        self.inner.handle()
    }

    /// Gives `buffer` at least `len` items, losing its contents if it must grow.
    pub fn reserve<T>(&mut self, buffer: &mut Buffer<T>, len: usize) -> Result<()> {
        if buffer.len() < len {
            self.wait()?;
            // The old memory goes first, so that the new can take its place.
            *buffer = Buffer::default();
            *buffer = Buffer::new(&self.gpu, len)?;
        }
        Ok(())
    }

    /// The same for a need that varies: the buffer grows to `ample` items if the GPU has room.
    pub fn reserve_amply<T>(&mut self, buffer: &mut Buffer<T>, len: usize, ample: usize) -> Result<()> {
        if buffer.len() >= len {
            return Ok(());
        }
        self.reserve(buffer, ample.max(len)).or_else(|_| self.reserve(buffer, len))
    }

    /// The same for a small table that changes with every launch. It gets so much spare room that it
    /// seldom grows again, since freeing memory stalls the whole GPU.
    pub fn reserve_table<T>(&mut self, buffer: &mut Buffer<T>, len: usize) -> Result<()> {
        self.reserve_amply(buffer, len, (4 * len).max((1 << 16) / size_of::<T>()))
    }

    /// A new buffer, which holds `items` for the later work of this stream.
    pub fn buffer_with<T: NoUninit>(&mut self, items: &[T]) -> Result<Buffer<T>> {
        let buffer = Buffer::new(&self.gpu, items.len().max(1))?;
        self.write(buffer.view(), items)?;
        Ok(buffer)
    }

    /// Queues a small copy to the start of `to`.
    pub fn write<T: NoUninit>(&mut self, to: View<T>, items: &[T]) -> Result<()> {
        let (to, bytes) = (to.slice(..items.len()), bytemuck::cast_slice(items));
        if self.gpu.host_buffers.holds(bytes) {
            return self.upload(&[(to.cast(), bytes)]);
        }
        // SAFETY: the view has room, and only the pool's memory is pinned.
        unsafe { self.inner.write(to.address(), bytes) }
    }

    /// Copies to the start of each view, and waits.
    pub fn upload(&mut self, copies: &[(View<u8>, &[u8])]) -> Result<()> {
        copies.iter().for_each(|(to, bytes)| self.prepare(*to, bytes));
        let mut copies = copies.iter().filter(|(_, bytes)| !bytes.is_empty());
        // SAFETY: each view has room. The wait, which comes even after an error, ends the copies.
        let queued = copies.try_for_each(|(to, bytes)| unsafe { self.inner.write(to.address(), bytes) });
        self.wait().and(queued)
    }

    /// Queues one such copy.
    ///
    /// # Safety
    ///
    /// `bytes` must stay alive and unchanged until the stream has been waited for.
    #[cfg(feature = "check")]
    pub unsafe fn upload_without_waiting(&mut self, to: View<u8>, bytes: &[u8]) -> Result<()> {
        self.prepare(to, bytes);
        // SAFETY: the view has room, and the caller keeps the bytes.
        unsafe { self.inner.write(to.address(), bytes) }
    }

    /// Copies from the start of each view, and waits.
    pub fn download(&mut self, copies: &mut [(View<u8>, &mut [u8])]) -> Result<()> {
        copies.iter().for_each(|(from, bytes)| self.prepare(*from, bytes));
        let mut copies = copies.iter_mut().filter(|(_, bytes)| !bytes.is_empty());
        // SAFETY: as in `upload`.
        let queued = copies.try_for_each(|(from, bytes)| unsafe { self.inner.read(from.address(), bytes) });
        self.wait().and(queued)
    }

    fn prepare(&self, view: View<u8>, bytes: &[u8]) {
        assert!(bytes.len() <= view.len(), "a copy of {} bytes has a view of {}", bytes.len(), view.len());
        self.gpu.pin(bytes);
    }

    /// Queues a copy of rows within the GPU. Each side is a view from its first row, and its stride.
    #[cfg(feature = "ffmpeg")]
    pub fn copy_rows(
        &mut self,
        from: (View<u8>, usize),
        to: (View<u8>, usize),
        size: crate::picture::PlaneSize,
    ) -> Result<()> {
        let [from, to] = [from, to].map(|(view, stride)| (view.slice(..size.span(stride)).address(), stride));
        // SAFETY: the slices show that both sides hold the rows.
        unsafe { self.inner.copy_rows(from, to, size) }
    }

    /// Queues a kernel on a grid of thread blocks.
    ///
    /// Kernels are trusted as `unsafe` code is, to stay within the buffers that their arguments point
    /// to. The emulator checks the arguments' type, and the bytes after each buffer.
    pub fn launch<A: NoUninit>(
        &mut self,
        module: &Module,
        kernel: &str,
        grid: [usize; 3],
        threads: usize,
        arguments: &A,
    ) -> Result<()> {
        let launch = Launch {
            module,
            kernel,
            grid: grid.map(|count| count as u32),
            threads: threads as u32,
            arguments: bytemuck::bytes_of(arguments),
            #[cfg(feature = "emulator")]
            argument_type: std::any::type_name::<A>(),
        };
        // SAFETY: see above. Freeing a buffer waits for the kernels that have been queued.
        unsafe { self.inner.launch(&launch) }
    }

    /// Marks the end of the work so far.
    pub fn record(&mut self) -> Result<Event> {
        self.inner.record().map(Event)
    }

    /// Keeps this stream's later work from starting before `event`. The host does not wait.
    pub fn follow(&mut self, event: &Event) -> Result<()> {
        event.0.precede(&*self.inner)
    }

    /// Sleeps until the work so far has ended, which leaves the core to other threads.
    pub fn wait(&mut self) -> Result<()> {
        self.inner.wait()
    }

    /// Waits for the same without sleeping, for work that takes less time than waking would.
    #[cfg(feature = "ffmpeg")]
    pub fn spin(&mut self) -> Result<()> {
        self.inner.spin()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // A fault has been reported by an earlier call, or concerns work that nobody wants any more.
        let _ = self.wait();
    }
}
