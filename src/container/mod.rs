//! Boxes and files.
