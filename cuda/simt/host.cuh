// simt.cuh on the host, for tests. A warp is 32 fibers that take turns, switching at each shuffle,
// vote and warp barrier. The warps of a block take turns at each block barrier.
#pragma once

#define DEVICE inline
#define SHARED static thread_local
#define KERNEL(name, Args, threads, resident)                                                                \
    static void name(Args args);                                                                             \
    static const emulator::Kernel name##_entry(                                                              \
        #name, #Args, threads, [](const void *args) { name(*static_cast<const Args *>(args)); });            \
    static void name(const Args args)

namespace emulator {

struct Kernel {
    Kernel(const char *name, const char *argument_type, u32 most_threads, void (*body)(const void *));
    const char *name, *argument_type;
    u32 most_threads;
    void (*body)(const void *);
};

struct Place {
    u32 thread, block[3];
};
inline thread_local Place place;

// Publishes `value`, waits for the rest of the warp, and returns what every lane published.
const u32 *exchange(u32 value);

// Parks this thread until the others of its block have come here or returned.
void wait_for_block();

// Stops the process on an access that a GPU would refuse.
void require_aligned(const void *pointer, u64 alignment);

} // namespace emulator

inline u32 thread_index() { return emulator::place.thread; }
inline u32 block_x() { return emulator::place.block[0]; }
inline u32 block_y() { return emulator::place.block[1]; }
inline u32 block_z() { return emulator::place.block[2]; }

inline u32 shuffle(u32 value, u32 lane) { return emulator::exchange(value)[lane % WARP]; }
inline u32 shuffle_up(u32 value, u32 by) {
    const u32 lane = thread_index() % WARP;
    return shuffle(value, lane >= by ? lane - by : lane);
}
inline u32 shuffle_down(u32 value, u32 by) {
    const u32 lane = thread_index() % WARP;
    return shuffle(value, lane + by < WARP ? lane + by : lane);
}
inline u32 shuffle_xor(u32 value, u32 bits) { return shuffle(value, thread_index() ^ bits); }
inline void sync_warp() { emulator::exchange(0); }
inline void sync_block() { emulator::wait_for_block(); }

inline u32 ballot(bool vote) {
    const u32 *votes = emulator::exchange(vote);
    u32 mask = 0;
    for (u32 lane = 0; lane < WARP; lane++) mask |= votes[lane] << lane;
    return mask;
}

inline u32 permute(u32 low, u32 high, u32 selector) {
    u32 result = 0;
    for (u32 byte = 0; byte < 4; byte++, selector >>= 4) {
        const u32 picked = u8((u64(high) << 32 | low) >> 8 * (selector & 7));
        result |= (selector & 8 ? 255 * (picked >> 7) : picked) << 8 * byte;
    }
    return result;
}

inline u32 funnel_left(u32 low, u32 high, u32 by) { return (u64(high) << 32 | low) << by % 32 >> 32; }
inline u32 funnel_right(u32 low, u32 high, u32 by) { return (u64(high) << 32 | low) >> by % 32; }
inline u32 select_bits(u32 mask, u32 ones, u32 zeros) { return (ones & mask) | (zeros & ~mask); }
inline u32 opaque(u32 value) { return value; }
inline void prefetch_line(const void *) {}
inline u32 top_bit(u32 value) { return value ? 31 - __builtin_clz(value) : ~0u; }

template <typename T> T *global_pointer(u64 address) { return reinterpret_cast<T *>(address); }

template <typename Words> Words load(const Words *from) {
    emulator::require_aligned(from, sizeof(Words));
    return *from;
}
template <typename Words> void store(Words *to, Words value) {
    emulator::require_aligned(to, sizeof(Words));
    *to = value;
}
