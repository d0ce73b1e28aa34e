//! Chooses the steepest segments that fit a number of bits.
//!
//! Few segments are near the cut, so only those are sorted. A histogram of slopes finds them.

use super::{
    hull::Hull,
    segment::{Segment, Truncation, sort_by_slope},
};

const COMPONENTS: usize = 4;
/// There is a limit for each component, and then this one for the whole frame.
pub(super) const FRAME: usize = COMPONENTS;
pub(super) const LIMITS: usize = FRAME + 1;

/// A slope's bin is its float without this many low bits, which leaves 16 bins to an octave.
const BIN_SHIFT: u32 = 19;
/// These span the 32 octaves, or 16 bit-planes, under the steepest. The last holds all that are shallower.
const BINS: usize = 512;
/// How many of a component's segments past the cut may fill what is left. Among so many, some are
/// short enough for any gap, and sorting them takes little time.
const FILLERS: i64 = 512;

/// The segments that fit.
pub(super) struct Packing {
    pub ends: Vec<Truncation>,
    /// What they take of each limit.
    pub bits: [i64; LIMITS],
    /// The slope of the first segment that each limit left out, or 0.
    pub slopes: [f32; LIMITS],
}

#[derive(Clone, Copy, Default)]
struct Bin {
    bits: i64,
    segments: i64,
}

pub(super) struct Packer<'a> {
    hull: &'a Hull<'a>,
    /// What earlier layers keep.
    kept: Vec<Truncation>,
    /// For each segment, its bin from the steepest; `BINS` if it is kept already.
    places: Vec<u16>,
    bins: Vec<[Bin; COMPONENTS]>,
}

/// The bins of one component that are sorted. All those before them fit.
#[derive(Clone, Copy)]
struct Margin {
    start: usize,
    end: usize,
}

impl<'a> Packer<'a> {
    pub fn new(hull: &'a Hull<'a>, kept: Vec<Truncation>) -> Self {
        // Positive floats order as their bits do.
        let level = |segment: &Segment| segment.slope.to_bits() >> BIN_SHIFT;
        let top = hull.segments.iter().map(level).max().unwrap_or(0);
        let mut bins = vec![[Bin::default(); COMPONENTS]; BINS + 1];
        let place = |segment: &Segment| {
            let is_new = segment.end.passes > kept[segment.block as usize].passes;
            let place = if is_new { ((top - level(segment)) as usize).min(BINS - 1) } else { BINS };
            let bin = &mut bins[place][usize::from(segment.component)];
            (bin.bits, bin.segments) = (bin.bits + i64::from(segment.bits), bin.segments + 1);
            place as u16
        };
        let places = hull.segments.iter().map(place).collect();
        bins.truncate(BINS);
        Self { hull, kept, places, bins }
    }

    /// Takes segments in order of slope. One that does not fit closes its block, and smaller ones
    /// fill what is left.
    pub fn pack(&self, budgets: [i64; LIMITS]) -> Packing {
        let (margins, bits) = self.margins(budgets);
        let mut packing = Packing { ends: self.kept.clone(), bits, slopes: [0.0; LIMITS] };
        let mut marginal = Vec::new();
        for (segment, &place) in self.hull.segments.iter().zip(&self.places) {
            let (Margin { start, end }, place) =
                (margins[usize::from(segment.component)], usize::from(place));
            let block_end = &mut packing.ends[segment.block as usize];
            *block_end = std::hint::select_unpredictable(place < start, segment.end, *block_end);
            if place.wrapping_sub(start) < end - start {
                marginal.push(*segment);
            }
        }
        sort_by_slope(&mut marginal);
        let mut is_closed = vec![false; self.kept.len()];
        for segment in &marginal {
            let (block, bits) = (segment.block as usize, i64::from(segment.bits));
            let limits = [segment.component.into(), FRAME];
            match limits.into_iter().find(|&limit| packing.bits[limit] + bits > budgets[limit]) {
                _ if is_closed[block] => {}
                Some(limit) => {
                    (is_closed[block], packing.slopes[limit]) =
                        (true, packing.slopes[limit].max(segment.slope))
                }
                None => {
                    packing.ends[block] = segment.end;
                    limits.into_iter().for_each(|limit| packing.bits[limit] += bits);
                }
            }
        }
        // A component that falls far short of its limit can leave room for all of another's margin.
        let is_cut = |component: usize| packing.slopes[component] > 0.0 || margins[component].end == BINS;
        let last = marginal.iter().rfind(|segment| !is_cut(segment.component.into()));
        packing.slopes[FRAME] = packing.slopes[FRAME].max(last.map_or(0.0, |segment| segment.slope));
        packing
    }

    /// Each component's margin, and what the bins before those take of each limit.
    fn margins(&self, budgets: [i64; LIMITS]) -> ([Margin; COMPONENTS], [i64; LIMITS]) {
        let (mut starts, mut bits) = ([BINS; COMPONENTS], [0; LIMITS]);
        for (place, bins) in self.bins.iter().enumerate() {
            let wanted: [i64; COMPONENTS] = std::array::from_fn(|at| bits[at] + bins[at].bits);
            // A component that has met its own limit is taken to fill it.
            let taken =
                |at: usize| if starts[at] < place { budgets[at] } else { wanted[at].min(budgets[at]) };
            let frame_is_full = (0..COMPONENTS).map(|at| taken(at).max(0)).sum::<i64>() > budgets[FRAME];
            for component in 0..COMPONENTS {
                if frame_is_full || wanted[component] > budgets[component] {
                    starts[component] = starts[component].min(place);
                } else if starts[component] == BINS {
                    bits[component] = wanted[component];
                }
            }
            if frame_is_full {
                break;
            }
        }
        bits[FRAME] = bits.iter().sum();
        let margin = |component: usize| {
            let mut fillers = 0;
            let is_enough = |&place: &usize| {
                fillers += self.bins[place][component].segments;
                fillers > FILLERS
            };
            let last = (starts[component] + 1..BINS).find(is_enough);
            Margin { start: starts[component], end: last.map_or(BINS, |last| last + 1) }
        };
        (std::array::from_fn(margin), bits)
    }
}
