// The kernels that decode ProRes (SMPTE RDD 36), in the order in which they run.
//
// They give exactly the samples of FFmpeg's decoder, or else mark the picture as refused.
//
// From Rust: src/source/pictures/prores/arguments.rs
#include "entropy.cu"

#include "transform.cu"
