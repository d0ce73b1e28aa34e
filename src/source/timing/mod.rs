//! When each frame is shown.

pub(crate) mod mean_rate;
pub(crate) mod retimer;
pub(crate) mod timeline;
