//! The levels of a tile's inverse wavelet transform, as the kernels' records.

use super::{
    arguments::{GROUP_COLUMNS, Rows, Synthesis},
    words::Words,
};
use crate::codestream::{Area, TileContents};

pub(super) struct Level {
    /// How many levels of its component come after it.
    pub remaining: u8,
    pub kernel: &'static str,
    pub record: Synthesis,
}

/// `bands` has the rows of each of the tile's bands, and `planes` those of each component in the frame.
pub(super) fn add_levels(
    levels: &mut Vec<Level>,
    tile: &TileContents,
    reduce: u8,
    bands: &[Rows],
    planes: &[Rows],
    coefficients: &mut Words,
) {
    for (component, area) in tile.geometry.areas.iter().enumerate() {
        let coding = &tile.parameters.components[component].coding;
        let own = tile.geometry.bands.iter().zip(bands).filter(|(band, _)| band.component == component);
        let mut own = own.map(|(_, rows)| *rows);
        let mut next_band = || own.next().unwrap_or_default();
        let (mut low, top) = (next_band(), coding.levels - reduce);
        for resolution in top.min(1)..=top {
            let (area, remaining) = (area.halved(coding.levels - resolution), top - resolution);
            let inputs = [low, next_band(), next_band(), next_band()];
            if area.x.is_empty() || area.y.is_empty() {
                low = Rows::default();
                continue;
            }
            low = if remaining == 0 { planes[component] } else { coefficients.take_band(&area) };
            let record = synthesis(&area, resolution == 0, inputs, low);
            let has_colour = remaining == 0 && tile.parameters.colour_transform && component < 3;
            if has_colour && component > 0 {
                let first = levels.iter_mut().rfind(|level| level.remaining == 0);
                let first = &mut first.expect("the three components are alike").record;
                (first.bands[component], first.outputs[component]) = (record.bands[0], record.outputs[0]);
                continue;
            }
            let kernels = match (has_colour, remaining) {
                (true, _) => ["decode_97_colour", "decode_53_colour"],
                (false, 0) => ["decode_97_single", "decode_53_single"],
                (false, _) => ["decode_97_band", "decode_53_band"],
            };
            levels.push(Level { remaining, kernel: kernels[usize::from(coding.reversible)], record });
        }
    }
}

fn synthesis(area: &Area, is_copy: bool, inputs: [Rows; 4], output: Rows) -> Synthesis {
    let [left, top] = [area.x.start - area.x.start % GROUP_COLUMNS as u32, area.y.start & !1];
    let mut record = Synthesis {
        is_copy: is_copy.into(),
        x: [area.x.start - left, area.x.end - left],
        y: [area.y.start - top, area.y.end - top],
        ..Synthesis::default()
    };
    record.bands[0] =
        inputs.map(|rows| rows.seen_from(if is_copy { [left, top] } else { [left / 2, top / 2] }));
    record.outputs[0] = output.seen_from([left, top]);
    record
}
