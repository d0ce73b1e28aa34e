//! From a source's R'G'B' to digital cinema's X'Y'Z' (SMPTE ST 428-1), with no change of white point.

use super::constants::{CURVE_SHIFT, CURVE_START};
use crate::{
    error::{Invalid, Result},
    picture::{Colour, ColourModel},
};

/// Reference white, 48 cd/m², over the luminance of the largest code.
const WHITE: f64 = 48.0 / 52.37;
const CINEMA_GAMMA: f64 = 2.6;
const CINEMA_PEAK: f64 = 4095.0;
/// H.273's codes for X'Y'Z'.
const XYZ_PRIMARIES: u8 = 10;
const XYZ_TRANSFER: u8 = 17;

/// The light that R'G'B' values from 0 to 1 stand for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gamut {
    /// The power of the display's curve; `None` for sRGB's.
    pub gamma: Option<f64>,
    /// From linear RGB to XYZ, where 1 is the largest code.
    pub matrix: [[f64; 3]; 3],
}

impl Gamut {
    /// `None` if the source is X'Y'Z' already.
    pub fn of(model: ColourModel, colour: Colour) -> Result<Option<Self>> {
        const D65: [f64; 2] = [0.3127, 0.3290];
        const P3: [[f64; 2]; 3] = [[0.680, 0.320], [0.265, 0.690], [0.150, 0.060]];
        let Colour { primaries, transfer, .. } = colour;
        if model == ColourModel::Xyz
            || primaries == XYZ_PRIMARIES && matches!(transfer, XYZ_TRANSFER | Colour::UNSPECIFIED)
        {
            return Ok(None);
        }
        let (corners, white) = match primaries {
            1 | Colour::UNSPECIFIED => ([[0.640, 0.330], [0.300, 0.600], [0.150, 0.060]], D65),
            4 => ([[0.670, 0.330], [0.210, 0.710], [0.140, 0.080]], [0.310, 0.316]),
            5 => ([[0.640, 0.330], [0.290, 0.600], [0.150, 0.060]], D65),
            6 | 7 => ([[0.630, 0.340], [0.310, 0.595], [0.155, 0.070]], D65),
            9 => ([[0.708, 0.292], [0.170, 0.797], [0.131, 0.046]], D65),
            11 => (P3, [0.314, 0.351]),
            12 => (P3, D65),
            _ => return Err(Invalid::Primaries(primaries).into()),
        };
        let gamma = match transfer {
            Colour::UNSPECIFIED if matches!(primaries, 11 | 12) => Some(CINEMA_GAMMA),
            // These name a camera's curve. The display that goes with it is that of BT.1886.
            1 | Colour::UNSPECIFIED | 6 | 7 | 11 | 12 | 14 | 15 => Some(2.4),
            4 => Some(2.2),
            5 => Some(2.8),
            8 => Some(1.0),
            13 => None,
            XYZ_TRANSFER => Some(CINEMA_GAMMA),
            16 | 18 => return Err(Invalid::HdrTransfer(transfer).into()),
            _ => return Err(Invalid::Transfer(transfer).into()),
        };
        Ok(Some(Self { gamma, matrix: to_xyz(corners, white) }))
    }

    pub fn linear(&self, signal: f64) -> f64 {
        match self.gamma {
            Some(gamma) => signal.powf(gamma),
            None if signal <= 0.04045 => signal / 12.92,
            None => ((signal + 0.055) / 1.055).powf(2.4),
        }
    }

    /// The X', Y' or Z' of a value from 0 to 1, before rounding.
    pub fn code(light: f64) -> f64 {
        CINEMA_PEAK * light.powf(1.0 / CINEMA_GAMMA)
    }
}

/// Scales each primary so that together they make white (SMPTE RP 177), by Cramer's rule.
fn to_xyz(corners: [[f64; 2]; 3], white: [f64; 2]) -> [[f64; 3]; 3] {
    let area = |[a, b, c]: [[f64; 2]; 3]| (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1]);
    let columns: [[f64; 3]; 3] = std::array::from_fn(|primary| {
        let ([x, y], mut replaced) = (corners[primary], corners);
        replaced[primary] = white;
        [x, y, 1.0 - x - y].map(|share| WHITE * share * area(replaced) / area(corners) / white[1])
    });
    std::array::from_fn(|row| columns.map(|column| column[row]))
}

/// A curve from 0 to 1 as straight pieces, each a slope and a constant, which the high bits of a float
/// select. No curve here is off by more than a fifth of a code.
#[derive(Clone, Debug)]
pub(crate) struct Curve(pub Vec<[f32; 2]>);

impl Curve {
    /// The index of the piece that starts at 1.
    pub const LAST: u32 = (1f32.to_bits() - CURVE_START) >> CURVE_SHIFT;

    pub fn new(curve: impl Fn(f64) -> f64) -> Self {
        let edge = |index: u32| f64::from(f32::from_bits(CURVE_START + (index << CURVE_SHIFT)));
        let piece = |index: u32| {
            let (start, end) = (edge(index), edge(index + 1));
            let slope = (curve(end) - curve(start)) / (end - start);
            [slope as f32, (curve(start) - slope * start) as f32]
        };
        Self((0..=Self::LAST).map(piece).collect())
    }
}
