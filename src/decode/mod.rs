//! Codestreams in, samples out.

pub mod openjpeg;
