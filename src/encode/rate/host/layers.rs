//! A frame's quality layers, with their packet headers coded so that the codestream's length is known.

use super::segment::Truncation;
use crate::{
    codestream::{Coder, CodestreamLayout, Cut, MAX_BYTES, Selection, SizedHeaders},
    encode::{
        backend::CodedBlock,
        plan::{Plan, Quantiser},
    },
    error::{Error, Internal, Invalid, Result},
};

pub(super) struct Layers<'a> {
    plan: &'a Plan,
    quantiser: &'a Quantiser,
    /// The selection before the first layer.
    empty: Selection,
    last: Option<SizedLayer>,
}

/// A layer, and the headers of a codestream that ends with it.
pub(super) struct SizedLayer {
    pub ends: Vec<Truncation>,
    selection: Selection,
    headers: SizedHeaders,
}

impl<'a> Layers<'a> {
    pub fn new(plan: &'a Plan, quantiser: &'a Quantiser, blocks: &[CodedBlock]) -> Result<Self> {
        if blocks.iter().any(|block| block.length > u16::MAX.into()) {
            return Err(Error::Internal(Internal::BlockTooLong));
        }
        let missing = plan.geometry.blocks.iter().zip(blocks).map(|(block, coded)| {
            Some(quantiser.planes[usize::from(block.band)].checked_sub(coded.planes.into())? as u8)
        });
        let missing_planes = missing.collect::<Option<_>>().ok_or(Error::Internal(Internal::GuardBits))?;
        Ok(Self { plan, quantiser, empty: Selection { missing_planes, layers: Vec::new() }, last: None })
    }

    /// The length of the codestream with the layers so far, or 0 before the first.
    pub fn len(&self) -> u64 {
        self.last.as_ref().map_or(0, SizedLayer::len)
    }

    /// Where each block ends in the layers so far.
    pub fn ends(&self) -> Vec<Truncation> {
        let empty = || vec![Truncation::default(); self.plan.geometry.blocks.len()];
        self.last.as_ref().map_or_else(empty, |layer| layer.ends.clone())
    }

    /// Sizes one more layer, in which blocks end at `ends`, or where they did before if that is later.
    pub fn try_layer(&self, mut ends: Vec<Truncation>) -> SizedLayer {
        if let Some(last) = &self.last {
            let earlier = ends.iter_mut().zip(&last.ends).filter(|(end, before)| end.passes < before.passes);
            earlier.for_each(|(end, &before)| *end = before);
        }
        let mut selection = self.last.as_ref().map_or(&self.empty, |last| &last.selection).clone();
        let mut cuts: Vec<_> =
            ends.iter().map(|end| Cut { passes: end.passes, length: end.length }).collect();
        if self.plan.style.coder == Coder::Ht {
            // An HT cleanup pass is signalled as the only pass, of the lowest plane that it codes (T.814 B.3).
            for ((cut, missing), end) in cuts.iter_mut().zip(&mut selection.missing_planes).zip(&ends) {
                (cut.passes, *missing) = (cut.passes.min(1), *missing + end.planes().saturating_sub(1) as u8);
            }
        }
        selection.layers.push(cuts);
        SizedLayer { ends, headers: self.quantiser.sized_headers(self.plan, &selection), selection }
    }

    pub fn keep(&mut self, layer: SizedLayer) {
        self.last = Some(layer);
    }
}

impl SizedLayer {
    pub fn len(&self) -> u64 {
        self.headers.len()
    }

    /// The length without the comment that brings a codestream up to its profile's least length.
    pub fn unpadded_len(&self) -> u64 {
        self.headers.len() - self.headers.filler
    }

    pub fn component_len(&self, plan: &Plan, component: usize) -> u64 {
        self.headers.component_len(&plan.structure, component)
    }

    pub fn layout(&self, plan: &Plan) -> Result<CodestreamLayout> {
        match self.len() {
            length if length > MAX_BYTES => Err(Invalid::TooLong { length, limit: MAX_BYTES }.into()),
            _ => Ok(self.headers.layout(&plan.structure, &self.selection)),
        }
    }
}
