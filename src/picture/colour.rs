//! How sample values map to light.

use serde::{Deserialize, Serialize};

/// A picture's colour tags, as the code points of ITU-T H.273.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Colour {
    /// The colour primaries.
    pub primaries: u8,
    /// The transfer characteristics.
    pub transfer: u8,
    /// The matrix from RGB to YCbCr.
    pub matrix: u8,
    /// Whether black and white are the ends of the sample range, and not 16 and 235 of 255.
    pub full_range: bool,
}

impl Colour {
    /// H.273's code for a property that the source does not state.
    pub const UNSPECIFIED: u8 = 2;

    /// The shares of red and blue in luma, for the matrices that are a plain weighted sum.
    ///
    /// Untagged YCbCr counts as BT.601, as it does in FFmpeg.
    pub fn luma_weights(&self) -> Option<(f64, f64)> {
        match self.matrix {
            1 => Some((0.2126, 0.0722)),
            Self::UNSPECIFIED | 5 | 6 => Some((0.299, 0.114)),
            4 => Some((0.30, 0.11)),
            7 => Some((0.212, 0.087)),
            9 => Some((0.2627, 0.0593)),
            _ => None,
        }
    }
}

impl Default for Colour {
    fn default() -> Self {
        let unspecified = Self::UNSPECIFIED;
        Self { primaries: unspecified, transfer: unspecified, matrix: unspecified, full_range: false }
    }
}
