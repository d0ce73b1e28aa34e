//! The checksum of a frame's samples, which does not depend on how they lie in memory.
//!
//! It is the CRC-32 of zlib over one component after another, row by row. A sample takes one byte at 8 bits,
//! and otherwise two with the low one first. A signed sample is in two's complement in the frame's depth.

use crc32fast::Hasher;

/// The checksum of these components, each in raster order.
#[cfg(feature = "check")]
pub(crate) fn of_samples(components: &[impl AsRef<[u16]>], depth: u32) -> u32 {
    let mut hasher = Hasher::new();
    components.iter().for_each(|samples| add_samples(&mut hasher, samples.as_ref(), depth));
    hasher.finalize()
}

/// Adds the next samples to a checksum.
pub(crate) fn add_samples(hasher: &mut Hasher, samples: &[u16], depth: u32) {
    /// Few enough that their bytes stay in the first-level cache.
    const AT_ONCE: usize = 2048;
    for samples in samples.chunks(AT_ONCE) {
        if depth > 8 {
            let mut words = [[0; 2]; AT_ONCE];
            words.iter_mut().zip(samples).for_each(|(word, sample)| *word = sample.to_le_bytes());
            hasher.update(words[..samples.len()].as_flattened());
        } else {
            let mut bytes = [0; AT_ONCE];
            bytes.iter_mut().zip(samples).for_each(|(byte, &sample)| *byte = sample as u8);
            hasher.update(&bytes[..samples.len()]);
        }
    }
}
