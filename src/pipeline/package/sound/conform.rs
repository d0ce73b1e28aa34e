//! Bringing one track to 24 bits at 48 kHz, in a nameless file.
//!
//! Tracks arrive at their own pace, and the picture's length is known only at its end. Keeping each in a
//! file until then bounds the memory, however far apart they lie in the input.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::unix::fs::FileExt,
    path::Path,
};

use rubato::{
    Async, FixedAsync, Resampler, SincInterpolationParameters, SincInterpolationType, WindowFunction,
    audioadapter_buffers::direct::InterleavedSlice,
};

use super::{SAMPLE_BYTES, SAMPLE_RATE, mapping::NamedTrack, samples_in};
use crate::{
    picture::{Pcm, Rational},
    pipeline::package::note::PackageNote,
};

/// The samples of each channel that the resampler takes at once.
const CHUNK: usize = 1024;
/// Full scale in 24 bits, which single precision holds exactly.
const FULL_SCALE: f32 = 8_388_608.0;

/// A conformed track. Its lengths count the samples of one channel.
pub(crate) struct Spool {
    name: String,
    file: File,
    pub channels: usize,
    length: u64,
    /// The length without the digital silence at its end.
    audible: u64,
    clipped: u64,
}

pub(super) struct Conformer {
    pcm: Pcm,
    /// The samples that come out for each that goes in.
    ratio: f64,
    resampler: Option<Async<f32>>,
    /// Interleaved samples that do not fill a chunk yet.
    waiting: Vec<f32>,
    received: u64,
    /// The resampler's delay that is still to be dropped, in samples of all channels.
    delay: usize,
    writer: BufWriter<File>,
    spool: Spool,
}

impl Conformer {
    pub fn new(NamedTrack { name, track, .. }: NamedTrack, speed: f64, folder: &Path) -> io::Result<Self> {
        // rubato's advice for high quality. The length keeps the cut-off above 20 kHz, even from 44.1 kHz.
        let filter = SincInterpolationParameters {
            sinc_len: 256,
            f_cutoff: None,
            oversampling_factor: 128,
            interpolation: SincInterpolationType::Cubic,
            window: WindowFunction::BlackmanHarris2,
        };
        let (ratio, channels) =
            (f64::from(SAMPLE_RATE) / (f64::from(track.rate) * speed), track.channels.into());
        let resampler =
            (ratio != 1.0).then(|| Async::new_sinc(ratio, 1.0, &filter, CHUNK, channels, FixedAsync::Input));
        let resampler = resampler.transpose().map_err(io::Error::other)?;
        let file = tempfile::tempfile_in(folder)?;
        Ok(Self {
            pcm: track.pcm,
            ratio,
            delay: resampler.as_ref().map_or(0, |resampler| channels * resampler.output_delay()),
            resampler,
            waiting: Vec::new(),
            received: 0,
            writer: BufWriter::with_capacity(1 << 18, file.try_clone()?),
            spool: Spool { name, file, channels, length: 0, audible: 0, clipped: 0 },
        })
    }

    /// Takes whole, interleaved, little-endian samples.
    pub fn push(&mut self, data: &[u8]) -> io::Result<()> {
        self.received += (data.len() / self.pcm.bytes() / self.spool.channels) as u64;
        decode(self.pcm, data, &mut self.waiting);
        self.drain()
    }

    fn drain(&mut self) -> io::Result<()> {
        let (mut waiting, channels) = (std::mem::take(&mut self.waiting), self.spool.channels);
        let Some(resampler) = &mut self.resampler else { return self.write(&waiting) };
        let (room, mut resampled) = (resampler.output_frames_max(), Vec::new());
        let mut output = vec![0.0; room * channels];
        for chunk in waiting.chunks_exact(CHUNK * channels) {
            let from = InterleavedSlice::new(chunk, channels, CHUNK).map_err(io::Error::other)?;
            let mut to = InterleavedSlice::new_mut(&mut output, channels, room).map_err(io::Error::other)?;
            let (_, count) = resampler.process_into_buffer(&from, &mut to, None).map_err(io::Error::other)?;
            resampled.extend_from_slice(&output[..count * channels]);
        }
        self.waiting = waiting.split_off(waiting.len() - waiting.len() % (CHUNK * channels));
        let dropped = self.delay.min(resampled.len());
        self.delay -= dropped;
        self.write(&resampled[dropped..])
    }

    /// Writes no more than the input so far stands for, which cuts off the filter's ringing at the end.
    fn write(&mut self, samples: &[f32]) -> io::Result<()> {
        let (room, spool) = (self.full_length() - self.spool.length, &mut self.spool);
        let mut bytes = Vec::with_capacity(SAMPLE_BYTES * samples.len());
        for instant in samples.chunks_exact(spool.channels).take(room as usize) {
            spool.length += 1;
            for sample in instant {
                let code =
                    (sample * FULL_SCALE).round_ties_even().clamp(-FULL_SCALE, FULL_SCALE - 1.0) as i32;
                spool.clipped += u64::from(sample.abs() > 1.0);
                spool.audible = if code == 0 { spool.audible } else { spool.length };
                bytes.extend_from_slice(&code.to_le_bytes()[..SAMPLE_BYTES]);
            }
        }
        self.writer.write_all(&bytes)
    }

    fn full_length(&self) -> u64 {
        (self.received as f64 * self.ratio).round() as u64
    }

    pub fn finish(mut self) -> io::Result<Spool> {
        while self.spool.length < self.full_length() {
            self.waiting.resize(CHUNK * self.spool.channels, 0.0);
            self.drain()?;
        }
        self.writer.flush()?;
        Ok(self.spool)
    }
}

/// Appends the samples, with full scale at 1.
fn decode(pcm: Pcm, data: &[u8], samples: &mut Vec<f32>) {
    fn each<const N: usize>(data: &[u8], samples: &mut Vec<f32>, read: impl Fn([u8; N]) -> f32) {
        samples.extend(data.as_chunks().0.iter().map(|&bytes| read(bytes)));
    }
    let integer = |bytes| i32::from_le_bytes(bytes) as f32 / (256.0 * FULL_SCALE);
    // One sample that is no number would spread through the resampler's filter.
    let float = |value: f32| if value.is_finite() { value } else { 0.0 };
    match pcm {
        Pcm::U8 => each(data, samples, |[a]| integer([0, 0, 0, a ^ 0x80])),
        Pcm::S16 => each(data, samples, |[a, b]| integer([0, 0, a, b])),
        Pcm::S24 => each(data, samples, |[a, b, c]| integer([0, a, b, c])),
        Pcm::S32 => each(data, samples, integer),
        Pcm::F32 => each(data, samples, |bytes| float(f32::from_le_bytes(bytes))),
        Pcm::F64 => each(data, samples, |bytes| float(f64::from_le_bytes(bytes) as f32)),
    }
}

impl Spool {
    /// `count` interleaved samples from `start`, with silence past the end.
    pub fn read(&self, start: u64, count: usize) -> io::Result<Vec<u8>> {
        let size = self.channels * SAMPLE_BYTES;
        let (mut bytes, stored) =
            (vec![0; count * size], self.length.saturating_sub(start).min(count as u64));
        self.file.read_exact_at(&mut bytes[..stored as usize * size], start * size as u64)?;
        Ok(bytes)
    }

    /// What it means for this track that the picture has so many frames.
    pub fn notes(&self, frames: u64, rate: Rational) -> impl Iterator<Item = PackageNote> {
        let (wanted, track) = (samples_in(frames, rate), || self.name.clone());
        // Sound is coded in packets of its own, so its end is often off by up to a frame or two.
        let seconds =
            |samples: u64| (samples > samples_in(2, rate)).then(|| samples as f64 / f64::from(SAMPLE_RATE));
        let notes = [
            seconds(self.audible.saturating_sub(wanted))
                .map(|seconds| PackageNote::SoundCut { track: track(), seconds }),
            seconds(wanted.saturating_sub(self.length))
                .map(|seconds| PackageNote::SoundPadded { track: track(), seconds }),
            (self.clipped > 0).then(|| PackageNote::SoundClipped { track: track(), samples: self.clipped }),
        ];
        notes.into_iter().flatten()
    }
}
