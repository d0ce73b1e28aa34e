//! What all the codestreams of one encode share: parameters, precincts and tile-parts.

use super::{
    coding::{Coding, Progression, ProgressionChange},
    geometry::{Area, BlockGrid, Precinct, SubBand, TileGeometry},
    packet::order::{PacketId, order},
    size::ImageSize,
};

/// How each tile is divided into tile-parts. It must suit the progression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Division {
    None,
    Resolutions,
    Components,
    /// By component for all but the highest resolution, and then again for that. A 2K cinema decoder
    /// can then stop after the first half of a 4K frame's tile-parts.
    ComponentsTwice,
}

impl Division {
    /// The POC that it takes, for three components in one layer.
    pub fn progression_changes(self, levels: u8) -> Vec<ProgressionChange> {
        let change = |resolutions| ProgressionChange {
            resolutions,
            components: 0..3,
            layer_end: 1,
            progression: Progression::Cprl,
        };
        if self == Self::ComponentsTwice {
            vec![change(0..levels), change(levels..levels + 1)]
        } else {
            Vec::new()
        }
    }

    /// Neighbouring packets share a tile-part if their precincts have the same key.
    fn key(self, &Precinct { component, resolution, .. }: &Precinct, levels: u8) -> (u8, usize) {
        match self {
            Self::None => (0, 0),
            Self::Resolutions => (resolution, 0),
            Self::Components => (0, component),
            Self::ComponentsTwice => ((resolution == levels).into(), component),
        }
    }
}

/// How packets are framed, which changes no sample.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Framing {
    pub division: Division,
    pub plt: bool,
    pub tlm: bool,
    /// The size to which a comment pads a smaller codestream.
    pub floor: u64,
}

/// The packets of one tile-part.
pub(super) struct PacketRun {
    pub tile: u16,
    /// Its place among the tile's parts, and their number.
    pub index: u8,
    pub count: u8,
    /// That of its first packet, and of all if the tile is divided by component.
    pub component: usize,
    pub packets: Vec<PacketId>,
}

/// A codestream to be written, whose tiles and components are all coded alike.
pub(crate) struct Structure {
    pub(super) size: ImageSize,
    pub(super) coding: Coding,
    pub(super) framing: Framing,
    /// The grids of each precinct. Here precincts and blocks are numbered through all tiles.
    pub(super) precincts: Vec<Vec<BlockGrid>>,
    pub(super) blocks: usize,
    /// In the order of the codestream.
    pub(super) tile_parts: Vec<PacketRun>,
}

impl Structure {
    /// Calls `each_block` in the order that numbers the blocks: by resolution from the lowest, then
    /// by component, tile, precinct and band.
    pub fn new(
        size: ImageSize,
        coding: Coding,
        framing: Framing,
        mut each_block: impl FnMut(&SubBand, &Area),
    ) -> Self {
        let (codings, levels) = (vec![&coding.components; size.components.len()], coding.components.levels);
        let tiles: Vec<_> =
            (0..size.tiles() as u16).map(|tile| TileGeometry::new(&size, tile, &codings)).collect();
        let changes = framing.division.progression_changes(levels);
        let (mut placed, mut tile_parts) = (Vec::new(), Vec::new());
        for (tile, geometry) in (0..).zip(&tiles) {
            let precinct = |packet: &PacketId| &geometry.precincts[packet.precinct as usize];
            let key = |packet: &PacketId| framing.division.key(precinct(packet), levels);
            let packets = order(&geometry.precincts, coding.layers, coding.progression, &changes);
            let runs: Vec<_> = packets.chunk_by(|a, b| key(a) == key(b)).collect();
            let numbered =
                |packet: &PacketId| PacketId { precinct: placed.len() as u32 + packet.precinct, ..*packet };
            tile_parts.extend((0..).zip(&runs).map(|(index, run)| PacketRun {
                tile,
                index,
                count: runs.len() as u8,
                component: precinct(&run[0]).component,
                packets: run.iter().map(numbered).collect(),
            }));
            placed.extend(geometry.precincts.iter().map(|precinct| (geometry, precinct)));
        }
        let (mut precincts, mut blocks) = (vec![Vec::new(); placed.len()], 0);
        let mut placed: Vec<_> = placed.into_iter().zip(&mut precincts).collect();
        placed.sort_by_key(|((_, precinct), _)| (precinct.resolution, precinct.component));
        for ((geometry, precinct), grids) in placed {
            for grid in &precinct.grids {
                grids.push(BlockGrid { first: blocks, ..*grid });
                blocks += grid.blocks().len();
                for block in &geometry.blocks[grid.blocks()] {
                    each_block(&geometry.bands[block.band as usize], &block.area);
                }
            }
        }
        Self { size, coding, framing, precincts, blocks, tile_parts }
    }
}
