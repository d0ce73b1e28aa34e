//! Reads a frame's rows, whatever its layout, filtered and converted as the plan says. The twin of
//! cuda/unpack.cu.

mod convert;
mod median;

use std::{cell::Cell, ops::Range};

use crate::{
    error::Result,
    picture::Frame,
    plan::{Denoise, Plan},
};

pub(super) struct Samples<'a> {
    plan: &'a Plan,
    /// Each plane's bytes and stride.
    planes: Vec<(&'a [u8], usize)>,
}

thread_local! {
    static SCRATCH: Cell<(median::Scratch, convert::Scratch)> = Cell::default();
}

impl<'a> Samples<'a> {
    pub fn new(plan: &'a Plan, frame: &'a Frame) -> Result<Self> {
        let planes = frame.planes.iter().map(|plane| Ok((plane.host_bytes()?, plane.stride)));
        Ok(Self { plan, planes: planes.collect::<Result<_>>()? })
    }

    /// Fills one row for each of `components`. The three of a converted picture come together.
    #[inline(always)]
    pub fn read(&self, components: Range<usize>, y: usize, rows: &mut [Vec<u16>]) {
        let (median, mut converting) = SCRATCH.take();
        let mut source = SourceRows { samples: self, median };
        match (&self.plan.conversion, rows) {
            (Some(conversion), [first, second, third]) => {
                converting.convert_row(conversion, &mut source, y, [first, second, third]);
            }
            (_, rows) => {
                for (component, row) in components.zip(rows) {
                    source.read(component, y, row);
                }
            }
        }
        SCRATCH.set((source.median, converting));
    }

    #[inline(always)]
    fn unpack(&self, component: usize, y: usize, row: &mut [u16]) {
        let packing = &self.plan.layout.components[component];
        let (bytes, stride) = self.planes[packing.plane];
        packing.read_row(&bytes[y * stride..], self.plan.source.depth, row);
    }
}

/// The frame's own components, after any denoising.
struct SourceRows<'a> {
    samples: &'a Samples<'a>,
    median: median::Scratch,
}

impl SourceRows<'_> {
    #[inline(always)]
    fn read(&mut self, component: usize, y: usize, row: &mut [u16]) {
        match self.samples.plan.denoise {
            None => self.samples.unpack(component, y, row),
            Some(Denoise::Median) => self.median.filter_row(self.samples, component, y, row),
        }
    }
}
