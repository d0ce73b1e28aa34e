// The few things that kernels need from a GPU, as clang's built-ins. host.cuh defines the same names
// for the emulator.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i32 = int;
using i64 = long long;
using f32 = float;

constexpr u32 WARP = 32;

struct alignas(8) Words2 {
    u32 at[2];
};
struct alignas(16) Words4 {
    u32 at[4];
};

#ifdef __CUDA_ARCH__
#define DEVICE __attribute__((device, always_inline)) inline
// A variable that the threads of a block share. It starts with any value.
#define SHARED __attribute__((shared))
// `resident` blocks should fit on a multiprocessor at once, which bounds the registers.
#define KERNEL(name, Args, threads, resident)                                                                \
    extern "C" __attribute__((global, launch_bounds(threads, resident))) void name(const Args args)

DEVICE u32 thread_index() { return __nvvm_read_ptx_sreg_tid_x(); }
DEVICE u32 block_x() { return __nvvm_read_ptx_sreg_ctaid_x(); }
DEVICE u32 block_y() { return __nvvm_read_ptx_sreg_ctaid_y(); }
DEVICE u32 block_z() { return __nvvm_read_ptx_sreg_ctaid_z(); }

// A lane whose source is outside the warp gets its own value back.
DEVICE u32 shuffle(u32 value, u32 lane) { return __nvvm_shfl_sync_idx_i32(~0u, value, lane, 31); }
DEVICE u32 shuffle_up(u32 value, u32 by) { return __nvvm_shfl_sync_up_i32(~0u, value, by, 0); }
DEVICE u32 shuffle_down(u32 value, u32 by) { return __nvvm_shfl_sync_down_i32(~0u, value, by, 31); }
DEVICE u32 shuffle_xor(u32 value, u32 bits) { return __nvvm_shfl_sync_bfly_i32(~0u, value, bits, 31); }
DEVICE u32 ballot(bool vote) { return __nvvm_vote_ballot_sync(~0u, vote); }
DEVICE void sync_warp() { __nvvm_bar_warp_sync(~0u); }
// Waits for every thread of the block that has not returned. Their earlier writes are then visible.
DEVICE void sync_block() { __syncthreads(); }

// Each nibble of the selector's low half picks a byte of high:low; with bit 3 set, that byte's sign.
DEVICE u32 permute(u32 low, u32 high, u32 selector) { return __nvvm_prmt(low, high, selector); }

// The high word of high:low shifted left by `by` modulo 32.
DEVICE u32 funnel_left(u32 low, u32 high, u32 by) {
    u32 result;
    asm("shf.l.wrap.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(by));
    return result;
}

// The low word of high:low shifted right by `by` modulo 32.
DEVICE u32 funnel_right(u32 low, u32 high, u32 by) {
    u32 result;
    asm("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(by));
    return result;
}

// Each bit of `ones` where `mask` has a one, and otherwise of `zeros`, in one instruction.
DEVICE u32 select_bits(u32 mask, u32 ones, u32 zeros) {
    u32 result;
    asm("lop3.b32 %0, %1, %2, %3, 0xca;" : "=r"(result) : "r"(mask), "r"(ones), "r"(zeros));
    return result;
}

// The same value, hidden from an optimiser that would turn the selects around it into branches.
DEVICE u32 opaque(u32 value) {
    asm volatile("" : "+r"(value));
    return value;
}

// The index of the highest set bit; all ones for zero.
DEVICE u32 top_bit(u32 value) {
    u32 result;
    asm("bfind.u32 %0, %1;" : "=r"(result) : "r"(value));
    return result;
}

DEVICE void prefetch_line(const void *at) { asm volatile("prefetch.L2 [%0];" : : "l"(at)); }

// Casting through the global address space lets the compiler use its loads and stores.
template <typename T> DEVICE T *global_pointer(u64 address) {
    return (T *)(__attribute__((address_space(1))) T *)address;
}

// One wide access. The compiler would split a plain copy of the struct into words.
DEVICE Words2 load(const Words2 *from) {
    const auto value = *(const u32 __attribute__((ext_vector_type(2))) *)from;
    return {{value.x, value.y}};
}
DEVICE Words4 load(const Words4 *from) {
    const auto value = *(const u32 __attribute__((ext_vector_type(4))) *)from;
    return {{value.x, value.y, value.z, value.w}};
}
DEVICE void store(Words2 *to, Words2 value) {
    using Vector = u32 __attribute__((ext_vector_type(2)));
    *(Vector *)to = Vector{value.at[0], value.at[1]};
}
DEVICE void store(Words4 *to, Words4 value) {
    using Vector = u32 __attribute__((ext_vector_type(4)));
    *(Vector *)to = Vector{value.at[0], value.at[1], value.at[2], value.at[3]};
}
#else
#include "host.cuh"
#endif

// A pointer into GPU memory as the host passes it (src/gpu/memory.rs).
template <typename T> struct MutPointer {
    u64 address;
    DEVICE T *get() const { return global_pointer<T>(address); }
    DEVICE T &operator[](u64 index) const { return get()[index]; }
};
template <typename T> using ConstPointer = MutPointer<const T>;

DEVICE u32 lane_index() { return thread_index() % WARP; }
DEVICE bool any_lane(bool vote) { return ballot(vote) != 0; }
DEVICE u32 count_ones(u32 value) { return __builtin_popcount(value); }
DEVICE u32 bit_length(u32 value) { return top_bit(value) + 1; }
DEVICE f32 as_float(u32 bits) { return __builtin_bit_cast(f32, bits); }
DEVICE u32 as_bits(f32 value) { return __builtin_bit_cast(u32, value); }
DEVICE f32 multiply_add(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
DEVICE u64 atomic_add(u64 *to, u64 value) { return __atomic_fetch_add(to, value, __ATOMIC_RELAXED); }
DEVICE void atomic_or(u32 *to, u32 value) { __atomic_fetch_or(to, value, __ATOMIC_RELAXED); }
template <typename T> DEVICE T lesser(T a, T b) { return a < b ? a : b; }
template <typename T> DEVICE T greater(T a, T b) { return a > b ? a : b; }
DEVICE u32 round_up(u32 value, u32 multiple) { return (value + multiple - 1) / multiple * multiple; }
