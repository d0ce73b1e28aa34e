// The encoder's kernels, in the order in which a frame meets them.
//
// From Rust: src/encode/constants.rs
// From Rust: src/encode/gpu/arguments.rs
#include "wavelet.cu"

#include "modelling.cu"

#include "mq.cu"

#include "ht_cleanup.cu"

#include "reconstruct.cu"

#include "gather.cu"
