//! Brings bytes to the GPU as they are read, through a buffer small enough to stay in the cache.
//!
//! That takes half the processor time of reading whole frames first, and next to no host memory.

use std::{io, sync::Arc};

use parking_lot::Mutex;

use super::{
    buffers::HostBuffer,
    card::{Gpu, Share},
    frame_pool::FramePool,
    memory::View,
    stream::Stream,
};
use crate::{error::Result, picture::PlaneData};

/// With less, the driver's time for each copy outweighs what the cache saves.
const CHUNK_BYTES: usize = 4 << 20;
/// About so many frames wait on the GPU when each of 16 threads reads two ahead.
const WAITING_FRAMES: usize = 30;

/// Several threads may use it at once.
pub(crate) struct ChunkedUploader {
    gpu: Gpu,
    frames: Arc<FramePool>,
    frame_bytes: usize,
    /// A stream and a chunk of host memory for each thread that has been here, while none uses them.
    idle: Mutex<Vec<(Stream, HostBuffer)>>,
}

impl ChunkedUploader {
    /// `None` if the GPU is short of memory for frames of about this size.
    pub fn new(gpu: &Gpu, frame_bytes: usize) -> Option<Arc<Self>> {
        let has_room = gpu.budget(Share::WaitingFrames).ok()? / WAITING_FRAMES >= frame_bytes;
        let new =
            || Self { gpu: gpu.clone(), frames: FramePool::of(gpu), frame_bytes, idle: Mutex::default() };
        has_room.then(new).map(Arc::new)
    }

    /// Takes `len` bytes from `read`, which is given each chunk's offset. `None` if the GPU fails or
    /// is full, which the encoder will find out for itself.
    pub fn upload(
        &self,
        len: usize,
        mut read: impl FnMut(usize, &mut [u8]) -> io::Result<()>,
    ) -> io::Result<Option<PlaneData>> {
        let Ok(frame) = self.frames.take(len) else { return Ok(None) };
        let (Ok(view), Ok((mut stream, mut chunk))) = (View::of_plane(&frame, &self.gpu), self.take_stream())
        else {
            return Ok(None);
        };
        let step = chunk.len();
        for offset in (0..len).step_by(step) {
            let bytes = &mut chunk[..step.min(len - offset)];
            read(offset, bytes)?;
            if stream.upload(&[(view.slice(offset..), bytes)]).is_err() {
                return Ok(None);
            }
        }
        self.idle.lock().push((stream, chunk));
        Ok(Some(PlaneData::Gpu(frame)))
    }

    fn take_stream(&self) -> Result<(Stream, HostBuffer)> {
        let idle = self.idle.lock().pop();
        let new =
            || Ok((Stream::new(&self.gpu)?, self.gpu.host_buffers.take(CHUNK_BYTES.min(self.frame_bytes))?));
        idle.map_or_else(new, Ok)
    }
}

#[cfg(all(test, feature = "emulator"))]
mod tests {
    use super::*;

    #[test]
    fn every_chunk_reaches_its_place_and_memory_is_used_again() {
        let (gpu, len) = (Gpu::emulated(), CHUNK_BYTES + 77);
        let uploader = ChunkedUploader::new(&gpu, len).unwrap();
        let [first, second] = [0, 1].map(|seed| {
            let mut bytes = vec![0; len];
            fastrand::Rng::with_seed(seed).fill(&mut bytes);
            let data = uploader.upload(len, |at, to| io::Read::read_exact(&mut &bytes[at..], to)).unwrap();
            let Some(PlaneData::Gpu(data)) = data else { panic!("it is not on the GPU") };
            let (view, mut found) = (View::of_plane(&data, &gpu).unwrap(), vec![0; len]);
            Stream::new(&gpu).unwrap().download(&mut [(view, &mut found)]).unwrap();
            assert!(found == bytes);
            (data.address(), gpu.held())
        });
        assert_eq!(first, second);
        assert!(uploader.upload(len, |_, _| Err(io::ErrorKind::UnexpectedEof.into())).is_err());
        assert!(ChunkedUploader::new(&gpu, 1 << 30).is_none());
        drop(uploader);
        assert_eq!(gpu.held(), 0);
    }
}
