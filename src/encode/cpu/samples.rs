//! Reads a frame's rows, whatever its layout, filtered and converted as the plan says. The twin of
//! cuda/unpack.cu.

mod convert;
mod median;

use std::{cell::RefCell, ops::Range};

use fearless_simd::{Level, dispatch};

use crate::{
    encode::plan::{Denoise, Plan},
    error::Result,
    picture::Frame,
};

pub(super) struct Samples<'a> {
    plan: &'a Plan,
    level: Level,
    /// Each plane's bytes and stride.
    planes: Vec<(&'a [u8], usize)>,
}

thread_local! {
    static FILTERING: RefCell<median::Scratch> = RefCell::default();
    static CONVERTING: RefCell<convert::Scratch> = RefCell::default();
}

impl<'a> Samples<'a> {
    pub fn new(plan: &'a Plan, frame: &'a Frame) -> Result<Self> {
        let planes = frame.planes.iter().map(|plane| Ok((plane.host_bytes()?, plane.stride)));
        Ok(Self { plan, level: Level::new(), planes: planes.collect::<Result<_>>()? })
    }

    /// Fills one row for each of `components`. The three of a converted picture come together.
    ///
    /// Each step picks its own vector instructions, so that none is copied into its many callers.
    #[inline(never)]
    pub fn read(&self, components: Range<usize>, y: usize, rows: &mut [Vec<u16>]) {
        match (&self.plan.conversion, rows) {
            (Some(conversion), [first, second, third]) => CONVERTING.with_borrow_mut(|scratch| {
                dispatch!(self.level, _ => scratch.convert_row(conversion, self, y, [first, second, third]));
            }),
            (_, rows) => components.zip(rows).for_each(|(component, row)| self.denoise(component, y, row)),
        }
    }

    /// A row of one of the frame's own components, after any filter.
    #[inline(never)]
    fn denoise(&self, component: usize, y: usize, row: &mut [u16]) {
        match self.plan.denoise {
            None => self.unpack(component, y, row),
            Some(Denoise::Median) => FILTERING.with_borrow_mut(|scratch| {
                dispatch!(self.level, _ => scratch.filter_row(self, component, y, row));
            }),
        }
    }

    #[inline(never)]
    fn unpack(&self, component: usize, y: usize, row: &mut [u16]) {
        let packing = &self.plan.layout.components[component];
        let (bytes, stride) = self.planes[packing.plane];
        dispatch!(self.level, _ => packing.read_row(&bytes[y * stride..], self.plan.source.depth, row));
    }
}

#[cfg(all(test, feature = "check"))]
mod tests {
    use super::*;
    use crate::{
        Colour, ColourModel, Config, Format, Profile, Subsampling,
        check::{Pattern, coded_samples, compare},
        container::ChromaSiting,
    };

    #[test]
    fn every_converted_sample_is_within_a_code_of_double_precision() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for seed in 0..200 {
            let model = rng.choice([ColourModel::Grey, ColourModel::Rgb, ColourModel::YCbCr]).unwrap();
            let mut format = Format::new(rng.u32(1..70), rng.u32(1..40), model, rng.u32(8..=16));
            format.alpha = rng.bool();
            if model == ColourModel::YCbCr {
                format.subsampling = Subsampling { x: 1 << rng.u32(..3), y: 1 << rng.u32(..3) };
            }
            let mut config = Config::new(format);
            (config.settings.profile, config.settings.rate) = (Some(Profile::Dci), Profile::Dci.usual_rate());
            config.settings.denoise = rng.choice([None, None, Some(Denoise::Median)]).unwrap();
            config.chroma_siting = Some(ChromaSiting { x: rng.u8(..2), y: rng.u8(..3) });
            config.colour = Colour {
                primaries: rng.choice([1, 5, 9, 11, 12]).unwrap(),
                transfer: rng.choice([1, 2, 4, 5, 13, 17]).unwrap(),
                matrix: rng.choice([1, 2, 9]).unwrap(),
                full_range: rng.bool(),
            };
            let source = Pattern::Noise.samples(&format, seed, 0);
            let (plan, frame) = (Plan::new(&config).unwrap(), Frame::from_samples(&source, &format).unwrap());
            let (mut rows, mut picture) = (vec![vec![0; format.width as usize]; 3], vec![Vec::new(); 3]);
            for y in 0..format.height as usize {
                Samples::new(&plan, &frame).unwrap().read(0..3, y, &mut rows);
                picture.iter_mut().zip(&rows).for_each(|(plane, row)| plane.extend(row));
            }
            let error = compare(&plan.format, &coded_samples(&config, source).unwrap(), &picture).unwrap();
            assert!(error.largest() <= 1, "{} codes: {config:?}", error.largest());
        }
    }
}
