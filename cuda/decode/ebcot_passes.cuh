// The three coding passes of Part 1 (T.800 D.3), for one group of one block.
#pragma once
#include "mq.cuh"
#include "stripes.cuh"

// With `HAS_STYLES` false, no pass bypasses the MQ coder.
template <bool HAS_STYLES> struct GroupDecoder {
    MqDecoder mq;
    const u8 *zero_contexts;
    bool is_raw = false;
    // Both take in the samples around the group.
    u64 significant = 0, negative = 0;

    DEVICE u32 decide(u32 context) { return HAS_STYLES && is_raw ? mq.raw_bit() : mq.decode(context); }

    // The bits from the sample's upper left neighbour on.
    DEVICE static u32 around(u64 samples, u32 place) { return u32(samples >> (place - COLUMN_BITS - 1)); }

    DEVICE u32 zero_context(u32 place) const {
        const u32 square = around(significant, place) & 0x71C7;
        return zero_contexts[(square | square >> 9) & 0x1FF];
    }

    DEVICE void decode_sign(u32 place) {
        // Left, above, below and right.
        constexpr u32 CROSS = 0x2142;
        const u32 pairs = (around(significant, place) & CROSS) >> 1 | (around(negative, place) & CROSS);
        const u32 entry = mq.tables.sign_contexts[(pairs | pairs >> 10) & 0x1FF];
        const u32 flip = HAS_STYLES && is_raw ? 0 : entry & 1;
        negative |= u64(decide(entry >> 1) ^ flip) << place;
        significant |= u64(1) << place;
    }

    // Returns the samples that it coded.
    DEVICE u64 propagate_significance(u64 within) {
        const u64 candidates = within & ~significant;
        u64 waiting = neighbours_of(significant) & candidates, coded = waiting;
        while (waiting) {
            const u32 place = first_place(waiting);
            waiting &= waiting - 1;
            if (decide(zero_context(place))) {
                decode_sign(place);
                waiting |= LATER_NEIGHBOURS << place & candidates;
                coded |= waiting;
            }
        }
        return coded;
    }

    // Returns the bits of the `waiting` samples. All three sets are packed.
    DEVICE u32 refine_magnitudes(u32 waiting, u32 refined_before, u32 has_neighbour) {
        u32 ones = 0;
        while (waiting) {
            const u32 sample = waiting & (0 - waiting);
            waiting ^= sample;
            const u32 kind = refined_before & sample ? 2 : (has_neighbour & sample) != 0;
            if (decide(REFINEMENT_CONTEXT + kind)) ones |= sample;
        }
        return ones;
    }

    DEVICE void clean_up(u64 waiting) {
        constexpr u32 THREE_COLUMNS = (1 << 3 * COLUMN_BITS) - 1;
        while (waiting) {
            u32 place = first_place(waiting);
            const bool is_run =
                (u32(waiting >> place) & 15) == 15 && !(around(significant, place) & THREE_COLUMNS);
            const u32 is_significant = mq.decode(is_run ? RUN_CONTEXT : zero_context(place));
            if (is_run && is_significant) {
                place += 2 * mq.decode(UNIFORM_CONTEXT);
                place += mq.decode(UNIFORM_CONTEXT);
            } else if (is_run) {
                place += 3;
            }
            waiting &= ~u64(1) << place;
            if (is_significant) decode_sign(place);
        }
    }
};
