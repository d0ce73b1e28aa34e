//! How far a lossy codestream may be from its source, by its own account.
//!
//! The packet headers say down to which bit-plane each code-block is coded, and QCD what that plane is
//! worth. No coefficient of a true copy is further from the source's than that interval allows. So the
//! source and the decoded picture's error go through the wavelet, and are compared block by block. The
//! host or the GPU makes each block's sums; the limits before that and the judgement after it are here.

use super::block_sums::{BlockLimits, BlockSums};
use crate::{
    check::planes::uncoded_planes,
    codestream::{Area, Orientation, TileContents},
};

/// Rate control leaves a block out only if its coefficients are about as small as the coarsest interval
/// that it keeps. This factor leaves room for visual weights, which span about 40 to 1.
const LEFT_OUT_INTERVALS: f64 = 64.0;
/// In OpenJPEG's streams the last pass of a sparse block now and then decodes to wrong values, as it does
/// when cut a byte short. That moves a coefficient by at most this many intervals, for a wrong sign.
const MISREAD_INTERVALS: f64 = 4.0;
/// The share of the coded blocks for which that is believed, though always of one.
const MISREAD_SHARE: f64 = 0.25;
/// A smaller block of the LL band is never sparse, and has most to say of the picture's levels.
const MISREAD_LEAST_SAMPLES: usize = 64;
/// How much the energy of a picture can exceed that of its weighted coefficients, since neither the 9/7
/// nor the colour transform is orthogonal.
const ENERGY_SLACK: f64 = 2.5;
/// The irreversible colour transform (T.800 G.3).
pub(super) const ICT: [[f32; 3]; 3] =
    [[0.299, 0.587, 0.114], [-0.16875, -0.33126, 0.5], [0.5, -0.41869, -0.08131]];

/// A tile, with what each of its blocks is held to.
pub(super) struct BoundedTile<'a> {
    pub contents: &'a TileContents,
    pub limits: Vec<BlockLimits>,
    /// For each band, about the norm in the picture of one unit of a coefficient.
    weights: Vec<f64>,
}

/// What the wavelet shows of one tile.
#[derive(Debug)]
pub(super) struct TileSums {
    pub blocks: Vec<BlockSums>,
    /// In each component, the decoded samples that the decoder may have clipped.
    pub clipped: [u64; 4],
}

/// Sums of squares over a component's blocks, weighted so that they stand for squared error in the picture.
#[derive(Clone, Default)]
struct Sums {
    allowed: f64,
    found: f64,
    unresolved: f64,
    /// Of the part of each block's error that is past its bound.
    excess: f64,
    /// The same for the blocks in which a misread last pass could explain it, and their number.
    misread_excess: f64,
    misread_blocks: f64,
    coded_blocks: f64,
    /// The largest error that any one coefficient is allowed; not squared.
    largest: f64,
}

/// What the code-blocks of one or more tiles say of a picture's error.
#[derive(Default)]
pub(super) struct Account {
    /// The first component that is further from the source than they allow.
    pub component_beyond_bound: Option<usize>,
    /// The most squared error that is too fine for an encoder's own figure to show.
    pub unresolved_error: f64,
}

impl<'a> BoundedTile<'a> {
    /// `rounding` is how far that may move a sample, in codes.
    ///
    /// A tile with no coded block at all states no interval. If it `may_be_empty`, its budget is taken to
    /// have had no room for one, and otherwise its step sizes stand in.
    pub fn new(contents: &'a TileContents, rounding: f64, may_be_empty: bool) -> Self {
        let (bands, blocks) = (&contents.geometry.bands, &contents.geometry.blocks);
        let weights: Vec<_> = (0..bands.len()).map(|band| weight(contents, band)).collect();
        let steps: Vec<_> = bands.iter().map(|band| contents.parameters.step_size(band)).collect();
        // What the lowest bit-plane that is coded in full is worth; `None` if the block is left out.
        let interval = |index: usize| {
            Some(steps[blocks[index].band as usize] * 2f64.powi(uncoded_planes(contents, index)? as i32))
        };
        let weighted = |index: usize| Some(interval(index)? * weights[blocks[index].band as usize]);
        let coarsest = (0..blocks.len()).filter_map(weighted).reduce(f64::max);
        let coarsest = coarsest.unwrap_or(if may_be_empty { f64::INFINITY } else { 0.0 });
        let limits = (0..blocks.len()).map(|index| {
            let (band, interval) = (blocks[index].band as usize, interval(index));
            let left_out = LEFT_OUT_INTERVALS * steps[band].max(coarsest / weights[band]);
            BlockLimits {
                interval: interval.unwrap_or(left_out) as f32,
                reckoned_in: interval.unwrap_or(steps[band]) as f32,
                rounding: (rounding * nominal_gain(high_pass(bands[band].orientation))) as f32,
            }
        });
        Self { contents, limits: limits.collect(), weights }
    }

    /// The components that go through the colour transform: three, or none.
    pub fn mixed_components(&self) -> usize {
        let areas = &self.contents.geometry.areas;
        let are_alike = areas.len() >= 3 && areas[0] == areas[1] && areas[0] == areas[2];
        if self.contents.parameters.colour_transform && are_alike { 3 } else { 0 }
    }

    /// Adds the tile to `account`.
    pub fn judge(&self, found: &TileSums, account: &mut Account) {
        let (components, mixed) = (self.sum_components(&found.blocks), self.mixed_components().max(1));
        let others = (mixed..components.len()).map(|component| component..component + 1);
        for group in std::iter::once(0..mixed).chain(others) {
            let (sums, clipped) =
                (&components[group.clone()], found.clipped[group.clone()].iter().sum::<u64>());
            // The decoder clips samples to their range, which spreads error over all blocks. What it cuts
            // off is at most what the error has lost by it, and at most a few intervals in each sample.
            let total = |part: fn(&Sums) -> f64| sums.iter().map(part).sum::<f64>();
            let overshoot = 2.0 * sums.iter().map(|sums| sums.largest).fold(0.0, f64::max);
            let lost = (ENERGY_SLACK * total(|sums| sums.allowed) - total(|sums| sums.found)).max(0.0);
            let clipping = lost.min(clipped as f64 * overshoot.powi(2));
            let are_misread =
                total(|sums| sums.misread_blocks) <= (MISREAD_SHARE * total(|sums| sums.coded_blocks)).ceil();
            let excess = |sums: &Sums| sums.excess + if are_misread { 0.0 } else { sums.misread_excess };
            let worst = group.zip(sums).max_by(|(_, a), (_, b)| excess(a).total_cmp(&excess(b)));
            let beyond = worst
                .filter(|_| sums.iter().map(excess).sum::<f64>() > clipping)
                .map(|(component, _)| component);
            account.component_beyond_bound = account.component_beyond_bound.or(beyond);
            // An error in one of three mixed components shows in all three.
            account.unresolved_error += sums.len() as f64 * total(|sums| sums.unresolved);
        }
    }

    fn sum_components(&self, found: &[BlockSums]) -> Vec<Sums> {
        let geometry = &self.contents.geometry;
        let mut components = vec![Sums::default(); geometry.areas.len()];
        for (index, ((block, limits), found)) in
            geometry.blocks.iter().zip(&self.limits).zip(found).enumerate()
        {
            let (band, weight) = (&geometry.bands[block.band as usize], self.weights[block.band as usize]);
            let (sums, count) = (&mut components[band.component], block.area.x.len() * block.area.y.len());
            let weighted = |sum: f32| f64::from(sum) * weight.powi(2);
            let (is_coded, excess) =
                (self.contents.blocks[index].passes > 0, found.whole_excess(count, limits));
            sums.allowed += weighted(found.allowed);
            sums.found += weighted(found.found);
            sums.unresolved += weighted(found.unresolved);
            sums.coded_blocks += f64::from(u8::from(is_coded));
            let may_be_misread = is_coded
                && (band.resolution > 0 || count >= MISREAD_LEAST_SAMPLES)
                && f64::from(found.largest_error) <= MISREAD_INTERVALS * f64::from(limits.interval);
            if excess > 0.0 && may_be_misread {
                sums.misread_blocks += 1.0;
                sums.misread_excess += weighted(excess);
            } else {
                sums.excess += weighted(excess);
            }
            sums.largest = sums.largest.max(f64::from(found.largest_bound) * weight);
        }
        components
    }
}

fn weight(tile: &TileContents, band: usize) -> f64 {
    let band = &tile.geometry.bands[band];
    let samples = |area: &Area| (area.x.len() * area.y.len()).max(1) as f64;
    let share = samples(&tile.geometry.areas[band.component]) / samples(&band.area);
    share.sqrt() / nominal_gain(high_pass(band.orientation))
}

/// Whether a band is high-pass across, and down.
pub(super) fn high_pass(orientation: Orientation) -> [bool; 2] {
    use Orientation::{HH, HL, LH};
    [matches!(orientation, HL | HH), matches!(orientation, LH | HH)]
}

/// Table E.1.
fn nominal_gain(high: [bool; 2]) -> f64 {
    high.map(|high| if high { 2.0 } else { 1.0 }).iter().product()
}
