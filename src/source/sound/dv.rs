//! The sound inside DV frames (IEC 61834-2, SMPTE ST 314 and ST 370).
//!
//! FFmpeg finds it only in raw DV and some AVI files, and there misses its start and changes of its rate.
//!
//! A frame is one, two or four DIF channels. Each is 10 or 12 sequences of 150 blocks, of which 9 hold
//! sound, and carries one stereo pair of 16 bits or two of 12 bits.

use super::pcm;
use crate::{
    picture::Pcm,
    source::{reader::DecodedSound, sound_format::SoundFormat},
};

const BLOCK: usize = 80;
const SEQUENCE: usize = 150 * BLOCK;
/// The first byte of the pack that describes the sound.
const SOURCE_PACK: u8 = 0x50;
const STEREO: u64 = 0b11;

/// One of a sequence's blocks of sound: 3 bytes of ID, a pack of 5, and then samples.
fn sound_block(channel: &[u8], sequence: usize, block: usize) -> &[u8] {
    &channel[sequence * SEQUENCE + (6 + 16 * block) * BLOCK..][..BLOCK]
}

/// The stereo pairs of a frame that is shown at `time`, each with its number for a track.
pub(super) fn pairs(frame: &[u8], time: Option<f64>, chosen: Option<Pcm>) -> Vec<DecodedSound> {
    let sequences = if frame.get(3).is_some_and(|system| system & 0x80 != 0) { 12 } else { 10 };
    let channels = frame.chunks_exact(sequences * SEQUENCE);
    let Some(first) = channels.clone().next() else { return Vec::new() };
    // Every sequence repeats the pack, in a place that alternates.
    let mut packs = (0..sequences).map(|sequence| &sound_block(first, sequence, [3, 0][sequence % 2])[3..8]);
    let Some(&[_, extra, _, kind, sampling]) = packs.find(|pack| pack[0] == SOURCE_PACK) else {
        return Vec::new();
    };
    let (rate, fewest) = match sampling >> 3 & 7 {
        0 => (48000, [1580, 1896]),
        1 => (44100, [1452, 1742]),
        2 => (32000, [1053, 1264]),
        _ => return Vec::new(),
    };
    let samples = fewest[usize::from(sequences == 12)] + usize::from(extra & 0x3F);
    let format = SoundFormat { rate, channels: 2, speakers: STEREO, pcm: chosen.unwrap_or(Pcm::S16) };
    let (is_12_bit, half) = (sampling & 7 == 1, sequences / 2);
    let stated_pairs = match kind & 0x1F {
        _ if sampling & 7 > 1 => 0,
        0 if is_12_bit => 2,
        0 => 1,
        2 => 2,
        3 => 4,
        _ => 0,
    };
    // In 720p, two frames in a row share the four channels and a stretch of time.
    let is_second_frame = stated_pairs == 4 && channels.len() == 2 && frame[1] & 0x04 == 0;
    let time = time.map(|time| time - f64::from(is_second_frame) * samples as f64 / f64::from(2 * rate));
    let mut pairs = Vec::new();
    for channel in channels {
        // The bytes of a sample, in the first or the second half of the sequences.
        let bytes = |part: usize, sample: usize, len: usize| {
            let (sequence, row) = ((sample / 3 + 2 * (sample % 3)) % half, 9 * half);
            let block =
                sound_block(channel, part * half + sequence, 3 * (sample % 3) + sample % row / (3 * half));
            block.get(8 + len * (sample / row)..).and_then(|bytes| bytes.get(..len))
        };
        // The most negative code marks a sample that could not be read from the tape.
        let linear = |part, sample| match bytes(part, sample, 2) {
            Some(&[high, low]) if [high, low] != [0x80, 0] => i16::from_be_bytes([high, low]),
            _ => 0,
        };
        let companded = |part, sample| match bytes(part, sample, 3) {
            Some(&[left, right, low]) => [expand(left, low >> 4), expand(right, low & 0x0F)],
            _ => [0, 0],
        };
        for part in 0..=usize::from(is_12_bit) {
            let pair = |sample| {
                if is_12_bit { companded(part, sample) } else { [linear(0, sample), linear(1, sample)] }
            };
            let values: Vec<_> =
                (0..samples).flat_map(pair).map(|value| f64::from(value) / 32768.0).collect();
            let track = pairs.len() + 2 * usize::from(is_second_frame);
            pairs.push(DecodedSound {
                track,
                format,
                time,
                data: pcm::to_bytes(&values, format.pcm),
                is_rounded: false,
            });
        }
    }
    pairs.truncate(stated_pairs);
    pairs
}

/// The 16-bit value of a 12-bit code, given as its high 8 bits and its low 4.
fn expand(high: u8, low: u8) -> i16 {
    let code = i16::from(high as i8) << 4 | i16::from(low);
    // Each 256 codes after the first 512 have twice the step of those before. Negative codes mirror that.
    let magnitude = |code: i16| {
        let doublings = (code / 256 - 1).max(0);
        (code - 256 * doublings) << doublings
    };
    match code {
        -2048 => 0,
        ..0 => !magnitude(!code),
        _ => magnitude(code),
    }
}
