//! Builds a frame's layers, fitting each to its cap with the true size of the packet headers.

use super::hull::Hull;
use crate::{
    codestream::{Cut, Draft, Outline, Selection},
    plan::{Plan, Quantiser},
};

/// A layer within this share of its cap is as good as full.
const TOLERANCE: u64 = 4096;
/// After this many tries, any layer that fits will do.
const TRIES: u32 = 5;

pub(super) struct Fitter<'a> {
    plan: &'a Plan,
    quantiser: &'a Quantiser,
    hull: &'a Hull<'a>,
    selection: Selection,
    /// Of the layers so far.
    draft: Option<Draft>,
}

/// The segments that fit a number of bits.
struct Packing {
    cuts: Vec<Cut>,
    bits: i64,
    /// That of the first segment left out, or 0.
    slope: f64,
}

impl<'a> Fitter<'a> {
    pub fn new(
        plan: &'a Plan,
        quantiser: &'a Quantiser,
        hull: &'a Hull<'a>,
        missing_planes: Vec<u8>,
    ) -> Self {
        Self {
            plan,
            quantiser,
            hull,
            selection: Selection { missing_planes, layers: Vec::new() },
            draft: None,
        }
    }

    /// The size of the codestream with the layers so far.
    pub fn len(&self) -> u64 {
        self.draft.as_ref().map_or(0, Draft::len)
    }

    pub fn last_layer(&self) -> &[Cut] {
        self.selection.layers.last().map_or(&[], |cuts| cuts)
    }

    pub fn outline(&self) -> Outline {
        self.draft.as_ref().map(|draft| draft.outline(self.plan, &self.selection)).unwrap_or_default()
    }

    /// Adds a layer with these cuts, or with those of the layer before where they keep more.
    pub fn add_layer(&mut self, mut cuts: Vec<Cut>) {
        for (cut, &before) in
            cuts.iter_mut().zip(self.last_layer()).filter(|(cut, before)| cut.passes < before.passes)
        {
            *cut = before;
        }
        self.selection.layers.push(cuts);
        self.draft = Some(Draft::new(self.plan, self.quantiser, &self.selection));
    }

    /// Adds the best layer that keeps the codestream within `cap`, and returns the slope of the best
    /// segment that it leaves out, or 0.
    ///
    /// Segments know roughly what they cost in headers. The budget for them is corrected by each
    /// try's true size, and falls ever faster while tries overshoot. The plan has checked that an
    /// empty layer fits, so one is found.
    pub fn add_capped_layer(&mut self, cap: u64) -> f64 {
        let tolerance = (cap / TOLERANCE).max(1) as i64;
        let mut budget = 8 * (cap as i64 - self.len().max(self.plan.target.least_bytes) as i64);
        let mut best: Option<(Draft, Vec<Cut>, f64)> = None;
        for tries in 1.. {
            let Packing { cuts, bits, slope } = self.pack(budget);
            self.selection.layers.push(cuts);
            let draft = Draft::new(self.plan, self.quantiser, &self.selection);
            let cuts = self.selection.layers.pop().unwrap_or_default();
            let slack = cap as i64 - draft.len() as i64;
            if (slack >= 0 || budget < 0) && best.as_ref().is_none_or(|best| draft.len() > best.0.len()) {
                best = Some((draft, cuts, slope));
            }
            if best.is_some()
                && (tries >= TRIES || (0..=tolerance).contains(&slack) || slack >= 0 && slope == 0.0)
            {
                break;
            }
            budget = bits + 8 * slack - 4 * tolerance - if tries >= TRIES { 1 << tries.min(40) } else { 0 };
        }
        let (draft, cuts, slope) = best.expect("the loop ends with a layer");
        self.selection.layers.push(cuts);
        self.draft = Some(draft);
        slope
    }

    /// Takes segments in order of slope. One that does not fit closes its block, and smaller ones
    /// fill what is left.
    fn pack(&self, budget: i64) -> Packing {
        let blocks = self.selection.missing_planes.len();
        let cuts = self.selection.layers.last().cloned().unwrap_or_else(|| vec![Cut::default(); blocks]);
        let mut packing = Packing { cuts, bits: 0, slope: 0.0 };
        let mut closed = vec![false; blocks];
        for segment in &self.hull.segments {
            let block = segment.block as usize;
            if packing.bits + i64::from(segment.bits) > budget {
                if segment.cut.passes > packing.cuts[block].passes {
                    closed[block] = true;
                    packing.slope = packing.slope.max(segment.slope.into());
                }
            } else if !closed[block] && segment.cut.passes > packing.cuts[block].passes {
                packing.cuts[block] = segment.cut;
                packing.bits += i64::from(segment.bits);
            }
        }
        packing
    }
}
