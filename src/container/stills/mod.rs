//! Sequences of numbered files, and the WAV files that hold their sound.

pub(super) mod numbered;
pub(super) mod pattern;
mod sound;

pub(crate) use sound::sound_files;
