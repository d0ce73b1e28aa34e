//! An input's sound: finding it, decoding it, and keeping it in step with the pictures.

mod backlog;
mod decoder;
mod dv;
pub(crate) mod file;
pub(crate) mod pcm;
mod search;
pub(crate) mod stem;
pub(crate) mod streams;
pub(crate) mod sync;
