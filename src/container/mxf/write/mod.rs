//! Writing: track files for packages, and whole programmes for archives.

mod file;
mod header;
mod index;
mod output;
pub(super) mod programme;
pub(super) mod timed_text;
pub(super) mod track_file;
