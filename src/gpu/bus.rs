//! Measures the bus between the host and a GPU.

use std::{sync::Barrier, thread, time::Instant};

use serde::Serialize;

use super::{buffers::HostBuffer, card::Gpu, memory::Buffer, stream::Stream};
use crate::error::{Error, Internal, Result};

/// Copies so large, and so many, that the driver's time for each is lost in the whole.
const COPY_BYTES: usize = 128 << 20;
const COPIES: usize = 16;

/// Bytes per second between pinned host memory and the GPU.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct BusSpeed {
    /// To the GPU.
    pub upload: f64,
    /// From it.
    pub download: f64,
    /// In the slower direction, while both run.
    pub both_ways: f64,
}

/// Copies in one direction.
struct Copier {
    stream: Stream,
    buffer: Buffer<u8>,
    host: HostBuffer,
    uploads: bool,
}

impl Copier {
    fn speed(&mut self, copies: usize) -> Result<f64> {
        let start = Instant::now();
        for _ in 0..copies {
            match self.uploads {
                true => self.stream.upload(&[(self.buffer.view(), &self.host)]),
                false => self.stream.download(&mut [(self.buffer.view(), &mut self.host)]),
            }?;
        }
        Ok((copies * COPY_BYTES) as f64 / start.elapsed().as_secs_f64())
    }
}

pub(crate) fn measure(gpu: &Gpu) -> Result<BusSpeed> {
    let warmed = |uploads| {
        let (buffer, host) = (Buffer::new(gpu, COPY_BYTES)?, gpu.host_buffers.take(COPY_BYTES)?);
        let mut copier = Copier { stream: Stream::new(gpu)?, buffer, host, uploads };
        copier.speed(1).map(|_| copier)
    };
    let (mut up, mut down) = (warmed(true)?, warmed(false)?);
    let (upload, download) = (up.speed(COPIES)?, down.speed(COPIES)?);
    let start = Barrier::new(2);
    let race = |copier: &mut Copier| {
        start.wait();
        copier.speed(COPIES)
    };
    let (one, other) = thread::scope(|scope| {
        let other = scope.spawn(|| race(&mut down));
        (race(&mut up), other.join())
    });
    let other = other.map_err(|_| Error::Internal(Internal::Panic("timing the bus")))?;
    Ok(BusSpeed { upload, download, both_ways: one?.min(other?) })
}
