//! Reads a frame's rows on the CPU: unpacked, then filtered, then fitted, then converted.
//!
//! Each step picks its vector instructions in a function of its own, so that it is not copied into its
//! many callers.

mod checksum;
mod colour;
mod fit;
mod median;
mod unpack;

use std::ops::Range;

use self::median::Denoiser;
pub(crate) use self::{checksum::checksum, unpack::Unpacker};
use crate::{
    convert::{Conversion, Denoise, fit::Resize},
    picture::Format,
};

/// The samples of one frame, as they are to be coded.
pub(crate) struct Samples<'a> {
    source: Denoiser<'a>,
    resize: Option<&'a Resize>,
    conversion: Option<&'a Conversion>,
    /// The format of the codestream.
    coded: &'a Format,
}

impl<'a> Samples<'a> {
    pub fn new(
        unpacker: Unpacker<'a>,
        denoise: Option<Denoise>,
        resize: Option<&'a Resize>,
        conversion: Option<&'a Conversion>,
        coded: &'a Format,
    ) -> Self {
        Self { source: Denoiser { unpacker, denoise }, resize, conversion, coded }
    }

    /// Fills one row for each of `components`. The three of a converted picture come together.
    #[inline(never)]
    pub fn read(&self, components: Range<usize>, y: usize, rows: &mut [Vec<u16>]) {
        let Self { source, coded, .. } = self;
        match (self.resize, self.conversion, rows) {
            (Some(resize), Some(conversion), [first, second, third]) => {
                fit::fit_and_convert_row((resize, conversion), source, coded, y, [first, second, third]);
            }
            (None, Some(conversion), [first, second, third]) => {
                colour::convert_row(conversion, source, coded, y, [first, second, third]);
            }
            (Some(resize), _, rows) => components
                .zip(rows)
                .for_each(|(component, row)| fit::fit_row(resize, source, component, y, row)),
            (None, _, rows) => {
                components.zip(rows).for_each(|(component, row)| source.read(component, y, row))
            }
        }
    }
}
