//! Each kernel beside a plain version of what the standard says, on every instruction set.

mod ht;
mod inputs;
mod part1;
mod samples;
mod transform;

pub(in crate::encode) use self::inputs::instruction_sets;
