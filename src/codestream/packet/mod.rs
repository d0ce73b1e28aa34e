//! Packets: their order and their headers, written and read (T.800 B.9 to B.12).

mod bits;
pub(super) mod order;
pub(super) mod read;
mod tag_tree;
pub(super) mod write;

/// Lblock, the width of a length field for one pass, before any header has raised it (B.10.7.1).
const FIRST_LENGTH_BITS: u8 = 3;
