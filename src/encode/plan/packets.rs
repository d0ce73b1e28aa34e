//! Tiles, precincts and the order of packets (T.800 annex B).

use std::ops::Range;

use super::{Block, Division, Geometry, Progression, Style};
use crate::picture::Format;

/// The code-blocks of one band within a precinct, in raster order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockGrid {
    /// An index into [`Geometry::blocks`].
    pub first: usize,
    pub columns: usize,
    pub rows: usize,
}

impl BlockGrid {
    pub fn blocks(&self) -> Range<usize> {
        self.first..self.first + self.columns * self.rows
    }
}

pub(crate) struct Precinct {
    /// Of its bands that have samples.
    pub grids: Vec<BlockGrid>,
    pub component: usize,
    resolution: u32,
    tile: u32,
    /// Its row and column on the reference grid, which order packets by position.
    corner: [u32; 2],
}

/// One layer of one precinct.
#[derive(Clone, Copy)]
pub(crate) struct Packet {
    pub precinct: u32,
    pub layer: u32,
}

pub(crate) struct TilePart {
    pub tile: u32,
    /// Its place among the tile's parts, and their number.
    pub index: u8,
    pub count: u8,
    /// That of its first packet, and of all if the tile is divided by component.
    pub component: usize,
    pub packets: Vec<Packet>,
}

pub(crate) struct Packets {
    pub precincts: Vec<Precinct>,
    /// In the order of the codestream.
    pub tile_parts: Vec<TilePart>,
}

/// A range along each axis: across, then down.
type Area = [Range<u32>; 2];

impl Packets {
    /// Divides the bands into precincts, adding their code-blocks to `geometry`.
    pub fn new(format: &Format, style: &Style, geometry: &mut Geometry) -> Self {
        let sides = [style.tile.width, style.tile.height];
        let tiles: Vec<Area> = cells(&[0..format.width, 0..format.height], sides).collect();
        let mut precincts = Vec::new();
        for resolution in 0..=style.levels {
            for component in 0..format.components() {
                for (tile, area) in (0..).zip(&tiles) {
                    let place = Precinct { grids: Vec::new(), component, resolution, tile, corner: [0; 2] };
                    divide_resolution(format, style, geometry, area, &place, &mut precincts);
                }
            }
        }
        let tile_parts = order_packets(style, &precincts);
        Self { precincts, tile_parts }
    }
}

/// The parts of `area` in each cell of a grid that starts at the origin, in raster order.
fn cells(area: &Area, sides: [u32; 2]) -> impl Iterator<Item = Area> + use<> {
    let [across, down] = [0, 1].map(|axis| {
        let (Range { start, end }, side) = (area[axis].clone(), sides[axis]);
        let indices = if start < end { start / side..end.div_ceil(side) } else { 0..0 };
        indices.map(move |index| start.max(index * side)..end.min((index + 1) * side))
    });
    down.flat_map(move |rows| across.clone().map(move |columns| [columns, rows.clone()]))
}

/// Adds the precincts of one resolution of one tile-component, which `place` names.
fn divide_resolution(
    format: &Format,
    style: &Style,
    geometry: &mut Geometry,
    tile: &Area,
    place: &Precinct,
    precincts: &mut Vec<Precinct>,
) {
    let subsampling = format.component_subsampling(place.component);
    let scale = [subsampling.x, subsampling.y].map(|factor| factor << (style.levels - place.resolution));
    let area =
        [0, 1].map(|axis| tile[axis].start.div_ceil(scale[axis])..tile[axis].end.div_ceil(scale[axis]));
    let size = style.precinct(place.resolution);
    let first_band = place.component * (3 * style.levels as usize + 1);
    let bands = match place.resolution as usize {
        0 => first_band..first_band + 1,
        resolution => first_band + 3 * resolution - 2..first_band + 3 * resolution + 1,
    };
    for cell in cells(&area, [size.width, size.height]) {
        let grid = |band| add_blocks(style, geometry, band, place.resolution, &cell);
        let corner = [1, 0].map(|axis| cell[axis].start * scale[axis]);
        precincts.push(Precinct { grids: bands.clone().filter_map(grid).collect(), corner, ..*place });
    }
}

/// Adds the code-blocks of one band that lie in `precinct`, an area of the band's resolution.
fn add_blocks(
    style: &Style,
    geometry: &mut Geometry,
    index: usize,
    resolution: u32,
    precinct: &Area,
) -> Option<BlockGrid> {
    let band = geometry.bands[index];
    let area = [0, 1].map(|axis| {
        let place = |at: u32| match resolution {
            0 => at,
            _ => (at + u32::from(!band.orientation.is_high()[axis])) / 2,
        };
        place(precinct[axis].start)..place(precinct[axis].end)
    });
    let first = geometry.blocks.len();
    let mut columns = 0;
    // A precinct that is smaller than a block lies within one cell, and so clips the block itself.
    for [across, down] in cells(&area, [style.block.width, style.block.height]) {
        columns += usize::from(down.start == area[1].start);
        geometry.blocks.push(Block {
            offset: band.offset + down.start * band.stride + across.start,
            stride: band.stride,
            width: across.len() as u16,
            height: down.len() as u16,
            band: index as u16,
            orientation: band.orientation,
        });
    }
    Some(BlockGrid { first, columns, rows: (geometry.blocks.len() - first).checked_div(columns)? })
}

fn order_packets(style: &Style, precincts: &[Precinct]) -> Vec<TilePart> {
    let layers = |precinct| (0..style.layers as u32).map(move |layer| Packet { precinct, layer });
    let mut packets: Vec<Packet> = (0..precincts.len() as u32).flat_map(layers).collect();
    let precinct_of = |packet: &Packet| &precincts[packet.precinct as usize];
    // The tile, and the part within it.
    let part_of = |packet: &Packet| {
        let &Precinct { component, resolution, tile, .. } = precinct_of(packet);
        match style.division {
            Division::None => (tile, 0, 0),
            Division::Resolutions => (tile, resolution, 0),
            Division::Components => (tile, 0, component),
            Division::ComponentsTwice => (tile, (resolution == style.levels).into(), component),
        }
    };
    packets.sort_by_cached_key(|packet| {
        let (&Precinct { component, resolution, corner: [y, x], .. }, layer) =
            (precinct_of(packet), packet.layer);
        let component = component as u32;
        let place = match style.progression {
            Progression::Lrcp => [layer, resolution, component, y, x],
            Progression::Rlcp => [resolution, layer, component, y, x],
            Progression::Rpcl => [resolution, y, x, component, layer],
            Progression::Pcrl => [y, x, component, resolution, layer],
            Progression::Cprl => [component, y, x, resolution, layer],
        };
        (part_of(packet), place)
    });
    let tiles = packets.chunk_by(|a, b| precinct_of(a).tile == precinct_of(b).tile);
    let divide = |tile: &[Packet]| {
        let parts: Vec<_> = tile.chunk_by(|a, b| part_of(a) == part_of(b)).collect();
        let part = |(index, packets): (u8, &&[Packet])| {
            let &Precinct { tile, component, .. } = precinct_of(&packets[0]);
            TilePart { tile, index, count: parts.len() as u8, component, packets: packets.to_vec() }
        };
        (0..).zip(&parts).map(part).collect::<Vec<_>>()
    };
    tiles.flat_map(divide).collect()
}
