//! One track's sample tables.

use num_integer::gcd;

use crate::container::{
    boxes::Boxes,
    error::{Result, require},
};

/// Equal values, one after another.
#[derive(Clone, Copy)]
struct Run {
    count: u32,
    value: u32,
}

#[derive(Clone, Default)]
pub(super) struct Samples {
    pub count: u32,
    durations: Vec<Run>,
    sizes: Vec<Run>,
    /// Samples in each chunk.
    chunk_lengths: Vec<Run>,
    chunk_offsets: Vec<u64>,
}

impl Samples {
    /// Notes `count` samples of one size and duration that follow each other from `offset`.
    pub fn push_chunk(&mut self, offset: u64, count: u64, size: u32, duration: u32) -> Result<()> {
        require!(u64::from(self.count) + count <= u32::MAX.into(), TooManySamples);
        let count = count as u32;
        self.count += count;
        extend(&mut self.durations, count, duration);
        extend(&mut self.sizes, count, size);
        extend(&mut self.chunk_lengths, 1, count);
        self.chunk_offsets.push(offset);
        Ok(())
    }

    pub fn duration(&self) -> u64 {
        self.durations.iter().map(|run| u64::from(run.count) * u64::from(run.value)).sum()
    }

    /// The largest number that divides every duration.
    pub fn common_duration(&self) -> u64 {
        self.durations.iter().fold(0, |common, run| gcd(common, run.value.into()))
    }

    /// The same samples with other durations.
    pub fn retimed(&self, duration: impl Fn(u32) -> u32) -> Self {
        let durations = self.durations.iter().map(|&run| Run { value: duration(run.value), ..run }).collect();
        Self { durations, ..self.clone() }
    }

    /// The boxes of `stbl` that follow `stsd`.
    pub fn write_tables(&self, b: &mut Boxes) {
        b.table(b"stts", &self.durations, |b, run| _ = b.u32(run.count).u32(run.value));
        let mut next_chunk = 1;
        let first_chunks = self.chunk_lengths.iter().map(|run| {
            next_chunk += run.count;
            (next_chunk - run.count, run.value)
        });
        b.table(b"stsc", &first_chunks.collect::<Vec<_>>(), |b, &(first, length)| {
            _ = b.u32(first).u32(length).u32(1)
        });
        b.full(b"stsz", 0, 0, |b| match self.sizes[..] {
            [common] => _ = b.u32(common.value).u32(self.count),
            _ => {
                b.u32(0).u32(self.count);
                self.sizes.iter().for_each(|run| (0..run.count).for_each(|_| _ = b.u32(run.value)));
            }
        });
        if self.chunk_offsets.last().is_some_and(|&last| last > u32::MAX.into()) {
            b.table(b"co64", &self.chunk_offsets, |b, &offset| _ = b.u64(offset));
        } else {
            b.table(b"stco", &self.chunk_offsets, |b, &offset| _ = b.u32(offset as u32));
        }
    }
}

fn extend(runs: &mut Vec<Run>, count: u32, value: u32) {
    match runs.last_mut() {
        Some(last) if last.value == value => last.count += count,
        _ => runs.push(Run { count, value }),
    }
}
