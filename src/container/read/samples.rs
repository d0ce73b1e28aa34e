//! Sample tables.

use bytes::Buf;

use super::{
    boxes::{Boxes, table, version_and_flags},
    entry::Entry,
    error::{Error, Result},
};

/// Samples of one size, side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// Of the first sample, from the start of the file.
    pub offset: u64,
    /// Of each sample, in bytes.
    pub size: u32,
    /// The number of samples.
    pub count: u32,
}

impl Run {
    /// The bytes of all its samples.
    pub fn bytes(&self) -> u64 {
        u64::from(self.size) * u64::from(self.count)
    }
}

/// One frame, or one instant of sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// From the start of the file.
    pub offset: u64,
    /// In bytes.
    pub size: u32,
    /// In ticks of the track, from its first sample.
    pub time: u64,
    /// In ticks of the track.
    pub duration: u32,
}

type Durations = Vec<(u32, u32)>;

fn full_table<T>(mut body: &[u8], row: impl FnMut(&mut &[u8]) -> Result<T>) -> Result<Vec<T>> {
    version_and_flags(&mut body)?;
    table(&mut body, row)
}

/// Appends a run at `offset`, and moves `offset` past it.
pub(super) fn push_run(runs: &mut Vec<Run>, offset: &mut u64, size: u32, count: u32) {
    let run = Run { offset: *offset, size, count };
    *offset = offset.saturating_add(run.bytes());
    runs.push(run);
}

pub(super) fn read_table(stbl: &Boxes, entry: &Entry) -> Result<(Vec<Run>, Durations)> {
    let durations =
        stbl.read(b"stts", |stts| full_table(stts, |row| Ok((row.try_get_u32()?, row.try_get_u32()?))))?;
    let groups = stbl.read(b"stsc", |stsc| {
        full_table(stsc, |row| Ok((row.try_get_u32()?, row.try_get_u32()?, row.try_get_u32()?)))
    })?;
    let chunks = match stbl.find(b"co64", |co64| full_table(co64, |row| Ok(row.try_get_u64()?)))? {
        Some(chunks) => chunks,
        None => stbl.read(b"stco", |stco| full_table(stco, |row| Ok(row.try_get_u32()?.into())))?,
    };
    let (common_size, count, mut sizes) = stbl.read(b"stsz", |mut stsz| {
        version_and_flags(&mut stsz)?;
        Ok((stsz.try_get_u32()?, stsz.try_get_u32()?, stsz))
    })?;
    let common_size = match (common_size, entry) {
        // QuickTime gives PCM a size of 1, and leaves the true one to the sample entry.
        (1, Entry::Sound(sound)) => sound.bytes_per_instant().unwrap_or(1),
        _ => common_size,
    };

    let (mut runs, mut placed) = (Vec::new(), 0);
    let (mut groups, mut per_chunk) = (groups.into_iter().peekable(), 0);
    for (number, mut offset) in (1..).zip(chunks) {
        while let Some((_, samples, _)) = groups.next_if(|&(first_chunk, ..)| first_chunk <= number) {
            per_chunk = samples;
        }
        let here = per_chunk.min(count - placed);
        placed += here;
        if common_size != 0 {
            push_run(&mut runs, &mut offset, common_size, here);
        } else {
            for _ in 0..here {
                let size = sizes.try_get_u32().map_err(|_| Error::MissingSizes)?;
                push_run(&mut runs, &mut offset, size, 1);
            }
        }
    }
    let timed: u64 = durations.iter().map(|&(count, _)| u64::from(count)).sum();
    if placed != count || timed != u64::from(count) {
        return Err(Error::TablesDisagree { sized: count, placed, timed });
    }
    Ok((runs, durations))
}
