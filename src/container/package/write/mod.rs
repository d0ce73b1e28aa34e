//! Writing the XML files of a package, and giving the package its place.

pub(crate) mod dcp;
pub(crate) mod destination;
pub(crate) mod document;
pub(crate) mod imf;
pub(crate) mod lists;
