// The kernels that measure decoded frames against their source.
//
// From Rust: src/check/verify/block_sums.rs
// From Rust: src/check/verify/gpu/arguments.rs
#include "difference.cu"

#include "wavelet.cu"

#include "blocks.cu"
