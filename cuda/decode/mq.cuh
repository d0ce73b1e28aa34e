// The MQ decoder (T.800 C.3), for one lane.
//
// It reads words from unstuff.cu. Bit 31 of a word is a carry into the bits before it, the next 22 to 24
// are code, and the lowest five say how many those are.
#pragma once
#include "blocks.cuh"

// A segment's last word is all ones, and is read again and again.
DEVICE u32 segment_words(const Segment &segment) { return divide_up(segment.length, WORD_BYTES) + 1; }

struct MqDecoder {
    const EbcotTables &tables;
    // This lane's first context. The others follow THREADS words apart.
    u32 *contexts;
    const u32 *words;
    // The A and C registers of the standard are the top 16 bits of these.
    u32 interval = 0;
    u64 code = 0;
    // How many bits of `code` below those have been filled.
    i32 spare = 0;
    // The word that is next, the place of the one after it, and that of the segment's last.
    u32 next = 0, place = 0, last = 0;

    DEVICE void reset_contexts() {
        for (u32 context = 0; context < CONTEXTS; context++)
            contexts[context * THREADS] = tables.first_states[context];
    }

    DEVICE void start(const Segment &segment) {
        place = segment.first_word;
        last = place + segment_words(segment) - 1;
        fetch();
        interval = SIGN;
        code = 0;
        spare = 0;
        shift_code(15);
    }

    DEVICE u32 decode(u32 context) {
        const u32 state = contexts[context * THREADS], estimate = state & 0xFFFF0000;
        const u32 rest = interval - estimate;
        const bool is_lower = u32(code >> 32) < estimate;
        // The lower part belongs to the less probable symbol, unless it is the larger part.
        const u32 symbol = (state & 1) ^ (is_lower != (rest < estimate));
        interval = is_lower ? estimate : rest;
        code -= u64(is_lower ? 0 : estimate) << 32;
        const u32 shift = __builtin_clz(interval);
        if (shift) contexts[context * THREADS] = tables.next_states[(state & 0xFFFF) / 4 + symbol];
        interval <<= shift;
        shift_code(shift);
        return symbol;
    }

    // One bit of a pass that bypasses the coder (D.6).
    DEVICE u32 raw_bit() {
        shift_code(1);
        return code >> 63;
    }

    // All lanes wait when one of them misses the cache, so each asks for its words well ahead.
    DEVICE void prefetch() const { prefetch_line(words + lesser(place + 16, last)); }

    DEVICE void fetch() {
        next = words[place];
        place = lesser(place + 1, last);
    }

    DEVICE void shift_code(u32 by) {
        code <<= by;
        spare -= i32(by);
        if (spare < 0) {
            code += u64(next & ~31u) << (17 - spare);
            spare += i32(next & 31);
            fetch();
        }
    }
};
