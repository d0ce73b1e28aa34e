//! The comparison of sound, sample by sample.

use std::io::{self, Read};

use super::{
    fault::{Caveat, Fault, SoundFault},
    report::{Report, SoundResult},
    timing::TIME_SLACK,
};
use crate::{
    check::Result,
    container::{
        self,
        mxf::{stored_samples, stored_track},
        read::{self, Entry, Movie, Pcm, Run, SoundEntry, Store, Track},
    },
    picture::{AudioBlock, AudioTrack},
};

/// What lossy-coded sound must have been rounded to: 16 bits if the file has nothing finer, and otherwise
/// 24 in WAV.
pub(super) fn rounded_to(movie: &Movie) -> Option<container::Pcm> {
    let bits = stored_tracks(movie).filter_map(|(_, entry)| entry.pcm).map(|pcm| pcm.bits);
    match bits.max()? {
        16 => Some(container::Pcm::S16),
        _ => (!movie.is_timed).then_some(container::Pcm::S24),
    }
}

fn stored_tracks(movie: &Movie) -> impl Iterator<Item = (&Track, &SoundEntry)> {
    movie.tracks.iter().filter_map(|track| match &track.entry {
        Entry::Sound(entry) => Some((track, entry)),
        _ => None,
    })
}

pub(super) struct Sound<'a> {
    stored: Vec<(&'a Track, &'a SoundEntry)>,
    /// For each track of the source, whether it has samples, and its comparisons. `None` without a source.
    ///
    /// A track with no samples is not written, and which those are shows only at the end. So each
    /// is compared with every stored track that it might have become.
    pairs: Option<Vec<(bool, Vec<Pair<'a>>)>>,
}

impl<'a> Sound<'a> {
    pub fn new(movie: &'a Movie, video: &Track, source: Option<&[AudioTrack]>) -> Self {
        let stored: Vec<_> = stored_tracks(movie).collect();
        let pairs = source.map(|source| {
            let spare = source.len().saturating_sub(stored.len());
            let candidates = |(index, expected): (usize, &AudioTrack)| {
                let near = stored.iter().enumerate().take(index + 1).skip(index.saturating_sub(spare));
                let pairs = near.flat_map(|(place, &(track, entry))| {
                    let delay = track.start(movie.timescale) - video.start(movie.timescale);
                    let mxf_source = movie.is_mxf().then_some(expected.pcm);
                    let expected = &if movie.is_mxf() { stored_track(expected) } else { expected.clone() };
                    let pair = |aligned| Pair {
                        aligned,
                        mxf_source,
                        ..Pair::new(place, track, entry, expected, delay)
                    };
                    [Some(pair(false)), (delay == 0.0).then(|| pair(true))].into_iter().flatten()
                });
                (false, pairs.collect())
            };
            source.iter().enumerate().map(candidates).collect()
        });
        Self { stored, pairs }
    }

    pub fn compare(&mut self, store: &mut Store, block: &AudioBlock) -> Result<()> {
        if let Some((has_samples, pairs)) =
            self.pairs.as_mut().filter(|_| !block.data.is_empty()).map(|all| &mut all[block.track])
        {
            pairs.retain(|pair| !pair.aligned || *has_samples || block.start != 0);
            *has_samples = true;
            for pair in pairs.iter_mut().filter(|pair| pair.failure.is_none()) {
                pair.failure = pair.compare(store, block)?;
            }
        }
        Ok(())
    }

    /// Returns the indexes of the source's tracks that have samples.
    pub fn finish(self, store: &mut Store, report: &mut Report) -> Result<Vec<usize>> {
        let result = |place: usize, equal| SoundResult {
            samples: self.stored[place].0.sample_count(),
            equal,
            exact: equal,
        };
        let Some(mut pairs) = self.pairs else {
            // Reading it is all that can be done.
            for run in self.stored.iter().flat_map(|(track, _)| &track.runs) {
                io::Seek::seek(store, io::SeekFrom::Start(run.offset))?;
                io::copy(&mut store.by_ref().take(run.bytes()), &mut io::sink())?;
            }
            report.sound = (0..self.stored.len()).map(|place| result(place, None)).collect();
            return Ok(Vec::new());
        };
        for pair in pairs.iter_mut().flat_map(|(_, pairs)| pairs) {
            pair.pass_padding(store)?;
        }
        let indexes = (0..pairs.len()).filter(|&index| pairs[index].0).collect();
        let heard: Vec<_> = pairs.into_iter().filter(|(has_samples, _)| *has_samples).collect();
        if heard.len() != self.stored.len() {
            report.fail(
                None,
                vec![Fault::SoundTracks { stored: self.stored.len(), source_tracks: heard.len() }],
            );
            return Ok(indexes);
        }
        let chosen = heard.into_iter().enumerate().flat_map(|(place, (_, pairs))| {
            pairs
                .into_iter()
                .filter(|pair| pair.place == place)
                .max_by_key(|pair| (pair.verdict().is_none(), pair.position))
        });
        for pair in chosen {
            let (number, failure) = (pair.place + 1, pair.verdict());
            report.sound.push(result(pair.place, Some(failure.is_none())));
            failure.into_iter().for_each(|reason| report.fail(None, vec![Fault::Sound { number, reason }]));
            report
                .caveats
                .extend((pair.dropped > 0).then_some(Caveat::SoundCut { number, samples: pair.dropped }));
        }
        Ok(indexes)
    }
}

/// A stored track and a track of the source.
struct Pair<'a> {
    /// Among the stored sound tracks.
    place: usize,
    track: &'a Track,
    expected: AudioTrack,
    pcm: Option<Pcm>,
    /// Seconds from the first frame to the stored track's first sample.
    delay: f64,
    /// Whether to expect silence before late sound, and early sound left out, as in a file that
    /// cannot have an edit list.
    aligned: bool,
    /// The source's kind of sample, if the file is MXF. That widens 8 bits, and has sound for every frame.
    mxf_source: Option<container::Pcm>,
    /// The next run, and what is left of the one before it.
    runs: (usize, Run),
    /// The stored samples that are behind us.
    position: u64,
    dropped: u64,
    failure: Option<SoundFault>,
}

impl<'a> Pair<'a> {
    fn new(place: usize, track: &'a Track, entry: &SoundEntry, expected: &AudioTrack, delay: f64) -> Self {
        let describe = |channels: u32, rate: f64, pcm: Option<(u32, bool)>| match pcm {
            Some((bits, float)) => format!(
                "{channels} channels of {bits}-bit {} at {rate} Hz",
                if float { "floats" } else { "PCM" }
            ),
            None => "compressed".into(),
        };
        let found =
            describe(entry.channels, track.sound_rate(entry), entry.pcm.map(|pcm| (pcm.bits, pcm.float)));
        let kind = (8 * expected.pcm.bytes() as u32, expected.pcm.is_float());
        let wanted = describe(expected.channels.into(), expected.rate.into(), Some(kind));
        let failure = match track.runs.iter().find(|run| run.size as usize != expected.block_align()) {
            _ if found != wanted => Some(SoundFault::Format { stored: found, expected: wanted }),
            Some(run) => Some(SoundFault::SampleSize { bytes: run.size, format: found }),
            None => None,
        };
        let runs = (0, Run { offset: 0, size: 0, count: 0 });
        Self {
            place,
            track,
            expected: expected.clone(),
            pcm: entry.pcm,
            delay,
            aligned: false,
            mxf_source: None,
            runs,
            position: 0,
            dropped: 0,
            failure,
        }
    }

    /// WAV has one order for the speakers, into which the channels are moved.
    fn is_wav(&self) -> bool {
        self.track.codec.0 == *b"WAVE"
    }

    /// Once the source has ended, passes over the silence with which MXF fills the rest of the frames.
    fn pass_padding(&mut self, store: &mut Store) -> Result<()> {
        let (end, total, align) = (self.position, self.track.sample_count(), self.expected.block_align());
        while self.mxf_source.is_some() && self.failure.is_none() && self.position < total {
            let silence = vec![0; (total - self.position).min(4096) as usize * align];
            if self.compare_samples(store, &silence)?.is_some() {
                self.position = end;
                break;
            }
        }
        Ok(())
    }

    /// Why the tracks differ, once the source has ended.
    fn verdict(&self) -> Option<SoundFault> {
        let total = self.track.sample_count();
        let surplus = || SoundFault::TooLong { stored: total, source_samples: self.position };
        self.failure.clone().or_else(|| (self.position < total).then(surplus))
    }

    /// Gives the reason if the block is not what comes next in the file.
    fn compare(&mut self, store: &mut Store, block: &AudioBlock) -> Result<Option<SoundFault>> {
        let (rate, align) = (f64::from(self.expected.rate), self.expected.block_align());
        let ordered = match self.mxf_source {
            Some(pcm) => stored_samples(pcm, &block.data),
            None if self.is_wav() => self.expected.in_wav_order(&block.data),
            None => block.data[..].into(),
        };
        let (mut data, start) = (&ordered[..], block.start as f64 / rate);
        let delay = self.delay;
        let out_of_step = || Ok(Some(SoundFault::OutOfStep { delay, due: start }));
        if self.position == 0 && !self.aligned && (start - delay).abs() > TIME_SLACK {
            return out_of_step();
        }
        if self.position == 0 && self.aligned {
            let early = (block.start.min(0).unsigned_abs() as usize).min(data.len() / align);
            (data, self.dropped) = (&data[early * align..], self.dropped + early as u64);
            let silence = vec![if self.expected.pcm.bytes() == 1 { 0x80 } else { 0 }; 4096 * align];
            while (self.position as i64) < block.start {
                let count = (block.start as u64 - self.position).min(4096) as usize;
                if self.compare_samples(store, &silence[..count * align])?.is_some() {
                    return out_of_step();
                }
            }
        }
        self.compare_samples(store, data)
    }

    fn compare_samples(&mut self, store: &mut Store, mut expected: &[u8]) -> Result<Option<SoundFault>> {
        let (width, align) = (self.expected.pcm.bytes(), self.expected.block_align());
        while expected.len() >= align {
            let (next, run) = &mut self.runs;
            if run.count == 0 {
                let Some(&following) = self.track.runs.get(*next) else {
                    return Ok(Some(SoundFault::TooShort { samples: self.position }));
                };
                (*next, *run) = (*next + 1, following);
            }
            let count = (expected.len() / align).min(run.count as usize);
            let mut stored = read::read_at(store, run.offset, (count * align) as u64)?;
            (run.offset, run.count) = (run.offset + stored.len() as u64, run.count - count as u32);
            self.pcm.iter().for_each(|pcm| as_in_wav(pcm, &mut stored));
            let (now, later) = expected.split_at(stored.len());
            if let Some(at) =
                (stored != now).then(|| stored.iter().zip(now).take_while(|(a, b)| a == b).count())
            {
                let (sample, channel) = (self.position + (at / align) as u64, at % align / width + 1);
                let time = self.delay + sample as f64 / f64::from(self.expected.rate);
                return Ok(Some(SoundFault::Differs { sample, channel, time }));
            }
            (expected, self.position) = (later, self.position + count as u64);
        }
        Ok(None)
    }
}

/// Makes samples little-endian, and signed unless they have 8 bits.
fn as_in_wav(pcm: &Pcm, bytes: &mut [u8]) {
    for sample in bytes.chunks_exact_mut(pcm.bits as usize / 8) {
        if pcm.big_endian {
            sample.reverse();
        }
        if pcm.signed != (pcm.bits > 8) {
            sample[sample.len() - 1] ^= 0x80;
        }
    }
}
