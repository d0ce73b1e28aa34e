//! The three kinds of MXF file that are written.

use uuid::Uuid;

/// The rules that a file follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standard {
    /// A track file of digital cinema: OP-Atom, with the index in the footer (SMPTE ST 429-3).
    Dcp,
    /// A track file of IMF: OP1a, with the index in partitions of its own (SMPTE ST 2067-5).
    Imf,
    /// OP1a with picture and sound interleaved, in partitions like those of IMF.
    Archive,
}

impl Standard {
    /// The edition of ST 377: 1.2 of 2004, on which cinema servers rely, or 1.3.
    pub(super) fn minor_version(self) -> u16 {
        if self == Self::Dcp { 2 } else { 3 }
    }
}

/// What tells a file from all others.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Identity {
    pub standard: Standard,
    /// The asset's ID, which ends the file package's UMID. Every other ID in the file follows from it.
    pub id: Uuid,
    /// The year, month, day, hour, minute and second in UTC; all 0 if the time is not stated.
    pub created: [u16; 6],
}

impl Identity {
    /// The ID of the part of the file that has this name.
    pub(super) fn id_of(&self, name: &str) -> Uuid {
        Uuid::new_v5(&self.id, name.as_bytes())
    }
}
