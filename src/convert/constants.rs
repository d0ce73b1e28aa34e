//! Numbers that the conversion's kernels share with the host.

/// Chroma is brought to full size for this many neighbouring pixels at a time.
pub(crate) const GROUP: usize = 4;
/// The bits of 2^-36, where the first piece of a curve starts. Less light than that is code 0.
pub(crate) const CURVE_START: u32 = (127 - 36) << 23;
/// The low bits of a float, which select no piece of a curve. They leave 64 pieces to an octave.
pub(crate) const CURVE_SHIFT: u32 = 17;
