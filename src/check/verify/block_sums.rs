//! The bound on each coefficient of a code-block, and the sums by which the block is judged. The build
//! script declares the constants and records here for the kernel that does the same.

use bytemuck::{Pod, Zeroable};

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

/// What a block's coefficients are held to.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct BlockLimits {
    /// The interval that the block is coded to, or that stands in if it is left out.
    pub interval: f32,
    /// The interval that the encoder reckoned its error in.
    pub reckoned_in: f32,
    /// How far the rounding of samples moves a coefficient, at the sub-band's nominal gain.
    pub rounding: f32,
}

/// Over one block's coefficients, unweighted. The first four are sums of squares.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct BlockSums {
    pub allowed: f32,
    pub found: f32,
    /// Of the allowed errors, each up to [`RESOLUTION`].
    pub unresolved: f32,
    /// Of the part of each error that is past its bound.
    pub excess: f32,
    pub largest_bound: f32,
    pub largest_error: f32,
}

/// Each coefficient is that of the source, and that of the error.
pub(super) fn sum_block(coefficients: impl Iterator<Item = [f32; 2]>, limits: &BlockLimits) -> BlockSums {
    let (zero_below, otherwise) = (DEAD_ZONE * limits.interval, LARGEST_ERROR * limits.interval);
    let mut sums = BlockSums::default();
    coefficients.for_each(|pair| {
        let [source, error] = pair.map(f32::abs);
        let bound = if source < zero_below { source } else { otherwise };
        sums.allowed += bound * bound;
        sums.found += error * error;
        sums.unresolved += bound.min(RESOLUTION * limits.reckoned_in).powi(2);
        sums.excess += (error - MARGIN * bound - ROUNDING_PEAK * limits.rounding).max(0.0).powi(2);
        sums.largest_bound = sums.largest_bound.max(bound);
        sums.largest_error = sums.largest_error.max(error);
    });
    sums
}

impl BlockSums {
    /// The squared error past the bounds, which the block as a whole and each of its `count`
    /// coefficients must keep.
    pub fn whole_excess(&self, count: usize, limits: &BlockLimits) -> f32 {
        let rounding = limits.rounding * ((count as f32).sqrt() + 1.0);
        self.excess.max((self.found.sqrt() - MARGIN * self.allowed.sqrt() - rounding).max(0.0).powi(2))
    }
}
