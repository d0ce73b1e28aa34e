//! The parts of a plan that kernels read, and the coders' look-up tables, in a GPU's memory.

use std::array::from_fn;

use super::arguments::MqTables;
use crate::{
    codestream::Coder,
    encode::{
        ht_tables::{HT_TABLES, HtTables},
        mq_table::Row,
        plan::{Block, BlockSet, Decomposition, Plan},
    },
    error::Result,
    gpu::{Buffer, Stream},
};

/// The tables of the coder that is not in use are empty.
#[derive(Default)]
pub(super) struct Tables {
    /// By level and component.
    pub decompositions: Buffer<Decomposition>,
    pub mq: Buffer<MqTables>,
    pub ht: Buffer<HtTables>,
    all: BlockTables,
    sample: BlockTables,
}

#[derive(Default)]
pub(super) struct BlockTables {
    pub blocks: Buffer<Block>,
    /// Where each HT block's slot starts within a frame's part of the pool, and the size of that part.
    pub slots: Buffer<u32>,
    pub slot_chunks: u32,
}

impl Tables {
    /// They are ready for the later work of `stream`.
    pub fn new(plan: &Plan, stream: &mut Stream) -> Result<Self> {
        let mut tables = Self {
            decompositions: stream.buffer_with(&plan.geometry.decompositions.concat())?,
            all: BlockTables::new(plan, BlockSet::All, stream)?,
            sample: BlockTables::new(plan, BlockSet::Sample, stream)?,
            ..Self::default()
        };
        if plan.style.coder == Coder::Ht {
            tables.ht = stream.buffer_with(std::slice::from_ref(&**HT_TABLES))?;
        } else {
            let rows: Vec<_> = Row::all().collect();
            let starts: Vec<_> = Row::starts().into_iter().collect();
            tables.mq = stream.buffer_with(&[MqTables {
                selectors: from_fn(|choice| selector(choice as u8)),
                next_states: from_fn(|index| mq_state(rows[index / 2].next(index % 2 == 1))),
                first_states: from_fn(|context| mq_state(starts[context])),
            }])?;
        }
        Ok(tables)
    }

    pub fn of(&self, set: BlockSet) -> &BlockTables {
        match set {
            BlockSet::Sample => &self.sample,
            BlockSet::All => &self.all,
        }
    }
}

impl BlockTables {
    fn new(plan: &Plan, set: BlockSet, stream: &mut Stream) -> Result<Self> {
        let mut tables = Self { blocks: stream.buffer_with(plan.blocks(set))?, ..Self::default() };
        if plan.style.coder == Coder::Ht {
            let start = |size| {
                tables.slot_chunks += size;
                tables.slot_chunks - size
            };
            let starts: Vec<u32> = slot_sizes(plan, set).map(start).collect();
            tables.slots = stream.buffer_with(&starts)?;
        }
        Ok(tables)
    }
}

/// The size of each HT block's slot, in chunks. One chunk holds a quad, which takes at most 96 bits of
/// MagSgn, 15 of VLC and 2 of MEL, to which stuffing adds one in 15.
pub(super) fn slot_sizes(plan: &Plan, set: BlockSet) -> impl Iterator<Item = u32> {
    plan.blocks(set).iter().map(|block| u32::from(block.width.div_ceil(2) * block.height.div_ceil(2)) + 1)
}

/// The byte permutation that lines up the chosen symbols of a column: for each row its magnitude
/// symbol (bits and bytes 0 to 3), then its sign symbol (4 to 7). An 8 selects a zero.
fn selector(choice: u8) -> u32 {
    let chosen = [0, 4, 1, 5, 2, 6, 3, 7].into_iter().filter(|byte| choice >> byte & 1 == 1);
    chosen.rev().fold(0x8888_8888, |selector, byte| selector << 4 | byte)
}

/// A row as cuda/encode/mq.cu keeps it.
fn mq_state(row: Row) -> u32 {
    u32::from(row.qe()) << 16 | u32::from(row.0) << 3 | u32::from(row.mps()) << 2
}
