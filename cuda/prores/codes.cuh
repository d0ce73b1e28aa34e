// The bits of one component of a slice, and the codes in them.
#pragma once
#include "from_rust.cuh"

// Whatever the bits say, it loads only aligned words that hold one of its bytes, or the byte at its start.
struct BitReader {
    const u32 *words;
    // In bits from the start of the first word.
    u32 position, end;
    u32 last_word;
    // The word at the position and the next, with their first bit on top; and the third as it was loaded.
    u32 current, next, third;
    bool has_long_code = false;

    // `packet` is aligned to a word.
    DEVICE BitReader(const u8 *packet, u32 offset, u32 bytes)
        : words((const u32 *)packet + offset / 4), position(offset % 4 * 8), end(position + 8 * bytes),
          last_word(bytes ? (end - 1) / 32 : 0), current(big_endian(word(0))), next(big_endian(word(1))),
          third(word(2)) {}

    DEVICE static u32 big_endian(u32 loaded) { return permute(loaded, 0, 0x0123); }
    DEVICE u32 word(u32 index) const { return words[lesser(index, last_word)]; }
    DEVICE u32 peek() const { return funnel_left(next, current, position); }

    // At most 32 bits.
    DEVICE void skip(u32 bits) {
        const u32 before = position;
        position += bits;
        if ((position ^ before) >= 32) {
            current = next;
            next = big_endian(third);
            third = word(position / 32 + 2);
        }
    }

    // From 1 to 32 bits.
    DEVICE u32 read(u32 bits) {
        const u32 value = peek() >> (32 - bits);
        skip(bits);
        return value;
    }

    // Whether nothing is left but padding. FFmpeg takes 32 or more zeros for damage, and so does
    // `read_code`.
    DEVICE bool has_ended() const {
        return position >= end || (end - position < 32 && peek() >> (32 - (end - position)) == 0);
    }

    DEVICE bool is_damaged() const { return has_long_code || position > end; }
};

// A code with up to `most_zeros` leading zeros is a Rice code, and one with more is an exponential Golomb
// code. The other fields are what decoding needs of the two orders.
struct alignas(16) Codebook {
    u32 most_zeros, rice_order;
    // What a Golomb code's length has beyond twice its zeros, and its value beyond its bits.
    u32 golomb_length, golomb_value;
};

DEVICE constexpr Codebook codebook(u32 most_zeros, u32 rice_order, u32 golomb_order) {
    return {most_zeros, rice_order, golomb_order - most_zeros,
            ((most_zeros + 1) << rice_order) - (1 << golomb_order)};
}

// Each symbol's codebook goes by the value of the one of its kind before it. The last of each kind also
// serves all greater values.
struct Codebooks {
    static constexpr u32 DCS = 6, RUNS = 16, LEVELS = 9;
    Codebook all[DCS + RUNS + LEVELS];

    // The warp must be synchronised before they are used.
    DEVICE void fill() {
        // clang-format off
        constexpr u8 ORDERS[][3] = {
            {0, 0, 1}, {0, 1, 2}, {0, 1, 2}, {1, 2, 3}, {1, 2, 3}, {0, 3, 4},

            {2, 0, 1}, {2, 0, 1}, {1, 0, 1}, {1, 0, 1}, {0, 0, 1}, {1, 1, 2}, {1, 1, 2}, {1, 1, 2},
            {1, 1, 2}, {0, 1, 2}, {0, 1, 2}, {0, 1, 2}, {0, 1, 2}, {0, 1, 2}, {0, 1, 2}, {0, 2, 3},

            {2, 0, 2}, {1, 0, 1}, {2, 0, 1}, {0, 0, 1}, {0, 1, 2}, {0, 1, 2}, {0, 1, 2}, {0, 1, 2}, {0, 2, 3}};
        // clang-format on
        const u32 own = lane_index();
        if (own < DCS + RUNS + LEVELS) all[own] = codebook(ORDERS[own][0], ORDERS[own][1], ORDERS[own][2]);
    }

    DEVICE Codebook at(u32 index) const {
        return __builtin_bit_cast(Codebook, load((const Words4 *)all + index));
    }
    DEVICE Codebook dc_after(u32 dc) const { return at(lesser(dc, DCS - 1)); }
    DEVICE Codebook run_after(u32 run) const { return at(DCS + lesser(run, RUNS - 1)); }
    DEVICE Codebook level_after(u32 level) const { return at(DCS + RUNS + lesser(level, LEVELS - 1)); }
};

struct Code {
    u32 value, length;
};

// The code that these bits begin with. Its value means nothing if it is longer than they are.
DEVICE Code decode(u32 bits, Codebook book) {
    const u32 zeros = 32 - bit_length(bits);
    const bool is_rice = zeros <= book.most_zeros;
    const u32 length = zeros + (is_rice ? book.rice_order + 1 : zeros + book.golomb_length);
    const u32 offset = is_rice ? (zeros - 1) << book.rice_order : book.golomb_value;
    return {funnel_left(bits, 0, length) + offset, length};
}

// A code that is too long counts as damage, and gives 0.
DEVICE u32 read_code(BitReader &reader, Codebook book) {
    constexpr u32 LONGEST = 31;
    const Code code = decode(reader.peek(), book);
    reader.has_long_code |= code.length > LONGEST;
    reader.skip(lesser(code.length, LONGEST));
    return code.length > LONGEST ? 0 : code.value;
}
