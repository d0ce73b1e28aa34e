//! A page's strips or tiles, which are both called chunks here, as whole planes.

use bytes::Bytes;
use rayon::prelude::*;
use tiff::tags::Tag;

use super::{compression::Compression, directory::Fields};
use crate::{
    picture::MAX_SIDE,
    source::{
        ffi::Memory,
        stills::{
            fault::{Result, damaged, unsupported},
            store::Store,
        },
    },
};

/// The size of a page, in the units that its rows are made of: pixels, or blocks of subsampled YCbCr.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub width: usize,
    pub height: usize,
    pub planes: usize,
    /// The bits of a unit in one plane.
    pub unit_bits: usize,
    /// The pixels across and down a unit.
    pub unit_size: (usize, usize),
}

impl Grid {
    pub fn row_bytes(&self) -> usize {
        self.bytes_of(self.width)
    }

    pub fn plane_bytes(&self) -> usize {
        self.row_bytes() * self.height
    }

    fn bytes_of(&self, units: usize) -> usize {
        (units * self.unit_bits).div_ceil(8)
    }
}

pub(super) struct Chunks {
    grid: Grid,
    /// The units across and down a chunk.
    width: usize,
    height: usize,
    offsets: Vec<u64>,
    /// Empty if the file does not state them.
    lens: Vec<u64>,
}

/// The offsets and lengths of a page's chunks. Some programs list tiles in the fields for strips.
pub(super) fn places(fields: &mut Fields) -> Result<(Vec<u64>, Vec<u64>)> {
    let [offsets, lens] = match fields.count(Tag::TileOffsets) {
        0 => [Tag::StripOffsets, Tag::StripByteCounts],
        _ => [Tag::TileOffsets, Tag::TileByteCounts],
    };
    Ok((fields.numbers(offsets)?, fields.numbers(lens)?))
}

impl Chunks {
    pub fn read(fields: &mut Fields, grid: Grid) -> Result<Self> {
        let units = |pixels: u32, unit: usize| (pixels as usize).div_ceil(unit);
        let (width, height) = match fields.count(Tag::TileWidth) {
            0 => (grid.width, units(fields.number(Tag::RowsPerStrip, u32::MAX)?, grid.unit_size.1)),
            _ => (
                units(fields.number(Tag::TileWidth, 0)?, grid.unit_size.0),
                units(fields.number(Tag::TileLength, 0)?, grid.unit_size.1),
            ),
        };
        if width == 0 || height == 0 {
            return Err(damaged!("its strips or tiles have no size"));
        }
        if width > grid.width.max(MAX_SIDE as usize)
            || width < grid.width && !(width * grid.unit_bits).is_multiple_of(8)
        {
            return Err(unsupported!("TIFF with tiles that are {width} wide"));
        }
        let ((offsets, lens), height) = (places(fields)?, height.min(grid.height));
        let need = grid.width.div_ceil(width) * grid.height.div_ceil(height) * grid.planes;
        if offsets.len() < need || (1..need).contains(&lens.len()) {
            return Err(damaged!("it lists {} of its {need} strips or tiles", offsets.len().min(lens.len())));
        }
        if offsets[..need].contains(&0) {
            return Err(unsupported!("TIFF that leaves strips or tiles out"));
        }
        Ok(Self { grid, width, height, offsets: offsets[..need].into(), lens })
    }

    /// The number of chunks across the page, and down one plane.
    fn counts(&self) -> (usize, usize) {
        (self.grid.width.div_ceil(self.width), self.grid.height.div_ceil(self.height))
    }

    /// The bytes of the rows of a chunk that lie within the page.
    fn decoded_len(&self, index: usize) -> usize {
        let (across, down) = self.counts();
        self.height.min(self.grid.height - index / across % down * self.height)
            * self.grid.bytes_of(self.width)
    }

    /// Where the planes begin, if uncompressed chunks make them up end to end.
    pub fn run(&self) -> Option<u64> {
        let mut end = self.offsets[0];
        let follows = |(index, &offset): (usize, &u64)| {
            let len = self.decoded_len(index) as u64;
            let is_whole = self.lens.get(index).is_none_or(|&stated| stated >= len);
            std::mem::replace(&mut end, offset.saturating_add(len)) == offset && is_whole
        };
        (self.width == self.grid.width && self.offsets.iter().enumerate().all(follows))
            .then(|| self.offsets[0])
    }

    /// The planes, end to end. With `in_parallel`, rows of chunks are shared among the cores.
    pub fn decode(
        &self,
        store: &Store,
        compression: &Compression,
        memory: &Memory,
        in_parallel: bool,
    ) -> Result<Store> {
        let places = (0..self.offsets.len()).map(|index| self.place(index, store, compression));
        let places = places.collect::<Result<Vec<_>>>()?;
        let (row_bytes, chunk_row_bytes) = (self.grid.row_bytes(), self.grid.bytes_of(self.width));
        let decode = |(offset, len), to: &mut [u8]| {
            let mut coded = vec![0; len];
            store.read_exact_at(&mut coded, offset)?;
            compression.decode(coded, to, self.width, chunk_row_bytes)
        };
        let decode_band = |(band, places): (&mut [u8], &[(u64, usize)])| {
            if self.width == self.grid.width {
                return decode(places[0], band);
            }
            let mut tile = vec![0; band.len() / row_bytes * chunk_row_bytes];
            for (&place, left) in places.iter().zip((0..).step_by(chunk_row_bytes)) {
                decode(place, &mut tile)?;
                let len = chunk_row_bytes.min(row_bytes - left);
                let rows = band.chunks_exact_mut(row_bytes).zip(tile.chunks_exact(chunk_row_bytes));
                rows.for_each(|(to, row)| to[left..][..len].copy_from_slice(&row[..len]));
            }
            Ok(())
        };
        let mut planes = memory.pool.take(self.grid.plane_bytes() * self.grid.planes)?;
        let bands = planes
            .chunks_mut(self.grid.plane_bytes())
            .flat_map(|plane| plane.chunks_mut(self.height * row_bytes));
        let mut bands = bands.zip(places.chunks(self.counts().0));
        if in_parallel {
            let bands: Vec<_> = bands.collect();
            let first_fault = || bands.into_par_iter().map(decode_band).find_first(Result::is_err);
            memory.on_threads(first_fault).unwrap_or(Ok(()))?;
        } else {
            bands.try_for_each(decode_band)?;
        }
        Ok(Store::Memory(Bytes::from_owner(planes)))
    }

    /// The offset of a chunk, and how many of its bytes are worth reading.
    fn place(&self, index: usize, store: &Store, compression: &Compression) -> Result<(u64, usize)> {
        /// No scheme makes a chunk longer than this many times its samples, with this much for tables.
        const GROWTH: u64 = 16;
        const TABLES: u64 = 1 << 17;
        let (offset, decoded) = (self.offsets[index], self.decoded_len(index) as u64);
        let len = match self.lens.get(index) {
            Some(&len) if compression.is_uncompressed() => len.min(decoded),
            None if compression.is_uncompressed() => decoded,
            Some(&len) => len,
            None => store.after(offset).len(),
        };
        store.reaches(offset.saturating_add(len))?;
        Ok((offset, len.min(GROWTH * decoded + TABLES) as usize))
    }
}
