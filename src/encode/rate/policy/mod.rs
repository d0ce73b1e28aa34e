//! The decisions of rate control: which quantiser, what budget, and when to code a frame again.

mod decoders;
mod ht;
mod part1;
mod pcrd;
mod psnr;
mod sizing;

use super::interface::Policy;
use crate::{codestream::Coder, encode::plan::Plan};

pub(super) fn for_coder(plan: &Plan) -> Box<dyn Policy> {
    match plan.style.coder {
        Coder::Ebcot => Box::new(part1::Part1Policy::new(plan)),
        Coder::Ht => Box::new(ht::HtPolicy::new(plan)),
    }
}
