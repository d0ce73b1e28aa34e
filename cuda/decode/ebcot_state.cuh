// Where a lane keeps its Part 1 block. The 32 blocks of a warp are interleaved, so that lanes which are at
// the same group read one run of memory.
#pragma once
#include "stripes.cuh"

// Two sets of a group's own samples.
struct SetPair {
    u64 first, second;
};

DEVICE SetPair load_pair(const Words4 *from) {
    const Words4 words = load(from);
    return {u64(words.at[1]) << 32 | words.at[0], u64(words.at[3]) << 32 | words.at[2]};
}

DEVICE void store_pair(Words4 *to, u64 first, u64 second) {
    store(to, {{u32(first), u32(first >> 32), u32(second), u32(second >> 32)}});
}

struct BlockMemory {
    // The samples that are significant, and those that are negative. There is an empty stripe above
    // the first and below the last.
    Words4 *states;
    // Two words for the samples that this bit-plane's first pass coded. Then, packed, the samples that
    // have been refined.
    Words4 *marks;
    // The bits of the magnitudes, packed, from the block's highest bit-plane down.
    u32 *planes;
    // The steps from a group to the one below it, and to the same one in the next bit-plane.
    u32 stripe_step, plane_step;

    DEVICE BlockMemory(const FrameRecord &frame, const EbcotWarp &warp)
        : stripe_step(warp.groups_across * WARP), plane_step(warp.stripes * stripe_step) {
        Words4 *start = reinterpret_cast<Words4 *>(&frame.scratch[warp.first_word]);
        states = start + stripe_step + lane_index();
        marks = states + plane_step + stripe_step;
        planes = reinterpret_cast<u32 *>(start + 2 * (plane_step + stripe_step)) + lane_index();
    }

    DEVICE u32 place(u32 stripe, u32 group) const { return stripe * stripe_step + group * WARP; }
};

// The first bit-plane has one pass, and the others three.
DEVICE u32 planes_begun(const EbcotBlock &block) { return (block.passes + 4) / 3; }
