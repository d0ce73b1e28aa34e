//! What a decoder gives for a codestream.

use crate::picture::{Format, Frame, Layout, Plane, PlaneData};

/// Which decoder made a picture. Both give the same samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecodedBy {
    /// The CUDA kernels.
    Kernels,
    /// OpenJPEG: on the CPU back end, and for the rare codestreams that the kernels do not take.
    OpenJpeg,
}

/// One decoded codestream, neither upsampled nor converted to other colours.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Picture {
    /// The size after any reduction, and the codestream's own depth and sign.
    pub format: Format,
    /// Always [`Layout::planar`].
    pub layout: Layout,
    /// The samples, with no padding after any row.
    pub frame: Frame,
    /// Which decoder made them.
    pub decoded_by: DecodedBy,
    /// What OpenJPEG found wrong and decoded all the same.
    pub warnings: Vec<String>,
}

impl Picture {
    /// `data` has the planes one after another.
    pub(super) fn new(format: Format, data: &PlaneData, decoded_by: DecodedBy) -> Self {
        let (layout, mut start) = (Layout::planar(&format), 0);
        let planes = layout.components.iter().enumerate().map(|(component, packing)| {
            let (width, height) = format.component_size(component);
            let stride = width * packing.step;
            start += stride * height;
            Plane { data: data.slice(start - stride * height..start), stride }
        });
        let frame = Frame { planes: planes.collect() };
        Self { format, layout, frame, decoded_by, warnings: Vec::new() }
    }
}
