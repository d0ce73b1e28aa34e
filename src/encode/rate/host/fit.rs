//! Fits a layer to its cap, with the true size of the packet headers.

use super::{
    hull::Hull,
    layers::{Layers, SizedLayer},
    pack::{FRAME, LIMITS, Packer, Packing},
};
use crate::encode::plan::Plan;

/// A layer that comes within a tolerance of its cap is as good as full. The tolerance is a bit for each
/// block, by which the first try can misjudge the headers, but between the cap over each of these.
const TOLERANCES: [u64; 2] = [2048, 512];
/// Each try codes all packet headers, and one or two are usual. After this many, any that fits will do.
const TRIES: u32 = 5;
/// More bits than any frame has, with room to add and subtract.
const UNLIMITED: i64 = 1 << 60;

/// The best next layer that keeps the codestream within `cap`, and each component within the
/// profile's. With it comes the slope of the best segment that it leaves out, or 0.
///
/// Segments know roughly what they cost in headers. The budget for them is corrected by each
/// try's true size, and falls ever faster while tries overshoot. The plan has checked that an
/// empty layer fits, so one is found.
pub(super) fn fit_layer(plan: &Plan, hull: &Hull, layers: &Layers, cap: u64) -> (SizedLayer, f64) {
    let component_cap = plan.target.component_cap.filter(|&part| part < cap);
    let blocks = plan.geometry.blocks.len() as u64;
    let tolerance = (blocks / 8).clamp(cap / TOLERANCES[0], cap / TOLERANCES[1]).max(1) as i64;
    // Budgets are in bits, and aim at the middle of the tolerance.
    let least_margin = 4 * tolerance;
    let packer = Packer::new(hull, layers.ends());
    let mut budgets = [component_cap.map_or(UNLIMITED, |cap| 8 * cap as i64 - least_margin); LIMITS];
    budgets[FRAME] = 8 * (cap as i64 - layers.len().max(plan.target.least_bytes) as i64) - least_margin;
    let mut best: Option<(SizedLayer, f64)> = None;
    for tries in 1.. {
        let Packing { ends, bits, slopes } = packer.pack(budgets);
        let layer = layers.try_layer(ends);
        let slacks: [i64; LIMITS] = std::array::from_fn(|limit| match (limit, component_cap) {
            (FRAME, _) if layer.len() > cap => cap as i64 - layer.len() as i64,
            (FRAME, _) => (cap - layer.unpadded_len()) as i64,
            (component, Some(cap)) => cap as i64 - layer.component_len(plan, component) as i64,
            (_, None) => UNLIMITED / 8,
        });
        let fits = slacks.iter().all(|&slack| slack >= 0);
        if (fits || budgets[FRAME] < 0)
            && best.as_ref().is_none_or(|(best, _)| layer.unpadded_len() > best.unpadded_len())
        {
            best = Some((layer, slopes.into_iter().fold(0.0, f32::max).into()));
        }
        let is_full = (0..LIMITS).all(|limit| slacks[limit] <= tolerance || slopes[limit] == 0.0);
        if best.is_some() && (tries >= TRIES || fits && is_full) {
            break;
        }
        let margin = least_margin + if tries >= TRIES { 1 << tries.min(40) } else { 0 };
        budgets = std::array::from_fn(|limit| bits[limit] + 8 * slacks[limit] - margin);
    }
    best.expect("the loop ends with a layer")
}
