//! What the reader of one container's units does, and what it finds.

use crate::source::inventory::sample_table::SampleTable;

/// The bytes of a unit that a syntax is always shown, unless the input ends sooner. Every container's
/// headers fit in this.
pub(super) const HEAD: usize = 64;

/// What a syntax makes of the unit before it.
pub(super) enum Step {
    /// The next header is this many bytes on: after the unit, or inside it if it holds others.
    Pass(u64),
    /// The same, but data is missing before this unit, from one stream or from all.
    Gap { len: u64, stream_id: Option<i32> },
    /// It needs to see this many bytes, which are more than it was shown.
    Show(usize),
    /// No unit begins here, and the chain cannot be followed further.
    Broken,
    /// The container has ended. What follows is not part of it.
    End,
}

/// The rules by which one container is divided into units.
pub(super) trait Syntax: Send {
    /// Reads the unit at `position`, of which `head` is the start. `None` if `head` ends inside its header.
    fn step(&mut self, position: u64, head: &[u8], stated: &mut Stated) -> Option<Step>;

    /// Whether something is missing from an input of `len` bytes whose next unit would begin at `next`.
    fn is_cut_short(&self, next: u64, len: u64) -> bool {
        next != len
    }
}

/// What the container says that it holds.
#[derive(Default)]
pub(crate) struct Stated {
    /// For each track of a MOV or MP4 file.
    pub tables: Vec<SampleTable>,
    /// For each stream of an AVI file.
    pub chunks: Vec<Chunks>,
    pub is_encrypted: bool,
    /// Whether an MXF file's header was written before its end was known. FFmpeg then guesses a duration.
    pub is_live: bool,
}

/// The chunks of one stream in an AVI file.
#[derive(Clone, Copy, Default)]
pub(crate) struct Chunks {
    /// The length in the stream's header; 0 if the writer could not go back to fill it in.
    pub stated: u64,
    /// How many there are, with the empty ones that stand for dropped frames.
    pub found: u64,
    pub bytes: u64,
}

/// The big-endian number of `len` bytes at `at`.
pub(super) fn big_endian(bytes: &[u8], at: usize, len: usize) -> Option<u64> {
    bytes::Buf::try_get_uint(&mut bytes.get(at..).filter(|_| len <= 8)?, len).ok()
}

/// The little-endian number of `len` bytes at `at`.
pub(super) fn little_endian(bytes: &[u8], at: usize, len: usize) -> Option<u64> {
    bytes::Buf::try_get_uint_le(&mut bytes.get(at..)?, len).ok()
}

/// Asks to be shown a whole unit. One too large to hold in memory ends the reading, with no verdict.
pub(super) fn show(len: u64) -> Step {
    /// The index of a day of video is smaller.
    const LARGEST: u64 = 256 << 20;
    if len > LARGEST { Step::End } else { Step::Show(len as usize) }
}
