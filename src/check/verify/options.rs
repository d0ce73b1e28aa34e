//! What a file is verified against, and where.

use std::{num::NonZero, path::Path, thread};

use crate::{
    convert::{Denoise, fit::Fit},
    device::Device,
    picture::Rational,
    profile::Profile,
    source::{self, Decoding},
};

/// What to compare a file with. Build one with `..Options::default()`.
#[derive(Clone, Debug, Default)]
pub struct Options<'a> {
    /// The input that the file was made from, and the options with which it was read. Without it,
    /// the frames are only decoded.
    pub source: Option<(&'a Path, &'a source::Options)>,
    /// The least PSNR of each frame in dB; infinity demands that all be exact. Unless it is set, every
    /// frame of a lossless file must be exact, and a lossy frame as close as its quantisers imply.
    pub min_psnr: Option<f64>,
    /// Each frame's squared error as the encoder reported it, to which the frame is then held.
    pub reported_errors: Option<&'a [f64]>,
    /// The filter that the encode applied to the source.
    pub denoise: Option<Denoise>,
    /// The size that the encode fitted the source to. For cinema, it is the file's unless set.
    pub fit: Option<Fit>,
    /// The profile whose rules every frame must keep.
    pub profile: Option<Profile>,
    /// For the profile's caps. Unless set, it is the file's, or else the source's, or else 24.
    pub frame_rate: Option<Rational>,
    /// All cores unless set.
    pub threads: Option<usize>,
    /// The device whose first GPU decodes and compares every frame, while OpenJPEG checks some of them.
    /// Without a GPU, OpenJPEG decodes them all.
    pub device: Option<&'a Device>,
    /// Where that GPU's source frames are decoded.
    pub decoding: Decoding,
}

impl Options<'_> {
    pub(super) fn threads(&self) -> usize {
        self.threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get)).max(1)
    }
}
