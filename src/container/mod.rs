//! Boxes and files.

pub mod read;
