//! WAV files, which become RF64 (EBU Tech 3306) past 4 GiB.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    os::unix::fs::FileExt,
    path::Path,
};

use bytes::BufMut;
use crc32fast::Hasher;

use crate::picture::{AudioTrack, Speaker};

pub(super) struct Wav {
    file: BufWriter<File>,
    track: AudioTrack,
    data_bytes: u64,
    /// Of all that follows the header.
    data_checksum: Hasher,
}

impl Wav {
    pub fn create(path: &Path, track: &AudioTrack) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 18, File::create_new(path)?);
        file.write_all(&header(track, 0))?;
        Ok(Self { file, track: track.clone(), data_bytes: 0, data_checksum: Hasher::new() })
    }

    pub fn has_samples(&self) -> bool {
        self.data_bytes > 0
    }

    pub fn write(&mut self, samples: &[u8]) -> io::Result<()> {
        self.data_bytes += samples.len() as u64;
        let samples = self.track.in_wav_order(samples);
        self.data_checksum.update(&samples);
        self.file.write_all(&samples)
    }

    /// Completes the header and syncs. Returns the size of the file, and its CRC-32.
    pub fn finish(mut self) -> io::Result<(u64, u32)> {
        // Chunks have an even size.
        let padding = &[0][..self.data_bytes as usize % 2];
        self.file.write_all(padding)?;
        let (file, header) = (self.file.into_inner()?, header(&self.track, self.data_bytes));
        file.write_all_at(&header, 0)?;
        file.sync_all()?;
        let mut checksum = Hasher::new();
        checksum.update(&header);
        checksum.combine(&self.data_checksum);
        checksum.update(padding);
        Ok((file.metadata()?.len(), checksum.finalize()))
    }
}

fn header(track: &AudioTrack, data_bytes: u64) -> Vec<u8> {
    let format = format_chunk(track);
    let riff_bytes = 4 + 36 + 8 + format.len() as u64 + 8 + data_bytes.next_multiple_of(2);
    let large = riff_bytes >= u32::MAX.into();
    let small = |size: u64| if large { u32::MAX } else { size as u32 };
    let mut header = Vec::new();
    header.put_slice(if large { b"RF64" } else { b"RIFF" });
    header.put_u32_le(small(riff_bytes));
    header.put_slice(if large { b"WAVEds64" } else { b"WAVEJUNK" });
    header.put_u32_le(28);
    for size in [riff_bytes, data_bytes, data_bytes / track.block_align() as u64] {
        header.put_u64_le(if large { size } else { 0 });
    }
    header.put_u32_le(0);
    header.put_slice(b"fmt ");
    header.put_u32_le(format.len() as u32);
    header.put_slice(&format);
    header.put_slice(b"data");
    header.put_u32_le(small(data_bytes));
    header
}

/// Whether the track needs the longer form of the `fmt ` chunk, which alone names speakers.
fn is_extensible(track: &AudioTrack) -> bool {
    !AudioTrack { speakers: track.wav_order().1, ..track.clone() }.has_usual_speakers()
        || track.pcm.is_float()
}

/// The speakers that the track's WAV file names.
pub(super) fn stated_speakers(track: &AudioTrack) -> Vec<Speaker> {
    if is_extensible(track) { track.wav_order().1 } else { Vec::new() }
}

fn format_chunk(track: &AudioTrack) -> Vec<u8> {
    const EXTENSIBLE: u16 = 0xFFFE;
    const GUID_TAIL: &[u8] = b"\0\0\0\0\x10\0\x80\0\0\xAA\0\x38\x9B\x71";
    let code = if track.pcm.is_float() { 3 } else { 1 };
    let bits = 8 * track.pcm.bytes() as u16;
    let mask = Speaker::mask(&track.wav_order().1).unwrap_or(0);
    let extensible = is_extensible(track);
    let mut chunk = Vec::new();
    chunk.put_u16_le(if extensible { EXTENSIBLE } else { code });
    chunk.put_u16_le(track.channels);
    chunk.put_u32_le(track.rate);
    chunk.put_u32_le(track.rate.saturating_mul(track.block_align() as u32));
    chunk.put_u16_le(track.block_align() as u16);
    chunk.put_u16_le(bits);
    if extensible {
        chunk.put_u16_le(22);
        chunk.put_u16_le(bits);
        chunk.put_u32_le(mask);
        chunk.put_u16_le(code);
        chunk.put_slice(GUID_TAIL);
    }
    chunk
}
