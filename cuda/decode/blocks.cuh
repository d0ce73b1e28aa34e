// What the kernels of both block coders have in common.
#pragma once
#include "from_rust.cuh"

constexpr u32 BLOCK_WARPS = THREADS / WARP;
constexpr u32 SIGN = 1u << 31;

DEVICE u32 warp_index() { return thread_index() / WARP; }
DEVICE u32 divide_up(u32 value, u32 by) { return (value + by - 1) / by; }
DEVICE u32 low_bits(u32 value, u32 count) { return value & ~(~0u << count); }

// Leaves the frame to OpenJPEG, whose word on a damaged block then holds for every back end.
DEVICE void report_damage(const FrameRecord &frame) { frame.is_damaged[0] = 1; }

// All threads of a block copy a table, and wait for each other.
template <typename Table> DEVICE void share(Table &to, const Table &from) {
    for (u32 word = thread_index(); word < sizeof(Table) / 4; word += THREADS)
        reinterpret_cast<u32 *>(&to)[word] = reinterpret_cast<const u32 *>(&from)[word];
    sync_block();
}

// From a sign and a magnitude in halves of a step to the wavelet's integer or float (T.800 E.1).
DEVICE u32 dequantise(u32 value, f32 half_step) {
    const u32 halves = value & ~SIGN;
    if (half_step != 0) return as_bits(f32(i32(halves)) * half_step) | (value & SIGN);
    return value & SIGN ? 0 - halves / 2 : halves / 2;
}
