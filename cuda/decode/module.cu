// The decoder's kernels, in the order in which a frame meets them. They share nothing with the encoder's,
// so that a fault in one cannot hide the same fault in the other.
//
// The host has checked every size and place in the records. The coded bytes are not trusted: they choose
// no address unchecked, and every loop is bounded by a block's size.
//
// From Rust: src/decode/gpu/arguments.rs
#include "unstuff.cu"

#include "ebcot.cu"

#include "assemble.cu"

#include "ht_quads.cu"

#include "ht_refine.cu"

#include "ht_samples.cu"

#include "clear.cu"

#include "wavelet.cu"
