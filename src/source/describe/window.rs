//! The part of a frame that Matroska and MXF say is to be shown.

use ffmpeg_next::Rational;

use crate::picture::CleanAperture;

/// A rectangle of a frame. Each pair is a width and a height, or a column and a row.
#[derive(Clone, Copy)]
pub(super) struct Window {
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

    /// FFmpeg works this out as if the whole frame had the display's shape.
    pub fn pixel_aspect(&self) -> Option<Rational> {
        let [width, height] = self.display_aspect?;
        let term = |a: u32, b: u32| i32::try_from(u64::from(a) * u64::from(b)).ok().filter(|&term| term > 0);
        Some(Rational(term(width, self.size[1])?, term(height, self.size[0])?).reduce())
    }
}

/// A big-endian field of any length, as both containers have them.
pub(super) fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
