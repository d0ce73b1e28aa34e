//! What the queues ask of a back end.

use super::{error::Result, picture::Picture, request::Request};
use crate::encode::backend::StageTimer;

/// Decodes batches, one at a time.
pub(super) trait Worker: Send {
    /// Sends one result for each request, in order.
    fn decode(&mut self, batch: &[Request], outlet: &mut dyn Outlet, timer: &mut StageTimer);
}

/// Where a worker's results go.
pub(super) trait Outlet {
    /// Waits until the frames up to that of `request` fit in [`Limits::ready_bytes`]. It returns false if
    /// nobody wants them any more. So that it ends, those that have not been sent must fit on their own.
    fn wait_for_room(&mut self, request: &Request) -> bool;
    fn send(&mut self, picture: Result<Picture>);
}

/// A limit on bytes is passed by at most one frame.
#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    pub batch_frames: usize,
    /// In [`Request::weight`].
    pub batch_bytes: usize,
    /// The window is all that has been sent and not received.
    pub window_frames: usize,
    /// In [`Request::weight`].
    pub window_bytes: usize,
    /// The frames that have memory, and have not been received.
    pub ready_bytes: usize,
}

impl Limits {
    pub fn is_full_batch(&self, frames: usize, bytes: usize) -> bool {
        frames >= self.batch_frames || bytes >= self.batch_bytes
    }
}
