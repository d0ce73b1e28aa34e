//! Reads a frame's rows, whatever its layout. The twin of cuda/unpack.cu.

use std::ops::Range;

use crate::{
    error::Result,
    picture::Frame,
    plan::{Plan, RgbMatrix},
};

pub(super) struct Samples<'a> {
    plan: &'a Plan,
    /// Each plane's bytes and stride.
    planes: Vec<(&'a [u8], usize)>,
}

impl<'a> Samples<'a> {
    pub fn new(plan: &'a Plan, frame: &'a Frame) -> Result<Self> {
        let planes = frame.planes.iter().map(|plane| Ok((plane.host_bytes()?, plane.stride)));
        Ok(Self { plan, planes: planes.collect::<Result<_>>()? })
    }

    /// Fills one row for each of `components`. The three of a converted picture come together.
    #[inline(always)]
    pub fn read(&self, components: Range<usize>, y: usize, rows: &mut [Vec<u16>]) {
        for (packing, row) in self.plan.layout.components[components].iter().zip(&mut *rows) {
            let (bytes, stride) = self.planes[packing.plane];
            packing.read_row(&bytes[y * stride..], self.plan.format.depth, row);
        }
        if let (Some(matrix), [first, second, third]) = (&self.plan.conversion, rows) {
            convert_to_rgb(matrix, self.plan.format.peak() as f32, [first, second, third]);
        }
    }
}

#[inline(always)]
fn convert_to_rgb(RgbMatrix(matrix): &RgbMatrix, peak: f32, [first, second, third]: [&mut Vec<u16>; 3]) {
    for ((first, second), third) in first.iter_mut().zip(second).zip(third) {
        let (y, cb, cr) = (f32::from(*first), f32::from(*second), f32::from(*third));
        for (sample, row) in [first, second, third].into_iter().zip(matrix) {
            *sample = row[2].mul_add(cr, row[1].mul_add(cb, row[0].mul_add(y, row[3]))).min(peak) as u16;
        }
    }
}
