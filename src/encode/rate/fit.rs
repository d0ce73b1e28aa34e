//! Builds a frame's layers, fitting each to its cap with the true size of the packet headers.

use super::{
    hull::Hull,
    pack::{FRAME, LIMITS, Packer, Packing},
};
use crate::{
    codestream::{CodestreamLayout, Cut, Selection, SizedHeaders},
    encode::plan::{Plan, Quantiser},
};

/// A layer within a share of its cap is as good as full. That share is between these two, and allows a
/// bit for each block, by which the first try can misjudge the headers.
const TOLERANCES: [u64; 2] = [2048, 512];
/// After this many tries, any layer that fits will do.
const TRIES: u32 = 5;
const UNLIMITED: i64 = 1 << 60;

pub(super) struct Fitter<'a> {
    plan: &'a Plan,
    quantiser: &'a Quantiser,
    hull: &'a Hull<'a>,
    selection: Selection,
    /// Of the layers so far.
    draft: Option<SizedHeaders>,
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
        self.draft.as_ref().map_or(0, SizedHeaders::len)
    }

    pub fn last_layer(&self) -> &[Cut] {
        self.selection.layers.last().map_or(&[], |cuts| cuts)
    }

    pub fn outline(&self) -> CodestreamLayout {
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
        self.draft = Some(SizedHeaders::new(self.plan, self.quantiser, &self.selection));
    }

    /// Adds the best layer that keeps the codestream within `cap`, and each component within the
    /// profile's. Returns the slope of the best segment that it leaves out, or 0.
    ///
    /// Segments know roughly what they cost in headers. The budget for them is corrected by each
    /// try's true size, and falls ever faster while tries overshoot. The plan has checked that an
    /// empty layer fits, so one is found.
    pub fn add_capped_layer(&mut self, cap: u64) -> f64 {
        let (plan, component_cap) = (self.plan, self.plan.target.component_cap.filter(|&part| part < cap));
        let blocks = plan.geometry.blocks.len();
        let tolerance = (blocks as u64 / 8).clamp(cap / TOLERANCES[0], cap / TOLERANCES[1]).max(1) as i64;
        let kept = self.selection.layers.last().cloned().unwrap_or_else(|| vec![Cut::default(); blocks]);
        let packer = Packer::new(self.hull, kept);
        let mut budgets = [component_cap.map_or(UNLIMITED, |cap| 8 * cap as i64 - 4 * tolerance); LIMITS];
        budgets[FRAME] = 8 * (cap as i64 - self.len().max(plan.target.least_bytes) as i64) - 4 * tolerance;
        let mut best: Option<(SizedHeaders, Vec<Cut>, f64)> = None;
        for tries in 1.. {
            let Packing { cuts, bits, slopes } = packer.pack(budgets);
            self.selection.layers.push(cuts);
            let draft = SizedHeaders::new(plan, self.quantiser, &self.selection);
            let cuts = self.selection.layers.pop().unwrap_or_default();
            let slacks: [i64; LIMITS] = std::array::from_fn(|limit| match (limit, component_cap) {
                (FRAME, _) if draft.len() > cap => cap as i64 - draft.len() as i64,
                (FRAME, _) => (cap + draft.filler - draft.len()) as i64,
                (component, Some(cap)) => cap as i64 - draft.component_len(plan, component) as i64,
                (_, None) => UNLIMITED / 8,
            });
            let fits = slacks.iter().all(|&slack| slack >= 0);
            let content = |draft: &SizedHeaders| draft.len() - draft.filler;
            if (fits || budgets[FRAME] < 0)
                && best.as_ref().is_none_or(|best| content(&draft) > content(&best.0))
            {
                best = Some((draft, cuts, slopes.into_iter().fold(0.0, f32::max).into()));
            }
            let is_full = (0..LIMITS).all(|limit| slacks[limit] <= tolerance || slopes[limit] == 0.0);
            if best.is_some() && (tries >= TRIES || fits && is_full) {
                break;
            }
            let margin = 4 * tolerance + if tries >= TRIES { 1 << tries.min(40) } else { 0 };
            budgets = std::array::from_fn(|limit| bits[limit] + 8 * slacks[limit] - margin);
        }
        let (draft, cuts, slope) = best.expect("the loop ends with a layer");
        self.selection.layers.push(cuts);
        self.draft = Some(draft);
        slope
    }
}
