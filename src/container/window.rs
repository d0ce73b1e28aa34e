//! The part of a frame that MXF and Matroska say is to be shown.

use crate::picture::{CleanAperture, Rational};

/// A rectangle of a frame. Each pair is a width and a height, or a column and a row.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    /// The size of the frame, as the container has it.
    pub stored: [u32; 2],
    pub corner: [u32; 2],
    pub size: [u32; 2],
    /// The shape in which the rectangle is shown.
    pub display_aspect: Option<[u32; 2]>,
}

impl Window {
    /// The rectangle in a decoded frame, unless that has been cut to it already or is of another size.
    pub fn aperture(&self, frame: [u32; 2]) -> Option<CleanAperture> {
        /// A decoder removes the rest of the last macroblocks, which a container may count.
        const PADDING: u32 = 32;
        let is_same = [0, 1].iter().all(|&axis| self.stored[axis].abs_diff(frame[axis]) < PADDING);
        let is_one_field = frame[1] == 2 * self.stored[1];
        Some(CleanAperture::rectangle(frame, self.corner, self.size))
            .filter(|aperture| is_same && !is_one_field && aperture.crops(frame))
    }

    /// The shape of a pixel that gives the rectangle its shape.
    pub fn pixel_aspect(&self) -> Option<Rational> {
        let [width, height] = self.display_aspect?;
        ratio([width, self.size[1]], [height, self.size[0]])
    }
}

/// The ratio of two products in lowest terms, or nearly that if they are too large for MXF.
pub(super) fn ratio(num: [u32; 2], den: [u32; 2]) -> Option<Rational> {
    let [num, den] = [num, den].map(|[a, b]| u64::from(a) * u64::from(b));
    let divisor = num_integer::gcd(num, den).max(num.max(den).div_ceil(i32::MAX as u64)).max(1);
    Some(Rational::new((num / divisor) as u32, (den / divisor) as u32)).filter(|it| it.num > 0 && it.den > 0)
}
