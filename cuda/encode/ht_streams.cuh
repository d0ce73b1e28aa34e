// The three bit streams of an HT cleanup pass (T.814 7.1). A warp first lays a stream's bits end to
// end in shared memory, lowest first, and then stuffs them 128 bytes at a time.
#pragma once
#include "from_rust.cuh"

constexpr u32 WARP_BITS = 32 * WARP;

// The sum over this lane and those before it.
DEVICE u32 running_sum(u32 value) {
#pragma unroll
    for (u32 step = 0; step < 5; step++) {
        const u32 before = shuffle_up(value, 1u << step);
        if (lane_index() >> step) value += before;
    }
    return value;
}

DEVICE u32 reverse_each_byte(u32 word) {
    word = select_bits(0x0f0f0f0f, word >> 4, word << 4);
    word = select_bits(0x33333333, word >> 2, word << 2);
    return select_bits(0x55555555, word >> 1, word << 1);
}

// Words that start as zeros, so that lanes can add their bits in any order.
template <u32 WORDS> struct BitRing {
    u32 *words;

    DEVICE u32 &word(u32 index) const { return words[index % WORDS]; }
    DEVICE void clear() const {
#pragma unroll
        for (u32 i = 0; i < WORDS / WARP; i++) words[i * WARP + lane_index()] = 0;
    }
    // Lanes with nothing to add stay out, since those on one word take turns.
    DEVICE void put(u32 at, u32 bits) const {
        if (!bits) return;
        atomic_or(&word(at / 32), bits << at % 32);
        atomic_or(&word(at / 32 + 1), funnel_left(bits, 0, at));
    }
    DEVICE void put_wide(u32 at, u64 bits) const {
        if (!bits) return;
        atomic_or(&word(at / 32), u32(bits) << at % 32);
        atomic_or(&word(at / 32 + 1), funnel_left(bits, bits >> 32, at));
        atomic_or(&word(at / 32 + 2), funnel_left(bits >> 32, 0, at));
    }
};

// Bit 7 of each byte whose other bits are all ones.
DEVICE u32 seven_ones(u32 word) { return ((word & 0x7f7f7f7f) + 0x01010101) & 0x80808080; }

// Each rule marks the bits of `word` that must be stuffed zeros. `before` has each byte's predecessor.
struct MagSgnRule {
    DEVICE static u32 spots(u32 before, u32) { return seven_ones(before) & before; }
};
struct VlcRule {
    DEVICE static u32 spots(u32 before, u32 word) {
        return seven_ones(word) & before & ((before & 0x70707070) + 0x70707070);
    }
};
// MEL fills its bytes from the top, so they are reversed until they are written.
struct MelRule {
    DEVICE static u32 spots(u32 before, u32 word) { return MagSgnRule::spots(before, word) >> 7; }
};

template <typename Rule> struct Stuffer {
    u32 bits = 0;    // all the bits that have been put in the ring
    u32 stuffed = 0; // the zeros that have been stuffed among those, or just after them
    u32 done = 0;    // the bits of output that have been written
    u32 last = 0;    // the last word of that output

    DEVICE u32 end() const { return bits + stuffed; }
    DEVICE u32 read() const { return done - stuffed; }

    // Writes a word from each lane. Stuffing is rare, and each zero moves all the later bits up.
    template <u32 WORDS> DEVICE void write_next(BitRing<WORDS> ring, u32 *output) {
        const u32 lane = lane_index(), at = read() / 32 + lane;
        u32 word = funnel_right(ring.word(at), ring.word(at + 1), read()), unsettled = ~0u;
#pragma unroll 1
        for (;;) {
            const u32 neighbour = shuffle_up(word, 1), before = lane ? neighbour : last;
            const u32 spots = Rule::spots(funnel_right(before, word, 24), word) & unsettled;
            const u32 lanes = ballot(spots);
            if (!lanes) break;
            const u32 first = top_bit(lanes & -lanes), spot = spots & -spots;
            stuffed += done + 32 * first + shuffle(top_bit(spot), first) <= end();
            if (lane > first) word = funnel_left(before, word, 1);
            if (lane == first) {
                word += word & -spot;
                unsettled = -spot << 1;
            }
        }
        last = shuffle(word, WARP - 1);
        if (done + 32 * lane < end()) output[done / 32 + lane] = word;
        done += WARP_BITS;
    }

    template <u32 WORDS> DEVICE void write_rest(BitRing<WORDS> ring, u32 *output) {
        sync_warp();
#pragma unroll 1
        while (done <= end()) {
            write_next(ring, output);
            sync_warp();
        }
    }

    // Writes what is complete, and clears its room in the ring.
    template <u32 WORDS> DEVICE void drain(BitRing<WORDS> ring, u32 *output) {
#pragma unroll 1
        while (done + WARP_BITS <= end()) {
            sync_warp();
            const u32 at = read() / 32 + lane_index();
            write_next(ring, output);
            sync_warp();
            if (at < read() / 32) ring.word(at) = 0;
        }
    }
};
