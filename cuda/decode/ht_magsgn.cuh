// The MagSgn stream of an HT cleanup segment (T.814 7.1.2), which a warp unstuffs into shared memory.
#pragma once
#include "blocks.cuh"

// It has room for the 124 words that 32 quads can need, and for the 33 that one refill can add.
constexpr u32 RING_WORDS = 256;

struct MagSgnReader {
    u32 *ring;
    // The aligned words that hold the stream, and the bytes in them before its start and before its end.
    const u32 *words;
    u32 start, end;
    // The bits that have gone into the ring, and the bits that have been used.
    u32 filled = 0, used = 8 * start;
    // This lane's next word and its place, and the last word of the refill before.
    u32 place = lane_index(), ahead = fetch(), last_word = 0;
    bool is_damaged = false;

    // Ones follow the end.
    DEVICE u32 fetch() const { return 4 * place < end ? words[place] : ~0u; }

    // Each lane adds one word.
    DEVICE void refill() {
        const u32 lane = lane_index(), bytes_left = greater(end, 4 * place) - 4 * place;
        const u32 exists = bytes_left >= 4 ? ~0u : low_bits(~0u, 8 * bytes_left);
        u32 word = (ahead | ~exists) & (place ? ~0u : ~0u << 8 * start);
        place += WARP;
        ahead = fetch();
        const u32 neighbour = shuffle(lane == WARP - 1 ? last_word : word, lane + WARP - 1);
        last_word = word;
        // The top bit of each byte that follows 0xFF is stuffed.
        const u32 before = funnel_left(neighbour, word, 8);
        u32 stuffed = ((before & 0x7F7F7F7F) + 0x01010101) & before & 0x80808080 & exists;
        is_damaged |= (word & stuffed) != 0;
        const u32 has_one = ballot(stuffed), has_two = ballot(stuffed & (stuffed - 1));
        for (; stuffed; stuffed ^= 1u << top_bit(stuffed))
            word = select_bits(~0u << top_bit(stuffed), word >> 1, word);
        const u32 at =
            filled + 32 * lane - count_ones(low_bits(has_one, lane)) - count_ones(low_bits(has_two, lane));
        ring[(divide_up(filled, 32) + lane) % RING_WORDS] = 0;
        sync_warp();
        atomic_or(&ring[at / 32 % RING_WORDS], word << at % 32);
        const u32 overflow = funnel_left(word, 0, at);
        if (overflow) atomic_or(&ring[(at / 32 + 1) % RING_WORDS], overflow);
        filled += 32 * WARP - count_ones(has_one) - count_ones(has_two);
        sync_warp();
    }

    // Gives each lane so many bits, in the order of the lanes, and returns where this lane's start.
    DEVICE u32 claim(u32 count) {
        u32 sum = count;
#pragma unroll
        for (u32 step = 1; step < WARP; step *= 2) {
            const u32 earlier = shuffle_up(sum, step);
            if (lane_index() >= step) sum += earlier;
        }
        const u32 first = used + sum - count;
        used += shuffle(sum, WARP - 1);
        while (filled < used) refill();
        return first;
    }

    DEVICE u64 bits_at(u32 at) const {
        const u32 first = ring[at / 32 % RING_WORDS], second = ring[(at / 32 + 1) % RING_WORDS];
        const u32 third = ring[(at / 32 + 2) % RING_WORDS];
        return u64(funnel_right(second, third, at)) << 32 | funnel_right(first, second, at);
    }
};
