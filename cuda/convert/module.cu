// The kernels that turn a frame's samples into the planes that are coded, in the order in which they run.
//
// From Rust: src/convert/constants.rs
// From Rust: src/convert/gpu/arguments.rs
#include "unpack.cu"

#include "median.cu"

#include "colour.cu"

#include "fit.cu"
