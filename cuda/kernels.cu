// Every kernel, as one module for the driver to compile and cache.
#include "unpack.cu"

#include "wavelet.cu"

#include "reconstruct.cu"

#include "modelling.cu"

#include "mq.cu"

#include "ht_cleanup.cu"

#include "gather.cu"
