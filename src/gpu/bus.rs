//! Measures the bus between the host and a card.

use std::{sync::Barrier, thread, time::Instant};

use serde::Serialize;

use super::card::{Buffer, Memory, Queue};
use crate::{
    error::{Error, Result},
    gpu::HostBuffer,
};

const COPY_BYTES: usize = 128 << 20;
const COPIES: usize = 16;

/// Bytes per second between pinned host memory and the GPU.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct BusSpeed {
    /// To the GPU.
    pub upload: f64,
    /// From it.
    pub download: f64,
    /// In the slower direction, while both run.
    pub both_ways: f64,
}

struct Lane {
    queue: Queue,
    card: Buffer,
    host: HostBuffer,
    uploads: bool,
}

impl Lane {
    fn speed(&mut self, copies: usize) -> Result<f64> {
        let start = Instant::now();
        for _ in 0..copies {
            match self.uploads {
                true => self.queue.upload(&[(self.card.address, &self.host)]),
                false => self.queue.download(&mut [(self.card.address, &mut self.host)]),
            }?;
        }
        Ok((copies * COPY_BYTES) as f64 / start.elapsed().as_secs_f64())
    }
}

pub(crate) fn measure(memory: &Memory) -> Result<BusSpeed> {
    let warm_lane = |uploads| {
        let mut lane = Lane {
            queue: Queue::new(memory)?,
            card: Buffer::default(),
            host: memory.buffers.take(COPY_BYTES)?,
            uploads,
        };
        lane.queue.reserve(&mut lane.card, COPY_BYTES)?;
        lane.speed(1).map(|_| lane)
    };
    let (mut up, mut down) = (warm_lane(true)?, warm_lane(false)?);
    let (upload, download) = (up.speed(COPIES)?, down.speed(COPIES)?);
    let start = Barrier::new(2);
    let race = |lane: &mut Lane| {
        start.wait();
        lane.speed(COPIES)
    };
    let (one, other) = thread::scope(|scope| {
        let other = scope.spawn(|| race(&mut down));
        (race(&mut up), other.join())
    });
    let other = other.map_err(|_| Error::Internal("timing the bus panicked".into()))?;
    Ok(BusSpeed { upload, download, both_ways: one?.min(other?) })
}
