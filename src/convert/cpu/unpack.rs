//! Reads a frame's rows, whatever its layout. The twin of cuda/convert/unpack.cu.

use fearless_simd::{Level, dispatch};

use crate::{
    error::Result,
    picture::{Format, Frame, Layout},
};

pub(crate) struct Unpacker<'a> {
    pub(super) level: Level,
    pub(super) format: &'a Format,
    layout: &'a Layout,
    /// Each plane's bytes and stride.
    planes: Vec<(&'a [u8], usize)>,
}

impl<'a> Unpacker<'a> {
    pub fn new(level: Level, format: &'a Format, layout: &'a Layout, frame: &'a Frame) -> Result<Self> {
        let planes = frame.planes.iter().map(|plane| Ok((plane.host_bytes()?, plane.stride)));
        Ok(Self { level, format, layout, planes: planes.collect::<Result<_>>()? })
    }

    /// Signed samples come out with their top bit flipped, which adds half the range. They then order as
    /// unsigned ones do, and the level shift that every sample gets gives back their value.
    #[inline(never)]
    pub(super) fn read(&self, component: usize, y: usize, row: &mut [u16]) {
        let (packing, depth) = (&self.layout.components[component], self.format.depth);
        let (bytes, stride) = self.planes[packing.plane];
        dispatch!(self.level, _ => {
            packing.read_row(&bytes[y * stride..], depth, row);
            if self.format.signed {
                row.iter_mut().for_each(|sample| *sample ^= 1 << (depth - 1));
            }
        });
    }
}
