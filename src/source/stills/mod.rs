//! Still images and sequences of them.

pub(crate) mod numbering;
pub(crate) mod sequence;
