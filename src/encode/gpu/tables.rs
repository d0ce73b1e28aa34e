//! The parts of a plan that kernels read, and the coders' look-up tables, in a card's memory.

use super::ht::Slots;
use crate::{
    encode::{
        ht_tables::HT_TABLES,
        mq_table::Row,
        plan::{BlockSet, Coder, Plan},
    },
    error::Result,
    gpu::card::{Buffer, Queue},
};

pub(super) struct Tables {
    pub decompositions: Buffer,
    /// Modelling's selectors, the MQ coder's rows, and each context's first state; or the HT tables.
    pub look_ups: Buffer,
    blocks: Buffer,
    sample: Buffer,
    /// For the HT coder.
    block_slots: Slots,
    sample_slots: Slots,
}

impl Tables {
    pub fn new(plan: &Plan, queue: &mut Queue) -> Result<Self> {
        let is_ht = plan.style.coder == Coder::Ht;
        let rows = Row::all().flat_map(|row| [false, true].map(|is_lps| mq_state(row.next(is_lps))));
        let look_ups: Vec<u32> = match is_ht {
            true => bytemuck::pod_collect_to_vec(bytemuck::bytes_of(&**HT_TABLES)),
            false => (0..=u8::MAX).map(selector).chain(rows).chain(Row::starts().map(mq_state)).collect(),
        };
        let mut slots = |set| if is_ht { Slots::new(plan, set, queue) } else { Ok(Slots::default()) };
        Ok(Self {
            block_slots: slots(BlockSet::All)?,
            sample_slots: slots(BlockSet::Sample)?,
            decompositions: queue.buffer_with(&plan.geometry.decompositions.concat())?,
            look_ups: queue.buffer_with(&look_ups)?,
            blocks: queue.buffer_with(plan.blocks(BlockSet::All))?,
            sample: queue.buffer_with(plan.blocks(BlockSet::Sample))?,
        })
    }

    pub fn slots(&self, set: BlockSet) -> &Slots {
        match set {
            BlockSet::Sample => &self.sample_slots,
            BlockSet::All => &self.block_slots,
        }
    }

    pub fn blocks(&self, set: BlockSet) -> &Buffer {
        match set {
            BlockSet::Sample => &self.sample,
            BlockSet::All => &self.blocks,
        }
    }
}

/// The byte permutation that lines up the chosen symbols of a column: for each row its magnitude
/// symbol (bits and bytes 0 to 3), then its sign symbol (4 to 7). An 8 selects a zero.
fn selector(choice: u8) -> u32 {
    let chosen = [0, 4, 1, 5, 2, 6, 3, 7].into_iter().filter(|byte| choice >> byte & 1 == 1);
    chosen.rev().fold(0x8888_8888, |selector, byte| selector << 4 | byte)
}

/// A row as cuda/mq.cu keeps it.
fn mq_state(row: Row) -> u32 {
    u32::from(row.qe()) << 16 | u32::from(row.0) << 3 | u32::from(row.mps()) << 2
}
