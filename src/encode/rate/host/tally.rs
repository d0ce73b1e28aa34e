//! One round's HT blocks, each of which is either kept or left out.
//!
//! This does the work of a hull with one point per block, without sorting more than the few blocks
//! near the cut: at tens of thousands of frames a second, the host has no time for more.

use super::segment::Truncation;
use crate::{
    codestream::first_inclusion_bits,
    encode::{
        backend::CodedFrame,
        constants::FRACTION_BITS,
        plan::{Block, Plan, Quantiser},
        rate::interface::Totals,
    },
};

/// A block this many times steeper than the trading slope is never left out to meet a cap: a coarser
/// quantiser would lose less. The bound also keeps the sort short.
const INDISPENSABLE: f32 = 2.5;
/// A kept block under this many times the trading slope is barely worth its bits.
const MARGINAL: f32 = 1.5;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    end: Truncation,
    /// Its bits, with its share of the packet header.
    bits: f32,
    /// The weighted error removed per bit, over the trading slope.
    pub worth: f32,
    /// Its squared error in the picture, when left out and when kept.
    pub errors: [f32; 2],
}

#[derive(Default)]
pub(super) struct Tally {
    pub entries: Vec<Entry>,
    /// The trading slope: the squared error that a finer quantiser would remove for each bit.
    slope: f64,
}

/// The blocks that fit a number of bits.
pub(super) struct Fit {
    pub ends: Vec<Truncation>,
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
            let end = Truncation::whole(record);
            let bits = (8 * record.length + first_inclusion_bits(1, record.length)) as f32;
            let (residual, gain) =
                (record.residual as f32 * unit, coded.passes[record.first_pass as usize].gain * unit);
            Entry { end, bits, worth: gain * weight / bits, errors: [residual + gain, residual] }
        });
        Self { entries: entries.collect(), slope }
    }

    /// Takes bits from each block, as `bits` says of its index.
    pub fn discount(&mut self, bits: impl Fn(usize) -> f32) {
        for (index, entry) in self.entries.iter_mut().enumerate().filter(|(_, entry)| entry.end.passes > 0) {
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
            totals.marginal_bits += bits * f64::from(u8::from(entry.worth < MARGINAL));
            totals.squared_error += f64::from(entry.errors[usize::from(is_kept)] * times);
        }
        totals
    }

    fn ends_above(&self, worth: f32) -> Vec<Truncation> {
        self.entries
            .iter()
            .map(|entry| if entry.worth > worth { entry.end } else { Truncation::default() })
            .collect()
    }

    pub fn squared_error(&self, ends: &[Truncation]) -> f64 {
        self.entries
            .iter()
            .zip(ends)
            .map(|(entry, end)| f64::from(entry.errors[usize::from(end.passes > 0)]))
            .sum()
    }

    /// The best blocks within `budget`, unless the indispensable ones exceed it.
    pub fn choose(&self, totals: &Totals, budget: f64) -> Option<Fit> {
        let (least, most) = if totals.bits > budget { (1.0, INDISPENSABLE) } else { (0.0, 1.0) };
        // The blocks between those slopes, as keys that sort the steepest first and end in an index.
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
        let (mut ends, mut wasted) = (self.ends_above(most), 0.0);
        for index in doubtful.into_iter().map(|key| key as u32 as usize) {
            let entry = &self.entries[index];
            let profit = f64::from((entry.worth - 1.0) * entry.bits);
            if bits + f64::from(entry.bits) <= budget {
                (ends[index], bits) = (entry.end, bits + f64::from(entry.bits));
                wasted -= profit.min(0.0);
            } else {
                wasted += profit.max(0.0);
            }
        }
        Some(Fit { ends, bits, regret: (wasted + budget - bits) * self.slope })
    }
}
