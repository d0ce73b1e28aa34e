//! Scaling and padding to a given size, described for both back ends.
//!
//! Each component is filtered down its columns and then along its rows, in single precision and as it is
//! coded: nothing is rounded, clipped or turned into other primaries on the way. A change of colour model
//! starts from those unrounded values.

mod placement;
mod size;
mod taps;

pub use self::size::Fit;
use self::taps::{Kernel, Sampling};
pub(crate) use self::{
    placement::{Placement, Span},
    taps::Taps,
};
use crate::picture::{ColourModel, Format};

/// The numbers of one fit.
#[derive(Clone, Debug)]
pub(crate) struct Resize {
    /// For each component of the source.
    pub components: Vec<ResizedComponent>,
}

#[derive(Clone, Debug)]
pub(crate) struct ResizedComponent {
    pub across: Taps,
    pub down: Taps,
    /// The sample around the picture, unless the component goes into a change of colour model.
    pub padding: u16,
}

impl Resize {
    /// From frames in `format` to `coded`. `chroma_offset` is as for a [`Conversion`](super::Conversion),
    /// and holds for both.
    pub fn new(
        placement: &Placement,
        (format, full_range): (&Format, bool),
        chroma_offset: [u32; 2],
        coded: &Format,
    ) -> Self {
        // Chroma is brought to full size as it is without a fit, so that padding alone changes no pixel.
        let is_converted = coded.model != format.model;
        let kernel = if is_converted && !placement.scales() { Kernel::Linear } else { Kernel::Lanczos };
        let component = |index: usize| {
            let [across, down] = [0, 1].map(|axis| {
                let [from, to] = [format, coded].map(|format| {
                    let factors = format.component_subsampling(index);
                    let factor = [factors.x, factors.y][axis];
                    Sampling { factor, offset: if factor > 1 { chroma_offset[axis] } else { 0 } }
                });
                let field_shift = placement.field_shift().filter(|_| axis == 1 && kernel == Kernel::Lanczos);
                Taps::new(&placement.spans[axis], from, to, kernel, field_shift)
            });
            ResizedComponent { across, down, padding: opaque_black(format, full_range, index) }
        };
        Self { components: (0..format.components()).map(component).collect() }
    }
}

/// Signed samples have had half their range added.
fn opaque_black(format: &Format, full_range: bool, component: usize) -> u16 {
    let is_chroma = format.model == ColourModel::YCbCr && component > 0;
    if format.alpha && component + 1 == format.components() {
        format.peak() as u16
    } else if is_chroma || format.signed {
        1 << (format.depth - 1)
    } else if full_range {
        0
    } else {
        16 << (format.depth - 8)
    }
}
