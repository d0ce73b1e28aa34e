//! One round's HT blocks, each of which is either kept or left out.
//!
//! This does the work of a hull with one point per block, without sorting more than the few blocks
//! near the cut: at tens of thousands of frames a second, the host has no time for more.

use crate::{
    codestream::{Cut, first_inclusion_bits},
    encode::{
        backend::CodedFrame,
        constants::FRACTION_BITS,
        plan::{Block, Plan, Quantiser},
    },
};

/// A block this many times steeper than the trading slope is never left out to meet a cap.
const INDISPENSABLE: f32 = 2.5;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    cut: Cut,
    /// With its share of the packet header.
    bits: f32,
    /// The weighted error removed per bit, over the trading slope.
    pub worth: f32,
    /// Its squared error in the picture, when left out and when kept.
    pub errors: [f32; 2],
}

pub(super) struct Tally {
    pub entries: Vec<Entry>,
    /// The squared error per bit at which a change of the quantiser trades.
    slope: f64,
}

/// Sums over a frame in which the blocks that are worth it are kept.
#[derive(Default)]
pub(super) struct Totals {
    pub bits: f64,
    /// Those of blocks that are barely worth it.
    pub marginal_bits: f64,
    pub squared_error: f64,
}

/// The blocks that fit a number of bits.
pub(super) struct Choice {
    pub cuts: Vec<Cut>,
    pub bits: f64,
    /// The error beyond what a quantiser that met those bits exactly would give.
    pub regret: f64,
}

impl Tally {
    pub fn new(plan: &Plan, blocks: &[Block], quantiser: &Quantiser, coded: CodedFrame, slope: f64) -> Self {
        let bands = plan.geometry.bands.iter().zip(&quantiser.energies);
        let bands: Vec<_> = bands
            .map(|(band, energy)| {
                (energy / (1 << (2 * FRACTION_BITS)) as f32, (band.importance / slope) as f32)
            })
            .collect();
        let entries = blocks.iter().zip(coded.blocks).map(|(block, record)| {
            let (unit, weight) = bands[usize::from(block.band)];
            let cut = Cut { passes: record.planes as u16, length: record.length as u16 };
            let bits = (8 * record.length + first_inclusion_bits(1, record.length)) as f32;
            let (residual, gain) =
                (record.residual as f32 * unit, coded.passes[record.first_pass as usize].gain * unit);
            Entry { cut, bits, worth: gain * weight / bits, errors: [residual + gain, residual] }
        });
        Self { entries: entries.collect(), slope }
    }

    /// Takes bits from each block, as `bits` says of its index.
    pub fn discount(&mut self, bits: impl Fn(usize) -> f32) {
        for (index, entry) in self.entries.iter_mut().enumerate().filter(|(_, entry)| entry.cut.passes > 0) {
            let rest = entry.bits - bits(index);
            (entry.bits, entry.worth) = (rest, entry.worth * entry.bits / rest);
        }
    }

    /// Each block counts as many times as `multiplicity` says of its index.
    pub fn totals(&self, multiplicity: impl Fn(usize) -> f32) -> Totals {
        let mut totals = Totals::default();
        for (index, entry) in self.entries.iter().enumerate() {
            let (times, is_kept) = (multiplicity(index), entry.worth > 1.0);
            let bits = f64::from(entry.bits * times * f32::from(u8::from(is_kept)));
            totals.bits += bits;
            totals.marginal_bits += bits * f64::from(u8::from(entry.worth < 1.5));
            totals.squared_error += f64::from(entry.errors[usize::from(is_kept)] * times);
        }
        totals
    }

    pub fn cuts_above(&self, worth: f32) -> Vec<Cut> {
        self.entries
            .iter()
            .map(|entry| if entry.worth > worth { entry.cut } else { Cut::default() })
            .collect()
    }

    pub fn squared_error(&self, cuts: &[Cut]) -> f64 {
        self.entries
            .iter()
            .zip(cuts)
            .map(|(entry, cut)| f64::from(entry.errors[usize::from(cut.passes > 0)]))
            .sum()
    }

    /// The best blocks within `budget`, unless the indispensable ones exceed it.
    pub fn choose(&self, totals: &Totals, budget: f64) -> Option<Choice> {
        let (least, most) = if totals.bits > budget { (1.0, INDISPENSABLE) } else { (0.0, 1.0) };
        // Positive floats order as their bits do.
        let mut doubtful: Vec<u64> = (0..)
            .zip(&self.entries)
            .filter(|(_, entry)| entry.worth > least && entry.worth <= most)
            .map(|(index, entry)| u64::from(!entry.worth.to_bits()) << 32 | index)
            .collect();
        let counted =
            doubtful.iter().map(|&key| &self.entries[key as u32 as usize]).filter(|entry| entry.worth > 1.0);
        let mut bits = totals.bits - counted.map(|entry| f64::from(entry.bits)).sum::<f64>();
        if bits > budget {
            return None;
        }
        doubtful.sort_unstable();
        let (mut cuts, mut wasted) = (self.cuts_above(most), 0.0);
        for index in doubtful.into_iter().map(|key| key as u32 as usize) {
            let entry = &self.entries[index];
            let profit = f64::from((entry.worth - 1.0) * entry.bits);
            if bits + f64::from(entry.bits) <= budget {
                (cuts[index], bits) = (entry.cut, bits + f64::from(entry.bits));
                wasted -= profit.min(0.0);
            } else {
                wasted += profit.max(0.0);
            }
        }
        Some(Choice { cuts, bits, regret: (wasted + budget - bits) * self.slope })
    }
}
