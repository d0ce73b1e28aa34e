//! Decoded pictures as frames: as they lie where the encoder can read them, otherwise copied without loss.

use bytes::Bytes;
use rayon::prelude::*;

use super::pixels::{Pixels, Storage, palette, palette_has_alpha, plane_rows};
use crate::{
    picture::{ColourModel, Format, Frame, Layout, Plane, PlaneSize},
    source::{
        error::{Result, refusal},
        ffi::{Memory, PlaneRows, read_component_row},
        stream::Image,
    },
};

/// Fills a row of one component, given the component and the row's number.
type RowReader<'a> = Box<dyn Fn(usize, usize, &mut [u16]) + Sync + 'a>;

pub(crate) struct Converter {
    pub pixels: Pixels,
    /// The format of the frames: that of the pixels, or one with more bits or more rows of chroma.
    pub format: Format,
    /// The layout of the first picture, if it was not that of its pixel format.
    pub stored: Option<Layout>,
    pub full_range: bool,
    pub memory: Memory,
}

impl Converter {
    pub fn direct(&self) -> Option<&Layout> {
        match &self.pixels.storage {
            Storage::Direct(layout) if self.format == self.pixels.format => {
                self.stored.as_ref().or(Some(layout))
            }
            _ => None,
        }
    }

    pub fn layout(&self) -> Layout {
        self.direct().cloned().unwrap_or_else(|| Layout::planar(&self.format))
    }

    /// The picture must have the size and pixel format of `self.pixels`.
    pub fn convert(&self, image: &Image) -> Result<Frame> {
        let (layout, own) = (self.direct(), image.stored.as_ref());
        if let Some(stored) = own.filter(|stored| Some(&stored.layout) == layout) {
            return Ok(stored.frame.clone());
        }
        let sizes = self.layout().plane_sizes(&self.format)?.into_iter().enumerate();
        let planes: Result<_> = if layout.is_some() && own.is_none() && self.stored.is_none() {
            sizes.map(|(plane, size)| self.borrow(plane_rows(&image.frame, plane, size)?, size)).collect()
        } else {
            let read = self.row_reader(image)?;
            let fill = |(plane, size)| match layout {
                Some(layout) => self.repack(layout, plane, size, &read),
                None => self.rebuild(plane, size, &read),
            };
            sizes.map(fill).collect()
        };
        Ok(Frame { planes: planes? })
    }

    /// For a picture that lies otherwise than the first did.
    fn repack(&self, layout: &Layout, plane: usize, size: PlaneSize, read: &RowReader) -> Result<Plane> {
        self.new_plane(size, |y, row, samples| {
            row.fill(0);
            for (component, packing) in
                layout.components.iter().enumerate().filter(|(_, own)| own.plane == plane)
            {
                samples.resize(self.format.component_size(component).0, 0);
                read(component, y, samples);
                packing.write_row(samples, row);
            }
        })
    }

    fn borrow(&self, rows: PlaneRows, size: PlaneSize) -> Result<Plane> {
        match usize::try_from(rows.stride()) {
            Ok(stride) if stride >= size.row_bytes => Ok(Plane::new(Bytes::from_owner(rows), stride)),
            _ => self.new_plane(size, |y, row, _| row.copy_from_slice(rows.row(y))),
        }
    }

    fn rebuild(&self, component: usize, size: PlaneSize, read: &RowReader) -> Result<Plane> {
        let (from, to) = (self.pixels.format, self.format);
        let repeat =
            (from.component_subsampling(component).y / to.component_subsampling(component).y) as usize;
        // Limited-range luma and all chroma scale by a power of two (ITU-T H.273); the rest reach full scale.
        let shift_only = to.model == ColourModel::YCbCr
            && (matches!(component, 1 | 2) || component == 0 && !self.full_range);
        let (up, down) =
            (to.depth - from.depth, if shift_only { from.depth } else { 2 * from.depth - to.depth });
        self.new_plane(size, |y, row, samples| {
            samples.resize(to.component_size(component).0, 0);
            read(component, y / repeat, samples);
            let widened = samples.iter().map(|&sample| sample << up | (u32::from(sample) >> down) as u16);
            if to.depth > 8 {
                row.as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(widened)
                    .for_each(|(to, sample)| *to = sample.to_le_bytes());
            } else {
                row.iter_mut().zip(widened).for_each(|(to, sample)| *to = sample as u8);
            }
        })
    }

    /// A plane whose rows are filled in parallel. `fill` also gets space to work in.
    fn new_plane(
        &self,
        size: PlaneSize,
        fill: impl Fn(usize, &mut [u8], &mut Vec<u16>) + Sync,
    ) -> Result<Plane> {
        let mut buffer = self.memory.pool.take(size.row_bytes * size.rows)?;
        let rows = buffer.par_chunks_mut(size.row_bytes).enumerate().with_min_len(64);
        self.memory.on_threads(|| rows.for_each_init(Vec::new, |samples, (y, row)| fill(y, row, samples)));
        Ok(Plane::new(Bytes::from_owner(buffer), size.row_bytes))
    }

    fn row_reader<'a>(&'a self, image: &'a Image) -> Result<RowReader<'a>> {
        let (Pixels { descriptor, format, storage }, picture) = (&self.pixels, &image.frame);
        if let Some(stored) = &image.stored {
            let planes = stored.frame.planes.iter().map(|plane| Ok((plane.host_bytes()?, plane.stride)));
            let planes = planes.collect::<Result<Vec<_>>>()?;
            return Ok(Box::new(move |component, y, to| {
                let packing = stored.layout.components[component];
                let (bytes, stride) = planes[packing.plane];
                packing.read_row(&bytes[y * stride..], format.depth, to);
            }));
        }
        let packed =
            |row_bytes| plane_rows(picture, 0, PlaneSize { row_bytes, rows: format.height as usize });
        Ok(match storage {
            Storage::Direct(layout) => {
                let sizes = layout.plane_sizes(format)?.into_iter().enumerate();
                let planes = sizes
                    .map(|(plane, size)| plane_rows(picture, plane, size))
                    .collect::<Result<Vec<_>>>()?;
                Box::new(move |component, y, to| {
                    let packing = layout.components[component];
                    packing.read_row(planes[packing.plane].row(y), format.depth, to);
                })
            }
            Storage::Palette => {
                if !format.alpha && palette_has_alpha(picture)? {
                    return Err(refusal!("the palette gains transparency; add --pix-fmt rgba"));
                }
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
                    let row =
                        rows.row(y).chunks(6).flat_map(|group| places.iter().map(|&place| group[place]));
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
                to.iter_mut()
                    .for_each(|sample| *sample = stretch(*sample ^ white_is_zero, depth, format.depth));
            }),
        })
    }
}

/// Repeats a sample's `from` bits to fill `to`, which keeps them on top and takes white to white.
fn stretch(sample: u16, from: u32, to: u32) -> u16 {
    let top = sample << (to - from);
    (0..to).step_by(from as usize).fold(0, |filled, shift| filled | top >> shift)
}
