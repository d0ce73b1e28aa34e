//! Reads a frame's rows on the CPU: unpacked, then filtered, then converted.
//!
//! Each step picks its vector instructions in a function of its own, so that it is not copied into its
//! many callers.

mod colour;
mod median;
mod unpack;

use std::ops::Range;

use self::median::Denoiser;
pub(crate) use self::unpack::Unpacker;
use crate::{
    convert::{Conversion, Denoise},
    picture::Format,
};

/// The samples of one frame, as they are to be coded.
pub(crate) struct Samples<'a> {
    source: Denoiser<'a>,
    conversion: Option<&'a Conversion>,
    /// The format of the codestream.
    coded: &'a Format,
}

impl<'a> Samples<'a> {
    pub fn new(
        unpacker: Unpacker<'a>,
        denoise: Option<Denoise>,
        conversion: Option<&'a Conversion>,
        coded: &'a Format,
    ) -> Self {
        Self { source: Denoiser { unpacker, denoise }, conversion, coded }
    }

    /// Fills one row for each of `components`. The three of a converted picture come together.
    #[inline(never)]
    pub fn read(&self, components: Range<usize>, y: usize, rows: &mut [Vec<u16>]) {
        match (self.conversion, rows) {
            (Some(conversion), [first, second, third]) => {
                colour::convert_row(conversion, &self.source, self.coded, y, [first, second, third]);
            }
            (_, rows) => {
                components.zip(rows).for_each(|(component, row)| self.source.read(component, y, row))
            }
        }
    }
}
