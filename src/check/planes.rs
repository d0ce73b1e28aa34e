//! How deep a code-block is coded.

use crate::codestream::TileContents;

/// The magnitude bit-planes at the bottom of a block that are not coded in full; `None` if it is left out.
pub(super) fn uncoded_planes(tile: &TileContents, block: usize) -> Option<u32> {
    let (band, coded) =
        (&tile.geometry.bands[tile.geometry.blocks[block].band as usize], &tile.blocks[block]);
    // The first plane has one pass, and each of the others three.
    let known = u32::from(coded.zero_planes) + u32::from(coded.passes).div_ceil(3);
    (coded.passes > 0).then(|| tile.parameters.planes(band).saturating_sub(known))
}
