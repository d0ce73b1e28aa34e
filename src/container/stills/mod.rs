//! Sequences of numbered files, and the WAV files that hold their sound.

mod manifest;
pub(super) mod numbered;
pub(crate) mod older;
mod sound;

pub(crate) use sound::sound_files;
