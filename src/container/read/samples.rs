//! Sample tables and movie fragments.

use bytes::Buf;

use super::{
    Entry, Result, Track,
    boxes::{Boxes, table, take, version_and_flags},
    damaged,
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
fn push_run(runs: &mut Vec<Run>, offset: &mut u64, size: u32, count: u32) {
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
                let size =
                    sizes.try_get_u32().map_err(|_| damaged("`stsz` lacks the sizes of some samples"))?;
                push_run(&mut runs, &mut offset, size, 1);
            }
        }
    }
    let timed: u64 = durations.iter().map(|&(count, _)| u64::from(count)).sum();
    if placed != count || timed != u64::from(count) {
        return Err(damaged(format!("{count} samples have a size, {placed} a place and {timed} a duration")));
    }
    Ok((runs, durations))
}

/// Reads a field that is there only if `flags` has `bit`.
fn optional(body: &mut &[u8], flags: u32, bit: u32) -> Result<Option<u32>> {
    Ok((flags & bit != 0).then(|| body.try_get_u32()).transpose()?)
}

/// Appends the samples of the `moof` box that starts at `position` (14496-12, 8.8).
pub(super) fn add_fragment(tracks: &mut [Track], moof: &[u8], position: u64) -> Result<()> {
    const HAS_BASE: u32 = 0x1;
    const BASE_IS_MOOF: u32 = 0x2_0000;
    let mut offset = position;
    for traf in Boxes::parse(moof)?.all(b"traf") {
        let traf = Boxes::parse(traf)?;
        let mut tfhd = traf.read(b"tfhd", Ok)?;
        let (flags, id) = (version_and_flags(&mut tfhd)?.1, tfhd.try_get_u32()?);
        let track = tracks.iter_mut().find(|track| track.id == id);
        let track = track.ok_or_else(|| damaged(format!("the movie has no track {id}")))?;
        let base = match (flags & HAS_BASE, flags & BASE_IS_MOOF) {
            (0, 0) => offset,
            (0, _) => position,
            _ => tfhd.try_get_u64()?,
        };
        offset = base;
        let _entry = optional(&mut tfhd, flags, 0x2)?;
        let duration = optional(&mut tfhd, flags, 0x8)?.unwrap_or(track.fragment_defaults.0);
        let size = optional(&mut tfhd, flags, 0x10)?.unwrap_or(track.fragment_defaults.1);
        for mut trun in traf.all(b"trun") {
            let (flags, count) = (version_and_flags(&mut trun)?.1, trun.try_get_u32()?);
            if let Some(step) = optional(&mut trun, flags, 0x1)? {
                offset = base.saturating_add_signed((step as i32).into());
            }
            let _first_flags = optional(&mut trun, flags, 0x4)?;
            let (rows, per_row) = if flags & 0xF00 == 0 { (1, count) } else { (count, 1) };
            for _ in 0..rows {
                track.durations.push((per_row, optional(&mut trun, flags, 0x100)?.unwrap_or(duration)));
                let size = optional(&mut trun, flags, 0x200)?.unwrap_or(size);
                push_run(&mut track.runs, &mut offset, size, per_row);
                take(&mut trun, 4 * (flags & 0xC00).count_ones() as usize)?;
            }
        }
    }
    Ok(())
}
