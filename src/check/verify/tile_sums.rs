//! Takes a tile's source and error through the wavelet on the host, and sums each code-block.

use super::{
    block_sums::{BlockSums, sum_block},
    quantisers::{BoundedTile, ICT, TileSums, high_pass},
    wavelet::Plane,
};
use crate::{check::compare::sign_bit, codestream::Area, picture::Format};

/// The pictures that one codestream stands between.
pub(super) struct Pictures<'a> {
    pub format: &'a Format,
    pub source: &'a [Vec<u16>],
    pub decoded: &'a [Vec<u16>],
    /// The picture's first column and row on the reference grid.
    pub origin: [u32; 2],
}

/// The column and the row of a component at which its part of a tile begins.
pub(super) fn corner(format: &Format, origin: [u32; 2], component: usize, area: &Area) -> [u32; 2] {
    let subsampling = format.component_subsampling(component);
    [area.x.start - origin[0].div_ceil(subsampling.x), area.y.start - origin[1].div_ceil(subsampling.y)]
}

impl Pictures<'_> {
    pub fn sum_tile(&self, tile: &BoundedTile) -> TileSums {
        let geometry = &tile.contents.geometry;
        let mut sums =
            TileSums { blocks: vec![BlockSums::default(); geometry.blocks.len()], clipped: [0; 4] };
        let mut blocks_of_band = vec![Vec::new(); geometry.bands.len()];
        for (index, block) in geometry.blocks.iter().enumerate() {
            blocks_of_band[block.band as usize].push(index);
        }
        let mixed = tile.mixed_components().max(1);
        let others = (mixed..geometry.areas.len()).map(|component| component..component + 1);
        for group in std::iter::once(0..mixed).chain(others) {
            let mut planes: Vec<_> = group.clone().map(|at| self.plane(at, &geometry.areas[at])).collect();
            for (component, plane) in group.clone().zip(&planes) {
                sums.clipped[component] = self.samples_at_limits(plane) as u64;
            }
            if let [red, green, blue] = &mut planes[..] {
                transform_colours(red, green, blue);
            }
            for (component, plane) in group.zip(planes) {
                sum_component(tile, component, plane, &blocks_of_band, &mut sums.blocks);
            }
        }
        sums
    }

    /// One tile of a component, with the samples centred on zero (T.800 G.1).
    fn plane(&self, component: usize, area: &Area) -> Plane {
        let [left, top] = corner(self.format, self.origin, component, area).map(|place| place as usize);
        let (sign_bit, middle) = (sign_bit(self.format), 1 << (self.format.depth - 1));
        let centred = |sample: &u16| (i32::from(sample ^ sign_bit) - middle) as f32;
        let mut values = Vec::with_capacity(area.x.len() * area.y.len());
        for row in top..top + area.y.len() {
            let start = row * self.format.component_size(component).0 + left;
            let [source, decoded] =
                [self.source, self.decoded].map(|picture| picture[component][start..][..area.x.len()].iter());
            values.extend(source.map(centred).zip(decoded.map(centred)).map(|(from, to)| [from, to - from]));
        }
        Plane { columns: area.x.clone(), rows: area.y.clone(), values }
    }

    fn samples_at_limits(&self, plane: &Plane) -> usize {
        let half_range = self.format.peak() as f32 / 2.0;
        plane.values.iter().filter(|[source, error]| (source + error + 0.5).abs() >= half_range).count()
    }
}

fn sum_component(
    tile: &BoundedTile,
    component: usize,
    mut plane: Plane,
    blocks_of_band: &[Vec<usize>],
    sums: &mut [BlockSums],
) {
    let geometry = &tile.contents.geometry;
    for resolution in (0..=tile.contents.parameters.components[component].coding.levels).rev() {
        if resolution > 0 {
            plane.decompose();
        }
        for (band, blocks) in geometry.bands.iter().zip(blocks_of_band) {
            if (band.component, band.resolution) != (component, resolution) {
                continue;
            }
            for &block in blocks {
                let (Area { x, y }, limits) = (geometry.blocks[block].area.clone(), &tile.limits[block]);
                sums[block] = match resolution {
                    0 => sum_block(plane.rectangle(x, y), limits),
                    _ => sum_block(plane.band(high_pass(band.orientation), x, y), limits),
                };
            }
        }
        if resolution > 0 {
            plane = plane.low_pass();
        }
    }
}

fn transform_colours(red: &mut Plane, green: &mut Plane, blue: &mut Plane) {
    let [red, green, blue] = [red, green, blue].map(|plane| plane.values.as_flattened_mut());
    for ((red, green), blue) in red.iter_mut().zip(green).zip(blue) {
        [*red, *green, *blue] = ICT.map(|[r, g, b]| r * *red + g * *green + b * *blue);
    }
}
