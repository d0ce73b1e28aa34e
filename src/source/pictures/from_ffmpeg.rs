//! FFmpeg's pictures as frames: as they lie where the encoder can read them, otherwise copied without loss.

use std::sync::Arc;

use bytes::Bytes;
use ffmpeg_next::frame;

use super::{
    pixels::{Pixels, Storage, palette, plane_rows},
    samples::{RowReader, Samples},
};
use crate::{
    picture::{Frame, Layout, Plane, PlaneSize},
    source::{
        error::Result,
        ffi::{Memory, read_component_row},
    },
};

pub(crate) fn samples_of(image: frame::Video, memory: &Memory) -> Result<Samples> {
    let image = Arc::new(image);
    let pixels = Pixels::of(&image)?;
    let format = pixels.format;
    if let Storage::Direct(layout) = &pixels.storage {
        let borrow = |(plane, size): (usize, PlaneSize)| {
            let rows = plane_rows(&image, plane, size)?;
            let stride = usize::try_from(rows.stride()).ok().filter(|&stride| stride >= size.row_bytes);
            Ok(stride.map(|stride| Plane::new(Bytes::from_owner(rows), stride)))
        };
        // A picture that lies bottom up has a negative stride, and must be copied.
        if let Some(planes) =
            layout.plane_sizes(&format)?.into_iter().enumerate().map(borrow).collect::<Result<_>>()?
        {
            return Ok(Samples { format, layout: layout.clone(), frame: Frame { planes } });
        }
    }
    Samples::from_rows(format, Layout::planar(&format), memory, &row_reader(&image, &pixels)?)
}

fn row_reader<'a>(picture: &'a Arc<frame::Video>, pixels: &'a Pixels) -> Result<RowReader<'a>> {
    let Pixels { descriptor, format, storage } = pixels;
    let packed = |row_bytes| plane_rows(picture, 0, PlaneSize { row_bytes, rows: format.height as usize });
    Ok(match storage {
        Storage::Direct(layout) => {
            let sizes = layout.plane_sizes(format)?.into_iter().enumerate();
            let planes =
                sizes.map(|(plane, size)| plane_rows(picture, plane, size)).collect::<Result<Vec<_>>>()?;
            Box::new(move |component, y, to| {
                let packing = layout.components[component];
                packing.read_row(planes[packing.plane].row(y), format.depth, to);
            })
        }
        Storage::Palette => {
            let (indices, colours) = palette(picture)?;
            Box::new(move |component, y, to| {
                let row = indices.row(y).iter().map(|&index| colours[usize::from(index)][component]);
                to.iter_mut().zip(row).for_each(|(to, sample)| *to = sample.into());
            })
        }
        Storage::Uyyvyy => {
            let rows = packed((format.width as usize).div_ceil(4) * 6)?;
            Box::new(move |component, y, to| {
                let places: &[usize] = [&[1, 2, 4, 5][..], &[0], &[3]][component];
                let row = rows.row(y).chunks(6).flat_map(|group| places.iter().map(|&place| group[place]));
                to.iter_mut().zip(row).for_each(|(to, sample)| *to = sample.into());
            })
        }
        // FFmpeg 5 describes this one as 2:3:3, and decodes and converts it as 3:3:2.
        Storage::Bits if descriptor.name() == "rgb8" => {
            let rows = packed(format.width as usize)?;
            Box::new(move |component, y, to| {
                let (shift, depth) = [(5, 3), (2, 3), (0, 2)][component];
                let row = rows.row(y).iter().map(|&byte| u16::from(byte) >> shift & ((1 << depth) - 1));
                to.iter_mut().zip(row).for_each(|(to, sample)| *to = stretch(sample, depth, 8));
            })
        }
        Storage::Bits => Box::new(move |component, y, to| {
            read_component_row(picture, *descriptor, component, y, to);
            let depth = descriptor.components()[component].depth as u32;
            let white_is_zero = u16::from(descriptor.name() == "monow");
            to.iter_mut().for_each(|sample| *sample = stretch(*sample ^ white_is_zero, depth, format.depth));
        }),
    })
}

/// Repeats a sample's `from` bits to fill `to`, which keeps them on top and takes white to white.
fn stretch(sample: u16, from: u32, to: u32) -> u16 {
    let top = sample << (to - from);
    (0..to).step_by(from as usize).fold(0, |filled, shift| filled | top >> shift)
}
