//! How sample values map to light.

use std::fmt;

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

/// The codes of a DPX image element (SMPTE ST 268), for meanings that H.273 has no code for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DpxColour {
    /// The transfer characteristic, such as 1 for printing density or 3 for logarithmic.
    pub transfer: u8,
    /// The colorimetric specification, such as 1 for printing density.
    pub colorimetric: u8,
}

impl fmt::Display for DpxColour {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const NAMES: [&str; 14] = [
            "user-defined",
            "printing density",
            "linear",
            "logarithmic",
            "unspecified video",
            "SMPTE 274M",
            "BT.709",
            "BT.601 625-line",
            "BT.601 525-line",
            "NTSC",
            "PAL",
            "linear depth",
            "homogeneous depth",
            "ADX",
        ];
        let name =
            |code: u8| NAMES.get(usize::from(code)).map_or(format!("code {code}"), ToString::to_string);
        write!(f, "DPX transfer {}, colorimetry {}", name(self.transfer), name(self.colorimetric))
    }
}
