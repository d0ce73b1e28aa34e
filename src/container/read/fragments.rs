//! Movie fragments, which add samples after the index.

use bytes::Buf;

use super::{
    boxes::{Boxes, take, version_and_flags},
    error::{Error, Result},
    samples::push_run,
    track::Track,
};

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
        let track = track.ok_or(Error::MissingTrack(id))?;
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
