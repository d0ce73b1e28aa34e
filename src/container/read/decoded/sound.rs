//! Any stretch of a stored PCM track.

use std::ops::Range;

use crate::container::read::{
    error::Result,
    read_at,
    samples::Run,
    sound::{Pcm, SoundEntry},
    store::Store,
    track::Track,
};

pub(super) struct StoredSound {
    pcm: Pcm,
    /// The bytes of one sample of every channel.
    align: u64,
    /// Each run, with the bytes of the track up to its end.
    runs: Vec<(Run, u64)>,
    /// When it begins, in samples after the first frame.
    start: i64,
}

impl StoredSound {
    /// `None` for compressed sound. The track begins `delay` seconds after the picture.
    pub fn new(track: &Track, entry: &SoundEntry, delay: f64) -> Option<Self> {
        let runs = track.runs.iter().scan(0u64, |end, &run| {
            *end = end.saturating_add(run.bytes());
            Some((run, *end))
        });
        /// Longer than any film, and far from overflow.
        const LONGEST_DELAY: f64 = 1e12;
        Some(Self {
            pcm: entry.pcm?,
            align: entry.bytes_per_instant()?.into(),
            runs: runs.collect(),
            start: (delay * track.sound_rate(entry)).round().clamp(-LONGEST_DELAY, LONGEST_DELAY) as i64,
        })
    }

    pub fn span(&self) -> Range<i64> {
        self.start..self.start + self.runs.last().map_or(0, |&(_, end)| end / self.align) as i64
    }

    /// The samples of `range` that the track has, little-endian, and unsigned only at 8 bits.
    pub fn read(&self, store: &mut Store, range: Range<i64>) -> Result<Vec<u8>> {
        let span = self.span();
        let [mut from, to] = [range.start, range.end]
            .map(|at| (at.clamp(span.start, span.end) - span.start) as u64 * self.align);
        let mut data = Vec::new();
        while from < to {
            let (run, end) = self.runs[self.runs.partition_point(|&(_, end)| end <= from)];
            data.extend(read_at(store, run.offset + run.bytes() - (end - from), end.min(to) - from)?);
            from = end;
        }
        let Pcm { bits, signed, big_endian, .. } = self.pcm;
        let (size, flips_sign) = (bits as usize / 8, signed == (bits == 8));
        for sample in data.chunks_exact_mut(size) {
            if big_endian {
                sample.reverse();
            }
            sample[size - 1] ^= u8::from(flips_sign) << 7;
        }
        Ok(data)
    }
}
