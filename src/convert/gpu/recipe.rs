//! What is to be done to each frame.

use crate::{
    convert::{Conversion, fit::Resize},
    picture::{Format, Layout, PlaneSize},
};

/// Planes start on lines of so many bytes, and so do the rows that a step writes.
pub(super) const LINE: usize = 128;

pub(crate) struct Recipe<'a> {
    pub source: Format,
    pub layout: &'a Layout,
    /// The sizes of the source's planes.
    pub planes: &'a [PlaneSize],
    pub median: bool,
    pub resize: Option<&'a Resize>,
    pub conversion: Option<&'a Conversion>,
    /// It differs from the source's only under a fit or a conversion.
    pub result: Format,
}

impl Recipe<'_> {
    /// Whether the samples are other than the unsigned planar ones that later kernels read.
    pub(super) fn unpacks(&self) -> bool {
        self.source.signed || !self.layout.is_planar(&self.source)
    }
}
