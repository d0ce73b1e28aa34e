//! What every stage of a worker reads.

use std::sync::Arc;

use super::tables::Tables;
use crate::{
    encode::{backend::StageTimer, plan::Plan},
    error::Result,
    gpu::{BufferPool, Module, Stream, module},
};

pub(super) static MODULE: Module = module!("encode");

pub(super) struct Shared {
    pub plan: Arc<Plan>,
    pub tables: Arc<Tables>,
    pub buffers: Arc<BufferPool>,
    pub batch: usize,
    pub host_batch: usize,
}

impl Shared {
    /// How many frames to make room for when `count` have come. Room grows in few steps, since freeing
    /// memory stalls the whole GPU.
    pub fn room_for(&self, count: usize) -> usize {
        [self.host_batch.min(self.batch), self.batch].into_iter().find(|&room| room >= count).unwrap_or(count)
    }
}

/// While profiling, waits for the work so far and charges it to `stage`.
pub(super) fn lap(stream: &mut Stream, timer: &mut StageTimer, stage: &'static str) -> Result<()> {
    if timer.is_running() {
        stream.wait()?;
        timer.lap(stage);
    }
    Ok(())
}
