//! Which pass codes each sample of a bit-plane, and in which context (T.800 annex D), for a vector
//! of words at once. The twin of cuda/encode/contexts.cuh.

use fearless_simd::{Simd, prelude::*};

use super::bit_planes::{BitPlanes, EMPTY, FIRST_PLANE, Mask, Shape};
use crate::codestream::Orientation;

/// The top and the bottom row of a stripe.
pub(super) const TOP: u64 = 0x1111_1111_1111_1111;
const BOTTOM: u64 = TOP << 3;

/// Everything that one bit-plane codes, and the state that it leaves for the next.
#[repr(align(64))]
pub(super) struct PlaneSymbols {
    /// The samples with a magnitude symbol in each pass. Those of refinement were significant before.
    pub propagation: Mask,
    pub refinement: Mask,
    pub cleanup: Mask,
    /// Those that become significant, and so have a sign symbol.
    pub propagated: Mask,
    pub cleaned: Mask,
    /// The bits of each magnitude symbol's context, less the first such context.
    pub code: [Mask; 4],
    /// Each sign symbol's decision, then the bits of its context.
    pub sign: [Mask; 4],
    /// The top samples of columns whose run ends, with two more symbols to say where.
    pub broken_runs: Mask,
    /// The samples that were refined before.
    refined: Mask,
}

/// A mask as each sample's neighbours have it.
#[derive(Clone, Copy)]
struct Surround<V> {
    north: V,
    south: V,
    west: V,
    east: V,
    north_west: V,
    north_east: V,
    south_west: V,
    south_east: V,
}

#[inline(always)]
fn load<S: Simd>(simd: S, mask: &Mask, word: usize) -> S::u64s {
    S::u64s::from_slice(simd, &mask[word..word + S::u64s::LEN])
}

#[inline(always)]
fn store<S: Simd>(mask: &mut Mask, word: usize, value: S::u64s) {
    value.store_slice(&mut mask[word..word + S::u64s::LEN]);
}

/// The rows above, at and below each sample of the words from `word` on.
#[inline(always)]
fn rows<S: Simd>(simd: S, mask: &Mask, word: usize, stride: usize) -> [S::u64s; 3] {
    let (above, here, below) =
        (load(simd, mask, word - stride), load(simd, mask, word), load(simd, mask, word + stride));
    [((here << 1) & !TOP) | ((above >> 3) & TOP), here, ((here >> 1) & !BOTTOM) | ((below << 3) & BOTTOM)]
}

#[inline(always)]
fn surround<S: Simd>(simd: S, mask: &Mask, word: usize, stride: usize) -> Surround<S::u64s> {
    let before = rows(simd, mask, word - 1, stride);
    let here = rows(simd, mask, word, stride);
    let after = rows(simd, mask, word + 1, stride);
    Surround {
        north: here[0],
        south: here[2],
        north_west: (here[0] << 4) | (before[0] >> 60),
        west: (here[1] << 4) | (before[1] >> 60),
        south_west: (here[2] << 4) | (before[2] >> 60),
        north_east: (here[0] >> 4) | (after[0] << 60),
        east: (here[1] >> 4) | (after[1] << 60),
        south_east: (here[2] >> 4) | (after[2] << 60),
    }
}

impl PlaneSymbols {
    pub fn new() -> Box<Self> {
        Box::new(Self {
            propagation: EMPTY,
            refinement: EMPTY,
            cleanup: EMPTY,
            propagated: EMPTY,
            cleaned: EMPTY,
            code: [EMPTY; 4],
            sign: [EMPTY; 4],
            broken_runs: EMPTY,
            refined: EMPTY,
        })
    }

    /// Starts a block, with nothing significant.
    pub fn reset(&mut self, shape: Shape) {
        let end = (shape.end + shape.stride + 2 * super::bit_planes::VECTOR).min(EMPTY.len());
        for mask in [&mut self.refinement, &mut self.propagated, &mut self.cleaned] {
            mask[..end].fill(0);
        }
    }

    /// Moves on to `plane`, the one under the last.
    #[inline(always)]
    pub fn advance<S: Simd>(&mut self, simd: S, block: &BitPlanes, plane: usize, orientation: Orientation) {
        let Shape { first, end, stride, .. } = block.shape;
        let bits = &block.slices[FIRST_PLANE + plane];
        let vectors = (first..end).step_by(S::u64s::LEN);
        for word in vectors.clone() {
            let before = load(simd, &self.refinement, word);
            let new = load(simd, &self.propagated, word) | load(simd, &self.cleaned, word);
            store::<S>(&mut self.refined, word, before);
            store::<S>(&mut self.refinement, word, before | new);
        }
        for word in vectors.clone() {
            let old = surround(simd, &self.refinement, word, stride);
            let near = old.north | old.south | old.west | old.east;
            let near = near | old.north_west | old.north_east | old.south_west | old.south_east;
            store::<S>(&mut self.propagation, word, near);
        }
        for (word, &bits) in (first..end).zip(&bits[first..]) {
            self.propagate_significance(word, stride, block.inside[word] & !self.refinement[word], bits);
        }
        for word in vectors {
            self.find_contexts(simd, word, stride, &block.slices[0], orientation);
        }
    }

    /// The samples of the significance pass are those not yet significant with a neighbour that is,
    /// or that this very pass makes so earlier in the scan. Words before this one are final.
    #[inline(always)]
    fn propagate_significance(&mut self, word: usize, stride: usize, waiting: u64, bits: u64) {
        let column = |found: u64| found | ((found << 1) & !TOP) | ((found >> 1) & !BOTTOM);
        let above = |word: usize| (self.propagated[word - stride] >> 3) & TOP;
        let mut near = self.propagation[word] | above(word) | above(word) << 4 | above(word) >> 4;
        near |= (column(self.propagated[word - 1]) | above(word - 1)) >> 60 | above(word + 1) << 60;
        let candidates = waiting & bits;
        let mut found = near & candidates;
        loop {
            near |= ((found << 1) & !TOP) | column(found) << 4;
            if near & candidates == found {
                break;
            }
            found = near & candidates;
        }
        self.propagation[word] = waiting & near;
        self.propagated[word] = found;
        self.cleanup[word] = waiting & !near;
        self.cleaned[word] = candidates & !near;
    }

    #[inline(always)]
    fn find_contexts<S: Simd>(
        &mut self,
        simd: S,
        word: usize,
        stride: usize,
        signs: &Mask,
        orientation: Orientation,
    ) {
        let old = surround(simd, &self.refinement, word, stride);
        let first = surround(simd, &self.propagated, word, stride);
        let last = surround(simd, &self.cleaned, word, stride);
        let (cleanup, after_first) = (load(simd, &self.cleanup, word), !load(simd, &self.propagation, word));
        // A neighbour earlier in the scan shows what its pass found; a later one, only earlier passes.
        let seen = Surround {
            north: old.north | first.north | (last.north & cleanup),
            west: old.west | first.west | (last.west & cleanup),
            north_west: old.north_west | first.north_west | (last.north_west & cleanup),
            south: old.south | (first.south & after_first),
            east: old.east | (first.east & after_first),
            south_east: old.south_east | (first.south_east & after_first),
            north_east: old.north_east
                | (first.north_east & (after_first | TOP))
                | (last.north_east & cleanup & TOP),
            south_west: old.south_west
                | (first.south_west & (after_first | !BOTTOM))
                | (last.south_west & cleanup & !BOTTOM),
        };
        let others = seen.south | seen.west | seen.east;
        let others = others | seen.north_west | seen.north_east | seen.south_west | seen.south_east;

        // A run covers its column down to the first significant sample. Its symbol is the top sample's.
        let quiet = cleanup & !others & !(seen.north & TOP);
        let pairs = quiet & (quiet >> 1);
        let runs = pairs & (pairs >> 2) & TOP;
        let cleaned = load(simd, &self.cleaned, word);
        let second = (runs & !cleaned) << 1;
        let third = (second & !cleaned) << 1;
        let fourth = (third & !cleaned) << 1;
        store::<S>(&mut self.broken_runs, word, runs & !((fourth & !cleaned) >> 3));
        store::<S>(&mut self.cleanup, word, cleanup & !(second | third | fourth));

        let context = zero_coding_context::<S>(&seen, orientation);
        let (refines, refined) = (load(simd, &self.refinement, word), load(simd, &self.refined, word));
        let crowded = refines & !refined & (others | seen.north);
        store::<S>(&mut self.code[0], word, (context[0] & !refines) | crowded | runs);
        store::<S>(&mut self.code[1], word, (context[1] & !refines) | refined | runs);
        store::<S>(&mut self.code[2], word, context[2] | refines | runs);
        store::<S>(&mut self.code[3], word, context[3] | refines | runs);

        let sign = surround(simd, signs, word, stride);
        let (across, across_negative) = sign_vote::<S>([seen.west, seen.east], [sign.west, sign.east]);
        let (down, down_negative) = sign_vote::<S>([seen.north, seen.south], [sign.north, sign.south]);
        store::<S>(
            &mut self.sign[0],
            word,
            load(simd, signs, word) ^ (across_negative | (!across & down_negative)),
        );
        store::<S>(&mut self.sign[1], word, across);
        store::<S>(&mut self.sign[2], word, down);
        store::<S>(&mut self.sign[3], word, across & down & (across_negative ^ down_negative));
    }
}

/// The four bits of the context number in table D.1, from which neighbours are significant.
#[inline(always)]
fn zero_coding_context<S: Simd>(seen: &Surround<S::u64s>, orientation: Orientation) -> [S::u64s; 4] {
    // Each pair says whether at least one, and at least two, of some neighbours are.
    let across = (seen.west | seen.east, seen.west & seen.east);
    let down = (seen.north | seen.south, seen.north & seen.south);
    let top = (seen.north_west | seen.north_east, seen.north_west & seen.north_east);
    let low = (seen.south_west | seen.south_east, seen.south_west & seen.south_east);
    let (d1, d2) = (top.0 | low.0, top.1 | low.1 | (top.0 & low.0));
    if orientation == Orientation::HH {
        let d3 = (top.1 & low.0) | (low.1 & top.0);
        let (s1, s2) = (across.0 | down.0, across.1 | down.1 | (across.0 & down.0));
        let (one, two) = (d1 & !d2, d2 & !d3);
        [
            (two & s1) | (one & (s2 | !s1)) | (!d1 & s1 & !s2),
            two | (one & !s1) | (!d1 & s2),
            two | (one & s1),
            d3,
        ]
    } else {
        let ((h1, h2), (v1, v2)) =
            if orientation == Orientation::HL { (down, across) } else { (across, down) };
        let one = h1 & !h2;
        [
            (one & (v1 | !d1)) | (!h1 & ((v1 & !v2) | (!v1 & d1 & !d2))),
            (one & (v1 | d1)) | (!h1 & ((v1 & !v2) | (!v1 & d2))),
            one | (!h1 & v2),
            h2,
        ]
    }
}

/// Whether two opposite neighbours add to a sign's context (table D.2), and whether negatively.
#[inline(always)]
fn sign_vote<S: Simd>(seen: [S::u64s; 2], signs: [S::u64s; 2]) -> (S::u64s, S::u64s) {
    let minus = (seen[0] & signs[0]) | (seen[1] & signs[1]);
    let plus = (seen[0] & !signs[0]) | (seen[1] & !signs[1]);
    (minus ^ plus, minus & !plus)
}
