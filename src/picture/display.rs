//! Which part of a frame is shown, and to which eye.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::format::Rational;

/// The part of the frame that is meant to be seen (ISO/IEC 14496-12, 12.1.4). All of the frame is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CleanAperture {
    /// In pixels.
    pub width: Rational,
    /// In pixels.
    pub height: Rational,
    /// How far its centre lies right of and below the frame's, in pixels: numerators and denominators.
    pub offset: [(i32, u32); 2],
}

impl CleanAperture {
    /// The rectangle of `size` whose top left pixel is `corner`, in a frame of size `frame`.
    pub fn rectangle(frame: [u32; 2], corner: [u32; 2], size: [u32; 2]) -> Self {
        let offset = [0, 1].map(|axis| {
            let halves = 2 * i64::from(corner[axis]) + i64::from(size[axis]) - i64::from(frame[axis]);
            (halves.clamp(i32::MIN.into(), i32::MAX.into()) as i32, 2)
        });
        Self { width: Rational::new(size[0], 1), height: Rational::new(size[1], 1), offset }
    }

    /// Its left and top edges in a frame of size `frame`, in pixels.
    pub fn corner(&self, frame: [u32; 2]) -> [f64; 2] {
        let size = [self.width, self.height].map(Rational::as_f64);
        [0, 1].map(|axis| {
            let (num, den) = self.offset[axis];
            (f64::from(frame[axis]) - size[axis]) / 2.0 + f64::from(num) / f64::from(den)
        })
    }

    /// Whether it lies within a frame of size `frame`, and hides some of it.
    pub fn crops(&self, frame: [u32; 2]) -> bool {
        let (corner, frame) = (self.corner(frame), frame.map(f64::from));
        let size = [self.width, self.height].map(Rational::as_f64);
        // Writers round offsets, so an edge may stand out by half a pixel.
        let fits = |axis: usize| {
            size[axis] > 0.0 && corner[axis] >= -0.5 && corner[axis] + size[axis] <= frame[axis] + 0.5
        };
        fits(0) && fits(1) && size != frame
    }
}

/// How a track holds the two views of 3D video.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stereo {
    /// Where the views lie.
    pub packing: StereoPacking,
    /// Whether the first view is the right eye's.
    pub right_first: bool,
}

/// Where the two views of 3D video lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StereoPacking {
    /// In the left and right halves of each frame.
    SideBySide,
    /// The same, with each view sampled like the squares of one colour on a chessboard.
    SideBySideQuincunx,
    /// In the top and bottom halves of each frame.
    TopBottom,
    /// In alternate frames.
    Frames,
    /// In alternate rows.
    Rows,
    /// In alternate columns.
    Columns,
    /// In alternate pixels of both rows and columns.
    Checkerboard,
}

impl fmt::Display for Stereo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let packing = match self.packing {
            StereoPacking::SideBySide => "side by side",
            StereoPacking::SideBySideQuincunx => "side by side (quincunx)",
            StereoPacking::TopBottom => "top and bottom",
            StereoPacking::Frames => "alternate frames",
            StereoPacking::Rows => "alternate rows",
            StereoPacking::Columns => "alternate columns",
            StereoPacking::Checkerboard => "checkerboard",
        };
        write!(f, "{packing}, {} eye first", if self.right_first { "right" } else { "left" })
    }
}
