// The least module. It is loaded when a GPU is opened, so that a driver which cannot compile kernels
// is found out while the CPU can still be chosen. Its kernel serves the tests of the driver layer.
//
// From Rust: src/gpu/tests.rs
#include "from_rust.cuh"

// A thread block owns REVERSE_THREADS words, and reverses their order `rounds` times. A thread reads
// what another warp wrote, so each round needs both barriers.
KERNEL(reverse, ReverseArgs, REVERSE_THREADS, 1) {
    SHARED u32 shared[REVERSE_THREADS];
    u32 &word = args.words[block_x() * REVERSE_THREADS + thread_index()];
#pragma unroll 1
    for (u64 round = 0; round < args.rounds; round++) {
        shared[thread_index()] = word;
        sync_block();
        // The warp is picked in shared memory, and the lane by a shuffle.
        word = shuffle_xor(shared[thread_index() ^ (REVERSE_THREADS - WARP)], WARP - 1);
        sync_block();
    }
}
