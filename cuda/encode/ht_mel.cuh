// The MEL coder (T.814 7.3.3), for all of a block's events at once.
//
// A lane owns one run of zeros and the one that ends it. Its only tie to the lane before is the
// coder's state, which forgets its past within a few runs. So every lane guesses, and the guesses are
// passed on until none changes.
#pragma once
#include "ht_streams.cuh"

// Lists the places of the ones among up to 1024 events, then `events` itself. Returns the ones.
DEVICE u32 list_ones(u32 own_events, u32 events, u16 *places) {
    const u32 through = running_sum(count_ones(own_events)), ones = shuffle(through, WARP - 1);
#pragma unroll 1
    for (u32 index = through; own_events; own_events ^= 1u << top_bit(own_events))
        places[--index] = 32 * lane_index() + top_bit(own_events);
    if (lane_index() == 0) places[ones] = events;
    sync_warp();
    return ones;
}

// Returns the bits that it has put in `ring`.
template <u32 WORDS>
DEVICE u32 code_runs(const MelStep *steps, const u16 *places, u32 ones, BitRing<WORDS> ring) {
    const u32 lane = lane_index();
    u32 bits = 0, first_start = 0;
#pragma unroll 1
    for (u32 base = 0; base <= ones; base += WARP) {
        const u32 index = base + lane;
        const bool exists = index <= ones;
        const u32 zeros = exists ? places[index] - (index ? places[index - 1] + 1 : 0) : MEL_TOP;
        u32 start = first_start, next_start;
#pragma unroll 1
        for (;;) {
            next_start = steps[lesser(start + zeros, MEL_TOP)].next_start;
            const u32 passed = shuffle_up(next_start, 1);
            if (!any_lane(lane && passed != start)) break;
            if (lane) start = passed;
        }
        first_start = shuffle(next_start, WARP - 1);

        const MelStep step = steps[lesser(start + zeros, MEL_TOP)];
        const u32 beyond = start + zeros - step.start, rest = beyond & ((1u << step.exponent) - 1);
        u32 full_runs = step.state - steps[start].state + (beyond >> step.exponent), tail = 0, length = 0;
        if (index < ones) {
            tail = reverse_each_byte(rest << (7 - step.exponent));
            length = 1 + step.exponent;
        } else {
            full_runs = exists ? full_runs + (rest > 0) : 0;
        }
        length += full_runs;
        const u32 through = running_sum(length);
        ring.put_wide(bits + through - length, (u64(tail + 1) << full_runs) - 1);
        bits += shuffle(through, WARP - 1);
    }
    return bits;
}
