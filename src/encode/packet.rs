//! What an encoder gives for each frame.

use bytes::Bytes;

/// One frame's codestream.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Packet {
    /// The frame's place among those sent, from 0.
    pub index: u64,
    /// The codestream, from SOC to EOC. It lies in the device's pool of memory until it is dropped.
    ///
    /// Its length plus 8 never holds the bytes FF 4F, which would mislead FFmpeg in a box's header.
    pub data: Bytes,
    /// The squared error of the decoded frame, over all its samples; see [`Format::psnr`](crate::Format::psnr).
    ///
    /// It is 0 when lossless, measured under [`Rate::Psnr`](crate::Rate::Psnr), and otherwise
    /// estimated from the wavelet coefficients.
    pub squared_error: f64,
    /// For a lossless frame under [`Config::checksum_samples`](crate::Config::checksum_samples), the CRC-32 of
    /// the samples that it must decode to. It is taken before the coding, and apart from it.
    ///
    /// It covers one component after another, row by row. A sample takes one byte at 8 bits, and otherwise two
    /// with the low one first.
    pub sample_checksum: Option<u32>,
}
