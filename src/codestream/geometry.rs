//! How a tile divides into components, resolutions, sub-bands, precincts and code-blocks (T.800 B.2 to B.7).

use std::ops::Range;

use bytemuck::NoUninit;

use super::{coding::ComponentCoding, size::ImageSize};

/// A rectangle of samples, which may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Area {
    /// Its columns.
    pub x: Range<u32>,
    /// Its rows.
    pub y: Range<u32>,
}

impl Area {
    /// Maps each edge, given its axis: 0 across and 1 down.
    fn map(&self, edge: impl Fn(usize, u64) -> u64) -> Self {
        let along = |axis, range: &Range<u32>| {
            edge(axis, range.start.into()) as u32..edge(axis, range.end.into()) as u32
        };
        Self { x: along(0, &self.x), y: along(1, &self.y) }
    }

    /// The same place on a grid that is coarser by these factors.
    fn reduced(&self, factors: [u64; 2]) -> Self {
        self.map(|axis, edge| edge.div_ceil(factors[axis]))
    }

    /// The same place at a resolution that is so many levels lower (equation B-14).
    pub fn halved(&self, levels: u8) -> Self {
        self.reduced([1 << levels.min(32); 2])
    }

    /// The columns and rows that it touches of a grid of cells that starts at 0.
    fn cell_indices(&self, sides: [u32; 2]) -> [Range<u32>; 2] {
        let is_empty = self.x.is_empty() || self.y.is_empty();
        [(&self.x, sides[0]), (&self.y, sides[1])]
            .map(|(range, side)| if is_empty { 0..0 } else { range.start / side..range.end.div_ceil(side) })
    }

    /// Its part in each of those cells, in raster order.
    fn cells(&self, sides: [u32; 2]) -> impl Iterator<Item = Self> {
        let clip = |range: &Range<u32>, index: u32, side: u32| {
            range.start.max(index * side)..range.end.min((index * side).saturating_add(side))
        };
        let [columns, rows] = self.cell_indices(sides);
        rows.flat_map(move |row| {
            let y = clip(&self.y, row, sides[1]);
            columns.clone().map(move |column| Self { x: clip(&self.x, column, sides[0]), y: y.clone() })
        })
    }
}

/// A sub-band's filters: across, then down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, NoUninit)]
#[repr(u16)]
#[allow(missing_docs, clippy::upper_case_acronyms, reason = "these are the standard's names")]
pub enum Orientation {
    LL,
    HL,
    LH,
    HH,
}

impl Orientation {
    /// The bands that each resolution above the lowest adds, in the codestream's order.
    pub const DETAILS: [Self; 3] = [Self::HL, Self::LH, Self::HH];

    /// Whether the band is high-pass across, and whether down.
    pub fn is_high(self) -> [bool; 2] {
        [matches!(self, Self::HL | Self::HH), matches!(self, Self::LH | Self::HH)]
    }

    /// The band's nominal gain in bits (T.800 table E.1).
    pub fn gain_bits(self) -> u32 {
        self.is_high().into_iter().map(u32::from).sum()
    }
}

/// One sub-band of one component of a tile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SubBand {
    /// An index into the components of SIZ.
    pub component: usize,
    /// From 0, which has the LL band alone.
    pub resolution: u8,
    /// How many times the component was halved to make it.
    pub level: u8,
    /// Its filters.
    pub orientation: Orientation,
    /// In the band's own coordinates (equation B-15).
    pub area: Area,
}

impl SubBand {
    /// Its place among its component's bands, in the order of QCD.
    pub fn place(&self) -> usize {
        3 * usize::from(self.resolution.saturating_sub(1)) + self.orientation as usize
    }

    /// The part of this band that an area of its resolution gives: low-pass samples come from even places.
    fn part(&self, area: &Area) -> Area {
        let is_high = self.orientation.is_high();
        area.map(
            |axis, edge| if self.resolution == 0 { edge } else { (edge + u64::from(!is_high[axis])) / 2 },
        )
    }
}

/// One code-block.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CodeBlock {
    /// An index into [`TileGeometry::bands`].
    pub band: u32,
    /// In that band's coordinates; never empty.
    pub area: Area,
}

/// The code-blocks of one band within a precinct, which follow each other in raster order.
#[derive(Clone, Copy, Debug)]
pub(super) struct BlockGrid {
    pub first: usize,
    pub columns: usize,
    pub rows: usize,
}

impl BlockGrid {
    pub fn blocks(&self) -> Range<usize> {
        self.first..self.first + self.columns * self.rows
    }
}

#[derive(Clone, Debug)]
pub(super) struct Precinct {
    pub component: usize,
    pub resolution: u8,
    /// The row and column of the reference grid at which orders by position reach it (B.12.1.3).
    pub corner: [u32; 2],
    /// Of its bands that have samples.
    pub grids: Vec<BlockGrid>,
}

/// The parts of one tile. Bands, precincts and blocks come by resolution from the lowest, then by component.
#[derive(Clone, Debug, Default)]
pub struct TileGeometry {
    /// The tile's part of each component, on that component's grid.
    pub areas: Vec<Area>,
    /// Every sub-band, empty ones too.
    pub bands: Vec<SubBand>,
    /// Every code-block.
    pub blocks: Vec<CodeBlock>,
    pub(super) precincts: Vec<Precinct>,
}

/// One resolution of one component of a tile.
struct Resolution<'a> {
    component: usize,
    index: u8,
    coding: &'a ComponentCoding,
    /// The distance between its samples on the reference grid.
    spacing: [u64; 2],
    area: Area,
    precinct: [u32; 2],
}

fn tile_area(size: &ImageSize, tile: u16) -> Area {
    let across = (size.end[0] - size.tile_origin[0]).div_ceil(size.tile_size[0]);
    let (column, row) = (u32::from(tile) % across, u32::from(tile) / across);
    Area { x: column..column + 1, y: row..row + 1 }.map(|axis, index| {
        let edge = u64::from(size.tile_origin[axis]) + index * u64::from(size.tile_size[axis]);
        edge.clamp(size.origin[axis].into(), size.end[axis].into())
    })
}

fn resolutions<'a>(
    size: &'a ImageSize,
    tile: &'a Area,
    codings: &'a [&ComponentCoding],
) -> impl Iterator<Item = Resolution<'a>> {
    let highest = codings.iter().map(|coding| coding.levels).max().unwrap_or(0);
    (0..=highest).flat_map(move |index| {
        codings.iter().zip(&size.components).enumerate().filter_map(move |(component, (coding, size))| {
            let halvings = coding.levels.checked_sub(index)?;
            let spacing =
                [size.subsampling.x, size.subsampling.y].map(|factor| u64::from(factor) << halvings);
            let (area, precinct) = (tile.reduced(spacing), coding.precinct(index));
            Some(Resolution {
                component,
                index,
                coding,
                spacing,
                area,
                precinct: [precinct.width, precinct.height],
            })
        })
    })
}

impl TileGeometry {
    /// `codings` has an entry for each component.
    pub(super) fn new(size: &ImageSize, tile: u16, codings: &[&ComponentCoding]) -> Self {
        let tile = tile_area(size, tile);
        let factors =
            size.components.iter().map(|each| [each.subsampling.x, each.subsampling.y].map(u64::from));
        let mut geometry =
            Self { areas: factors.map(|each| tile.reduced(each)).collect(), ..Self::default() };
        resolutions(size, &tile, codings).for_each(|resolution| geometry.add(&resolution, &tile));
        geometry
    }

    /// The precincts that [`TileGeometry::new`] would make, and a bound on its bands and blocks together.
    pub(super) fn count(size: &ImageSize, tile: u16, codings: &[&ComponentCoding]) -> [u64; 2] {
        resolutions(size, &tile_area(size, tile), codings).fold([0, 0], |[precincts, others], resolution| {
            let Resolution { index, coding, area, precinct, .. } = resolution;
            let cells = |sides| area.cell_indices(sides).iter().map(|range| range.len() as u64).product();
            let (bands, stretch) = if index == 0 { (1, 1) } else { (3, 2) };
            let block = [coding.block.width, coding.block.height];
            let blocks: u64 = cells([0, 1].map(|axis| precinct[axis].min(stretch * block[axis])));
            let added = blocks.saturating_add(1).saturating_mul(bands);
            [precincts.saturating_add(cells(precinct)), others.saturating_add(added)]
        })
    }

    fn add(&mut self, resolution: &Resolution, tile: &Area) {
        let Resolution { component, index, coding, spacing, ref area, precinct } = *resolution;
        let (first_band, level) = (self.bands.len(), coding.levels - index.saturating_sub(1));
        for &orientation in if index == 0 { &[Orientation::LL][..] } else { &Orientation::DETAILS } {
            let band = SubBand { component, resolution: index, level, orientation, area: Area::default() };
            self.bands.push(SubBand { area: band.part(area), ..band });
        }
        let block = [coding.block.width, coding.block.height];
        for cell in area.cells(precinct) {
            let mut grids = Vec::new();
            for (index, band) in self.bands.iter().enumerate().skip(first_band) {
                // A precinct that is smaller than a block lies within one cell, and so clips the block itself.
                let (part, first) = (band.part(&cell), self.blocks.len());
                let [columns, rows] = part.cell_indices(block).map(|range| range.len());
                grids.extend((columns > 0).then_some(BlockGrid { first, columns, rows }));
                self.blocks.extend(part.cells(block).map(|area| CodeBlock { band: index as u32, area }));
            }
            let start = cell.map(|axis, edge| (edge - edge % u64::from(precinct[axis])) * spacing[axis]);
            let corner = [start.y.start.max(tile.y.start), start.x.start.max(tile.x.start)];
            self.precincts.push(Precinct { component, resolution: index, corner, grids });
        }
    }
}
