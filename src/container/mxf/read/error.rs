//! What can be wrong with a file.

use std::io;

/// Why an MXF file could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not an MXF file")]
    NotMxf,
    #[error("it is encrypted; only the holder of its key can make a copy that is not")]
    Encrypted,
    #[error("it is cut short within the item at byte {at}")]
    CutShort { at: u64 },
    #[error("it has no footer: it is cut short or unfinished")]
    NoFooter,
    #[error("it is damaged at byte {at}, where an item should begin")]
    NoItem { at: u64 },
    #[error("its header metadata is damaged, or describes no essence in this file")]
    NoMetadata,
    #[error("its header metadata passes the limit of {} MiB", .0 >> 20)]
    MetadataTooLarge(u64),
    #[error("it has more than {0} tracks")]
    TooManyTracks(usize),
    #[error("it is an edit of several clips (OP2 or OP3), and only OP1 and OP-Atom are read")]
    Edited,
    #[error("track {track} has {found} of the {stated} frames that its header states")]
    MissingFrames { track: u32, found: u64, stated: u64 },
}

pub(super) type Result<T> = std::result::Result<T, Error>;

/// A fault that misleads a player, and does not keep the essence from being read in order.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and values mean")]
pub enum Flaw {
    #[error("its index does not lead to frame {frame}")]
    WrongIndex { frame: u64 },
    #[error("track {track} has {found} edit units, and its header states {stated}")]
    WrongDuration { track: u32, found: u64, stated: u64 },
    #[error("its header puts the footer at byte {stated}, and it is at {found}")]
    WrongFooter { stated: u64, found: u64 },
}
