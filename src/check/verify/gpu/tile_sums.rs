//! Takes a frame's source and error through the wavelet on the GPU, and sums each code-block.

use super::{
    arguments::{
        BlockPlace, COMPARE_THREADS, DecomposeArgs, ErrorPair, LoadTileArgs, PicturePairs, SumBlocksArgs,
        TilePlane, WAVELET_ROWS,
    },
    difference::MODULE,
};
use crate::{
    check::verify::{
        block_sums::BlockSums,
        quantisers::{BoundedTile, ICT, TileSums, high_pass},
        tile_sums::corner,
    },
    codestream::Area,
    error::Result,
    gpu::{Buffer, Stream, WARP},
    picture::Format,
};

/// The memory for the coefficients of one frame, and for the sums of a batch.
#[derive(Default)]
pub(super) struct Wavelet {
    /// Two halves with room for a tile each. A level reads one and writes the other, so the sub-bands of
    /// odd levels end up in the second.
    coefficients: Buffer<ErrorPair>,
    blocks: Buffer<BlockPlace>,
    sums: Buffer<BlockSums>,
    clipped: Buffer<[u64; 4]>,
}

/// One frame of a batch that has been compared.
pub(super) struct ComparedFrame<'a> {
    pub pairs: PicturePairs,
    pub index: usize,
    pub format: &'a Format,
    /// The picture's first column and row on the reference grid.
    pub origin: [u32; 2],
}

impl Wavelet {
    pub fn bytes(format: &Format) -> usize {
        2 * format.samples() * size_of::<ErrorPair>()
    }

    /// The frames have one format. Their tiles take turns in the same memory.
    pub fn sum_tiles(
        &mut self,
        stream: &mut Stream,
        tiles: &[(&ComparedFrame, &BoundedTile)],
    ) -> Result<Vec<TileSums>> {
        let Some(half) = tiles.first().map(|(frame, _)| frame.format.samples()) else {
            return Ok(Vec::new());
        };
        let places: Vec<_> = tiles.iter().flat_map(|(_, tile)| block_places(tile, half)).collect();
        let mut clipped = vec![[0; 4]; tiles.len()];
        stream.reserve(&mut self.coefficients, 2 * half)?;
        stream.reserve_table(&mut self.blocks, places.len().max(1))?;
        stream.reserve_table(&mut self.sums, places.len().max(1))?;
        stream.reserve_table(&mut self.clipped, tiles.len())?;
        stream.write(self.blocks.view(), &places)?;
        stream.write(self.clipped.view(), &clipped)?;
        let mut first = 0;
        for (index, (frame, tile)) in
            tiles.iter().enumerate().filter(|(_, (_, tile))| !tile.limits.is_empty())
        {
            self.transform(stream, frame, tile, index)?;
            let (blocks, count) = (first..first + tile.limits.len(), tile.limits.len());
            let arguments = SumBlocksArgs {
                coefficients: self.coefficients.pointer(),
                blocks: self.blocks.slice(blocks.clone()).pointer(),
                sums: self.sums.slice(blocks).pointer(),
                count: count as u64,
            };
            let grid = [count.div_ceil(COMPARE_THREADS / WARP), 1, 1];
            stream.launch(&MODULE, "compare_blocks", grid, COMPARE_THREADS, &arguments)?;
            first += count;
        }
        // With pinned memory, the thread sleeps while it waits.
        let (sum_bytes, count_bytes) = (places.len() * size_of::<BlockSums>(), size_of_val(&clipped[..]));
        let mut results = stream.gpu().host_buffers.take(count_bytes + sum_bytes)?;
        let (counts, sums) = results.split_at_mut(count_bytes);
        stream.download(&mut [
            (self.clipped.view().cast(), &mut *counts),
            (self.sums.view().cast(), &mut *sums),
        ])?;
        clipped.copy_from_slice(bytemuck::cast_slice(counts));
        let mut sums = bytemuck::cast_slice(sums).iter().copied();
        let of_tile = |(tile, clipped): (&BoundedTile, _)| TileSums {
            blocks: sums.by_ref().take(tile.limits.len()).collect(),
            clipped,
        };
        Ok(tiles.iter().map(|&(_, tile)| tile).zip(clipped).map(of_tile).collect())
    }

    /// Queues all levels of the tile with this `index`.
    fn transform(
        &self,
        stream: &mut Stream,
        frame: &ComparedFrame,
        tile: &BoundedTile,
        index: usize,
    ) -> Result<()> {
        let (areas, format) = (&tile.contents.geometry.areas, frame.format);
        let halves = [0, 1].map(|half| self.coefficients.view().part(half, format.samples()));
        let grid = |planes: &[TilePlane; 4]| {
            let most = |side: fn(&TilePlane) -> u32| planes.iter().map(side).fold(1, u32::max) as usize;
            [
                most(|plane| plane.width).div_ceil(COMPARE_THREADS),
                most(|plane| plane.height).div_ceil(WAVELET_ROWS),
                areas.len(),
            ]
        };
        let mut planes = planes_at(tile, 0);
        for (component, (plane, area)) in planes.iter_mut().zip(areas).enumerate() {
            [plane.left, plane.top] = corner(format, frame.origin, component, area);
            let (width, height) = format.component_size(component);
            let is_inside =
                plane.left + plane.width <= width as u32 && plane.top + plane.height <= height as u32;
            assert!(is_inside, "a tile lies outside its picture");
        }
        let arguments = LoadTileArgs {
            pairs: frame.pairs,
            to: halves[0].pointer(),
            clipped: self.clipped.slice(index..).cast().pointer(),
            planes,
            frame: frame.index as u64,
            colour_transform: ICT,
            mixed: tile.mixed_components() as u32,
        };
        stream.launch(&MODULE, "compare_load_tile", grid(&planes), COMPARE_THREADS, &arguments)?;
        for level in 0..(0..areas.len()).map(|component| levels(tile, component)).max().unwrap_or(0) {
            let mut planes = planes_at(tile, level);
            for component in (0..areas.len()).filter(|&component| level >= levels(tile, component)) {
                planes[component] = TilePlane::default();
            }
            let [from, to] = [level, level + 1].map(|level| halves[level as usize % 2]);
            let arguments = DecomposeArgs { from: from.pointer(), to: to.pointer(), planes };
            stream.launch(&MODULE, "compare_decompose", grid(&planes), COMPARE_THREADS, &arguments)?;
        }
        Ok(())
    }
}

fn levels(tile: &BoundedTile, component: usize) -> u32 {
    tile.contents.parameters.components[component].coding.levels.into()
}

/// Each component's LL band after so many levels. It keeps the offset and the stride of the whole component.
fn planes_at(tile: &BoundedTile, level: u32) -> [TilePlane; 4] {
    let (mut planes, mut offset) = ([TilePlane::default(); 4], 0);
    let halved = |place: u32| u64::from(place).div_ceil(1 << level) as u32;
    for (plane, Area { x, y }) in planes.iter_mut().zip(&tile.contents.geometry.areas) {
        let (left, top) = (halved(x.start), halved(y.start));
        let (width, height) = (halved(x.end) - left, halved(y.end) - top);
        *plane = TilePlane { offset, stride: x.len() as u64, left, top, width, height };
        offset += (x.len() * y.len()) as u64;
    }
    planes
}

/// `half` is the number of pairs in each half of the coefficients.
fn block_places<'a>(tile: &'a BoundedTile, half: usize) -> impl Iterator<Item = BlockPlace> + 'a {
    let geometry = &tile.contents.geometry;
    // The offset of each band's first coefficient, and its stride.
    let starts = Vec::from_iter(geometry.bands.iter().map(|band| {
        let level = levels(tile, band.component) - u32::from(band.resolution.saturating_sub(1));
        let (low, high) =
            (planes_at(tile, level)[band.component], high_pass(band.orientation).map(u64::from));
        let corner = high[1] * u64::from(low.height) * low.stride + high[0] * u64::from(low.width);
        (u64::from(level % 2) * half as u64 + low.offset + corner, low.stride)
    }));
    geometry.blocks.iter().zip(&tile.limits).map(move |(block, &limits)| {
        let (Area { x, y }, band) = (&block.area, &geometry.bands[block.band as usize].area);
        let (start, stride) = starts[block.band as usize];
        let offset = start + u64::from(y.start - band.y.start) * stride + u64::from(x.start - band.x.start);
        BlockPlace { offset, stride: stride as u32, width: x.len() as u32, height: y.len() as u32, limits }
    })
}
