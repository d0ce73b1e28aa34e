//! How any output reaches the disk: under a temporary name, written by threads of its own.

pub(super) mod sidecar;
pub(crate) mod staging;
pub(super) mod write_queue;
