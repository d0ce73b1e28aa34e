//! When each frame is shown.

pub(crate) mod timeline;
