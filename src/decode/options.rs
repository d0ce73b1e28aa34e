//! What a decoder is asked for.

use std::num::NonZero;

use crate::picture::ColourModel;

/// How to decode. Start from [`DecoderOptions::default`], which gives whole pictures in host memory.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DecoderOptions {
    /// How many of the highest resolutions to leave out. Each halves the width and the height.
    pub reduce: u8,
    /// The most quality layers to decode; all unless set.
    pub layers: Option<NonZero<u16>>,
    /// Whether frames stay in the memory of the device's first GPU, which decodes them all. On the CPU
    /// back end they are in host memory regardless.
    pub on_gpu: bool,
    /// What three colour components mean, which a container says and a codestream does not. Unless it
    /// is set they are X'Y'Z' under a cinema profile, and otherwise RGB. Subsampled ones are always YCbCr.
    pub model: Option<ColourModel>,
    /// A limit on the GPU memory that it plans with, for a caller that has plans of its own.
    pub(crate) most_gpu_bytes: Option<usize>,
    /// Whether samples of under 8 bits are shifted up to 8, which OpenJPEG then decodes, and not refused.
    pub(crate) widens: bool,
    /// Whether an encoder is about to plan for the same GPU's memory.
    pub(crate) shares_gpu: bool,
}
