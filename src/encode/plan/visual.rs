//! How much the eye sees of an error in each sub-band.

use crate::{
    codestream::Orientation,
    picture::{ColourModel, Format},
};

/// The eye's sensitivity in HL and LH, and in HH, for levels from 1, for luma, Cb and Cr. These are the
/// JPEG committee's weights for 4:4:4 pictures, as OpenHTJ2K and OpenJPH use them.
const SENSITIVITY: [&[[f64; 2]]; 3] = [
    &[[0.2758, 0.0901], [0.8378, 0.7018]],
    &[[0.0863, 0.0263], [0.2564, 0.1362], [0.4691, 0.3346], [0.6523, 0.5444], [0.7797, 0.7078]],
    &[[0.1835, 0.0773], [0.4130, 0.2598], [0.6464, 0.5040], [0.8254, 0.7220], [0.9424, 0.8769]],
];

/// The weight of a band's squared error, from 0 to 1.
pub(super) fn importance(format: &Format, component: usize, level: u32, orientation: Orientation) -> f64 {
    let colours = if format.model == ColourModel::Grey { 1 } else { 3 };
    if orientation == Orientation::LL || component >= colours {
        return 1.0;
    }
    // Subsampling moves a band to lower frequencies, as a level does.
    let along = |factor: u32| {
        let row = SENSITIVITY[component].get((level + factor.ilog2()) as usize - 1);
        row.map_or(1.0, |row| row[usize::from(orientation == Orientation::HH)])
    };
    let subsampling = format.component_subsampling(component);
    along(subsampling.x) * along(subsampling.y)
}
