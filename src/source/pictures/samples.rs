//! A frame with its format and layout, and copies of it in others that lose nothing.

use std::{fs::File, io, os::unix::fs::FileExt};

use bytes::Bytes;
use rayon::prelude::*;

use crate::{
    picture::{ColourModel, Format, Frame, Layout, Plane, PlaneData, PlaneSize, Word},
    source::{
        error::{Error, PictureError, Result},
        ffi::Memory,
    },
};

/// Fills a row of one component, given the component and the row's number.
pub(crate) type RowReader<'a> = Box<dyn Fn(usize, usize, &mut [u16]) + Sync + 'a>;

/// A frame, on the host or on the card, and how to read it.
#[derive(Clone)]
pub(crate) struct Samples {
    pub format: Format,
    pub layout: Layout,
    pub frame: Frame,
}

impl Samples {
    /// Fills a new frame, many rows at once.
    pub fn from_rows(format: Format, layout: Layout, memory: &Memory, read: &RowReader) -> Result<Self> {
        /// With fewer rows in a task, handing it to a thread costs as much as doing it.
        const FEWEST_ROWS: usize = 64;
        let is_planar = layout == Layout::planar(&format);
        let fill_row = |plane: usize, y: usize, row: &mut [u8], samples: &mut Vec<u16>| {
            if !is_planar {
                row.fill(0);
            }
            for (component, packing) in
                layout.components.iter().enumerate().filter(|(_, own)| own.plane == plane)
            {
                samples.resize(format.component_size(component).0, 0);
                read(component, y, samples);
                // The planar cases have loops of their own, because those vectorise.
                match packing.word {
                    Word::U8 if is_planar => {
                        row.iter_mut().zip(&*samples).for_each(|(to, &sample)| *to = sample as u8)
                    }
                    _ if is_planar => row
                        .as_chunks_mut()
                        .0
                        .iter_mut()
                        .zip(&*samples)
                        .for_each(|(to, sample)| *to = sample.to_le_bytes()),
                    _ => packing.write_row(samples, row),
                }
            }
        };
        let new_plane = |(plane, size): (usize, PlaneSize)| {
            let mut buffer = memory.pool.take(size.row_bytes * size.rows)?;
            let rows = buffer.par_chunks_mut(size.row_bytes).enumerate().with_min_len(FEWEST_ROWS);
            memory.on_threads(|| {
                rows.for_each_init(Vec::new, |samples, (y, row)| fill_row(plane, y, row, samples))
            });
            Ok(Plane::new(Bytes::from_owner(buffer), size.row_bytes))
        };
        let planes =
            layout.plane_sizes(&format)?.into_iter().enumerate().map(new_plane).collect::<Result<_>>()?;
        Ok(Self { format, layout, frame: Frame { planes } })
    }

    pub fn row_reader(&self) -> Result<RowReader<'_>> {
        let planes = self.frame.planes.iter().map(|plane| Ok((plane.host_bytes()?, plane.stride)));
        let planes = planes.collect::<Result<Vec<_>>>()?;
        Ok(Box::new(move |component, y, row| {
            let packing = self.layout.components[component];
            let (bytes, stride) = planes[packing.plane];
            packing.read_row(&bytes[y * stride..], self.format.depth, row);
        }))
    }

    /// The same picture in `layout` and in a format with the same or more bits and rows of chroma. If that
    /// has alpha and this has none, the result is opaque.
    pub fn widen(&self, to: Format, layout: &Layout, full_range: bool, memory: &Memory) -> Result<Frame> {
        let from = self.format;
        if (from, &self.layout) == (to, layout) {
            return Ok(self.frame.clone());
        }
        let read_own = self.row_reader()?;
        let read: RowReader = Box::new(|component, y, row| {
            if component >= from.components() {
                return row.fill(to.peak() as u16);
            }
            let repeat = from.component_subsampling(component).y / to.component_subsampling(component).y;
            read_own(component, y / repeat as usize, row);
            let (up, down) = widening_shifts(from, to, component, full_range);
            row.iter_mut().for_each(|sample| *sample = *sample << up | (u32::from(*sample) >> down) as u16);
        });
        Ok(Self::from_rows(to, layout.clone(), memory, &read)?.frame)
    }
}

/// A component's samples gain bits as `sample << up | sample >> down`. This gives `up` and `down`.
pub(crate) fn widening_shifts(from: Format, to: Format, component: usize, full_range: bool) -> (u32, u32) {
    // Limited-range luma and all chroma scale by a power of two (ITU-T H.273); the rest reach full scale.
    let shift_only =
        to.model == ColourModel::YCbCr && (matches!(component, 1 | 2) || component == 0 && !full_range);
    (to.depth - from.depth, if shift_only { from.depth } else { 2 * from.depth - to.depth })
}

/// Where in a packet or a file the planes of a frame lie, end to end.
#[derive(Clone)]
pub(crate) struct Placement {
    pub format: Format,
    pub layout: Layout,
    /// The bytes before the first plane.
    pub start: usize,
    /// With the padding of their rows.
    pub planes: Vec<PlaneSize>,
}

impl Placement {
    /// The bytes of all planes.
    pub fn len(&self) -> usize {
        self.planes.iter().map(|plane| plane.row_bytes * plane.rows).sum()
    }

    /// The samples within `bytes`, which must hold them all.
    pub fn in_bytes(&self, bytes: Bytes) -> Samples {
        self.divide(&PlaneData::Host(bytes.slice(self.start..)))
    }

    /// Reads the samples straight onto the card, from a packet that begins at `offset`. `None` unless the
    /// encoder is on a card that has room and expects this layout.
    pub fn upload(
        &self,
        file: &File,
        offset: u64,
        memory: &Memory,
        checks_depth: bool,
    ) -> Result<Option<Samples>> {
        let Some(target) = memory.upload_target.get().filter(|target| target.layout == self.layout) else {
            return Ok(None);
        };
        let mut checked = Ok(());
        let read = |at: usize, chunk: &mut [u8]| -> io::Result<()> {
            file.read_exact_at(chunk, offset + (self.start + at) as u64)?;
            if checks_depth && checked.is_ok() {
                checked = check_depth(chunk, &self.format, &self.layout);
            }
            Ok(())
        };
        let data = target.uploader.upload(self.len(), read).map_err(Error::unreadable)?;
        checked?;
        Ok(data.map(|data| self.divide(&data)))
    }

    /// `data` starts with the first plane.
    fn divide(&self, data: &PlaneData) -> Samples {
        let mut end = 0;
        let plane = |&PlaneSize { row_bytes, rows }: &PlaneSize| {
            end += row_bytes * rows;
            Plane { data: data.slice(end - row_bytes * rows..end), stride: row_bytes }
        };
        let frame = Frame { planes: self.planes.iter().map(plane).collect() };
        Samples { format: self.format, layout: self.layout.clone(), frame }
    }
}

/// Refuses 16-bit words with bits set outside their samples, which the encoder would drop. `bytes` are
/// whole words of such a frame, with no padding among them.
pub(crate) fn check_depth(bytes: &[u8], format: &Format, layout: &Layout) -> Result<(), PictureError> {
    let (packing, depth) = (layout.components[0], format.depth);
    // Some packed formats have an unused word in each pixel, which may hold anything.
    let has_unused_words = packing.step == 8 && format.components() == 3 && format.subsampling.x == 1;
    let has_a_word_each =
        layout.components.iter().all(|own| own.word.bytes() == 2 && own.shift == packing.shift);
    if !has_a_word_each || depth == 16 || has_unused_words {
        return Ok(());
    }
    let value = |word: [u8; 2]| {
        if packing.word.is_big_endian() { u16::from_be_bytes(word) } else { u16::from_le_bytes(word) }
    };
    let (words, outside) = (bytes.as_chunks().0, !(((1u16 << depth) - 1) << packing.shift));
    // This pass has no branch, so that it vectorises.
    let all_bits = words.iter().fold(0, |bits, &word| bits | u16::from_ne_bytes(word));
    if value(all_bits.to_ne_bytes()) & outside == 0 {
        return Ok(());
    }
    let first = words.iter().map(|&word| value(word)).find(|value| value & outside != 0);
    Err(PictureError::BeyondDepth { value: first.unwrap_or_default(), depth })
}
