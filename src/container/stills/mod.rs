//! Sequences of numbered files, and the WAV files that hold their sound.

mod manifest;
pub(super) mod numbered;
pub(crate) mod older;
mod sound;

#[cfg(feature = "check")]
pub(crate) use manifest::manifest_files;
pub(crate) use sound::sound_files;
