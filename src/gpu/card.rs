//! What the back end asks of a GPU, and the buffers and queues built on that.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bytemuck::NoUninit;

use super::buffers::Pin;
use crate::{encode::backend::StageTimer, error::Result, gpu::BufferPool};

/// A pointer into a card's memory.
pub(crate) type Address = u64;

/// A CUDA device, or the emulator that stands in for one in tests.
pub(crate) trait Card: Send + Sync {
    fn name(&self) -> &str;
    fn ordinal(&self) -> usize;
    fn free_memory(&self) -> Result<usize>;
    /// Memory aligned to 256 bytes.
    fn allocate(&self, len: usize) -> Result<Address>;
    fn free(&self, address: Address, len: usize);
    /// Lets every card read and write this host memory at the full speed of the bus. It must outlive
    /// the pin. Without one, copies are slower.
    fn pin(&self, addresses: Range<usize>) -> Option<Pin>;
    fn stream(&self) -> Result<Box<dyn Stream>>;
}

/// Work that runs in order. Callers keep every address within a live buffer.
pub(crate) trait Stream: Send {
    /// Queues a copy from memory that is not pinned, which the driver reads before it returns.
    fn write(&mut self, to: Address, bytes: &[u8]) -> Result<()>;
    /// Copies to the card, and waits.
    fn upload(&mut self, copies: &[(Address, &[u8])]) -> Result<()>;
    /// Copies from the card, and waits.
    fn download(&mut self, copies: &mut [(Address, &mut [u8])]) -> Result<()>;
    fn launch(&mut self, kernel: &str, grid: [u32; 3], threads: u32, arguments: &[u8]) -> Result<()>;
    fn wait(&mut self) -> Result<()>;
}

/// A card, a count of the bytes taken from it, and the host memory that it copies from and to.
#[derive(Clone)]
pub(crate) struct Memory {
    pub card: Arc<dyn Card>,
    held: Arc<AtomicUsize>,
    pub buffers: Arc<BufferPool>,
}

impl Memory {
    pub fn new(card: Arc<dyn Card>) -> Self {
        Self { card, held: Arc::default(), buffers: BufferPool::shared() }
    }

    pub fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    /// Pins `bytes`, if they are the pool's.
    pub fn pin(&self, bytes: &[u8]) {
        self.buffers.pin_once(bytes, |addresses| self.card.pin(addresses));
    }
}

/// Memory on a card; none by default.
#[derive(Default)]
pub(crate) struct Buffer {
    pub address: Address,
    pub len: usize,
    memory: Option<Memory>,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(memory) = &self.memory {
            memory.card.free(self.address, self.len);
            memory.held.fetch_sub(self.len, Relaxed);
        }
    }
}

/// A stream, and the memory of its card.
pub(crate) struct Queue {
    stream: Box<dyn Stream>,
    memory: Memory,
}

impl Queue {
    pub fn new(memory: &Memory) -> Result<Self> {
        Ok(Self { stream: memory.card.stream()?, memory: memory.clone() })
    }

    /// Makes `buffer` at least `len` long, losing its contents if it must grow.
    pub fn reserve(&mut self, buffer: &mut Buffer, len: usize) -> Result<()> {
        if buffer.len < len {
            self.stream.wait()?;
            *buffer = Buffer::default();
            *buffer =
                Buffer { address: self.memory.card.allocate(len)?, len, memory: Some(self.memory.clone()) };
            self.memory.held.fetch_add(len, Relaxed);
        }
        Ok(())
    }

    /// The same for a need that varies: it grows to `ample` if the card has room.
    pub fn reserve_amply(&mut self, buffer: &mut Buffer, len: usize, ample: usize) -> Result<()> {
        if buffer.len >= len {
            return Ok(());
        }
        self.reserve(buffer, ample.max(len)).or_else(|_| self.reserve(buffer, len))
    }

    /// Makes room in `buffer` for a table that changes with every launch.
    pub fn reserve_table(&mut self, buffer: &mut Buffer, len: usize) -> Result<()> {
        self.reserve_amply(buffer, len, (4 * len).max(1 << 16))
    }

    pub fn buffer_with<T: NoUninit>(&mut self, items: &[T]) -> Result<Buffer> {
        let mut buffer = Buffer::default();
        self.reserve(&mut buffer, size_of_val(items).max(1))?;
        self.upload(&[(buffer.address, bytemuck::cast_slice(items))])?;
        Ok(buffer)
    }

    pub fn write<T: NoUninit>(&mut self, to: Address, items: &[T]) -> Result<()> {
        self.stream.write(to, bytemuck::cast_slice(items))
    }

    /// Copies to the card, and waits.
    pub fn upload(&mut self, copies: &[(Address, &[u8])]) -> Result<()> {
        copies.iter().for_each(|copy| self.memory.pin(copy.1));
        self.stream.upload(copies)
    }

    /// Copies from the card, and waits.
    pub fn download(&mut self, copies: &mut [(Address, &mut [u8])]) -> Result<()> {
        copies.iter().for_each(|copy| self.memory.pin(copy.1));
        self.stream.download(copies)
    }

    pub fn launch(
        &mut self,
        kernel: &str,
        grid: [usize; 3],
        threads: usize,
        arguments: &impl NoUninit,
    ) -> Result<()> {
        self.stream.launch(
            kernel,
            grid.map(|count| count as u32),
            threads as u32,
            bytemuck::bytes_of(arguments),
        )
    }

    /// While profiling, waits for the work so far and charges it to `stage`.
    pub fn lap(&mut self, timer: &mut StageTimer, stage: &'static str) -> Result<()> {
        if timer.is_running() {
            self.stream.wait()?;
            timer.lap(stage);
        }
        Ok(())
    }
}
