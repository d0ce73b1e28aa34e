//! Brings bytes to the card as they are read, through a buffer small enough to stay in the cache.
//!
//! That takes half the processor time of reading whole frames first, and next to no host memory.

use std::{io, sync::Arc};

use parking_lot::Mutex;

use super::card::{Buffer, Memory, Queue};
use crate::{error::Result, gpu::HostBuffer, picture::PlaneData};

/// With less, the driver's time for each copy outweighs what the cache saves.
const CHUNK: usize = 4 << 20;
/// So many frames must fit on the card, for those that wait there to leave the encoder its share.
const LEAST_FRAMES: usize = 200;

/// Several threads may use it at once.
pub(crate) struct ChunkedUploader {
    memory: Memory,
    frame_bytes: usize,
    belts: Mutex<Vec<(Queue, HostBuffer)>>,
    /// Freeing stalls the whole card, so they are kept to the end.
    idle: Mutex<Vec<Buffer>>,
}

/// A frame's memory on the card, on loan.
struct PooledGpuBuffer {
    buffer: Buffer,
    uploader: Arc<ChunkedUploader>,
}

impl Drop for PooledGpuBuffer {
    fn drop(&mut self) {
        self.uploader.idle.lock().push(std::mem::take(&mut self.buffer));
    }
}

impl ChunkedUploader {
    /// `None` if the card is short of memory for frames of about this size.
    pub(crate) fn new(memory: &Memory, frame_bytes: usize) -> Option<Arc<Self>> {
        let has_room = memory.card.free_memory().ok()? / LEAST_FRAMES >= frame_bytes;
        has_room.then(|| {
            Arc::new(Self {
                memory: memory.clone(),
                frame_bytes,
                belts: Mutex::default(),
                idle: Mutex::default(),
            })
        })
    }

    /// Takes `len` bytes from `read`, which is given each chunk's offset. `None` if the card fails
    /// or is full, which the encoder will find out for itself.
    pub fn carry(
        self: &Arc<Self>,
        len: usize,
        mut read: impl FnMut(usize, &mut [u8]) -> io::Result<()>,
    ) -> io::Result<Option<PlaneData>> {
        let mut tray =
            PooledGpuBuffer { buffer: self.idle.lock().pop().unwrap_or_default(), uploader: self.clone() };
        let belt = self.belts.lock().pop();
        let Ok((mut queue, mut chunk)) = belt.map_or_else(|| self.new_belt(), Ok) else { return Ok(None) };
        if queue.reserve(&mut tray.buffer, len).is_err() {
            return Ok(None);
        }
        let (address, step) = (tray.buffer.address, chunk.len());
        for offset in (0..len).step_by(step) {
            let bytes = &mut chunk[..step.min(len - offset)];
            read(offset, bytes)?;
            if queue.upload(&[(address + offset as u64, bytes)]).is_err() {
                return Ok(None);
            }
        }
        self.belts.lock().push((queue, chunk));
        #[allow(unsafe_code)]
        // SAFETY: the buffer holds these bytes.
        Ok(Some(PlaneData::Gpu(unsafe { crate::picture::GpuBytes::new(address, len, None, Arc::new(tray)) })))
    }

    fn new_belt(&self) -> Result<(Queue, HostBuffer)> {
        Ok((Queue::new(&self.memory)?, self.memory.buffers.take(CHUNK.min(self.frame_bytes))?))
    }
}

#[cfg(all(test, feature = "emulator"))]
mod tests {
    use super::*;
    use crate::gpu::emulator;

    #[test]
    fn every_chunk_reaches_its_place_and_trays_are_used_again() {
        let (memory, len) = (Memory::new(emulator::open()), 2 * CHUNK + 77);
        let uploader = ChunkedUploader::new(&memory, len).unwrap();
        for seed in 0..2 {
            let mut bytes = vec![0; len];
            fastrand::Rng::with_seed(seed).fill(&mut bytes);
            let data = uploader.carry(len, |at, to| io::Read::read_exact(&mut &bytes[at..], to)).unwrap();
            let Some(PlaneData::Gpu(data)) = data else { panic!("it is not on the card") };
            let mut found = vec![0; len];
            Queue::new(&memory).unwrap().download(&mut [(data.address(), &mut found)]).unwrap();
            assert!(found == bytes);
            assert_eq!(memory.held(), len);
        }
        assert!(uploader.carry(len, |_, _| Err(io::ErrorKind::UnexpectedEof.into())).is_err());
        assert!(ChunkedUploader::new(&memory, 1 << 30).is_none());
    }
}
