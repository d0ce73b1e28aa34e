//! How far a lossy codestream may be from its source, by its own account.
//!
//! The packet headers say down to which bit-plane each code-block is coded, and QCD what that plane is
//! worth. No coefficient of a true copy is further from the source's than that interval allows. So the
//! source and the decoded picture's error go through the wavelet, and are compared block by block.

use super::wavelet::{Pair, Plane};
use crate::{
    check::{compare::sign_bit, planes::uncoded_planes},
    codestream::{Area, Orientation, TileContents},
    picture::Format,
};

/// A coefficient under this many intervals may be coded as zero. The standard's quantiser stops at 1;
/// one that weighs error against bits, as our HT coder's does, goes up to 1.7.
const DEAD_ZONE: f32 = 1.75;
/// The error of any other coefficient, in intervals: a half, and a tenth for such an encoder's bias.
const LARGEST_ERROR: f32 = 0.6;
/// On both, for encoders whose arithmetic is coarser than ours.
const MARGIN: f32 = 1.2;
/// How much more than a sub-band's nominal gain the filters' taps add up to, taken without their signs.
const ROUNDING_PEAK: f32 = 2.0;
/// An encoder reckons its error from a few bits below the interval, and so misses this much of one.
const RESOLUTION: f32 = 0.125;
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
const ICT: [[f32; 3]; 3] = [[0.299, 0.587, 0.114], [-0.16875, -0.33126, 0.5], [0.5, -0.41869, -0.08131]];

/// The pictures that one codestream stands between.
pub(super) struct Pictures<'a> {
    pub format: &'a Format,
    pub source: &'a [Vec<u16>],
    pub decoded: &'a [Vec<u16>],
    /// The picture's first column and row on the reference grid.
    pub origin: [u32; 2],
    /// How far rounding may move a sample, in codes.
    pub rounding: f64,
}

/// Sums of squares over blocks, weighted so that they stand for squared error in the picture.
#[derive(Default)]
struct Sums {
    allowed: f64,
    found: f64,
    /// Of the allowed errors, each up to [`RESOLUTION`].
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

/// Adds a tile to `account`.
///
/// A tile with no coded block at all states no interval. If it `may_be_empty`, its budget is taken to
/// have had no room for one, and otherwise its step sizes stand in.
pub(super) fn account_for(
    tile: &TileContents,
    pictures: &Pictures,
    may_be_empty: bool,
    account: &mut Account,
) {
    let bands = &tile.geometry.bands;
    let intervals = (0..tile.geometry.blocks.len()).filter_map(|index| {
        Some(interval(tile, index)? * weight(tile, tile.geometry.blocks[index].band as usize))
    });
    let coarsest = intervals.reduce(f64::max).unwrap_or(if may_be_empty { f64::INFINITY } else { 0.0 });
    let mut blocks_of_band = vec![Vec::new(); bands.len()];
    for (index, block) in tile.geometry.blocks.iter().enumerate() {
        blocks_of_band[block.band as usize].push(index);
    }
    let count = pictures.format.components();
    let mixed = if tile.parameters.colour_transform && count >= 3 { 3 } else { 1 };
    let groups = std::iter::once(0..mixed).chain((mixed..count).map(|component| component..component + 1));
    for group in groups {
        let mut planes: Vec<_> =
            group.clone().map(|at| pictures.plane(at, &tile.geometry.areas[at])).collect();
        let clipped: usize = planes.iter().map(|plane| pictures.samples_at_limits(plane)).sum();
        if let [red, green, blue] = &mut planes[..] {
            transform_colours(red, green, blue);
        }
        let sums = group.clone().zip(planes).map(|(component, plane)| {
            sum_component(tile, component, plane, &blocks_of_band, coarsest, pictures.rounding)
        });
        let sums: Vec<_> = sums.collect();
        // The decoder clips samples to their range, which spreads error over all blocks. What it cuts
        // off is at most what the error has lost by it, and at most a few intervals in each sample.
        let total = |part: fn(&Sums) -> f64| sums.iter().map(part).sum::<f64>();
        let overshoot = 2.0 * sums.iter().map(|sums| sums.largest).fold(0.0, f64::max);
        let lost = (ENERGY_SLACK * total(|sums| sums.allowed) - total(|sums| sums.found)).max(0.0);
        let clipping = lost.min(clipped as f64 * overshoot.powi(2));
        let are_misread =
            total(|sums| sums.misread_blocks) <= (MISREAD_SHARE * total(|sums| sums.coded_blocks)).ceil();
        let excess = |sums: &Sums| sums.excess + if are_misread { 0.0 } else { sums.misread_excess };
        let worst = group.zip(&sums).max_by(|(_, a), (_, b)| excess(a).total_cmp(&excess(b)));
        let beyond =
            worst.filter(|_| sums.iter().map(excess).sum::<f64>() > clipping).map(|(component, _)| component);
        account.component_beyond_bound = account.component_beyond_bound.or(beyond);
        // An error in one of three mixed components shows in all three.
        account.unresolved_error += sums.len() as f64 * total(|sums| sums.unresolved);
    }
}

fn sum_component(
    tile: &TileContents,
    component: usize,
    mut plane: Plane,
    blocks_of_band: &[Vec<usize>],
    coarsest: f64,
    rounding: f64,
) -> Sums {
    let mut sums = Sums::default();
    for resolution in (0..=usize::from(tile.parameters.components[component].coding.levels)).rev() {
        if resolution > 0 {
            plane.decompose();
        }
        for (index, band) in tile.geometry.bands.iter().enumerate() {
            if (band.component, band.resolution as usize) != (component, resolution) {
                continue;
            }
            let (high, weight) = (high_pass(band.orientation), weight(tile, index));
            let step = tile.parameters.step_size(band);
            let left_out = LEFT_OUT_INTERVALS * step.max(coarsest / weight);
            for &block in &blocks_of_band[index] {
                let Area { x, y } = tile.geometry.blocks[block].area.clone();
                let (interval, may_be_sparse) =
                    (interval(tile, block), resolution > 0 || x.len() * y.len() >= MISREAD_LEAST_SAMPLES);
                let intervals = [interval.unwrap_or(left_out), interval.unwrap_or(step)].map(|it| it as f32);
                let rounding = (rounding * nominal_gain(high)) as f32;
                let [allowed, found, unresolved, excess, largest, worst] = match resolution {
                    0 => sum_block(plane.rectangle(x, y), intervals, rounding),
                    _ => sum_block(plane.band(high, x, y), intervals, rounding),
                }
                .map(f64::from);
                sums.allowed += allowed * weight.powi(2);
                sums.found += found * weight.powi(2);
                sums.unresolved += unresolved * weight.powi(2);
                sums.coded_blocks += f64::from(u8::from(interval.is_some()));
                if excess > 0.0 && may_be_sparse && interval.is_some_and(|it| worst <= MISREAD_INTERVALS * it)
                {
                    sums.misread_blocks += 1.0;
                    sums.misread_excess += excess * weight.powi(2);
                } else {
                    sums.excess += excess * weight.powi(2);
                }
                sums.largest = sums.largest.max(largest * weight);
            }
        }
        if resolution > 0 {
            plane = plane.low_pass();
        }
    }
    sums
}

/// The sums of one block, unweighted, and then its largest error.
/// Both the block as a whole and each of its
/// coefficients must keep their bounds. The second interval is the one that the encoder reckoned in.
fn sum_block(
    coefficients: impl Iterator<Item = Pair>,
    [interval, reckoned_in]: [f32; 2],
    rounding: f32,
) -> [f32; 6] {
    let (zero_below, otherwise) = (DEAD_ZONE * interval, LARGEST_ERROR * interval);
    let [mut count, mut allowed, mut found, mut unresolved, mut single_excess, mut largest, mut worst] =
        [0.0f32; 7];
    coefficients.for_each(|[source, error]| {
        let bound = if source.abs() < zero_below { source.abs() } else { otherwise };
        let excess = (error.abs() - MARGIN * bound - ROUNDING_PEAK * rounding).max(0.0);
        (count, largest, worst) = (count + 1.0, largest.max(bound), worst.max(error.abs()));
        allowed += bound * bound;
        found += error * error;
        unresolved += bound.min(RESOLUTION * reckoned_in).powi(2);
        single_excess += excess * excess;
    });
    let whole_excess = (found.sqrt() - MARGIN * allowed.sqrt() - rounding * (count.sqrt() + 1.0)).max(0.0);
    [allowed, found, unresolved, single_excess.max(whole_excess * whole_excess), largest, worst]
}

/// What the lowest bit-plane that is coded in full is worth; `None` if the block is left out.
fn interval(tile: &TileContents, block: usize) -> Option<f64> {
    let band = &tile.geometry.bands[tile.geometry.blocks[block].band as usize];
    Some(tile.parameters.step_size(band) * f64::from(uncoded_planes(tile, block)?).exp2())
}

/// About the norm, in the picture, of one unit of a coefficient in this band.
fn weight(tile: &TileContents, band: usize) -> f64 {
    let band = &tile.geometry.bands[band];
    let samples = |area: &Area| (area.x.len() * area.y.len()).max(1) as f64;
    let share = samples(&tile.geometry.areas[band.component]) / samples(&band.area);
    share.sqrt() / nominal_gain(high_pass(band.orientation))
}

/// Whether a band is high-pass across, and down.
fn high_pass(orientation: Orientation) -> [bool; 2] {
    use Orientation::{HH, HL, LH};
    [matches!(orientation, HL | HH), matches!(orientation, LH | HH)]
}

/// Table E.1.
fn nominal_gain(high: [bool; 2]) -> f64 {
    high.map(|high| if high { 2.0 } else { 1.0 }).iter().product()
}

fn transform_colours(red: &mut Plane, green: &mut Plane, blue: &mut Plane) {
    let [red, green, blue] = [red, green, blue].map(|plane| plane.values.as_flattened_mut());
    for ((red, green), blue) in red.iter_mut().zip(green).zip(blue) {
        [*red, *green, *blue] = ICT.map(|[r, g, b]| r * *red + g * *green + b * *blue);
    }
}

impl Pictures<'_> {
    /// One tile of a component, with the samples centred on zero (T.800 G.1).
    fn plane(&self, component: usize, area: &Area) -> Plane {
        let (subsampling, middle) =
            (self.format.component_subsampling(component), 1 << (self.format.depth - 1));
        let (left, top) = (self.origin[0].div_ceil(subsampling.x), self.origin[1].div_ceil(subsampling.y));
        let sign_bit = sign_bit(self.format);
        let centred = |sample: &u16| (i32::from(sample ^ sign_bit) - middle) as f32;
        let mut values = Vec::with_capacity(area.x.len() * area.y.len());
        for row in area.y.clone() {
            let start = (row - top) as usize * self.format.component_size(component).0
                + (area.x.start - left) as usize;
            let [source, decoded] =
                [self.source, self.decoded].map(|picture| picture[component][start..][..area.x.len()].iter());
            values.extend(source.map(centred).zip(decoded.map(centred)).map(|(from, to)| [from, to - from]));
        }
        Plane { columns: area.x.clone(), rows: area.y.clone(), values }
    }

    /// The decoded samples that the decoder may have clipped.
    fn samples_at_limits(&self, plane: &Plane) -> usize {
        let half_range = self.format.peak() as f32 / 2.0;
        plane.values.iter().filter(|[source, error]| (source + error + 0.5).abs() >= half_range).count()
    }
}
